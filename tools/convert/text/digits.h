#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

/// Decimal digits as text, eight at a time and without a branch for each.
namespace quire::convert {

/// The digits of `value`, which is below 100,000,000, one to a byte and the first in the lowest.
inline uint64_t EightDigits(uint64_t value) {
  const uint64_t fours = value / 10'000 | value % 10'000 << 32;
  const uint64_t hundreds = (fours * 10'486 >> 20) & 0x0000007f0000007f;
  const uint64_t pairs = hundreds | (fours - hundreds * 100) << 16;
  const uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000f000f;
  return tens | (pairs - tens * 10) << 8;
}

/// Writes eight bytes, each as that far after `'0'`.
inline void WriteDigits(uint64_t digits, char* out) {
  digits += 0x3030303030303030;
  std::memcpy(out, &digits, sizeof(digits));
}

/// Gives the end of the text. It may overwrite seven bytes after that.
[[gnu::always_inline]] inline char* WriteInteger(uint64_t value, char* out) {
  if (value < 10'000) {
    // The length is known early, so that what is written next need not wait for the digits.
    const int size = 1 + (value > 9) + (value > 99) + (value > 999);
    WriteDigits(EightDigits(value) >> 8 * (8 - size), out);
    return out + size;
  }
  constexpr uint64_t kGroup = 100'000'000;
  uint64_t later[2];
  int groups = 0;
  for (; value >= kGroup; value /= kGroup) later[groups++] = value % kGroup;
  const uint64_t digits = EightDigits(value);
  const int zeros = std::countr_zero(digits | uint64_t{1} << 56) / 8;
  WriteDigits(digits >> 8 * zeros, out);
  for (out += 8 - zeros; groups > 0; out += 8) WriteDigits(EightDigits(later[--groups]), out);
  return out;
}

}  // namespace quire::convert
