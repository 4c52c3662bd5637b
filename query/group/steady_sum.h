#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "format/statistics.h"

namespace quire::query {

/// A sum of doubles that does not depend on their order. Each is cut into 64-bit digits at fixed
/// powers of two, and those of the two highest places that occur are summed as integers. So it is
/// exact to 64 bits below the greatest term.
class SteadySum {
 public:
  void operator+=(double value) {
    if (!std::isfinite(value)) {
      not_finite_ += value;
      return;
    }
    const auto bits = std::bit_cast<uint64_t>(value);
    const int biased = static_cast<int>(bits >> 52 & 0x7FF);
    const uint64_t fraction = bits & (UINT64_MAX >> 12);
    // The value is `mantissa` times 2 to the power of `exponent + kLeastExponent`.
    const format::Int128 mantissa = biased == 0 ? fraction : fraction | uint64_t{1} << 52;
    const int exponent = std::max(biased, 1) - 1;
    const format::Int128 digits = mantissa << exponent % 64;
    const int sign = value < 0 ? -1 : 1;
    if (digits >> 64 != 0) Add(exponent / 64 + 1, sign * (digits >> 64));
    Add(exponent / 64, sign * (digits & UINT64_MAX));
  }

  void operator+=(const SteadySum& other) {
    not_finite_ += other.not_finite_;
    Add(other.place_, other.high_);
    Add(other.place_ - 1, other.low_);
  }

  explicit operator double() const {
    if (!std::isfinite(not_finite_)) return not_finite_;
    const long double sum = static_cast<long double>(high_ + (low_ >> 64)) * 0x1p64L +
                            static_cast<long double>(static_cast<uint64_t>(low_));
    return static_cast<double>(std::ldexp(sum, 64 * (place_ - 1) + kLeastExponent));
  }

 private:
  static constexpr int kLeastExponent = -1074;

  void Add(int place, format::Int128 digit) {
    if (place > place_) {
      low_ = place == place_ + 1 ? high_ : 0;
      high_ = 0;
      place_ = place;
    }
    if (place == place_) high_ += digit;
    if (place == place_ - 1) low_ += digit;
  }

  format::Int128 high_ = 0;
  format::Int128 low_ = 0;
  double not_finite_ = 0;
  /// That of `high_`.
  int place_ = 0;
};

}  // namespace quire::query
