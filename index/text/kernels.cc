#include "index/text/kernels.h"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "index/text/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace quire::index::text::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

bool FoldAscii(uint8_t* text, size_t words, uint64_t* bits) {
  const hn::CappedTag<uint8_t, 64> d;
  auto seen = hn::Zero(d);
  for (size_t at = 0; at < words * 64; at += hn::Lanes(d)) {
    const auto bytes = hn::LoadU(d, text + at);
    const auto lower = hn::Or(bytes, hn::Set(d, 0x20));
    const auto letter = hn::Lt(hn::Sub(lower, hn::Set(d, 'a')), hn::Set(d, 26));
    const auto digit = hn::Lt(hn::Sub(bytes, hn::Set(d, '0')), hn::Set(d, 10));
    const auto kept = hn::Or(hn::Or(letter, digit), hn::Gt(bytes, hn::Set(d, 0x7f)));
    hn::StoreU(hn::IfThenElse(letter, lower, bytes), d, text + at);
    hn::StoreMaskBits(d, kept, reinterpret_cast<uint8_t*>(bits) + at / 8);
    seen = hn::Or(seen, bytes);
  }
  return !hn::AllFalse(d, hn::Gt(seen, hn::Set(d, 0x7f)));
}

/// A value and the bits before it in its first byte must fit one lane.
constexpr int kMaxVectorWidth = 24;

/// Where each of 8 packed values starts: 4 in the bytes from the first on, and 4 in the bytes from
/// the fifth on.
struct Spread {
  std::array<uint8_t, 32> bytes;
  std::array<uint32_t, 8> shifts;
};

constexpr auto kSpreads = [] {
  std::array<Spread, kMaxVectorWidth + 1> spreads{};
  for (int width = 0; width <= kMaxVectorWidth; ++width) {
    for (int value = 0; value < 8; ++value) {
      const int bit = value * width - (value < 4 ? 0 : width / 2 * 8);
      spreads[width].shifts[value] = bit % 8;
      for (int byte = 0; byte < 4; ++byte) spreads[width].bytes[value * 4 + byte] = bit / 8 + byte;
    }
  }
  return spreads;
}();

void UnpackAscending(const uint8_t* packed, int width, int count, uint32_t first, uint32_t* out) {
#if HWY_TARGET != HWY_SCALAR
  if (width <= kMaxVectorWidth) {
    const hn::Full128<uint32_t> d;
    const hn::Full128<uint8_t> d8;
    const Spread& spread = kSpreads[width];
    const auto mask = hn::Set(d, (1U << width) - 1);
    auto before = hn::Set(d, first - 1);
    for (int i = 0; i < count; i += 8, packed += width) {
      HWY_UNROLL(2)
      for (int half = 0; half < 2; ++half) {
        const auto bytes = hn::TableLookupBytes(hn::LoadU(d8, packed + half * (width / 2)),
                                                hn::LoadU(d8, spread.bytes.data() + half * 16));
        auto sums = hn::Shr(hn::BitCast(d, bytes), hn::LoadU(d, spread.shifts.data() + half * 4));
        sums = hn::Add(hn::And(sums, mask), hn::Set(d, 1));
        sums = hn::Add(sums, hn::ShiftLeftLanes<1>(d, sums));
        sums = hn::Add(sums, hn::ShiftLeftLanes<2>(d, sums));
        hn::StoreU(hn::Add(sums, before), d, out + i + half * 4);
        before = hn::Add(before, hn::Broadcast<3>(sums));
      }
    }
    return;
  }
#endif
  for (int i = 0; i < count; ++i) {
    out[i] = first + PackedAt(packed, width, i);
    first = out[i] + 1;
  }
}

size_t SpreadOccurrences(std::span<const uint32_t> rows, const uint8_t* slots,
                         const BlockPositions& block, uint64_t* out) {
  const hn::CappedTag<uint32_t, kOccurrenceSlack> d;
  const auto [starts, sums, first, base] = block;
  size_t size = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t start = starts[slots[i]];
    const uint32_t count = starts[slots[i] + 1] - start;
    const uint32_t* own = sums + (start - first);
    const auto offset = hn::Set(d, base - own[0] - 1);
    const auto row = hn::Set(d, rows[i]);
    // Few rows need a second vector, so the branch is seldom mispredicted.
    size_t at = 0;
    do {
      hn::StoreInterleaved2(hn::Add(hn::LoadU(d, own + 1 + at), offset), row, d,
                            reinterpret_cast<uint32_t*>(out + size + at));
    } while ((at += hn::Lanes(d)) < count);
    size += count;
  }
  return size;
}

size_t IntersectOccurrences(std::span<uint64_t> a, std::span<uint64_t> b, uint64_t* out) {
  const hn::CappedTag<uint64_t, 4> d;
  const size_t lanes = hn::Lanes(d);
  const uint64_t* left = a.data();
  const uint64_t* right = b.data();
  hn::StoreU(hn::Set(d, ~uint64_t{0}), d, a.data() + a.size());
  hn::StoreU(hn::Set(d, ~uint64_t{1}), d, b.data() + b.size());
  size_t size = 0;
  while (left < a.data() + a.size() && right < b.data() + b.size()) {
    const auto values = hn::LoadU(d, left);
    auto shared = hn::Eq(values, hn::Set(d, right[0]));
    HWY_UNROLL(4)
    for (size_t i = 1; i < lanes; ++i)
      shared = hn::Or(shared, hn::Eq(values, hn::Set(d, right[i])));
    const uint64_t left_last = left[lanes - 1];
    const uint64_t right_last = right[lanes - 1];
    size += hn::CompressStore(values, shared, d, out + size);
    left += lanes & -static_cast<size_t>(left_last <= right_last);
    right += lanes & -static_cast<size_t>(right_last <= left_last);
  }
  return size;
}

}  // namespace quire::index::text::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::index::text {

HWY_EXPORT(FoldAscii);
HWY_EXPORT(UnpackAscending);
HWY_EXPORT(SpreadOccurrences);
HWY_EXPORT(IntersectOccurrences);

bool FoldAscii(uint8_t* text, size_t words, uint64_t* bits) {
  return HWY_DYNAMIC_DISPATCH(FoldAscii)(text, words, bits);
}

void UnpackAscending(const uint8_t* packed, int width, int count, uint32_t first, uint32_t* out) {
  HWY_DYNAMIC_DISPATCH(UnpackAscending)(packed, width, count, first, out);
}

size_t SpreadOccurrences(std::span<const uint32_t> rows, const uint8_t* slots,
                         const BlockPositions& block, uint64_t* out) {
  return HWY_DYNAMIC_DISPATCH(SpreadOccurrences)(rows, slots, block, out);
}

size_t IntersectOccurrences(std::span<uint64_t> a, std::span<uint64_t> b, uint64_t* out) {
  return HWY_DYNAMIC_DISPATCH(IntersectOccurrences)(a, b, out);
}

int PackedWidth(std::span<const uint32_t> values) {
  uint32_t all = 0;
  for (const uint32_t value : values) all |= value;
  return std::bit_width(all);
}

void Pack(std::span<const uint32_t> values, int width, std::string& out) {
  if (width == 0) return;
  const size_t end = out.size() + PackedBytes(values.size(), width);
  const size_t start = out.size();
  out.resize(end + sizeof(uint64_t));
  char* at = out.data() + start;
  uint64_t pending = 0;
  int bits = 0;
  for (const uint32_t value : values) {
    pending |= uint64_t{value} << bits;
    bits += width;
    std::memcpy(at, &pending, sizeof(pending));
    at += bits / 8;
    pending >>= bits & ~7;
    bits &= 7;
  }
  out.resize(end);
}

}  // namespace quire::index::text
#endif
