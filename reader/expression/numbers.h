#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// Numbers to and from text, and exact arithmetic on integers and unscaled decimals.
namespace quire::expr {

using Int128 = __int128;

inline constexpr int kMaxDigits = 38;

/// For `exponent` from 0 to `kMaxDigits`.
Int128 PowerOfTen(int exponent);

/// These take a positive `divisor`.
template <typename T>
constexpr T FloorDivide(T value, T divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
template <typename T>
constexpr T FloorModulo(T value, T divisor) {
  const T rest = value % divisor;
  return rest < 0 ? rest + divisor : rest;
}
/// Halves go away from zero.
Int128 RoundDivide(Int128 value, Int128 divisor);

std::string_view TrimSpaces(std::string_view text);

/// `text` times ten to the `scale`, rounded. Nothing if it is no number or has too many digits.
std::optional<Int128> ParseExact(std::string_view text, int scale);
/// The same without a scale, and with `0x` and `0b` numbers.
std::optional<Int128> ParseInteger(std::string_view text);
template <typename T>
std::optional<T> ParseFloat(std::string_view text);
std::optional<bool> ParseBoolean(std::string_view text);

std::string FormatExact(Int128 value, int precision, int scale);
/// The shortest text that reads back as `value`.
template <typename T>
std::string FormatFloat(T value);

}  // namespace quire::expr
