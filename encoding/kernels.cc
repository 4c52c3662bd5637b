#include "encoding/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "encoding/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

/// Up to this many set bits in a word, visiting each beats moving whole vectors.
constexpr int kFewBits = 6;

/// The word of `bits` that starts at bit `start`, without the bits from `count` on.
HWY_INLINE uint64_t WordAt(const uint64_t* bits, int64_t start, int64_t count) {
  return bits[start / 64] & LowBits(count - start);
}

#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
HWY_INLINE uint64_t ExtractBits(uint64_t value, uint64_t mask) { return _pext_u64(value, mask); }
HWY_INLINE uint64_t DepositBits(uint64_t value, uint64_t mask) { return _pdep_u64(value, mask); }
#else
HWY_INLINE uint64_t ExtractBits(uint64_t value, uint64_t mask) {
  uint64_t out = 0;
  for (int i = 0; mask != 0; mask &= mask - 1) out |= (value >> std::countr_zero(mask) & 1) << i++;
  return out;
}
HWY_INLINE uint64_t DepositBits(uint64_t value, uint64_t mask) {
  uint64_t out = 0;
  for (; mask != 0; mask &= mask - 1, value >>= 1) out |= (value & 1) << std::countr_zero(mask);
  return out;
}
#endif

int64_t SetPositions(const uint64_t* bits, int64_t count, uint32_t* out) {
  const Tag<uint32_t> d;
  const int64_t lanes = LaneCount(d);
  int64_t found = 0;
  for (int64_t start = 0; start < count; start += 64) {
    uint64_t word = WordAt(bits, start, count);
    if (word == 0) continue;
    const int set = std::popcount(word);
    if (set <= kFewBits) {
      // A fixed number of steps spares a mispredicted branch; the surplus lands in the slack.
      HWY_UNROLL(6)
      for (int i = 0; i < kFewBits; ++i, word &= word - 1) {
        out[found + i] = static_cast<uint32_t>(start + std::countr_zero(word));
      }
      found += set;
      continue;
    }
    auto positions = hn::Iota(d, static_cast<uint32_t>(start));
    for (int64_t i = 0; i < 64; i += lanes) {
      const uint64_t part = word >> i & LowBits(lanes);
      hn::StoreU(hn::Compress(positions, ToMask(d, part)), d, out + found);
      found += std::popcount(part);
      positions = hn::Add(positions, Splat(d, lanes));
    }
  }
  return found;
}

/// For each mask of eight values of `kUnits` units each, the units of those that it keeps.
template <int kUnits>
constexpr auto kKeptUnits = [] {
  std::array<std::array<uint8_t, size_t{8} * kUnits>, 256> table{};
  for (int mask = 0; mask < 256; ++mask) {
    for (int unit = 0, kept = 0; unit < 8 * kUnits; ++unit) {
      if ((mask >> (unit / kUnits) & 1) != 0) table[mask][kept++] = unit;
    }
  }
  return table;
}();

/// Shuffles by a table, since before AVX-512 `hn::Compress` takes several times as long.
template <typename T>
int64_t CompressAs(const uint8_t* values, const uint64_t* bits, int64_t count, uint8_t* out) {
  using Unit = std::conditional_t<sizeof(T) <= 2, uint8_t, uint32_t>;
  constexpr int kUnits = sizeof(T) == 2 || sizeof(T) == 8 ? 2 : 1;
  const hn::CappedTag<Unit, sizeof(T) == 2 ? 16 : 8> d;
  const hn::Rebind<uint8_t, decltype(d)> d8;
  const int64_t lanes = LaneCount(d) / kUnits;
  int64_t found = 0;
  for (int64_t start = 0; start < count; start += 64) {
    uint64_t word = WordAt(bits, start, count);
    if (std::popcount(word) * lanes <= 32) {  // Fewer values than half the vectors.
      for (; word != 0; word &= word - 1) {
        const int64_t index = start + std::countr_zero(word);
        std::memmove(out + found++ * sizeof(T), values + index * sizeof(T), sizeof(T));
      }
      continue;
    }
    const auto keep = [&](int64_t i) HWY_ATTR {
      const uint64_t part = word >> i & LowBits(lanes);
      const auto all = LoadAt(d, values, (start + i) * kUnits);
      const auto units = hn::LoadU(d8, kKeptUnits<kUnits>[part].data());
      if constexpr (sizeof(Unit) == 1) {
        StoreAt(hn::TableLookupBytes(all, units), d, out, found * kUnits);
      } else {
        const auto indices = hn::IndicesFromVec(d, hn::PromoteTo(d, units));
        StoreAt(hn::TableLookupLanes(all, indices), d, out, found * kUnits);
      }
      found += std::popcount(part);
    };
    if (start + 64 <= count) {
      HWY_UNROLL(8)
      for (int64_t i = 0; i < 64; i += lanes) keep(i);
    } else {
      for (int64_t i = 0; start + i < count; i += lanes) keep(i);
    }
  }
  return found;
}

int64_t Compress(const uint8_t* values, int width, const uint64_t* bits, int64_t count,
                 uint8_t* out) {
  return VisitWidth(width, [&]<typename T>(T) { return CompressAs<T>(values, bits, count, out); });
}

template <typename T>
void ExpandAs(const uint8_t* values, const uint64_t* bits, int64_t count, uint8_t* out) {
  const PickTag<T> d;
  const int64_t lanes = LaneCount(d);
  int64_t used = 0;
  for (int64_t start = 0; start < count; start += 64) {
    const uint64_t word = WordAt(bits, start, count);
    const int64_t end = std::min<int64_t>(64, count - start);
    if (std::popcount(word) * lanes < 64) {
      // Fewer values than vectors: clear the slots, and place the values one by one.
      for (int64_t i = 0; i < end; i += lanes) StoreAt(hn::Zero(d), d, out, start + i);
      for (uint64_t rest = word; rest != 0; rest &= rest - 1) {
        std::memcpy(out + (start + std::countr_zero(rest)) * sizeof(T), values + used++ * sizeof(T),
                    sizeof(T));
      }
      continue;
    }
    for (int64_t i = 0; i < end; i += lanes) {
      const uint64_t part = word >> i & LowBits(lanes);
      StoreAt(hn::Expand(LoadAt(d, values, used), ToMask(d, part)), d, out, start + i);
      used += std::popcount(part);
    }
  }
}

void Expand(const uint8_t* values, int width, const uint64_t* bits, int64_t count, uint8_t* out) {
  VisitWidth(width, [&]<typename T>(T) { ExpandAs<T>(values, bits, count, out); });
}

int64_t CompressBits(const uint64_t* values, const uint64_t* bits, int64_t count, uint64_t* out) {
  int64_t found = 0;
  uint64_t pending = 0;
  for (int64_t start = 0; start < count; start += 64) {
    const uint64_t word = WordAt(bits, start, count);
    const uint64_t kept = ExtractBits(values[start / 64], word);
    const int64_t filled = found % 64;
    pending |= kept << filled;
    if (filled + std::popcount(word) >= 64) {
      out[found / 64] = pending;
      pending = filled == 0 ? 0 : kept >> (64 - filled);
    }
    found += std::popcount(word);
  }
  if (found % 64 != 0) out[found / 64] = pending;
  return found;
}

void ExpandBits(const uint64_t* values, const uint64_t* bits, int64_t count, uint64_t* out) {
  int64_t used = 0;
  for (int64_t start = 0; start < count; start += 64) {
    const uint64_t word = WordAt(bits, start, count);
    const int64_t skip = used % 64;
    const uint64_t next = values[used / 64] >> skip | values[used / 64 + 1] << 1 << (63 - skip);
    out[start / 64] = DepositBits(next, word);
    used += std::popcount(word);
  }
}

void BytesToBits(const uint8_t* bytes, uint8_t wanted, int64_t count, uint64_t* out) {
  const Tag<uint8_t> d;
  WriteBitmap(d, count, out,
              [&](int64_t i) HWY_ATTR { return hn::Eq(LoadAt(d, bytes, i), hn::Set(d, wanted)); });
}

void BitsToBytes(const uint64_t* bits, int64_t count, uint8_t* out) {
  const Tag<uint8_t> d;
  for (int64_t i = 0; i < count; i += LaneCount(d)) {
    StoreAt(hn::IfThenElseZero(ToMask(d, bits[i / 64] >> (i % 64)), Splat(d, 1)), d, out, i);
  }
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {

HWY_EXPORT(SetPositions);
HWY_EXPORT(Compress);
HWY_EXPORT(Expand);
HWY_EXPORT(CompressBits);
HWY_EXPORT(ExpandBits);
HWY_EXPORT(BytesToBits);
HWY_EXPORT(BitsToBytes);

int64_t SetPositions(const uint64_t* bits, int64_t count, uint32_t* out) {
  return HWY_DYNAMIC_DISPATCH(SetPositions)(bits, count, out);
}

int64_t Compress(const uint8_t* values, int width, const uint64_t* bits, int64_t count,
                 uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(Compress)(values, width, bits, count, out);
}

void Expand(const uint8_t* values, int width, const uint64_t* bits, int64_t count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(Expand)(values, width, bits, count, out);
}

int64_t CompressBits(const uint64_t* values, const uint64_t* bits, int64_t count, uint64_t* out) {
  return HWY_DYNAMIC_DISPATCH(CompressBits)(values, bits, count, out);
}

void ExpandBits(const uint64_t* values, const uint64_t* bits, int64_t count, uint64_t* out) {
  HWY_DYNAMIC_DISPATCH(ExpandBits)(values, bits, count, out);
}

void BytesToBits(const uint8_t* bytes, uint8_t wanted, int64_t count, uint64_t* out) {
  HWY_DYNAMIC_DISPATCH(BytesToBits)(bytes, wanted, count, out);
}

void BitsToBytes(const uint64_t* bits, int64_t count, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(BitsToBytes)(bits, count, out);
}

}  // namespace quire::encoding
#endif
