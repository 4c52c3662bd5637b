#include "reader/expression/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include <fmt/format.h>

#include "reader/expression/lexer.h"

namespace quire::expr {
namespace {

constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// `digits` times ten to the `exponent`.
struct Scientific {
  bool negative = false;
  /// Without leading zeros.
  std::string digits;
  int64_t exponent = 0;
};

/// Whether it was a minus.
bool TakeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

/// Calls `visit` with each leading digit, skipping single underscores between them. Returns how
/// many there were.
template <typename Visitor>
int64_t TakeDigits(std::string_view& text, Visitor visit) {
  int64_t count = 0;
  for (; !text.empty() && IsDigit(text[0]); ++count) {
    visit(text[0]);
    text.remove_prefix(text.size() > 2 && text[1] == '_' && IsDigit(text[2]) ? 2 : 1);
  }
  return count;
}

std::optional<Scientific> ParseScientific(std::string_view text) {
  text = TrimSpaces(text);
  Scientific number{TakeSign(text)};
  const auto append = [&](char c) {
    if (c != '0' || !number.digits.empty()) number.digits += c;
  };
  const int64_t whole = TakeDigits(text, append);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    number.exponent = -TakeDigits(text, append);
  }
  if (whole == 0 && number.exponent == 0) return std::nullopt;
  if (!text.empty() && LowerAscii(text[0]) == 'e') {
    text.remove_prefix(1);
    const bool negative = TakeSign(text);
    int64_t power = 0;
    const auto add = [&](char c) { power = std::min(power * 10 + (c - '0'), int64_t{1} << 40); };
    if (TakeDigits(text, add) == 0) return std::nullopt;
    number.exponent += negative ? -power : power;
  }
  if (!text.empty()) return std::nullopt;
  return number;
}

/// Whether all of `text` is one number.
template <typename T, typename... Base>
bool ReadWhole(std::string_view text, T& value, Base... base) {
  const char* begin = std::to_address(text.begin());
  const char* end = begin + text.size();
  const auto read = std::from_chars(begin, end, value, base...);
  return read.ec == std::errc() && read.ptr == end;
}

}  // namespace

Int128 PowerOfTen(int exponent) { return kPowersOfTen[exponent]; }

Int128 RoundDivide(Int128 value, Int128 divisor) {
  const Int128 rest = value < 0 ? -(value % divisor) : value % divisor;
  return value / divisor + (rest < divisor - rest ? 0 : value < 0 ? -1 : 1);
}

std::string_view TrimSpaces(std::string_view text) {
  while (!text.empty() && IsSpace(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsSpace(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<Int128> ParseExact(std::string_view text, int scale) {
  const std::optional<Scientific> number = ParseScientific(text);
  if (!number) return std::nullopt;
  const std::string& digits = number->digits;
  const int64_t kept = std::ssize(digits) + number->exponent + scale;
  if (digits.empty() || kept < 0) return 0;
  if (kept > kMaxDigits) return std::nullopt;
  Int128 value = 0;
  for (int i = 0; i < kept; ++i)
    value = value * 10 + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  if (kept < std::ssize(digits) && digits[kept] >= '5') ++value;
  return number->negative ? -value : value;
}

std::optional<Int128> ParseInteger(std::string_view text) {
  if (int64_t plain = 0; ReadWhole(text, plain)) return plain;
  text = TrimSpaces(text);
  if (text.size() > 2 && text[0] == '0') {
    const char mark = LowerAscii(text[1]);
    uint64_t value = 0;
    if ((mark == 'x' || mark == 'b') && ReadWhole(text.substr(2), value, mark == 'x' ? 16 : 2)) {
      return value;
    }
  }
  return ParseExact(text, 0);
}

template <typename T>
std::optional<T> ParseFloat(std::string_view text) {
  text = TrimSpaces(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value = 0;
  if (ReadWhole(text, value)) return value;
  // What is left has underscores, or is too large or too small for the type.
  const std::optional<Scientific> number = ParseScientific(text);
  if (!number) return std::nullopt;
  if (!ReadWhole(fmt::format("0{}e{}", number->digits, number->exponent), value)) {
    const bool large = std::ssize(number->digits) + number->exponent > 0;
    value = large ? std::numeric_limits<T>::infinity() : 0;
  }
  return number->negative ? -value : value;
}
template std::optional<float> ParseFloat(std::string_view);
template std::optional<double> ParseFloat(std::string_view);

std::optional<bool> ParseBoolean(std::string_view text) {
  const std::string word = LowerAscii(text);
  if (IsOneOf(word, " true t yes y 1 ")) return true;
  if (IsOneOf(word, " false f no n 0 ")) return false;
  return std::nullopt;
}

std::string FormatExact(Int128 value, int precision, int scale) {
  const auto size = static_cast<unsigned __int128>(value);
  std::string text = fmt::format("{}{:0{}}", value < 0 ? "-" : "", value < 0 ? -size : size,
                                 scale + (precision > scale ? 1 : 0));
  if (scale > 0) text.insert(text.size() - scale, ".");
  return text;
}

template <typename T>
std::string FormatFloat(T value) {
  std::string text = fmt::to_string(value);
  if constexpr (sizeof(T) == sizeof(float)) {
    // The digits of a float, laid out as those of a double.
    text = fmt::to_string(ParseFloat<double>(text).value_or(value));
  }
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}
template std::string FormatFloat(float);
template std::string FormatFloat(double);

}  // namespace quire::expr
