#include "encoding/numbers/compare.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "encoding/kernels.h"
#include "encoding/numbers/bit_packing.h"
#include "encoding/width.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/numbers/compare.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

template <typename T>
void SelectBetweenAs(const uint8_t* lanes, int64_t count, uint64_t low, uint64_t spread,
                     uint64_t* out) {
  // Older instruction sets compare signed lanes only, so the subtraction flips the sign bit too.
  constexpr uint64_t kSign = uint64_t{1} << (8 * sizeof(T) - 1);
  const Tag<std::make_signed_t<T>> d;
  const auto origin = Splat(d, low ^ kSign);
  const auto limit = Splat(d, spread ^ kSign);
  WriteBitmap(d, count, out, [&](int64_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> du;
    return hn::Le(hn::BitCast(d, hn::Sub(LoadAt(du, lanes, i), hn::BitCast(du, origin))), limit);
  });
}

void SelectBetween(const uint8_t* lanes, int width, int64_t count, uint64_t low, uint64_t spread,
                   uint64_t* out) {
  VisitWidth(width, [&]<typename T>(T) { SelectBetweenAs<T>(lanes, count, low, spread, out); });
}

/// The answers for 256 codes fit two 16-byte tables of bits.
void LookUpBytes(const uint8_t* codes, int64_t count, format::ByteSpan wanted, uint64_t* out) {
  uint64_t table[4] = {};
  encoding::BytesToBits(wanted.data(), 1, std::min<int64_t>(256, std::ssize(wanted)), table);
  const Tag<uint8_t> d;
  const auto first_half = hn::LoadDup128(d, reinterpret_cast<const uint8_t*>(table));
  const auto second_half = hn::LoadDup128(d, reinterpret_cast<const uint8_t*>(table + 2));
  const auto bits = hn::BitCast(d, hn::Set(Tag<uint64_t>(), 0x8040201008040201));
  WriteBitmap(d, count, out, [&](int64_t i) HWY_ATTR {
    const auto code = LoadAt(d, codes, i);
    const auto index = hn::And(hn::ShiftRight<3>(code), Splat(d, 15));
    const auto byte =
        hn::IfThenElse(hn::TestBit(code, Splat(d, 128)), hn::TableLookupBytes(second_half, index),
                       hn::TableLookupBytes(first_half, index));
    return hn::TestBit(byte, hn::TableLookupBytes(bits, hn::And(code, Splat(d, 7))));
  });
}

/// Scalar loads beat gather instructions on most processors.
template <typename T>
void LookUpEach(const uint8_t* codes, int64_t count, const uint8_t* wanted, uint64_t* out) {
  uint8_t answers[kVectorValues];
  for (int64_t first = 0; first < count; first += kVectorValues) {
    const int64_t size = std::min(kVectorValues, count - first);
    HWY_UNROLL(8)
    for (int64_t i = 0; i < size; ++i) {
      answers[i] = wanted[format::Load<T>(codes + (first + i) * sizeof(T))];
    }
    encoding::BytesToBits(answers, 1, size, out + first / 64);
  }
}

template <typename T>
uint64_t Greatest(const uint8_t* codes, int64_t count) {
  const Tag<T> d;
  auto max = hn::Zero(d);
  int64_t i = 0;
  for (; i + LaneCount(d) < count; i += LaneCount(d)) max = hn::Max(max, LoadAt(d, codes, i));
  const auto rest = hn::IfThenElseZero(hn::FirstN(d, count - i), LoadAt(d, codes, i));
  return hn::ReduceMax(d, hn::Max(max, rest));
}

/// Returns false if a code is out of range.
bool LookUp(const uint8_t* codes, int width, int64_t count, format::ByteSpan wanted,
            uint64_t* out) {
  return VisitWidth(width, [&]<typename T>(T) {
    if (Greatest<T>(codes, count) >= wanted.size()) return false;
    if constexpr (sizeof(T) == 1) {
      LookUpBytes(codes, count, wanted, out);
    } else {
      LookUpEach<T>(codes, count, wanted.data(), out);
    }
    return true;
  });
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {
namespace {

/// With more bytes of lanes to compare than this for each value, a binary search is quicker.
constexpr size_t kMaxComparedBytes = 128;
constexpr size_t kStretchesPerRange = 128;
constexpr size_t kMaxStretches = 1 << 18;

uint64_t IntegerKey(format::ValueType type, uint64_t pattern) {
  return type.kind == format::Physical::kSigned ? format::KeyOf(SignExtend(pattern, type.width))
                                                : pattern & LowBits(8 * type.width);
}

}  // namespace

HWY_EXPORT(SelectBetween);
HWY_EXPORT(LookUp);

void SelectBetween(const uint8_t* lanes, int width, int64_t count, uint64_t low, uint64_t spread,
                   uint64_t* out) {
  HWY_DYNAMIC_DISPATCH(SelectBetween)(lanes, width, count, low, spread, out);
}

void Comparison::AddOffsets(std::span<const format::KeyRange> ranges, uint64_t base_key,
                            uint64_t step, uint64_t max_offset) {
  const auto first = std::ranges::lower_bound(ranges, base_key, {}, &format::KeyRange::high);
  for (const format::KeyRange& range : ranges.subspan(first - ranges.begin())) {
    const uint64_t low = range.low <= base_key ? 0 : (range.low - base_key - 1) / step + 1;
    const uint64_t high = std::min(max_offset, (range.high - base_key) / step);
    if (low > max_offset) break;
    if (low <= high) ranges_.push_back({low, high});
  }
}

/// As patterns, floats ascend from 0.0 to the NaNs, then descend from -0.0, and end in more NaNs.
template <typename Float>
void Comparison::AddFloats(std::span<const format::KeyRange> ranges) {
  const uint64_t sign = uint64_t{1} << (8 * sizeof(Float) - 1);
  const Float infinity = std::numeric_limits<Float>::infinity();
  const uint64_t least = sign | PatternAt(reinterpret_cast<const uint8_t*>(&infinity), width_, 0);
  const auto key = [](uint64_t pattern) { return format::KeyOf(format::Load<Float>(&pattern)); };
  const auto add = [&](uint64_t low, uint64_t end) {
    if (low < end) ranges_.push_back({low, end - 1});
  };
  for (const format::KeyRange& range : ranges) {
    add(FirstWhere(0, sign - 1, [&](uint64_t at) { return key(at) >= range.low; }),
        FirstWhere(0, sign - 1, [&](uint64_t at) { return key(at) > range.high; }));
    add(FirstWhere(sign, least, [&](uint64_t at) { return key(at) <= range.high; }),
        FirstWhere(sign, least, [&](uint64_t at) { return key(at) < range.low; }));
    if (range.high == format::kNanKey) ranges_.push_back({least + 1, LowBits(8 * sizeof(Float))});
  }
  std::ranges::sort(ranges_, {}, &format::KeyRange::low);
}

Comparison Comparison::OfValues(format::ValueType type, const Condition& condition) {
  Comparison comparison;
  comparison.width_ = type.width;
  if (condition.wanted) {
    comparison.wanted_ = condition.wanted;
  } else if (type.kind != format::Physical::kFloat) {
    if (type.kind == format::Physical::kSigned) comparison.origin_ = ~LowBits(8 * type.width - 1);
    comparison.AddOffsets(condition.ranges, IntegerKey(type, comparison.origin_), 1,
                          LowBits(8 * type.width));
  } else if (type.width == 4) {
    comparison.AddFloats<float>(condition.ranges);
  } else {
    comparison.AddFloats<double>(condition.ranges);
  }
  comparison.MarkStretches();
  return comparison;
}

std::optional<Comparison> Comparison::OfOffsets(format::ValueType type, const Scale& scale,
                                                uint64_t max_offset, const Condition& condition) {
  if (type.kind == format::Physical::kFloat) return std::nullopt;
  Comparison comparison;
  comparison.width_ = scale.width;
  const uint64_t base_key = IntegerKey(type, scale.base);
  if (!condition.wanted) {
    comparison.AddOffsets(condition.ranges, base_key, scale.step, max_offset);
    comparison.MarkStretches();
    return comparison;
  }
  if (scale.step != 1 || base_key >= condition.wanted->size()) return std::nullopt;
  comparison.wanted_ = condition.wanted->subspan(base_key);
  return comparison;
}

void Comparison::MarkStretches() {
  if (ranges_.size() * width_ <= kMaxComparedBytes) return;
  const uint64_t least = ranges_.front().low;
  const uint64_t spread = ranges_.back().high - least;
  shift_ = static_cast<int>(
      std::bit_width(spread / std::min(kStretchesPerRange * ranges_.size(), kMaxStretches)));
  touched_.resize((spread >> shift_) + 2);
  for (const format::KeyRange& range : ranges_) {
    std::fill(&touched_[(range.low - least) >> shift_],
              &touched_[((range.high - least) >> shift_) + 1], 1);
  }
}

void Comparison::SelectBySearch(const uint8_t* lanes, int64_t count, uint64_t* out) const {
  VisitWidth(width_, [&]<typename T>(T) {
    const uint64_t origin = origin_;
    const uint64_t least = ranges_.front().low;
    const int shift = shift_;
    const std::span<const uint8_t> touched = touched_;
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t value = static_cast<T>(format::Load<T>(lanes + i * sizeof(T)) - origin);
      if (touched[std::min<uint64_t>((value - least) >> shift, touched.size() - 1)] == 0) [[likely]]
        continue;
      const format::KeyRange* range = ranges_.data();
      for (size_t size = ranges_.size(); size > 1; size -= size / 2) {
        range += range[size / 2].low <= value ? size / 2 : 0;
      }
      out[i / 64] |= uint64_t{value - range->low <= range->high - range->low} << (i % 64);
    }
  });
}

arrow::Status Comparison::Select(const uint8_t* lanes, int64_t count, uint64_t* out) const {
  if (wanted_) {
    if (HWY_DYNAMIC_DISPATCH(LookUp)(lanes, width_, count, *wanted_, out)) return {};
    return arrow::Status::Invalid("a code lies outside its dictionary");
  }
  const auto between = [&](const format::KeyRange& range, int64_t first, int64_t size,
                           uint64_t* bits) {
    SelectBetween(lanes + first * width_, width_, size, range.low + origin_, range.high - range.low,
                  bits);
  };
  if (ranges_.size() == 1) {
    between(ranges_[0], 0, count, out);
    return {};
  }
  std::fill_n(out, WordsFor(count), 0);
  if (!touched_.empty()) {
    SelectBySearch(lanes, count, out);
    return {};
  }
  for (int64_t first = 0; first < count; first += kVectorValues) {
    const int64_t size = std::min(kVectorValues, count - first);
    for (const format::KeyRange& range : ranges_) {
      uint64_t bits[kVectorValues / 64];
      between(range, first, size, bits);
      for (int64_t i = 0; i < WordsFor(size); ++i) out[first / 64 + i] |= bits[i];
    }
  }
  return {};
}

}  // namespace quire::encoding
#endif
