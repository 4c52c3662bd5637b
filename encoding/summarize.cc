#include <algorithm>
#include <string_view>

#include "encoding/kernels.h"
#include "encoding/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/summarize.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

/// Adds the lanes of `vector` to 64-bit totals. `high` counts in units of 2^32.
template <class V, class Total>
HWY_INLINE void Accumulate(V vector, Total& all, Total& high) {
  if constexpr (sizeof(hn::TFromV<V>) == 1) {
    all = hn::Add(all, hn::SumsOf8(vector));
  } else if constexpr (sizeof(hn::TFromV<V>) == 2) {
    all = hn::Add(all, hn::SumsOf4(vector));
  } else if constexpr (sizeof(hn::TFromV<V>) == 4) {
    all = hn::Add(all, hn::SumsOf2(vector));
  } else {
    all = hn::Add(all, vector);
    high = hn::Add(high, hn::ShiftRight<32>(vector));
  }
}

/// Works on unsigned lanes: flipping the sign bit moves signed values up by a constant.
template <typename T>
void SummarizeIntegers(const format::ValuesView& values, format::Statistics& out) {
  const Tag<T> d;
  const Tag<uint64_t> d64;
  const bool is_signed = values.type.kind == format::Physical::kSigned;
  const uint64_t lift = is_signed ? uint64_t{1} << (8 * sizeof(T) - 1) : 0;
  const auto flip = Splat(d, lift);
  auto min = hn::Xor(Splat(d, PatternAt(values.data, sizeof(T), 0)), flip);
  auto max = min;
  auto all = hn::Zero(d64);
  auto high = all;
  int64_t i = 0;
  for (; i + LaneCount(d) <= values.count; i += LaneCount(d)) {
    const auto vector = hn::Xor(LoadAt(d, values.data, i), flip);
    min = hn::Min(min, vector);
    max = hn::Max(max, vector);
    Accumulate(vector, all, high);
  }
  const auto rest = hn::FirstN(d, values.count - i);
  const auto vector = hn::IfThenElseZero(rest, hn::Xor(LoadAt(d, values.data, i), flip));
  min = hn::Min(min, hn::IfThenElse(rest, vector, min));
  max = hn::Max(max, vector);
  Accumulate(vector, all, high);

  const uint64_t zero_key = is_signed ? format::kSignBit - lift : 0;
  out.min_key = zero_key + hn::ReduceMin(d, min);
  out.max_key = zero_key + hn::ReduceMax(d, max);
  const uint64_t high_sum = hn::ReduceSum(d64, high);
  const uint64_t low_sum = hn::ReduceSum(d64, all) - (high_sum << 32);
  out.sum = (format::Int128{high_sum} << 32) + low_sum - format::Int128{lift} * values.count;
}

template <typename T>
void SummarizeFloats(const format::ValuesView& values, format::Statistics& out) {
  const Tag<T> d;
  const auto infinity = hn::Inf(d);
  auto min = infinity;
  auto max = hn::Neg(infinity);
  int64_t numbers = 0;
  for (int64_t i = 0; i < values.count; i += LaneCount(d)) {
    const auto vector = LoadAt(d, values.data, i);
    const auto is_number = hn::AndNot(hn::IsNaN(vector), hn::FirstN(d, values.count - i));
    min = hn::Min(min, hn::IfThenElse(is_number, vector, infinity));
    max = hn::Max(max, hn::IfThenElse(is_number, vector, hn::Neg(infinity)));
    numbers += hn::CountTrue(d, is_number);
  }
  out.min_key = numbers == 0 ? format::kNanKey : format::KeyOf(hn::ReduceMin(d, min));
  out.max_key = numbers < values.count ? format::kNanKey : format::KeyOf(hn::ReduceMax(d, max));
}

void SummarizeNumbers(const format::ValuesView& values, format::Statistics& out) {
  if (values.type.kind != format::Physical::kFloat) {
    VisitWidth(values.type.width, [&]<typename T>(T) { SummarizeIntegers<T>(values, out); });
  } else if (values.type.width == 4) {
    SummarizeFloats<float>(values, out);
  } else {
    SummarizeFloats<double>(values, out);
  }
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "encoding/byte_order.h"

namespace quire::encoding {
namespace {

void SummarizeBytes(const format::ValuesView& values, format::Statistics& out) {
  std::string_view min = values.bytes(0);
  std::string_view max = min;
  uint64_t min_prefix = OrderedPrefix(min);
  uint64_t max_prefix = min_prefix;
  for (int64_t i = 1; i < values.count; ++i) {
    const std::string_view value = values.bytes(i);
    const uint64_t prefix = OrderedPrefix(value);
    if (prefix >= max_prefix && !PaddedLess(value, max)) {
      max = value;
      max_prefix = prefix;
    } else if (prefix <= min_prefix && PaddedLess(value, min)) {
      min = value;
      min_prefix = prefix;
    }
  }
  out.min_bytes = min.substr(0, format::kMaxBoundBytes);
  out.max_bytes = max.substr(0, format::kMaxBoundBytes);
}

}  // namespace

HWY_EXPORT(SummarizeNumbers);

format::Statistics Summarize(const format::ValuesView& values) {
  format::Statistics statistics{.values = values.count};
  if (values.count == 0) return statistics;
  if (values.type.is_bytes()) SummarizeBytes(values, statistics);
  if (values.type.is_number()) HWY_DYNAMIC_DISPATCH(SummarizeNumbers)(values, statistics);
  return statistics;
}

}  // namespace quire::encoding
#endif
