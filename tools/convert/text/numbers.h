#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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

/// The nearest double; infinite if the number is too large.
double ToDouble(const Number& number);
/// Whether the nearest double, printed to as many digits, is the number that was written.
bool FitsDouble(const Number& number);
/// The number times ten to the `scale`, if that is an integer of at most 38 digits.
std::optional<__int128> ToScaled(const Number& number, int scale);

/// `true` or `false`, in lower case, upper case or with a capital.
std::optional<bool> ParseBool(std::string_view text);

}  // namespace quire::convert
