#include "tools/convert/text/numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

namespace quire::convert {
namespace {

constexpr auto kPowers = PowersOf<unsigned __int128, kMaxDecimalDigits + 1>(10);
constexpr auto kPowersOfFive = PowersOf<uint64_t, kMostQuickScale + 1>(5);

bool IsDigit(char c) { return static_cast<uint8_t>(c - '0') < 10; }

/// Adds a run of digits to the mantissa, and returns its length.
int64_t TakeDigits(const char*& next, const char* end, Number& number) {
  const char* const start = next;
  for (; next != end && IsDigit(*next); ++next) {
    number.mantissa = number.mantissa * 10 + (*next - '0');
    number.digits += number.digits > 0 || *next != '0';
  }
  return next - start;
}

/// The length of the thousands separator that `rest` starts with, or 0.
size_t SeparatorSize(std::string_view rest, char mark) {
  if (rest[0] == '\'' || (mark == '.' && rest[0] == ',') || (mark == ',' && rest[0] == '.'))
    return 1;
  return rest.starts_with("\u00a0") ? 2 : rest.starts_with("\u202f") ? 3 : 0;
}

bool TakeExponent(const char*& next, const char* end, Number& number) {
  const bool negative = next != end && *next == '-';
  if (negative || (next != end && *next == '+')) ++next;
  uint16_t exponent = 0;
  const auto parsed = std::from_chars(next, end, exponent);
  next = parsed.ptr;
  number.has_exponent = true;
  number.scale += negative ? exponent : -exponent;
  return parsed.ec == std::errc();
}

bool ParseNonFinite(Number& number) {
  const std::string_view text = number.text;
  number.is_finite = false;
  return text == "NaN" || text == "nan" || text == "inf" || text == "Inf" || text == "Infinity";
}

/// The significant digits of a number's text, in any of our spellings or those of `to_chars`.
std::string DigitsOf(std::string_view text) {
  std::string digits;
  for (const char c : text.substr(0, text.find_first_of("eE"))) {
    if (IsDigit(c) && (c != '0' || !digits.empty())) digits += c;
  }
  return digits;
}

}  // namespace

bool ParseNumber(std::string_view text, char mark, Number& number) {
  if (text.empty()) return false;
  number = {.mark = mark, .negative = text[0] == '-', .has_plus = text[0] == '+'};
  number.text = text.substr(number.negative || number.has_plus);
  // Spreadsheets write the true minus sign in some languages.
  if (constexpr std::string_view kMinus = "\u2212"; text.starts_with(kMinus)) {
    number.negative = true;
    number.text = text.substr(kMinus.size());
  }
  const char* next = number.text.data();
  const char* const end = next + number.text.size();
  const int64_t whole = TakeDigits(next, end, number);
  number.has_leading_zero = whole > 1 && number.text[0] == '0';
  if (next == end) return whole > 0;

  if (whole >= 1 && whole <= 3 && number.text[0] != '0') {
    for (size_t size = 0; next != end && (size = SeparatorSize({next, end}, mark)) > 0;) {
      next += size;
      if (TakeDigits(next, end, number) != 3) return false;
      number.has_groups = true;
    }
  }
  if (next != end && *next == mark) {
    number.has_mark = true;
    number.scale = TakeDigits(++next, end, number);
    if (number.scale == 0) return false;
  } else if (whole == 0) {
    return ParseNonFinite(number);
  }
  if (next == end || (*next | 0x20) != 'e') return next == end;
  ++next;
  return TakeExponent(next, end, number) && next == end;
}

double NearestDouble(uint64_t mantissa, int64_t scale) {
  // The quotient has over 60 bits, and its last one says whether anything remains, so converting
  // it rounds as converting the exact quotient would.
  const uint64_t divisor = kPowersOfFive[scale];
  const int shift = 61 + std::countl_zero(mantissa) - std::countl_zero(divisor);
  const auto dividend = static_cast<unsigned __int128>(mantissa) << std::max(shift, 0);
  const auto quotient = static_cast<uint64_t>(dividend / divisor);
  const bool remains = static_cast<uint64_t>(dividend) != quotient * divisor;
  const uint64_t exponent = 1023 - std::max(shift, 0) - scale;
  return static_cast<double>(quotient | uint64_t{remains}) * std::bit_cast<double>(exponent << 52);
}

bool RoundsBack(uint64_t mantissa, int64_t scale) {
  const auto bits = std::bit_cast<uint64_t>(NearestDouble(mantissa, scale));
  const uint64_t significand = (bits & ((uint64_t{1} << 52) - 1)) | uint64_t{1} << 52;
  const int64_t shift = 1075 - static_cast<int64_t>(bits >> 52);
  if (shift < 0) return false;
  const unsigned __int128 one = 1, held = significand * kPowers[scale],
                          written = mantissa * (one << shift);
  return 2 * (std::max(held, written) - std::min(held, written)) < one << shift;
}

double ToDoubleSlowly(const Number& number) {
  double value = 0;
  if (!number.is_finite) {
    value = (number.text[0] | 0x20) == 'n' ? std::numeric_limits<double>::quiet_NaN() : HUGE_VAL;
  } else {
    std::string plain;
    std::string_view text = number.text;
    if (number.has_groups || number.mark != '.') {
      text = plain = "0" + DigitsOf(text) + "e" + std::to_string(-number.scale);
    }
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
      value = number.digits > number.scale ? HUGE_VAL : 0;
    }
  }
  return number.negative ? -value : value;
}

bool FitsDoubleSlowly(const Number& number) {
  constexpr int kLongestExactDigits = 767;
  const double value = std::abs(ToDouble(number));
  if (value == 0 || std::isinf(value) || number.digits > kLongestExactDigits) return false;

  std::array<char, kLongestExactDigits + 16> text;
  const auto spelled = [&](auto... precision) {
    return std::string_view(text.data(), std::to_chars(text.begin(), text.end(), value,
                                                       std::chars_format::scientific, precision...)
                                             .ptr);
  };
  // The shortest spelling, as most programs print, perhaps with zeros after a decimal mark.
  Number shortest;
  ParseNumber(spelled(), '.', shortest);
  const int64_t zeros = number.digits - shortest.digits;
  if (zeros >= 0 && number.digits <= kMaxDecimalDigits && (zeros == 0 || !number.is_integer()) &&
      shortest.mantissa * kPowers[zeros] == number.mantissa) {
    return true;
  }
  return DigitsOf(spelled(static_cast<int>(number.digits) - 1)) == DigitsOf(number.text);
}

std::optional<__int128> ToScaled(const Number& number, int scale) {
  if (!number.is_finite || number.digits > kMaxDecimalDigits) return std::nullopt;
  unsigned __int128 magnitude = number.mantissa;
  const int64_t shift = number.digits == 0 ? 0 : scale - number.scale;
  if (shift > 0) {
    if (number.digits + shift > kMaxDecimalDigits) return std::nullopt;
    magnitude *= kPowers[shift];
  } else if (shift < 0) {
    if (-shift > number.digits || magnitude % kPowers[-shift] != 0) return std::nullopt;
    magnitude /= kPowers[-shift];
  }
  const auto value = static_cast<__int128>(magnitude);
  return number.negative ? -value : value;
}

std::optional<bool> ParseBool(std::string_view text) {
  if (text == "true" || text == "TRUE" || text == "True") return true;
  if (text == "false" || text == "FALSE" || text == "False") return false;
  return std::nullopt;
}

}  // namespace quire::convert
