#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <hwy/highway.h>

#include "format/bytes.h"

/// Searches that read past the end of their text, into the `format::kSlackBytes` after it. Fields
/// are short, so the baseline instruction set does as well as wider ones and needs no dispatch.
namespace quire::convert {

using ByteTag = hwy::HWY_NAMESPACE::CappedTag<uint8_t, 16>;

using ByteVector = hwy::HWY_NAMESPACE::Vec<ByteTag>;

HWY_INLINE ByteVector LoadBytes(const char* bytes) {
  return hwy::HWY_NAMESPACE::LoadU(ByteTag(), reinterpret_cast<const uint8_t*>(bytes));
}

template <typename... Chars>
HWY_INLINE auto MatchAny(ByteVector vector, char first, Chars... wanted) {
  namespace hn = hwy::HWY_NAMESPACE;
  const ByteTag d;
  auto found = hn::Eq(vector, hn::Set(d, first));
  ((found = hn::Or(found, hn::Eq(vector, hn::Set(d, wanted)))), ...);
  return found;
}

/// The first of `wanted` in `[next, end)`, or `end`.
template <typename... Chars>
HWY_INLINE const char* FindAny(const char* next, const char* end, Chars... wanted) {
  namespace hn = hwy::HWY_NAMESPACE;
  for (; next < end; next += hn::Lanes(ByteTag())) {
    const intptr_t lane = hn::FindFirstTrue(ByteTag(), MatchAny(LoadBytes(next), wanted...));
    if (lane >= 0) return std::min(next + lane, end);
  }
  return end;
}

/// `a == b`, without a call for the short texts that keys are.
HWY_INLINE bool IsSame(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size() || size > 16 || size == 0) return a == b;
  const auto ends_match = [&]<typename T>(T) {
    const auto differ = [&](size_t at) {
      return format::Load<T>(&a[at]) ^ format::Load<T>(&b[at]);
    };
    return (differ(0) | differ(size - sizeof(T))) == 0;
  };
  if (size >= 8) return ends_match(uint64_t{});
  if (size >= 4) return ends_match(uint32_t{});
  return size >= 2 ? ends_match(uint16_t{}) : a[0] == b[0];
}

/// A bit for each of 64 bytes that is one of `wanted`.
template <typename... Chars>
HWY_INLINE uint64_t BitsOfAny(const char* bytes, Chars... wanted) {
  namespace hn = hwy::HWY_NAMESPACE;
  uint64_t bits = 0;
  HWY_UNROLL(4)
  for (size_t at = 0; at < 64; at += hn::Lanes(ByteTag())) {
    bits |= hn::BitsFromMask(ByteTag(), MatchAny(LoadBytes(bytes + at), wanted...)) << at;
  }
  return bits;
}

}  // namespace quire::convert
