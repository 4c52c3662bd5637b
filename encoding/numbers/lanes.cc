#include "encoding/numbers/lanes.h"

#include <algorithm>
#include <bit>

#include "encoding/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/numbers/lanes.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

template <typename T>
Profile MeasureAs(const format::ValuesView& values) {
  const Tag<T> d;
  const T* data = values.numbers<T>().data();
  const T flip = values.type.kind == format::Physical::kUnsigned ? 0 : T{1} << (8 * sizeof(T) - 1);
  auto mins = Splat(d, data[0] ^ flip);
  auto maxes = mins;
  int64_t runs = 1;
  int64_t i = 1;
  for (; i + LaneCount(d) <= values.count; i += LaneCount(d)) {
    const auto vector = hn::LoadU(d, data + i);
    runs += hn::CountTrue(d, hn::Ne(vector, hn::LoadU(d, data + i - 1)));
    mins = hn::Min(mins, hn::Xor(vector, hn::Set(d, flip)));
    maxes = hn::Max(maxes, hn::Xor(vector, hn::Set(d, flip)));
  }
  T min = hn::ReduceMin(d, mins);
  T max = hn::ReduceMax(d, maxes);
  for (; i < values.count; ++i) {
    runs += data[i] != data[i - 1];
    min = std::min<T>(min, data[i] ^ flip);
    max = std::max<T>(max, data[i] ^ flip);
  }
  return {values, static_cast<T>(min ^ flip), static_cast<T>(max - min), runs};
}

Profile Measure(const format::ValuesView& values) {
  return VisitWidth(values.type.width, [&]<typename T>(T) { return MeasureAs<T>(values); });
}

/// The number that gives 1 when multiplied by `odd`, by Newton's method.
uint64_t ModularInverse(uint64_t odd) {
  uint64_t inverse = odd;
  for (int i = 0; i < 5; ++i) inverse *= 2 - odd * inverse;
  return inverse;
}

/// Divides by a shift and a multiplication. That is exact for multiples of the step, and gives
/// any other value a quotient too large to be true.
template <typename T, typename Offset>
bool ToOffsetsAs(const format::ValuesView& values, const Scale& scale, uint64_t range,
                 uint8_t* out) {
  const Tag<T> d;
  const hn::Rebind<Offset, Tag<T>> narrow;
  const T* data = values.numbers<T>().data();
  const int64_t count = values.count;
  const bool divides = scale.step != 1;
  const int shift = std::countr_zero(scale.step);
  const auto base = Splat(d, scale.base);
  const auto inverse = Splat(d, ModularInverse(scale.step >> shift));
  auto bits_seen = hn::Zero(d);
  auto max = hn::Zero(d);
  for (int64_t i = 0; i < count; i += LaneCount(d)) {
    auto vector = HWY_LIKELY(i + LaneCount(d) <= count) ? hn::LoadU(d, data + i)
                                                        : hn::LoadNOr(base, d, data + i, count - i);
    vector = hn::Sub(vector, base);
    if (divides) {
      bits_seen = hn::Or(bits_seen, vector);
      vector = hn::Mul(hn::ShiftRightSame(vector, shift), inverse);
      max = hn::Max(max, vector);
    }
    StoreAt(Resize(narrow, vector), narrow, out, i);
  }
  return hn::AllFalse(d, hn::Ne(hn::And(bits_seen, Splat(d, LowBits(shift))), hn::Zero(d))) &&
         hn::AllFalse(d, hn::Gt(max, Splat(d, range / scale.step)));
}

bool ToOffsets(const format::ValuesView& values, const Scale& scale, uint64_t range, uint8_t* out) {
  return VisitWidth(values.type.width, [&]<typename T>(T) {
    return VisitWidth(scale.width, [&]<typename Offset>(Offset) {
      using Narrow = std::conditional_t<sizeof(Offset) < sizeof(T), Offset, T>;
      return ToOffsetsAs<T, Narrow>(values, scale, range, out);
    });
  });
}

template <typename T, typename Offset>
void FromOffsetsAs(const uint8_t* offsets, const Scale& scale, int64_t count, uint8_t* out) {
  const Tag<T> d;
  const hn::Rebind<Offset, Tag<T>> narrow;
  const auto base = Splat(d, scale.base);
  if (scale.step == 1) {
    HWY_UNROLL(2)
    for (int64_t i = 0; i < count; i += LaneCount(d)) {
      StoreAt(hn::Add(Resize(d, LoadAt(narrow, offsets, i)), base), d, out, i);
    }
    return;
  }
  const auto step = Splat(d, scale.step);
  for (int64_t i = 0; i < count; i += LaneCount(d)) {
    StoreAt(hn::Add(hn::Mul(Resize(d, LoadAt(narrow, offsets, i)), step), base), d, out, i);
  }
}

void FromOffsets(const uint8_t* offsets, const Scale& scale, int64_t count, int width,
                 uint8_t* out) {
  VisitWidth(width, [&]<typename T>(T) {
    VisitWidth(scale.width, [&]<typename Offset>(Offset) {
      using Narrow = std::conditional_t<sizeof(Offset) < sizeof(T), Offset, T>;
      FromOffsetsAs<T, Narrow>(offsets, scale, count, out);
    });
  });
}

template <typename T>
void DifferencesAs(const T* data, int64_t count, T* out) {
  const Tag<T> d;
  int64_t i = 1;
  for (; i + LaneCount(d) <= count; i += LaneCount(d)) {
    hn::StoreU(hn::Sub(hn::LoadU(d, data + i), hn::LoadU(d, data + i - 1)), d, out + i);
  }
  for (; i < count; ++i) out[i] = data[i] - data[i - 1];
}

void Differences(const format::ValuesView& values, uint8_t* out) {
  VisitWidth(values.type.width, [&]<typename T>(T) {
    DifferencesAs(values.numbers<T>().data(), values.count, reinterpret_cast<T*>(out));
  });
}

/// Adds to each lane those before it, in steps that double.
template <size_t kDistance = 1, class D>
HWY_INLINE hn::Vec<D> SumAcrossLanes(D d, hn::Vec<D> vector) {
  if constexpr (kDistance < hn::MaxLanes(D())) {
    if (kDistance >= hn::Lanes(d)) return vector;
    return SumAcrossLanes<2 * kDistance>(d,
                                         hn::Add(vector, hn::SlideUpLanes(d, vector, kDistance)));
  } else {
    return vector;
  }
}

template <typename T>
void RunningSumsAs(uint8_t* values, int64_t count, uint64_t start) {
  const Tag<T> d;
  const auto last_lane = hn::IndicesFromVec(d, Splat(d, LaneCount(d) - 1));
  auto carry = Splat(d, start);
  for (int64_t i = 0; i < count; i += LaneCount(d)) {
    const auto sums = SumAcrossLanes(d, LoadAt(d, values, i));
    StoreAt(hn::Add(sums, carry), d, values, i);
    carry = hn::Add(carry, hn::TableLookupLanes(sums, last_lane));
  }
}

void RunningSums(uint8_t* values, int width, int64_t count, uint64_t start) {
  VisitWidth(width, [&]<typename T>(T) { RunningSumsAs<T>(values, count, start); });
}

template <typename T>
void FillRunsAs(const uint8_t* values, const uint32_t* lengths, int64_t runs, uint8_t* out) {
  const Tag<T> d;
  for (int64_t run = 0; run < runs; ++run) {
    const auto value = hn::Set(d, format::Load<T>(values + run * sizeof(T)));
    const int64_t length = lengths[run];
    for (int64_t i = 0; i < length; i += LaneCount(d)) StoreAt(value, d, out, i);
    out += length * sizeof(T);
  }
}

void FillRuns(const uint8_t* values, int width, const uint32_t* lengths, int64_t runs,
              uint8_t* out) {
  VisitWidth(width, [&]<typename T>(T) { FillRunsAs<T>(values, lengths, runs, out); });
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {

HWY_EXPORT(Measure);
HWY_EXPORT(ToOffsets);
HWY_EXPORT(FromOffsets);
HWY_EXPORT(Differences);
HWY_EXPORT(RunningSums);
HWY_EXPORT(FillRuns);

Profile Measure(const format::ValuesView& values) { return HWY_DYNAMIC_DISPATCH(Measure)(values); }

bool ToOffsets(const format::ValuesView& values, const Scale& scale, uint64_t range, uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(ToOffsets)(values, scale, range, out);
}

void FromOffsets(const uint8_t* offsets, const Scale& scale, int64_t count, int width,
                 uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(FromOffsets)(offsets, scale, count, width, out);
}

void Differences(const format::ValuesView& values, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(Differences)(values, out);
}

void RunningSums(uint8_t* values, int width, int64_t count, uint64_t start) {
  HWY_DYNAMIC_DISPATCH(RunningSums)(values, width, count, start);
}

void FillRuns(const uint8_t* values, int width, const uint32_t* lengths, int64_t runs,
              uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(FillRuns)(values, width, lengths, runs, out);
}

}  // namespace quire::encoding
#endif
