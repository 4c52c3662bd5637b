#pragma once

#include <cstdint>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/status.h>

#include "format/shape.h"

/// The slots of a column on their way down to its leaves, a whole array at each step.
namespace quire::writer {

/// Neighbouring elements of an array, counted from its offset.
struct Run {
  int64_t start = 0;
  int64_t length = 0;
};

struct Slots {
  /// The definition level of a slot that has met no null or empty list yet.
  static constexpr uint8_t kLive = 0xff;

  /// One slot for each of the first `rows` elements.
  static Slots Rows(int64_t rows);

  int64_t count = 0;
  /// Empty if every level is 0.
  std::vector<uint8_t> repetition;
  /// Empty if every slot is live.
  std::vector<uint8_t> definition;
  /// The elements of the live slots, in order.
  std::vector<Run> runs;
};

/// Integer `index` of a buffer of `type`. An unsigned one past 2^63 comes out negative.
int64_t IntegerAt(const arrow::DataType& type, const arrow::ArrayData& array, int64_t index);
/// The child elements of one element of any kind of list.
Run ListRun(const arrow::DataType& type, const arrow::ArrayData& array, int64_t index);
/// Which run of a run-end array holds element `index`.
int64_t FindRun(const arrow::ArrayData& array, int64_t index);

/// Invalid if an offset or index of the parent has led outside `array`.
arrow::Status CheckBounds(const arrow::ArrayData& array, const Slots& slots);

/// Ends the slots whose element is null.
void DropNulls(const format::Shape& shape, const arrow::ArrayData& array, Slots& slots);

/// Each of these moves slots from the elements of `array` to those of its child.
void EnterStruct(const arrow::ArrayData& array, Slots& slots);
arrow::Status EnterList(const format::Shape& shape, const arrow::ArrayData& array, Slots& slots);
void EnterUnion(const format::Shape& shape, const arrow::ArrayData& array, int child, Slots& slots);
void EnterDictionary(const format::Shape& shape, const arrow::ArrayData& array, Slots& slots);
void EnterRuns(const arrow::ArrayData& array, Slots& slots);

}  // namespace quire::writer
