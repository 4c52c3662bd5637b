#pragma once

#include <cstdint>

#include "format/values.h"

/// The SIMD steps from which the pipelines for numbers are made. They work on bit patterns of
/// `width` bytes. Outputs are followed by `kSlackBytes`, and so are inputs unless they are views.
namespace quire::encoding {

/// What one pass tells about at least one value. Floats count as signed integers.
struct Profile {
  format::ValuesView values;
  /// The least value.
  uint64_t base = 0;
  /// The greatest value less the least.
  uint64_t range = 0;
  /// Stretches of equal values.
  int64_t runs = 0;
};

Profile Measure(const format::ValuesView& values);

/// The values `base + step * offset`, whose offsets are `width` bytes wide.
struct Scale {
  uint64_t base = 0;
  uint64_t step = 1;
  int width = 1;
};

/// Writes the offset of each value, and returns whether `scale.step` divides them all.
/// No value may be more than `range` above the base.
bool ToOffsets(const format::ValuesView& values, const Scale& scale, uint64_t range, uint8_t* out);
/// The reverse, for values of `width` bytes: at least as many as the offsets have.
void FromOffsets(const uint8_t* offsets, const Scale& scale, int64_t count, int width,
                 uint8_t* out);

/// Writes each value but the first less the one before it, from `out[1]` on.
void Differences(const format::ValuesView& values, uint8_t* out);
/// Adds `start` and all earlier values to each value.
void RunningSums(uint8_t* values, int width, int64_t count, uint64_t start);

/// Writes each of `runs` values as often as its length says.
void FillRuns(const uint8_t* values, int width, const uint32_t* lengths, int64_t runs,
              uint8_t* out);

}  // namespace quire::encoding
