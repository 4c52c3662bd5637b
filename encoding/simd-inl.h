// Helpers for Highway kernels. Included once for each instruction set, after <hwy/highway.h>.
#if defined(QUIRE_ENCODING_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef QUIRE_ENCODING_SIMD_INL_H_
#undef QUIRE_ENCODING_SIMD_INL_H_
#else
#define QUIRE_ENCODING_SIMD_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "format/memory.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The widest vector that stays within the slack after a buffer.
template <typename T>
using Tag = hn::CappedTag<T, format::kSlackBytes / sizeof(T)>;

/// The same for `Compress` and `Expand`, which before AVX-512 look eight lanes up in a table.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL
template <typename T>
using PickTag = Tag<T>;
#else
template <typename T>
using PickTag = hn::CappedTag<T, 8>;
#endif

template <class D>
HWY_INLINE int64_t LaneCount(D d) {
  return static_cast<int64_t>(hn::Lanes(d));
}

/// The vector that starts at value `index` of `bytes`, which need not be aligned.
template <class D>
HWY_INLINE hn::Vec<D> LoadAt(D d, const uint8_t* bytes, int64_t index) {
  const hn::Repartition<uint8_t, D> d8;
  return hn::BitCast(d, hn::LoadU(d8, bytes + index * sizeof(hn::TFromD<D>)));
}

template <class D>
HWY_INLINE void StoreAt(hn::Vec<D> vector, D /*d*/, uint8_t* bytes, int64_t index) {
  const hn::Repartition<uint8_t, D> d8;
  hn::StoreU(hn::BitCast(d8, vector), d8, bytes + index * sizeof(hn::TFromD<D>));
}

/// `value`, cut to the lane type, in every lane.
template <class D>
HWY_INLINE hn::Vec<D> Splat(D d, uint64_t value) {
  return hn::Set(d, static_cast<hn::TFromD<D>>(value));
}

/// Unsigned lanes, extended with zeros or cut to the lane type of `d`.
template <class D, class V>
HWY_INLINE hn::Vec<D> Resize(D d, V vector) {
  if constexpr (sizeof(hn::TFromD<D>) > sizeof(hn::TFromV<V>)) {
    return hn::PromoteTo(d, vector);
  } else if constexpr (sizeof(hn::TFromD<D>) < sizeof(hn::TFromV<V>)) {
    return hn::TruncateTo(d, vector);
  } else {
    return vector;
  }
}

template <class D>
HWY_INLINE uint64_t ToBits(D d, hn::Mask<D> mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(d, mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

/// The mask of the lowest bits of `bits`.
template <class D>
HWY_INLINE hn::Mask<D> ToMask(D d, uint64_t bits) {
  return hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits));
}

/// Writes a bitmap of `count` bits from `mask_at(i)`, which is called for each vector in order,
/// and clears the rest of the last word.
template <class D, class MaskAt>
HWY_INLINE void WriteBitmap(D d, int64_t count, uint64_t* out, const MaskAt& mask_at) {
  const int64_t lanes = LaneCount(d);
  int64_t start = 0;
  for (; start + 64 <= count; start += 64) {
    uint64_t word = 0;
    HWY_UNROLL(4)
    for (int64_t i = 0; i < 64; i += lanes) word |= ToBits(d, mask_at(start + i)) << i;
    *out++ = word;
  }
  if (start == count) return;
  uint64_t word = 0;
  for (int64_t i = 0; start + i < count; i += lanes) word |= ToBits(d, mask_at(start + i)) << i;
  *out = word & ((uint64_t{1} << (count - start)) - 1);
}

}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
