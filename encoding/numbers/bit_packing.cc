#include "encoding/numbers/bit_packing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "encoding/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/numbers/bit_packing.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

/// One word of every lane.
constexpr int64_t kRowBytes = kVectorValues / 8;

template <typename T>
void PackVector(const uint8_t* values, int bits, uint8_t* out) {
  constexpr int kLaneBits = 8 * sizeof(T);
  const Tag<T> d;
  const auto mask = Splat(d, LowBits(bits));
  for (int64_t lane = 0; lane < kVectorValues / kLaneBits; lane += LaneCount(d)) {
    uint8_t* words = out;
    auto word = hn::Zero(d);
    int filled = 0;
    for (int row = 0; row < kLaneBits; ++row) {
      const auto vector = hn::And(LoadAt(d, values + row * kRowBytes, lane), mask);
      word = hn::Or(word, hn::ShiftLeftSame(vector, filled));
      filled += bits;
      if (filled < kLaneBits) continue;
      StoreAt(word, d, words, lane);
      words += kRowBytes;
      filled -= kLaneBits;
      word = filled == 0 ? hn::Zero(d) : hn::ShiftRightSame(vector, bits - filled);
    }
  }
}

/// Overwrites up to eight bytes after the stream.
template <typename T>
void PackStream(const uint8_t* values, int bits, int64_t count, uint8_t* out) {
  const uint64_t mask = LowBits(bits);
  uint64_t word = 0;
  int filled = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t value = format::Load<T>(values + i * sizeof(T)) & mask;
    word |= value << filled;
    filled += bits;
    if (filled < 64) continue;
    std::memcpy(out, &word, 8);
    out += 8;
    filled -= 64;
    word = filled == 0 ? 0 : value >> (bits - filled);
  }
  std::memcpy(out, &word, 8);
}

void Pack(const uint8_t* values, const Packing& packing, uint8_t* out) {
  VisitWidth(packing.width, [&]<typename T>(T) {
    int64_t left = packing.count;
    for (; left >= kVectorValues; left -= kVectorValues) {
      PackVector<T>(values, packing.bits, out);
      values += kVectorValues * sizeof(T);
      out += kRowBytes * packing.bits;
    }
    PackStream<T>(values, packing.bits, left, out);
  });
}

template <typename T>
void UnpackVector(const uint8_t* packed, int bits, uint64_t add, uint8_t* out) {
  constexpr unsigned kLaneBits = 8 * sizeof(T);
  constexpr int64_t kLanes = kVectorValues / kLaneBits;
  const Tag<T> d;
  const auto mask = Splat(d, LowBits(bits));
  const auto addend = Splat(d, add);
  for (unsigned row = 0; row < kLaneBits; ++row, out += kRowBytes) {
    const uint8_t* words = packed + row * bits / kLaneBits * kRowBytes;
    const unsigned skip = row * bits % kLaneBits;
    if (skip + bits <= kLaneBits) {
      HWY_UNROLL(4)
      for (int64_t lane = 0; lane < kLanes; lane += LaneCount(d)) {
        const auto low = hn::ShiftRightSame(LoadAt(d, words, lane), skip);
        StoreAt(hn::Add(hn::And(low, mask), addend), d, out, lane);
      }
      continue;
    }
    HWY_UNROLL(4)
    for (int64_t lane = 0; lane < kLanes; lane += LaneCount(d)) {
      const auto low = hn::ShiftRightSame(LoadAt(d, words, lane), skip);
      const auto high = hn::ShiftLeftSame(LoadAt(d, words + kRowBytes, lane), kLaneBits - skip);
      StoreAt(hn::Add(hn::And(hn::Or(low, high), mask), addend), d, out, lane);
    }
  }
}

/// At least the next `8 * sizeof(T)` bits of a stream.
template <typename T>
HWY_INLINE uint64_t StreamAt(const uint8_t* stream, uint64_t bit) {
  const uint64_t low = format::Load<uint64_t>(stream + bit / 8) >> (bit % 8);
  if constexpr (sizeof(T) < 8) return low;
  return low | uint64_t{stream[bit / 8 + 8]} << 1 << (63 - bit % 8);
}

template <typename T>
void UnpackAs(const uint8_t* packed, int bits, int64_t count, uint64_t add, uint8_t* out) {
  if (bits == 0) {
    const Tag<T> d;
    for (int64_t i = 0; i < count; i += LaneCount(d)) StoreAt(Splat(d, add), d, out, i);
    return;
  }
  for (; count >= kVectorValues; count -= kVectorValues) {
    UnpackVector<T>(packed, bits, add, out);
    packed += kRowBytes * bits;
    out += kVectorValues * sizeof(T);
  }
  const uint64_t mask = LowBits(bits);
  // Eight values fill whole bytes, so each of the eight has one shift throughout the stream.
  for (int64_t first = 0; first < std::min<int64_t>(8, count); ++first) {
    const uint8_t* group = packed;
    for (int64_t i = first; i < count; i += 8, group += bits) {
      const auto value = static_cast<T>((StreamAt<T>(group, first * bits) & mask) + add);
      std::memcpy(out + i * sizeof(T), &value, sizeof(T));
    }
  }
}

void Unpack(const uint8_t* packed, const Packing& packing, uint64_t add, uint8_t* out) {
  VisitWidth(packing.width,
             [&]<typename T>(T) { UnpackAs<T>(packed, packing.bits, packing.count, add, out); });
}

template <typename T>
uint64_t UnpackOneAs(const uint8_t* packed, const Packing& packing, uint64_t index) {
  constexpr unsigned kLaneBits = 8 * sizeof(T);
  constexpr uint64_t kLanes = kVectorValues / kLaneBits;
  const uint64_t bits = packing.bits;
  const uint64_t vector = index / kVectorValues;
  if (vector == static_cast<uint64_t>(packing.count / kVectorValues)) {
    return StreamAt<T>(packed, index * bits);
  }
  const uint64_t bit = index % kVectorValues / kLanes * bits;
  const uint8_t* word =
      packed + (vector * bits + bit / kLaneBits) * kRowBytes + index % kLanes * sizeof(T);
  const unsigned skip = bit % kLaneBits;
  const uint64_t low = uint64_t{format::Load<T>(word)} >> skip;
  const uint64_t high = format::Load<T>(word + (skip + bits > kLaneBits ? kRowBytes : 0));
  return low | high << 1 << (kLaneBits - 1 - skip);
}

void UnpackAt(const uint8_t* packed, Packing packing, std::span<const uint32_t> positions,
              uint64_t* out) {
  const uint64_t mask = LowBits(packing.bits);
  VisitWidth(packing.width, [&]<typename T>(T) {
    for (const uint32_t at : positions)
      *out++ = mask == 0 ? 0 : UnpackOneAs<T>(packed, packing, at) & mask;
  });
}

template <typename T>
int64_t SplitPatchesAs(uint8_t* values, int bits, int64_t count, uint64_t bias, uint64_t* patched,
                       uint8_t* highs) {
  const PickTag<T> d;
  const auto window = Splat(d, LowBits(bits));
  int64_t found = 0;
  WriteBitmap(d, count, patched, [&](int64_t i) HWY_ATTR {
    const auto vector = LoadAt(d, values, i);
    const auto lowered = hn::Sub(vector, Splat(d, bias));
    auto outside = hn::Gt(lowered, window);
    if (HWY_UNLIKELY(i + LaneCount(d) > count))
      outside = hn::And(outside, hn::FirstN(d, count - i));
    StoreAt(hn::IfThenElse(outside, vector, lowered), d, values, i);
    StoreAt(hn::Compress(hn::ShiftRightSame(vector, bits), outside), d, highs, found);
    found += hn::CountTrue(d, outside);
    return outside;
  });
  return found;
}

int64_t SplitPatches(uint8_t* values, const Packing& packing, uint64_t bias, uint64_t* patched,
                     uint8_t* highs) {
  return VisitWidth(packing.width, [&]<typename T>(T) {
    return SplitPatchesAs<T>(values, packing.bits, packing.count, bias, patched, highs);
  });
}

template <typename T>
int64_t ApplyPatchesAs(uint8_t* values, int bits, int64_t count, uint64_t bias,
                       const uint8_t* patched, const uint8_t* highs) {
  const PickTag<T> d;
  const int64_t lanes = LaneCount(d);
  int64_t used = 0;
  for (int64_t start = 0; start < count; start += 64) {
    const uint64_t word = format::Load<uint64_t>(patched + start / 8) & LowBits(count - start);
    const int64_t end = std::min<int64_t>(64, count - start);
    for (int64_t i = 0; i < end; i += lanes) {
      const uint64_t part = word >> i & LowBits(lanes);
      const auto change = hn::Sub(hn::ShiftLeftSame(LoadAt(d, highs, used), bits), Splat(d, bias));
      const auto vector = LoadAt(d, values, start + i);
      StoreAt(hn::Add(vector, hn::Expand(change, ToMask(d, part))), d, values, start + i);
      used += std::popcount(part);
    }
  }
  return used;
}

int64_t ApplyPatches(uint8_t* values, const Packing& packing, uint64_t bias, const uint8_t* patched,
                     const uint8_t* highs) {
  return VisitWidth(packing.width, [&]<typename T>(T) {
    return ApplyPatchesAs<T>(values, packing.bits, packing.count, bias, patched, highs);
  });
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {

HWY_EXPORT(Pack);
HWY_EXPORT(Unpack);
HWY_EXPORT(UnpackAt);
HWY_EXPORT(SplitPatches);
HWY_EXPORT(ApplyPatches);

void Pack(const uint8_t* values, const Packing& packing, std::string& out) {
  if (packing.bits == 0) return;
  const size_t start = out.size();
  out.resize(start + packing.size_bytes() + 8);
  HWY_DYNAMIC_DISPATCH(Pack)(values, packing, reinterpret_cast<uint8_t*>(out.data()) + start);
  out.resize(out.size() - 8);
}

void Unpack(const uint8_t* packed, const Packing& packing, uint64_t add, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(Unpack)(packed, packing, add, out);
}

void UnpackAt(const uint8_t* packed, Packing packing, std::span<const uint32_t> positions,
              uint64_t* out) {
  HWY_DYNAMIC_DISPATCH(UnpackAt)(packed, packing, positions, out);
}

int64_t SplitPatches(uint8_t* values, const Packing& packing, uint64_t bias, uint64_t* patched,
                     uint8_t* highs) {
  return HWY_DYNAMIC_DISPATCH(SplitPatches)(values, packing, bias, patched, highs);
}

int64_t ApplyPatches(uint8_t* values, const Packing& packing, uint64_t bias, const uint8_t* patched,
                     const uint8_t* highs) {
  return HWY_DYNAMIC_DISPATCH(ApplyPatches)(values, packing, bias, patched, highs);
}

}  // namespace quire::encoding
#endif
