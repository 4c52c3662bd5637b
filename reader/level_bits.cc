#include "reader/level_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reader/level_bits.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::reader::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = encoding::HWY_NAMESPACE;

void KeepLevels(const uint8_t* levels, uint8_t least, uint8_t most, int64_t count, uint64_t* bits) {
  const simd::Tag<uint8_t> d;
  const auto low = hn::Set(d, least);
  const auto spread = hn::Set(d, most - least);
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t word = 0;
    for (int64_t i = 0; i < 64; i += simd::LaneCount(d)) {
      const auto above = hn::Sub(hn::LoadU(d, levels + first + i), low);
      word |= simd::ToBits(d, hn::Eq(hn::Min(above, spread), above)) << i;
    }
    bits[first / 64] &= word;
  }
}

}  // namespace quire::reader::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::reader {

HWY_EXPORT(KeepLevels);

void KeepLevels(const uint8_t* levels, uint8_t least, uint8_t most, int64_t count, uint64_t* bits) {
  HWY_DYNAMIC_DISPATCH(KeepLevels)(levels, least, most, count, bits);
}

}  // namespace quire::reader
#endif
