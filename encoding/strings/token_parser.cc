// The longest token at a point is found by a binary search on its length: try 16 bytes more, then
// 8, 4, 2 and 1, and keep each step whose prefix is in a hash table. The table holds every prefix
// on the way to a token. The search has no branches, and several parts of the text take turns, so
// that their cache misses overlap.

#include "encoding/strings/token_parser.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "encoding/strings/token_search.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/strings/token_parser.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::strings::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE bool StartsWith(const char* text, std::string_view token) {
  const hn::CappedTag<uint8_t, kMaxTokenBytes> d;
  uint64_t equal = 0;
  for (size_t at = 0; at < kMaxTokenBytes; at += hn::Lanes(d)) {
    const auto same = hn::Eq(hn::LoadU(d, reinterpret_cast<const uint8_t*>(text) + at),
                             hn::LoadU(d, format::AsBytes(token).data() + at));
    equal |= encoding::HWY_NAMESPACE::ToBits(d, same) << at;
  }
  return hwy::Num0BitsBelowLS1Bit_Nonzero64(~equal) >= token.size();
}

/// Extends each prefix by `kBytes` if the table has that, and then by half as many, down to one.
template <int kBytes>
HWY_INLINE void TrySteps(const TokenSlot* slots, int shift, const Lanes& lanes,
                         std::array<Prefix, kLanes>& prefixes) {
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) {
    const Prefix longer = Extend<kBytes>(prefixes[lane], lanes.next[lane]);
    const bool found = slots[longer >> shift].fingerprint == Fingerprint(longer);
    prefixes[lane] = found ? longer : prefixes[lane];
    asm("" : "+r"(prefixes[lane]));  // Or the compiler turns that choice into a branch.
  }
  if constexpr (kBytes > 1) TrySteps<kBytes / 2>(slots, shift, lanes, prefixes);
}

/// Takes one token in each lane, and returns whether any had text left. Without `kNearEnd`, every
/// lane must have room for the longest token.
template <bool kNearEnd>
HWY_INLINE bool TakeTokens(const char* bytes, const uint32_t* entries, const TokenSlot* slots,
                           int shift, Lanes& lanes) {
  std::array<Prefix, kLanes> prefixes;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) prefixes[lane] = FirstByte(lanes.next[lane]);
  TrySteps<kMaxTokenBytes / 2>(slots, shift, lanes, prefixes);
  bool working = false;
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) {
    const char* next = lanes.next[lane];
    if (kNearEnd && next == lanes.ends[lane]) continue;
    uint16_t id = slots[prefixes[lane] >> shift].token;
    const std::string_view token = TokenList::Token(bytes, entries[id]);
    int64_t length = std::ssize(token);
    if ((kNearEnd && length > lanes.ends[lane] - next) || !StartsWith(next, token)) [[unlikely]] {
      id = format::Load<uint8_t>(next);
      length = 1;
    }
    *lanes.outs[lane]++ = id;
    lanes.next[lane] = next + length;
    working = true;
  }
  return working;
}

void ParseLanes(const TokenList& tokens, const TokenSlot* slots, int shift,
                Lanes& __restrict lanes) {
  const char* bytes = tokens.bytes();
  const uint32_t* entries = tokens.entries();
  while (int64_t rounds = lanes.ShortestRest() / kMaxTokenBytes) {
    while (rounds-- > 0) TakeTokens<false>(bytes, entries, slots, shift, lanes);
  }
  while (TakeTokens<true>(bytes, entries, slots, shift, lanes)) {
  }
}

}  // namespace
}  // namespace quire::encoding::strings::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding::strings {
namespace {

constexpr int kSlotsPerToken = 8;
/// The token of an empty slot, and of a waypoint until all shorter tokens are in place.
constexpr uint16_t kNoToken = kMaxTokens;

/// Calls `step` for each size of step, as a constant, from the longest down.
template <typename Step>
void ForEachStep(const Step& step) {
  step(std::integral_constant<int, 16>());
  step(std::integral_constant<int, 8>());
  step(std::integral_constant<int, 4>());
  step(std::integral_constant<int, 2>());
  step(std::integral_constant<int, 1>());
}

}  // namespace

HWY_EXPORT(ParseLanes);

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
  // A search may end in an empty slot by chance, and then finds that its token does not fit.
  for (TokenSlot& slot : slots_) slot.token = slot.token == kNoToken ? 0 : slot.token;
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
    TokenSlot& slot = slots_[index];
    if (slot.fingerprint == 0 && slot.token == kNoToken) {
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
    const TokenSlot slot = slots_[longer >> slot_shift_];
    if (slot.fingerprint == Fingerprint(longer) && slot.token != kNoToken) prefix = longer;
  });
  slots_[waypoint.slot].token = slots_[prefix >> slot_shift_].token;
}

int64_t TokenParser::Parse(std::string_view text, uint16_t* ids) const {
  Lanes lanes(text, ids);
  const std::array<uint16_t*, kLanes> firsts = lanes.outs;
  HWY_DYNAMIC_DISPATCH(ParseLanes)(tokens_, slots_.data(), slot_shift_, lanes);
  uint16_t* out = lanes.outs[0];
  for (int lane = 1; lane < kLanes; ++lane) {
    const int64_t count = lanes.outs[lane] - firsts[lane];
    std::memmove(out, firsts[lane], count * sizeof(uint16_t));
    out += count;
  }
  return out - ids;
}

}  // namespace quire::encoding::strings
#endif
