#include "encoding/numbers/tops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "encoding/numbers/tops.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

/// Writes the highest `bits` of each value as a byte.
void CutTops(const uint8_t* values, const Packing& packing, int bits, uint8_t* out) {
  const int rest_bits = packing.bits - bits;
  const int64_t count = packing.count;
  VisitWidth(packing.width, [=]<typename T>(T) HWY_ATTR {
    const Tag<T> d;
    const hn::Rebind<uint8_t, Tag<T>> d8;
    const auto mask = Splat(d, LowBits(bits));
    for (int64_t i = 0; i < count; i += LaneCount(d)) {
      const auto tops = hn::And(hn::ShiftRightSame(LoadAt(d, values, i), rest_bits), mask);
      hn::StoreU(Resize(d8, tops), d8, out + i);
    }
  });
}

void AddTops(const uint8_t* tops, const Packing& rest, uint8_t* values) {
  const int rest_bits = rest.bits;
  const int64_t count = rest.count;
  VisitWidth(rest.width, [=]<typename T>(T) HWY_ATTR {
    const Tag<T> d;
    const hn::Rebind<uint8_t, Tag<T>> d8;
    HWY_UNROLL(2)
    for (int64_t i = 0; i < count; i += LaneCount(d)) {
      const auto top = hn::ShiftLeftSame(Resize(d, hn::LoadU(d8, tops + i)), rest_bits);
      StoreAt(hn::Add(LoadAt(d, values, i), top), d, values, i);
    }
  });
}

/// Makes each two bytes of `bits` into one, in place.
void JoinPairs(uint8_t* bytes, int64_t pairs, int bits) {
  const Tag<uint16_t> d;
  const hn::Rebind<uint8_t, Tag<uint16_t>> d8;
  for (int64_t i = 0; i < pairs; i += LaneCount(d)) {
    const auto pair = LoadAt(d, bytes, i);
    hn::StoreU(hn::TruncateTo(d8, hn::Or(pair, hn::ShiftRightSame(pair, 8 - bits))), d8, bytes + i);
  }
}

void SplitPairs(const uint8_t* joined, int64_t pairs, int bits, uint8_t* out) {
  const Tag<uint16_t> d;
  const hn::Rebind<uint8_t, Tag<uint16_t>> d8;
  const auto mask = Splat(d, LowBits(bits) * 0x101);
  for (int64_t i = 0; i < pairs; i += LaneCount(d)) {
    const auto pair = hn::PromoteTo(d, hn::LoadU(d8, joined + i));
    StoreAt(hn::And(hn::Or(pair, hn::ShiftLeftSame(pair, 8 - bits)), mask), d, out, i);
  }
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {

HWY_EXPORT(CutTops);
HWY_EXPORT(AddTops);
HWY_EXPORT(JoinPairs);
HWY_EXPORT(SplitPairs);

namespace {

constexpr int kMaxJoins = 3;
/// What the table takes for each symbol.
constexpr int kLengthBits = 4;
/// The effort of decoding, in bits that must be saved: for a symbol, a value, each of its bits, and
/// the table.
constexpr double kSymbolEffort = 0.5;
constexpr double kValueEffort = 0.12;
constexpr double kBitEffort = 0.05;
constexpr double kTableEffort = 200;
/// What whole bits and the sizes of strands add to the entropy of a symbol.
constexpr double kSymbolWasteBits = 0.06;

constexpr int64_t kSampleStretches = 8;
constexpr int64_t kStretchValues = 256;
constexpr int64_t kGroupSymbols = kStrandsAtOnce * kStrandSymbols;

SymbolCounts CountSampledTops(const uint8_t* values, const Packing& packing, int bits) {
  std::array<uint8_t, kSampleStretches * kStretchValues + format::kSlackBytes> tops;
  const int64_t stretches = std::min(kSampleStretches, packing.count / kStretchValues);
  for (int64_t i = 0; i < stretches; ++i) {
    HWY_DYNAMIC_DISPATCH(CutTops)(values + packing.count / stretches * i * packing.width,
                                  {packing.bits, packing.width, kStretchValues}, bits,
                                  &tops[i * kStretchValues]);
  }
  return CountSymbols(std::span(tops).first(stretches * kStretchValues));
}

/// Wider tops see more of the skew, and narrower ones have a shorter table and can be joined.
std::optional<TopShape> ChooseShape(const uint8_t* values, const Packing& packing,
                                    double cost_to_beat) {
  // Joined neighbours may be alike in ways that only their own counts show.
  if (packing.bits <= kMaxTopBits / 2) return TopShape::For(packing.bits, packing.count);
  const int widest = std::min(packing.bits, kMaxTopBits);
  SymbolCounts counts = CountSampledTops(values, packing, widest);
  std::optional<TopShape> best;
  for (int bits = widest; bits > 1; --bits) {
    const TopShape shape = TopShape::For(bits, packing.count);
    const int symbols = 1 << bits;
    const double entropy = EstimateEntropy(std::span(counts).first(symbols));
    const double cost = packing.bits - bits + shape.Effort(packing.bits, packing.count) +
                        shape.CodedBits(entropy, 1 << shape.symbol_bits(), packing.count);
    if (cost < cost_to_beat) {
      best = shape;
      cost_to_beat = cost;
    }
    for (size_t i = 0; std::cmp_less(i, symbols / 2); ++i) {
      counts[i] = counts[2 * i] + counts[2 * i + 1];
    }
  }
  return best;
}

}  // namespace

TopShape TopShape::For(int bits, int64_t count) {
  const auto suits = [&](TopShape shape) {
    return shape.symbol_bits() <= kMaxTopBits &&
           kLengthBits << shape.symbol_bits() <= count * bits / 16;
  };
  TopShape shape{bits};
  while (suits({bits, shape.joins + 1})) ++shape.joins;
  return shape;
}

double TopShape::CodedBits(double entropy, int symbols, int64_t count) const {
  // No code is shorter than a bit, which wastes more the nearer the entropy is to that.
  const double share = 1.0 / (1 << joins);
  return std::max(entropy, share + entropy / 3) + share * kSymbolWasteBits +
         static_cast<double>(kLengthBits * symbols) / static_cast<double>(count);
}

double TopShape::Effort(int value_bits, int64_t count) const {
  return kSymbolEffort / (1 << joins) + kValueEffort + kBitEffort * value_bits +
         kTableEffort / static_cast<double>(count);
}

double EstimateEntropy(std::span<const uint32_t> counts) {
  const auto weighted_log = [](double count) { return count == 0 ? 0 : count * std::log2(count); };
  static const auto small = [&] {
    std::array<double, 256> table;
    for (uint32_t count = 0; count < table.size(); ++count) table[count] = weighted_log(count);
    return table;
  }();
  double sum = 0;
  int64_t total = 0;
  int seen = 0;
  for (const uint32_t count : counts) {
    sum += count < small.size() ? small[count] : weighted_log(count);
    total += count;
    seen += count > 0 ? 1 : 0;
  }
  if (total == 0) return 0;
  // A sample looks more skewed than its source, by about this much (Miller and Madow).
  const double bias = (seen - 1) / (2 * std::numbers::ln2);
  return (weighted_log(total) - sum + bias) / static_cast<double>(total);
}

int TryPutTops(const uint8_t* values, const Packing& packing, double cost_to_beat,
               std::string& out) {
  const std::optional<TopShape> shape = ChooseShape(values, packing, cost_to_beat);
  if (!shape) return 0;
  const double max_bits =
      cost_to_beat - (packing.bits - shape->bits) - shape->Effort(packing.bits, packing.count);
  const int64_t count = shape->Symbols(packing.count);
  const Scratch symbols(count << shape->joins);
  HWY_DYNAMIC_DISPATCH(CutTops)(values, packing, shape->bits, symbols.data());
  std::fill_n(symbols.data() + packing.count, 1 << kMaxJoins, 0);
  for (int i = 0; i < shape->joins; ++i) {
    HWY_DYNAMIC_DISPATCH(JoinPairs)(symbols.data(), count << (shape->joins - 1 - i),
                                    shape->bits << i);
  }
  out.push_back(static_cast<char>(shape->bits | shape->joins << 4));
  const auto max_bytes = static_cast<int64_t>(max_bits * static_cast<double>(packing.count) / 8);
  if (TryPutHuffman({symbols.data(), static_cast<size_t>(count)}, max_bytes, out)) {
    return shape->bits;
  }
  out.pop_back();
  return 0;
}

TopReader::TopReader(TopShape shape, HuffmanReader codes)
    : shape_(shape), codes_(std::move(codes)), symbols_(kGroupSymbols) {}

std::optional<TopReader> TopReader::Open(format::ByteReader& bytes, const Packing& packing) {
  const auto byte = bytes.Get<uint8_t>();
  const TopShape shape{byte & 15, byte >> 4};
  if (shape.bits == 0 || shape.bits > packing.bits || shape.symbol_bits() > kMaxTopBits) {
    return std::nullopt;
  }
  auto codes = HuffmanReader::Open(bytes, shape.Symbols(packing.count), shape.symbol_bits());
  if (!codes) return std::nullopt;
  return TopReader(shape, *std::move(codes));
}

void TopReader::AddToVector(int64_t first, const Packing& rest, uint8_t* vector) {
  const int64_t symbol = first >> shape_.joins;
  if (symbol % kGroupSymbols == 0) {
    std::array<int64_t, kStrandsAtOnce> strands;
    std::iota(strands.begin(), strands.end(), symbol / kStrandSymbols);
    const size_t count = std::min<int64_t>(kStrandsAtOnce, codes_.strands() - strands[0]);
    codes_.Decode({strands.data(), count}, kStrandSymbols, symbols_.data());
  }
  const uint8_t* tops = symbols_.data() + symbol % kGroupSymbols;
  alignas(64) uint8_t rooms[2][kVectorValues];
  for (int i = shape_.joins - 1; i >= 0; --i) {
    HWY_DYNAMIC_DISPATCH(SplitPairs)(tops, kVectorValues >> (i + 1), shape_.bits << i,
                                     rooms[i % 2]);
    tops = rooms[i % 2];
  }
  HWY_DYNAMIC_DISPATCH(AddTops)(tops, rest, vector);
}

void TopReader::AddAt(std::span<const uint32_t> positions, int rest_bits, uint64_t* values) {
  for (size_t first = 0; first < positions.size(); first += kStrandsAtOnce) {
    const auto some =
        positions.subspan(first, std::min<size_t>(kStrandsAtOnce, positions.size() - first));
    std::array<int64_t, kStrandsAtOnce> strands{};
    int64_t length = 0;
    for (size_t i = 0; i < some.size(); ++i) {
      strands[i] = (some[i] >> shape_.joins) / kStrandSymbols;
      length = std::max(length, (some[i] >> shape_.joins) % kStrandSymbols + 1);
    }
    codes_.Decode({strands.data(), some.size()}, length, symbols_.data());
    for (size_t i = 0; i < some.size(); ++i) {
      const uint64_t symbol =
          symbols_.data()[i * kStrandSymbols + (some[i] >> shape_.joins) % kStrandSymbols];
      const uint64_t top = symbol >> (some[i] & LowBits(shape_.joins)) * shape_.bits;
      values[first + i] += (top & LowBits(shape_.bits)) << rest_bits;
    }
  }
}

}  // namespace quire::encoding
#endif
