#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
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
};

inline constexpr int kMaxDecimalDigits = 38;

/// Reads `-12`, `1.50`, `.5`, `1e-9`, `NaN` or `inf`, where `mark` is the decimal mark. Thousands
/// may be set apart by the other mark, an apostrophe or a space that does not break.
bool ParseNumber(std::string_view text, char mark, Number& number);

/// Ten to each power that 64 bits hold.
inline constexpr auto kSmallPowers = [] {
  std::array<uint64_t, 20> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// Appends `count` digits, at least one, to `value`, eight at a time. False if they are not digits.
HWY_INLINE bool TakePlainDigits(const char* digits, size_t count, uint64_t& value) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  for (const char* const end = digits + count; digits < end; digits += 8) {
    const size_t size = std::min<size_t>(end - digits, 8);
    uint64_t word = (format::Load<uint64_t>(digits) ^ '0' * kOnes) << (64 - 8 * size);
    if (((word | (word + (0x80 - 10) * kOnes)) & 0x80 * kOnes) != 0) return false;
    word = (word * (10 << 8 | 1)) >> 8 & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1)) >> 16 & 0x0000ffff0000ffff;
    value = value * kSmallPowers[size] + ((word * (uint64_t{10'000} << 32 | 1)) >> 32);
  }
  return true;
}

/// A quick `ParseNumber` for the usual ones, such as `-12` or `0.25`, of up to 19 digits. It reads
/// into the `format::kSlackBytes` after the text.
HWY_INLINE bool ParsePlainNumber(std::string_view text, char mark, Number& number) {
  const bool negative = text.starts_with('-');
  const char *const start = text.data() + negative, *const end = text.data() + text.size();
  const char* const split = FindAny(start, end, mark);
  const int64_t whole = split - start, scale = end - split - (split != end);
  uint64_t mantissa = 0;
  if (whole == 0 || whole + scale > 19 || (whole > 1 && *start == '0') ||
      !TakePlainDigits(start, whole, mantissa)) {
    return false;
  }
  int64_t digits = whole + scale;
  if (split != end && (scale == 0 || !TakePlainDigits(split + 1, scale, mantissa))) return false;
  while (digits > 0 && mantissa < kSmallPowers[digits - 1]) --digits;
  number = {{start, end}, mantissa, digits, scale, mark, negative, split != end};
  return true;
}

/// `ParseNumber`, for a text that `format::kSlackBytes` follow.
HWY_INLINE bool ParsePaddedNumber(std::string_view text, char mark, Number& number) {
  return ParsePlainNumber(text, mark, number) || ParseNumber(text, mark, number);
}

double ToDoubleSlowly(const Number& number);

/// The nearest double; infinite if the number is too large.
inline double ToDouble(const Number& number) {
  if (!number.is_finite || number.digits > 19 || number.mantissa >> 53 != 0 ||
      static_cast<uint64_t>(number.scale) >= kSmallPowers.size()) {
    return ToDoubleSlowly(number);
  }
  // Both operands are exact, so the one rounding is the right one.
  const double value = static_cast<double>(static_cast<int64_t>(number.mantissa)) /
                       static_cast<double>(kSmallPowers[number.scale]);
  return number.negative ? -value : value;
}
/// Whether the nearest double, printed to as many digits, is the number that was written.
bool FitsDouble(const Number& number);
/// The number times ten to the `scale`, if that is an integer of at most 38 digits.
std::optional<__int128> ToScaled(const Number& number, int scale);

/// `true` or `false`, in lower case, upper case or with a capital.
std::optional<bool> ParseBool(std::string_view text);

}  // namespace quire::convert
