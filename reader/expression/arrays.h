#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/result.h>
#include <arrow/util/bit_util.h>

#include "format/memory.h"
#include "reader/expression/numbers.h"
#include "reader/expression/types.h"

/// Reading, building and rearranging the arrays that expressions compute on.
namespace quire::expr {

/// The values at `positions`, which must be in range, of an array of any type. A NULL position
/// gives NULL.
arrow::Result<ArrayPtr> Take(const ArrayPtr& array, const ArrayPtr& positions);
arrow::Result<ArrayPtr> Take(const ArrayPtr& array, std::span<const uint32_t> positions);

/// `array` itself, or its one value `rows` times.
arrow::Result<ArrayPtr> Broadcast(const ArrayPtr& array, int64_t rows);
arrow::Result<ArrayPtr> Concatenate(const std::vector<ArrayPtr>& arrays);
/// The same buffers as another type of the same layout.
ArrayPtr Relabel(const ArrayPtr& array, TypePtr type);
/// A copy of `values` as an array without NULLs.
arrow::Result<ArrayPtr> PositionArray(std::span<const uint32_t> values);

/// Refuses more list elements than one batch may have.
arrow::Status CheckElementCount(int64_t count);
/// Lists of `lengths` (int32) consecutive `elements`, NULL where the length is.
arrow::Result<ArrayPtr> MakeLists(const ArrayPtr& lengths, const ArrayPtr& elements);

/// The values of an array of a `SqlType`, by row. An array of one value has it in every row.
/// Cheap to copy; the array must outlive it.
class Reader {
 public:
  explicit Reader(const ArrayPtr& array);

  bool IsNull(int64_t row) const {
    return validity_ != nullptr && !arrow::bit_util::GetBit(validity_, Index(row));
  }

  /// `T` is the stored type, `std::string_view`, or `Int128` for any integer, decimal or boolean.
  template <typename T>
  T Get(int64_t row) const {
    if constexpr (std::is_same_v<T, bool>) {
      return arrow::bit_util::GetBit(data_, Index(row));
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      return {reinterpret_cast<const char*>(data_) + Begin(row), static_cast<size_t>(Size(row))};
    } else if constexpr (std::is_same_v<T, Int128>) {
      return GetExact(row);
    } else {
      return Load<T>(row);
    }
  }

  /// Where a string's bytes or a list's elements start, and how many there are.
  int32_t Begin(int64_t row) const { return offsets_[Index(row)]; }
  int32_t Size(int64_t row) const { return offsets_[Index(row) + 1] - Begin(row); }

  /// For any type of fixed width: a number that compares as SQL compares the value.
  Int128 Key(int64_t row) const { return own_key_ ? GetExact(row) : ComputeKey(row); }

 private:
  int64_t Index(int64_t row) const { return offset_ + (row & row_mask_); }

  template <typename T>
  T Load(int64_t row) const {
    T value;
    std::memcpy(&value, data_ + Index(row) * sizeof(T), sizeof(T));
    return value;
  }

  Int128 GetExact(int64_t row) const {
    // clang-format off
    switch (width_) {
      case 8: return signed_ ? Int128{Load<int64_t>(row)} : Int128{Load<uint64_t>(row)};
      case 4: return signed_ ? Int128{Load<int32_t>(row)} : Int128{Load<uint32_t>(row)};
      case 2: return signed_ ? Int128{Load<int16_t>(row)} : Int128{Load<uint16_t>(row)};
      case 1: return signed_ ? Int128{Load<int8_t>(row)} : Int128{Load<uint8_t>(row)};
      case 0: return Get<bool>(row) ? 1 : 0;
      default: return Load<Int128>(row);
    }
    // clang-format on
  }
  Int128 ComputeKey(int64_t row) const;

  const uint8_t* validity_ = nullptr;
  const uint8_t* data_ = nullptr;
  const int32_t* offsets_ = nullptr;
  int64_t offset_ = 0;
  int64_t row_mask_ = 0;
  /// In bytes; 0 for booleans.
  int width_ = 0;
  bool signed_ = true;
  bool own_key_ = true;
};

/// Builds one array of a type without children. Every row is either set or NULL.
class Output {
 public:
  /// A row starts as NULL if it is in any of `inputs`, which are as `Reader` takes them.
  static arrow::Result<Output> Make(TypePtr type, int64_t rows,
                                    std::span<const ArrayPtr> inputs = {});

  bool IsNull(int64_t row) const { return !arrow::bit_util::GetBit(validity_, row); }
  void SetNull(int64_t row);

  /// `T` is as for `Reader::Get`. An `Int128` must fit the type, and strings come in row order.
  template <typename T>
  void Set(int64_t row, const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      data_[row >> 3] |= static_cast<uint8_t>(static_cast<int>(value) << (row & 7));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      Append(row, value);
    } else if constexpr (std::is_same_v<T, Int128>) {
      SetExact(row, value);
    } else {
      std::memcpy(data_ + row * sizeof(T), &value, sizeof(T));
    }
  }
  /// Adds to the end of the string in `row`.
  void Append(int64_t row, std::string_view text);
  /// Every row's value, for kernels that fill them in bulk.
  uint8_t* data() { return data_; }

  /// False once the strings have outgrown their limit: `Finish` then says so.
  bool ok() const { return status_.ok(); }
  arrow::Result<ArrayPtr> Finish();

 private:
  void SetExact(int64_t row, Int128 value) {
    // clang-format off
    switch (width_) {
      case 1: return Set(row, static_cast<uint8_t>(value));
      case 2: return Set(row, static_cast<uint16_t>(value));
      case 4: return Set(row, static_cast<uint32_t>(value));
      case 8: return Set(row, static_cast<uint64_t>(value));
      default: std::memcpy(data_ + row * sizeof(value), &value, sizeof(value));
    }
    // clang-format on
  }
  arrow::Status GrowText(int64_t size_bytes);
  /// Gives every string up to `row` its start.
  void StartStrings(int64_t row);

  TypePtr type_;
  int64_t rows_ = 0;
  int width_ = 0;
  /// Validity, values or offsets and, for strings, their bytes.
  std::vector<format::BufferPtr> buffers_;
  uint8_t* validity_ = nullptr;
  uint8_t* data_ = nullptr;
  int64_t started_strings_ = 0;
  int64_t text_bytes_ = 0;
  arrow::Status status_;
};

}  // namespace quire::expr
