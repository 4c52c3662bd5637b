#include "query/group/kernels.h"

#include <algorithm>
#include <cstring>

#include "encoding/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "query/group/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::query::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = encoding::HWY_NAMESPACE;

/// A plain loop, which the compiler vectorises for each instruction set.
template <typename T>
void AddDigitsOf(const T* HWY_RESTRICT digits, uint32_t count, uint32_t base, uint32_t stride,
                 uint32_t lanes, uint32_t* HWY_RESTRICT slots) {
  if (lanes == 0) {
    for (uint32_t i = 0; i < count; ++i)
      slots[i] += (static_cast<uint32_t>(digits[i]) - base) * stride;
    return;
  }
  for (uint32_t i = 0; i < count; ++i) {
    slots[i] = (static_cast<uint32_t>(digits[i]) - base) * stride + (i & (lanes - 1));
  }
}

void AddDigits(const format::ValuesView& digits, uint32_t base, uint32_t stride, int lanes,
               uint32_t* slots) {
  const bool is_signed = digits.type.kind == format::Physical::kSigned;
  const auto run = [&]<typename T>(T) HWY_ATTR {
    AddDigitsOf(digits.numbers<T>().data(), digits.count, base, stride, lanes, slots);
  };
  if (digits.type.width == 1) return is_signed ? run(int8_t{}) : run(uint8_t{});
  if (digits.type.width == 2) return is_signed ? run(int16_t{}) : run(uint16_t{});
  return digits.type.width == 4 ? run(uint32_t{}) : run(uint64_t{});
}

template <typename T>
void MarkChangesOf(const uint8_t* values, int64_t count, uint64_t* changes) {
  const simd::Tag<T> d;
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t word = 0;
    if (first > 0 && first + 64 <= count) {
      simd::WriteBitmap(d, 64, &word, [&](int64_t i) HWY_ATTR {
        return hn::Ne(simd::LoadAt(d, values, first + i), simd::LoadAt(d, values, first + i - 1));
      });
    } else {
      for (int64_t i = std::max<int64_t>(first, 1); i < std::min(first + 64, count); ++i) {
        const bool differs =
            std::memcmp(values + i * sizeof(T), values + (i - 1) * sizeof(T), sizeof(T)) != 0;
        word |= uint64_t{differs} << (i - first);
      }
    }
    changes[first / 64] |= word;
  }
}

void MarkChanges(const format::ValuesView& values, uint64_t* changes) {
  encoding::VisitWidth(values.type.width, [&]<typename T>(T) {
    MarkChangesOf<T>(values.data, values.count, changes);
  });
}

uint64_t MagnitudeBits(const format::ValuesView& integers) {
  const simd::Tag<int64_t> d;
  const int64_t* values = integers.numbers<int64_t>().data();
  const auto is_signed = hn::Set(d, integers.type.kind == format::Physical::kSigned ? -1 : 0);
  auto bits = hn::Zero(d);
  const auto add = [&](auto vector) HWY_ATTR {
    bits = hn::Or(bits, hn::Xor(vector, hn::And(hn::BroadcastSignBit(vector), is_signed)));
  };
  int64_t i = 0;
  for (; i + simd::LaneCount(d) <= integers.count; i += simd::LaneCount(d))
    add(hn::LoadU(d, values + i));
  add(hn::LoadN(d, values + i, integers.count - i));
  const simd::Tag<uint64_t> du;
  return hn::ReduceMax(du, hn::BitCast(du, bits));
}

}  // namespace quire::query::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::query {

HWY_EXPORT(AddDigits);
HWY_EXPORT(MarkChanges);
HWY_EXPORT(MagnitudeBits);

void AddDigits(const format::ValuesView& digits, uint32_t base, uint32_t stride, int lanes,
               uint32_t* slots) {
  HWY_DYNAMIC_DISPATCH(AddDigits)(digits, base, stride, lanes, slots);
}

void MarkChanges(const format::ValuesView& values, uint64_t* changes) {
  HWY_DYNAMIC_DISPATCH(MarkChanges)(values, changes);
}

uint64_t MagnitudeBits(const format::ValuesView& integers) {
  return HWY_DYNAMIC_DISPATCH(MagnitudeBits)(integers);
}

}  // namespace quire::query
#endif
