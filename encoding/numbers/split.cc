// ALP's form for floats that use all of their digits. The sign and exponent, of which few occur,
// become a code into a small table, and the mantissa is packed as it is:
//
//     table size | table | frame of codes | frame of mantissas

#include <algorithm>
#include <cmath>
#include <vector>

#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

constexpr double kSplitEffort = 1.5;
constexpr size_t kMaxHeads = 1 << 12;

int MantissaBits(int width) { return width == 4 ? 23 : 52; }

/// Floats taken apart. The table lists their heads, the most frequent first.
struct Parts {
  std::vector<uint16_t> table;
  std::vector<uint16_t> codes;
  Scratch mantissas;

  explicit Parts(const format::ValuesView& values)
      : codes(values.count), mantissas(values.size_bytes()), width_(values.type.width) {
    width_ == 4 ? Cut(values.numbers<uint32_t>()) : Cut(values.numbers<uint64_t>());
    std::vector<uint32_t> by_head(size_t{1} << (8 * width_ - MantissaBits(width_)));
    for (const uint16_t head : codes) {
      if (by_head[head]++ == 0) table.push_back(head);
    }
    std::ranges::sort(table, [&](uint16_t a, uint16_t b) {
      return by_head[a] != by_head[b] ? by_head[a] > by_head[b] : a < b;
    });
    for (uint32_t code = 0; code < table.size(); ++code) by_head[table[code]] = code;
    for (uint16_t& code : codes) code = static_cast<uint16_t>(by_head[code]);
  }

  format::ValuesView code_view() const {
    return {{format::Physical::kUnsigned, 2},
            std::ssize(codes),
            reinterpret_cast<const uint8_t*>(codes.data())};
  }
  format::ValuesView mantissa_view() const {
    return {{format::Physical::kUnsigned, width_}, std::ssize(codes), mantissas.data()};
  }

 private:
  template <typename T>
  void Cut(std::span<const T> patterns) {
    const int bits = MantissaBits(sizeof(T));
    std::ranges::transform(patterns, codes.begin(),
                           [=](T pattern) { return static_cast<uint16_t>(pattern >> bits); });
    std::ranges::transform(patterns, mantissas.as<T>(),
                           [=](T pattern) { return static_cast<T>(pattern & LowBits(bits)); });
  }

  int width_;
};

void WriteSplit(const format::ValuesView& values, std::string& out) {
  const Parts parts(values);
  format::PutVarint(out, parts.table.size());
  for (const uint16_t head : parts.table) format::Put(out, head);
  WriteFrame(parts.code_view(), out);
  WriteFrame(parts.mantissa_view(), out);
}

std::optional<Plan> PlanSplit(const Profile& profile, const Plan& /*to_beat*/) {
  const format::ValuesView& values = profile.values;
  if (values.type.kind != format::Physical::kFloat) return std::nullopt;
  uint32_t position_room[kMaxSampleValues];
  const auto positions = SamplePositions(values.count, position_room);
  alignas(8) uint8_t sample[kMaxSampleValues * 8];
  GatherPatterns(values.data, values.type.width, positions, 0, sample);
  const Parts parts({values.type, std::ssize(positions), sample});
  const Window codes = PlanFrameOfSample(Measure(parts.code_view()), values.count).best();
  const Window mantissas = PlanFrameOfSample(Measure(parts.mantissa_view()), values.count).best();
  const int header_bytes = 12 + 2 * static_cast<int>(parts.table.size());
  return Plan{SchemeId::kSplit, codes.bits + mantissas.bits + HeaderBits(profile, header_bytes),
              kSplitEffort, [=](std::string& out) { WriteSplit(values, out); }};
}

class SplitReader {
 public:
  static arrow::Result<SplitReader> Open(const Encoded& page) {
    if (page.type.kind != format::Physical::kFloat) {
      return arrow::Status::Invalid("a page of integers is encoded as floats");
    }
    format::ByteReader bytes(page.bytes);
    const uint64_t heads = bytes.Varint();
    if (heads > kMaxHeads) return arrow::Status::Invalid("too many exponents in a page of floats");
    const format::ByteSpan table = bytes.Bytes(2 * heads);
    ARROW_ASSIGN_OR_RAISE(FrameReader codes, FrameReader::Open(bytes, 2, page.count));
    ARROW_ASSIGN_OR_RAISE(FrameReader mantissas,
                          FrameReader::Open(bytes, page.type.width, page.count));
    return SplitReader{page.type.width, table, std::move(codes), std::move(mantissas)};
  }

  /// Adds the head of each code to the mantissas in `out`.
  arrow::Status Join(std::span<const uint16_t> codes, uint8_t* out) const {
    const bool in_range = width == 4 ? JoinAs(codes, reinterpret_cast<uint32_t*>(out))
                                     : JoinAs(codes, reinterpret_cast<uint64_t*>(out));
    return in_range ? arrow::Status::OK() : arrow::Status::Invalid("a float has no exponent");
  }

  int width;
  format::ByteSpan table;
  FrameReader code_frame;
  FrameReader mantissa_frame;

 private:
  template <typename T>
  bool JoinAs(std::span<const uint16_t> codes, T* out) const {
    const format::ByteSpan heads = table;
    for (const size_t code : codes) {
      if (2 * code >= heads.size()) return false;
      *out++ |= T{format::Load<uint16_t>(&heads[2 * code])} << MantissaBits(sizeof(T));
    }
    return true;
  }
};

arrow::Status DecodeSplit(const Encoded& page, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(SplitReader reader, SplitReader::Open(page));
  alignas(64) uint16_t codes[kVectorValues];
  for (int64_t first = 0; first < page.count; first += kVectorValues) {
    uint8_t* vector = out + first * reader.width;
    reader.code_frame.NextValues(reinterpret_cast<uint8_t*>(codes));
    const int64_t count = reader.mantissa_frame.NextValues(vector);
    ARROW_RETURN_NOT_OK(reader.Join({codes, codes + count}, vector));
  }
  return {};
}

arrow::Status TakeSplit(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(SplitReader reader, SplitReader::Open(page));
  const Scratch codes(std::ssize(positions) * 2);
  reader.code_frame.Take(positions, codes.data());
  reader.mantissa_frame.Take(positions, out);
  return reader.Join({codes.as<uint16_t>(), positions.size()}, out);
}

arrow::Status SelectSplit(const Encoded& page, const Condition& condition, uint64_t* out) {
  return SelectDecoded(DecodeSplit, page, condition, out);
}

}  // namespace

const Scheme kSplitScheme = {"alp-split", PlanSplit, DecodeSplit, TakeSplit, SelectSplit};

}  // namespace quire::encoding
