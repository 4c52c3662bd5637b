#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "format/bytes.h"
#include "tools/convert/text/bytes.h"

namespace quire::convert {

/// A number as it was written, before any rounding.
struct Number {
  /// Without its sign.
  std::string_view text;
  /// All its digits as one integer, if `digits` is at most 38.
  unsigned __int128 mantissa = 0;
  /// Not counting leading zeros.
  int64_t digits = 0;
  /// The value is the mantissa times ten to the minus this.
  int64_t scale = 0;
  char mark = '.';
  bool negative = false;
  bool has_mark = false;
  bool has_exponent = false;
  bool has_groups = false;
  /// `007`: a code more likely than a number.
  bool has_leading_zero = false;
  /// `+15550100`: a telephone number, perhaps.
  bool has_plus = false;
  bool is_finite = true;

  bool is_integer() const { return is_finite && !has_mark && !has_exponent; }
  /// The mantissa with its sign, without a branch.
  __int128 signed_mantissa() const {
    return static_cast<__int128>((mantissa ^ -__int128{negative}) + negative);
  }
};

inline constexpr int kMaxDecimalDigits = 38;
/// A decimal mark that no UTF-8 text has. Under it, no number may have a point or a comma.
inline constexpr char kUnknownMark = '\xff';

/// Reads `-12`, `1.50`, `.5`, `1e-9`, `NaN` or `inf`, where `mark` is the decimal mark. Thousands
/// may be set apart by the other mark, an apostrophe or a space that does not break.
bool ParseNumber(std::string_view text, char mark, Number& number);

template <typename T, size_t kCount>
constexpr std::array<T, kCount> PowersOf(T base) {
  std::array<T, kCount> powers{1};
  for (size_t i = 1; i < kCount; ++i) powers[i] = powers[i - 1] * base;
  return powers;
}

/// The powers of ten that 64 bits hold, and those that a double holds exactly.
inline constexpr auto kSmallPowers = PowersOf<uint64_t, 20>(10);
inline constexpr auto kExactPowers = PowersOf<double, 23>(10);

/// Appends the digits at `next` to `value`, eight at a time, and gives their end. It reads into the
/// `format::kSlackBytes` after `end`.
HWY_INLINE const char* TakePlainDigits(const char* next, const char* end, uint64_t& value) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  while (true) {
    uint64_t word = format::Load<uint64_t>(next) ^ '0' * kOnes;
    const uint64_t others = (word | (word + (0x80 - 10) * kOnes)) & 0x80 * kOnes;
    const size_t size = std::min<size_t>(std::countr_zero(others) / 8, end - next);
    if (size == 0) return next;
    word = ((word << (64 - 8 * size)) * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    value = value * kSmallPowers[size] + ((word * (uint64_t{10'000} << 32 | 1)) >> 32);
    next += size;
    if (size < 8) return next;
  }
}

/// A quick `ParseNumber` for the usual ones, such as `-12` or `0.25`, of up to 19 digits, in a text
/// that `format::kSlackBytes` follow.
HWY_INLINE bool ParsePlainNumber(std::string_view text, char mark, Number& number) {
  const bool negative = text.starts_with('-');
  const char *const start = text.data() + negative, *const end = text.data() + text.size();
  uint64_t mantissa = 0;
  const char* const split = TakePlainDigits(start, end, mantissa);
  const int64_t whole = split - start, zeros = *start == '0';
  if (whole == 0 || whole * zeros > 1 || whole > 19) return false;
  int64_t digits = whole - zeros, scale = 0;
  if (split != end) {
    scale = end - split - 1;
    digits += scale;
    if (*split != mark || scale == 0 || digits > 19 ||
        TakePlainDigits(split + 1, end, mantissa) != end)
      return false;
    while (digits > 0 && mantissa < kSmallPowers[digits - 1]) --digits;
  }
  number = {{start, end}, mantissa, digits, scale, mark, negative, split != end};
  return true;
}

// Numbers are copied for the calls that are not inlined, so that they can stay in registers.

/// `ParseNumber`, for a text that `format::kSlackBytes` follow.
HWY_INLINE bool ParsePaddedNumber(std::string_view text, char mark, Number& number) {
  if (ParsePlainNumber(text, mark, number)) return true;
  Number other;
  const bool parsed = ParseNumber(text, mark, other);
  number = other;
  return parsed;
}

/// The most digits after the mark for `NearestDouble` and `RoundsBack`.
inline constexpr uint64_t kMostQuickScale = 22;
/// To `mantissa`, which is not zero, over ten to the `scale`.
double NearestDouble(uint64_t mantissa, int64_t scale);
/// Whether that lies within half a unit of the last digit. It may say no for a large integer.
bool RoundsBack(uint64_t mantissa, int64_t scale);
double ToDoubleSlowly(const Number& number);
bool FitsDoubleSlowly(const Number& number);

/// The nearest double; infinite if the number is too large.
HWY_INLINE double ToDouble(const Number& number) {
  if (!number.is_finite || number.digits > 19 ||
      static_cast<uint64_t>(number.scale) > kMostQuickScale) {
    return ToDoubleSlowly(Number(number));
  }
  const auto mantissa = static_cast<uint64_t>(number.mantissa);
  // If both operands are exact, the one rounding is the right one.
  const double value = mantissa >> 53 == 0 ? static_cast<double>(static_cast<int64_t>(mantissa)) /
                                                 kExactPowers[number.scale]
                                           : NearestDouble(mantissa, number.scale);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) | uint64_t{number.negative} << 63);
}

/// Whether the nearest double, printed to as many digits, is the number that was written.
HWY_INLINE bool FitsDouble(const Number& number) {
  if (!number.is_finite || number.digits == 0 ||
      (number.digits <= 15 && std::abs(number.scale) < 290))
    return true;
  return (number.digits <= 19 && static_cast<uint64_t>(number.scale) <= kMostQuickScale &&
          RoundsBack(static_cast<uint64_t>(number.mantissa), number.scale)) ||
         FitsDoubleSlowly(Number(number));
}

/// The number times ten to the `scale`, if that is an integer of at most 38 digits.
std::optional<__int128> ToScaled(const Number& number, int scale);

/// `true` or `false`, in lower case, upper case or with a capital.
std::optional<bool> ParseBool(std::string_view text);

}  // namespace quire::convert
