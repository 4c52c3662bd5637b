#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include <hwy/highway.h>

/// Searches that read up to 15 bytes past the end of their text. Fields are short, so the vectors
/// of the baseline instruction set do as well as wider ones and need no dispatch.
namespace quire::convert {

/// The first of `wanted` in `[next, end)`, or `end`.
template <typename... Chars>
HWY_INLINE const char* FindAny(const char* next, const char* end, char first, Chars... wanted) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<uint8_t, 16> d;
  for (; next < end; next += hn::Lanes(d)) {
    const auto bytes = hn::LoadU(d, reinterpret_cast<const uint8_t*>(next));
    auto found = hn::Eq(bytes, hn::Set(d, first));
    ((found = hn::Or(found, hn::Eq(bytes, hn::Set(d, wanted)))), ...);
    const intptr_t lane = hn::FindFirstTrue(d, found);
    if (lane >= 0) return std::min(next + lane, end);
  }
  return end;
}

}  // namespace quire::convert
