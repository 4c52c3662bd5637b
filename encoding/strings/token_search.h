#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "encoding/strings/token_list.h"
#include "format/bytes.h"

/// The steps of the search for the longest token, as the table is built and as text is parsed.
namespace quire::encoding::strings {

inline constexpr int kLanes = 8;

/// The hash of a prefix, with its length less one in the low bits: one register for each search.
using Prefix = uint64_t;
inline constexpr uint64_t kLengthMask = kMaxTokenBytes - 1;
inline constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;

inline int LengthOf(Prefix prefix) { return static_cast<int>(prefix & kLengthMask) + 1; }
inline uint16_t Fingerprint(Prefix prefix) { return std::rotr(prefix, 29); }
inline Prefix FirstByte(const char* text) {
  return format::Load<uint8_t>(text) * (kGolden & ~kLengthMask);
}

/// The prefix of `text` that is `kBytes` longer.
template <int kBytes>
[[gnu::always_inline]] inline Prefix Extend(Prefix prefix, const char* text) {
  constexpr uint64_t kMultiplier = (kGolden * (kGolden + 2 * kBytes)) | 1;
  const uint64_t last = prefix & kLengthMask;
  uint64_t word = 0;
  std::memcpy(&word, text + last + 1, std::min(kBytes, 8));
  // Short words leave the high bits free, so the product can make room for the length.
  if constexpr (kBytes < 8) return (prefix + word) * (kMultiplier * kMaxTokenBytes) + last + kBytes;
  uint64_t hash = (prefix + word) * kMultiplier;
  if constexpr (kBytes == 16) hash = (hash + format::Load<uint64_t>(text + last + 9)) * kMultiplier;
  return (hash & ~kLengthMask) + last + kBytes;
}

/// The parts of a text, and where their ids go.
struct Lanes {
  std::array<const char*, kLanes> next;
  std::array<const char*, kLanes> ends;
  std::array<uint16_t*, kLanes> outs;

  Lanes(std::string_view text, uint16_t* ids) {
    size_t start = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      // No token reaches across a terminator, so one nearby is the best place to cut.
      size_t end = std::max(start, text.size() * (lane + 1) / kLanes);
      end += text.substr(end, text.size() / kLanes / 8).find(kTerminator) + 1;
      next[lane] = text.data() + start;
      ends[lane] = text.data() + end;
      outs[lane] = ids + start;
      start = end;
    }
  }

  int64_t ShortestRest() const {
    int64_t shortest = INT64_MAX;
    for (int lane = 0; lane < kLanes; ++lane)
      shortest = std::min(shortest, ends[lane] - next[lane]);
    return shortest;
  }
};

}  // namespace quire::encoding::strings
