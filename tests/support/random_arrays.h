#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include <arrow/type_fwd.h>

namespace quire::testing {

/// Random Arrow types and arrays, the same for the same seed.
class RandomArrays {
 public:
  explicit RandomArrays(uint64_t seed) : engine_(seed) {}

  /// From 0 to `bound - 1`.
  int64_t Below(int64_t bound) { return static_cast<int64_t>(engine_() % bound); }
  bool OneIn(int64_t odds) { return Below(odds) == 0; }

  /// Any type without children or wrapping.
  std::shared_ptr<arrow::DataType> FlatType();
  /// Any type at all, nested at most `depth` deep.
  std::shared_ptr<arrow::DataType> Type(int depth);
  /// A valid array that is often a slice, with none, some or all of its elements null, with few or
  /// many distinct values, and with data left behind its nulls.
  std::shared_ptr<arrow::Array> Array(const std::shared_ptr<arrow::DataType>& type, int64_t length,
                                      bool nullable = true);

 private:
  std::shared_ptr<arrow::Field> Field(const std::string& name, int depth);
  std::shared_ptr<arrow::ArrayData> Whole(const std::shared_ptr<arrow::DataType>& type,
                                          int64_t length, bool nullable);
  void AddChild(arrow::ArrayData& array, int index, int64_t length);
  void FillFixed(arrow::ArrayData& array);
  void FillStrings(arrow::ArrayData& array);
  void FillList(arrow::ArrayData& array);
  void FillUnion(arrow::ArrayData& array);
  void FillDictionary(arrow::ArrayData& array, bool nullable);
  void FillRuns(arrow::ArrayData& array, bool nullable);

  std::mt19937_64 engine_;
};

/// Each element as text that is equal exactly when the values are equal bit for bit, however
/// dictionaries, runs, views and chunks lay them out.
std::vector<std::string> Spell(const arrow::Array& array);
std::vector<std::string> Spell(const arrow::ChunkedArray& array);

}  // namespace quire::testing
