#include "encoding/numbers/decimals.h"

#include <bit>

#include "encoding/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/numbers/decimals.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

constexpr double kPowers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                              1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};
constexpr double kInversePowers[] = {1e-0,  1e-1,  1e-2,  1e-3,  1e-4,  1e-5,  1e-6,
                                     1e-7,  1e-8,  1e-9,  1e-10, 1e-11, 1e-12, 1e-13,
                                     1e-14, 1e-15, 1e-16, 1e-17, 1e-18};
/// Adding 2^52 + 2^51 rounds a double to a whole number and leaves that in its low bits.
constexpr double kRounder = 6755399441055744.0;

using Doubles = Tag<double>;

/// `numbers * 10^up * 10^-down`.
HWY_INLINE hn::Vec<Doubles> Shift(hn::Vec<Doubles> numbers, int up, int down) {
  const Doubles d;
  return hn::Mul(hn::Mul(numbers, hn::Set(d, kPowers[up])), hn::Set(d, kInversePowers[down]));
}

/// The bits of the floats that whole numbers stand for.
template <class Bits>
HWY_INLINE hn::Vec<Bits> Restore(Bits bits, hn::Vec<Doubles> whole, Decimals decimals) {
  const auto numbers = Shift(whole, decimals.factor, decimals.exponent);
  if constexpr (sizeof(hn::TFromD<Bits>) == 4) {
    return hn::BitCast(bits, hn::DemoteTo(hn::Rebind<float, Doubles>(), numbers));
  } else {
    return hn::BitCast(bits, numbers);
  }
}

template <typename Float>
int64_t ToIntegersAs(Decimals decimals, const Float* floats, int64_t count, uint8_t* integers,
                     uint64_t* failed) {
  const Doubles d;
  const Tag<uint64_t> d64;
  const hn::Rebind<Float, Doubles> source;
  const hn::RebindToUnsigned<decltype(source)> bits;
  const auto rounder = hn::Set(d, kRounder);
  const auto limit = hn::Set(d, static_cast<double>(Decimals::Limit(sizeof(Float)) - 1));
  WriteBitmap(bits, count, failed, [&](int64_t i) HWY_ATTR {
    const auto original = HWY_LIKELY(i + LaneCount(d) <= count)
                              ? hn::LoadU(source, floats + i)
                              : hn::LoadN(source, floats + i, count - i);
    hn::Vec<Doubles> scaled;
    if constexpr (sizeof(Float) == 4) {
      scaled = Shift(hn::PromoteTo(d, original), decimals.exponent, decimals.factor);
    } else {
      scaled = Shift(original, decimals.exponent, decimals.factor);
    }
    const auto rounded =
        hn::Add(hn::IfThenElseZero(hn::Lt(hn::Abs(scaled), limit), scaled), rounder);
    const auto whole = hn::Sub(hn::BitCast(d64, rounded), hn::BitCast(d64, rounder));
    StoreAt(Resize(bits, whole), bits, integers, i);
    return hn::Ne(Restore(bits, hn::Sub(rounded, rounder), decimals), hn::BitCast(bits, original));
  });
  int64_t failures = 0;
  for (int64_t i = 0; i < WordsFor(count); ++i) failures += std::popcount(failed[i]);
  return failures;
}

int64_t ToIntegers(Decimals decimals, const format::ValuesView& floats, uint8_t* integers,
                   uint64_t* failed) {
  if (floats.type.width == 4) {
    return ToIntegersAs(decimals, floats.numbers<float>().data(), floats.count, integers, failed);
  }
  return ToIntegersAs(decimals, floats.numbers<double>().data(), floats.count, integers, failed);
}

void ToFloats(Decimals decimals, uint8_t* values, int width, int64_t count) {
  const Doubles d;
  if (width == 4) {
    const hn::Rebind<int32_t, Doubles> d32;
    for (int64_t i = 0; i < count; i += LaneCount(d)) {
      StoreAt(Restore(d32, hn::PromoteTo(d, LoadAt(d32, values, i)), decimals), d32, values, i);
    }
    return;
  }
  const Tag<uint64_t> d64;
  const auto rounder = hn::Set(d, kRounder);
  for (int64_t i = 0; i < count; i += LaneCount(d)) {
    const auto rounded = hn::BitCast(d, hn::Add(LoadAt(d64, values, i), hn::BitCast(d64, rounder)));
    StoreAt(Restore(d64, hn::Sub(rounded, rounder), decimals), d64, values, i);
  }
}

uint64_t KeyOfInteger(Decimals decimals, int64_t integer, int width) {
  const double number =
      static_cast<double>(integer) * kPowers[decimals.factor] * kInversePowers[decimals.exponent];
  return width == 4 ? format::KeyOf(static_cast<float>(number)) : format::KeyOf(number);
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {

HWY_EXPORT(ToIntegers);
HWY_EXPORT(ToFloats);
HWY_EXPORT(KeyOfInteger);

int64_t Decimals::ToIntegers(const format::ValuesView& floats, uint8_t* integers,
                             uint64_t* failed) const {
  return HWY_DYNAMIC_DISPATCH(ToIntegers)(*this, floats, integers, failed);
}

void Decimals::ToFloats(uint8_t* values, int width, int64_t count) const {
  HWY_DYNAMIC_DISPATCH(ToFloats)(*this, values, width, count);
}

uint64_t Decimals::KeyOf(int64_t integer, int width) const {
  return HWY_DYNAMIC_DISPATCH(KeyOfInteger)(*this, integer, width);
}

}  // namespace quire::encoding
#endif
