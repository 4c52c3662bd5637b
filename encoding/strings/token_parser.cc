// The longest token at a point is found by a binary search on its length: try 16 bytes more, then
// 8, 4, 2 and 1, and keep each step whose prefix is in a hash table. The table holds every prefix
// on the way to a token. The search has no branches, and several parts of the text take turns, so
// that their cache misses overlap.

#include "encoding/strings/token_parser.h"

#include <hwy/highway.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "format/bytes.h"

namespace quire::encoding::strings {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using format::Load;

constexpr int kLanes = 8;
constexpr int kSlotsPerToken = 6;
/// The token of an empty slot, and of a waypoint until all shorter tokens are in place.
constexpr uint16_t kNoToken = kMaxTokens;

/// The hash of a prefix, with its length less one in the low bits: one register for each search.
using Prefix = uint64_t;
constexpr uint64_t kLengthMask = kMaxTokenBytes - 1;
constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;

int LengthOf(Prefix prefix) { return static_cast<int>(prefix & kLengthMask) + 1; }
uint16_t Fingerprint(Prefix prefix) { return (prefix >> 29) | 1; }
Prefix FirstByte(const char* text) { return Load<uint8_t>(text) * (kGolden & ~kLengthMask); }

/// The prefix of `text` that is `kBytes` longer.
template <int kBytes>
HWY_INLINE Prefix Extend(Prefix prefix, const char* text) {
  constexpr uint64_t kMultiplier = (kGolden * (kGolden + 2 * kBytes)) | 1;
  const uint64_t last = prefix & kLengthMask;
  uint64_t word = 0;
  std::memcpy(&word, text + last + 1, std::min(kBytes, 8));
  uint64_t hash = (prefix + word) * kMultiplier;
  if constexpr (kBytes == 16) hash = (hash + Load<uint64_t>(text + last + 9)) * kMultiplier;
  return (hash & ~kLengthMask) + last + kBytes;
}

/// Calls `step` for each size of step, as a constant, from the longest down.
template <typename Step>
HWY_INLINE void ForEachStep(const Step& step) {
  step(std::integral_constant<int, 16>());
  step(std::integral_constant<int, 8>());
  step(std::integral_constant<int, 4>());
  step(std::integral_constant<int, 2>());
  step(std::integral_constant<int, 1>());
}

HWY_INLINE bool StartsWith(const char* text, std::string_view token) {
  const hn::Full128<uint8_t> d;
  const auto equal = [&](int at) -> uint64_t {
    return hn::BitsFromMask(d, hn::Eq(hn::LoadU(d, reinterpret_cast<const uint8_t*>(text) + at),
                                      hn::LoadU(d, format::AsBytes(token).data() + at)));
  };
  return std::countr_one(equal(0) | equal(16) << 16) >= std::ssize(token);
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
};

}  // namespace

TokenParser::TokenParser(TokenList tokens) : tokens_(std::move(tokens)) {
  slots_.assign(std::bit_ceil(static_cast<size_t>(tokens_.size()) * kSlotsPerToken), {0, kNoToken});
  slot_shift_ = 64 - std::countr_zero(slots_.size());
  for (uint16_t id = 0; id < 256; ++id) {
    const Prefix prefix = FirstByte(tokens_[id].data());
    slots_[prefix >> slot_shift_] = {Fingerprint(prefix), id};
  }
  Waypoints waypoints;
  for (int id = 256; id < tokens_.size(); ++id) Insert(id, waypoints);
  for (int length = 2; length < kMaxTokenBytes; ++length) {
    for (const Waypoint& waypoint : waypoints[length]) Resolve(waypoint, length);
  }
}

void TokenParser::Insert(uint16_t id, Waypoints& waypoints) {
  const std::string_view token = tokens_[id];
  Prefix prefix = FirstByte(token.data());
  bool reachable = true;
  ForEachStep([&](auto step) {
    if (!reachable || LengthOf(prefix) + step > std::ssize(token)) return;
    prefix = Extend<step>(prefix, token.data());
    const bool whole = LengthOf(prefix) == std::ssize(token);
    const auto index = static_cast<uint32_t>(prefix >> slot_shift_);
    Slot& slot = slots_[index];
    if (slot.fingerprint == 0) {
      slot.fingerprint = Fingerprint(prefix);
      if (!whole) waypoints[LengthOf(prefix)].push_back({index, id});
    }
    reachable = slot.fingerprint == Fingerprint(prefix);
    if (reachable && whole && slot.token == kNoToken) slot.token = id;
  });
}

void TokenParser::Resolve(const Waypoint& waypoint, int length) {
  if (slots_[waypoint.slot].token != kNoToken) return;
  const char* text = tokens_[waypoint.token].data();
  Prefix prefix = FirstByte(text);
  ForEachStep([&](auto step) {
    if (LengthOf(prefix) + step >= length) return;
    const Prefix longer = Extend<step>(prefix, text);
    const Slot slot = slots_[longer >> slot_shift_];
    if (slot.fingerprint == Fingerprint(longer) && slot.token != kNoToken) prefix = longer;
  });
  slots_[waypoint.slot].token = slots_[prefix >> slot_shift_].token;
}

int64_t TokenParser::Parse(std::string_view text, uint16_t* ids) const {
  const Slot* slots = slots_.data();
  const int shift = slot_shift_;
  Lanes lanes(text, ids);
  const std::array<uint16_t*, kLanes> firsts = lanes.outs;

  for (bool working = true; working;) {
    std::array<Prefix, kLanes> prefixes;
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) prefixes[lane] = FirstByte(lanes.next[lane]);
    ForEachStep([&](auto step) __attribute__((always_inline)) {
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        Prefix longer = Extend<step>(prefixes[lane], lanes.next[lane]);
        const bool found = slots[longer >> shift].fingerprint == Fingerprint(longer);
        prefixes[lane] = found ? longer : prefixes[lane];
        asm("" : "+r"(prefixes[lane]));  // Or the compiler turns that choice into a branch.
      }
    });
    working = false;
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      const char* next = lanes.next[lane];
      if (next == lanes.ends[lane]) continue;
      uint16_t id = slots[prefixes[lane] >> shift].token;
      std::string_view token = tokens_[id];
      if (std::ssize(token) > lanes.ends[lane] - next || !StartsWith(next, token)) [[unlikely]] {
        id = Load<uint8_t>(next);
        token = tokens_[id];
      }
      *lanes.outs[lane]++ = id;
      lanes.next[lane] += token.size();
      working = true;
    }
  }

  uint16_t* out = lanes.outs[0];
  for (int lane = 1; lane < kLanes; ++lane) {
    const int64_t count = lanes.outs[lane] - firsts[lane];
    std::memmove(out, firsts[lane], count * sizeof(uint16_t));
    out += count;
  }
  return out - ids;
}

}  // namespace quire::encoding::strings
