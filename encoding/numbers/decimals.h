#pragma once

#include <cstdint>

#include "format/values.h"

/// ALP's arithmetic: floats that were once decimals, to integers of the same width and back.
namespace quire::encoding {

/// The integer `n` stands for `n * 10^factor * 10^-exponent`, worked out in doubles from left to
/// right. The detour through `factor` cancels most rounding errors.
struct Decimals {
  static constexpr int kMaxExponent = 18;

  int exponent = 0;
  int factor = 0;

  /// Integers stay below this in magnitude, so that adding a constant converts them.
  static int64_t Limit(int width) { return int64_t{1} << (width == 4 ? 31 : 51); }

  /// Writes an integer for each float, and sets bit `i` of `failed` unless it gives that float
  /// back exactly. Returns how many fail. The outputs are followed by `kSlackBytes`.
  int64_t ToIntegers(const format::ValuesView& floats, uint8_t* integers, uint64_t* failed) const;
  /// Converts in place. `values` is followed by `kSlackBytes`.
  void ToFloats(uint8_t* values, int width, int64_t count) const;
  /// The key of the float that `integer` stands for.
  uint64_t KeyOf(int64_t integer, int width) const;
};

}  // namespace quire::encoding
