#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "encoding/width.h"

/// Byte strings compared a word at a time. Eight bytes after each string must be readable.
namespace quire::encoding {

/// The first eight bytes, padded with zeros, as a number that sorts as they do.
inline uint64_t OrderedPrefix(std::string_view text) {
  const uint64_t mask = LowBits(8 * static_cast<int64_t>(text.size()));
  return __builtin_bswap64(format::Load<uint64_t>(text.data()) & mask);
}

/// The number of bytes at the start of `a` and `b` that are equal.
inline size_t SharedPrefixBytes(std::string_view a, std::string_view b) {
  const size_t size = std::min(a.size(), b.size());
  for (size_t i = 0; i < size; i += 8) {
    const uint64_t differing =
        format::Load<uint64_t>(a.data() + i) ^ format::Load<uint64_t>(b.data() + i);
    if (differing != 0) return std::min(size, i + std::countr_zero(differing) / 8);
  }
  return size;
}

inline bool PaddedLess(std::string_view a, std::string_view b) {
  const size_t shared = SharedPrefixBytes(a, b);
  if (shared == a.size() || shared == b.size()) return a.size() < b.size();
  return static_cast<uint8_t>(a[shared]) < static_cast<uint8_t>(b[shared]);
}

}  // namespace quire::encoding
