#pragma once

#include <cstdint>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/status.h>

#include "format/arrays.h"
#include "format/shape.h"

/// The slots of a column on their way down to its leaves, a whole array at each step.
namespace quire::writer {

using format::Run;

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
