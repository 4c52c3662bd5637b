// Floats that were once decimals, as integers (Afroozeh, Kuffo and Boncz, "ALP: Adaptive Lossless
// floating-Point Compression"). Those that do not convert exactly are exceptions:
//
//     exponent | factor | page of integers | exception count | [page of positions | page of floats]

#include <algorithm>
#include <memory>
#include <vector>

#include "encoding/kernels.h"
#include "encoding/numbers/decimals.h"
#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

constexpr format::ValueType kPositionType{format::Physical::kUnsigned, 4};
constexpr double kAlpEffort = 0.25;
constexpr double kDigitBits = 3.33;
/// Translating more ranges than this takes longer than converting the page.
constexpr size_t kMaxTranslatedRanges = 8;

format::ValueType IntegerType(format::ValueType type) {
  return {format::Physical::kSigned, type.width};
}

/// The powers that suit a sample best, unless most of it would be exceptions.
std::optional<Decimals> ChooseDecimals(const format::ValuesView& values) {
  uint32_t position_room[kMaxSampleValues];
  const auto positions = SamplePositions(values.count, position_room);
  alignas(64) uint8_t sample[kMaxSampleValues * 8];
  alignas(64) uint8_t integers[kMaxSampleValues * 8];
  uint64_t failed[kMaxSampleValues / 64];
  GatherPatterns(values.data, values.type.width, positions, 0, sample);
  const format::ValuesView floats{values.type, std::ssize(positions), sample};
  const double exception_bits = (8.0 * values.type.width + 16) / static_cast<double>(floats.count);

  std::optional<Decimals> best;
  double best_cost = 0;
  for (int digits = 0; digits <= Decimals::kMaxExponent; ++digits) {
    if (best && digits * kDigitBits >= best_cost) break;
    // An exponent of 14 cancels the most errors, so the search starts there.
    const int choices = Decimals::kMaxExponent + 1 - digits;
    for (int i = 0; i < choices; ++i) {
      const int factor = (std::max(0, 14 - digits) + choices - i) % choices;
      const Decimals decimals{digits + factor, factor};
      const int64_t failures = decimals.ToIntegers(floats, integers, failed);
      // With too few digits, no factor helps.
      if (failures > floats.count / 2 && i > 0 &&
          !(best && best->exponent - best->factor == digits))
        break;
      const double cost = digits * kDigitBits + static_cast<double>(failures) * exception_bits;
      if (failures <= floats.count / 2 && (!best || cost < best_cost)) {
        best = decimals;
        best_cost = cost;
      }
      if (failures == 0) break;
    }
  }
  return best;
}

struct Converted {
  Scratch integers;
  int64_t exceptions = 0;
  Scratch positions;
  Scratch floats;
};

std::shared_ptr<const Converted> Convert(const format::ValuesView& values, Decimals decimals) {
  const int width = values.type.width;
  auto out = std::make_shared<Converted>(Scratch(values.size_bytes()));
  const Scratch failed(WordsFor(values.count) * 8);
  out->exceptions = decimals.ToIntegers(values, out->integers.data(), failed.as<uint64_t>());
  out->positions = Scratch(out->exceptions * 4);
  out->floats = Scratch(out->exceptions * width);
  const std::span<uint32_t> positions(out->positions.as<uint32_t>(), out->exceptions);
  SetPositions(failed.as<uint64_t>(), values.count, positions.data());
  GatherPatterns(values.data, width, positions, 0, out->floats.data());

  // An exception's integer is never used, so it takes a neighbour's, which packs for free.
  int64_t leading = 0;
  while (leading < out->exceptions && positions[leading] == leading) ++leading;
  if (leading == values.count) return out;
  uint8_t* integers = out->integers.data();
  for (const uint32_t at : positions) {
    SetPattern(integers, width, at, PatternAt(integers, width, at < leading ? leading : at - 1));
  }
  return out;
}

std::optional<Plan> PlanAlp(const Profile& profile, const Plan& /*to_beat*/) {
  const format::ValuesView& values = profile.values;
  if (values.type.kind != format::Physical::kFloat) return std::nullopt;
  const std::optional<Decimals> decimals = ChooseDecimals(values);
  if (!decimals) return std::nullopt;
  const std::shared_ptr<const Converted> converted = Convert(values, *decimals);
  const int64_t exceptions = converted->exceptions;
  std::vector<Plan> parts = {ChoosePlan(
      {IntegerType(values.type), values.count, converted->integers.data()}, SchemeId::kAlp)};
  double bits = parts[0].bits + HeaderBits(profile, 5);
  if (exceptions > 0) {
    parts.push_back(
        ChoosePlan({kPositionType, exceptions, converted->positions.data()}, SchemeId::kAlp));
    parts.push_back(
        ChoosePlan({values.type, exceptions, converted->floats.data()}, SchemeId::kAlp));
    bits += (parts[1].bits + parts[2].bits) * static_cast<double>(exceptions) /
            static_cast<double>(values.count);
  }
  const double effort = parts[0].effort + kAlpEffort;
  const double page_bits = parts[0].page_bits;
  return Plan{SchemeId::kAlp, bits, effort,
              [converted, decimals = *decimals, parts = std::move(parts)](std::string& out) {
                out.push_back(static_cast<char>(decimals.exponent));
                out.push_back(static_cast<char>(decimals.factor));
                WriteInnerPage(parts[0], out);
                format::PutVarint(out, converted->exceptions);
                for (const Plan& part : std::span(parts).subspan(1)) WriteInnerPage(part, out);
              },
              page_bits};
}

struct AlpPage {
  Decimals decimals;
  Encoded integers;
  /// The exceptions, decoded. Their positions are within the page.
  std::span<const uint32_t> positions;
  Scratch position_room;
  Scratch floats;
};

arrow::Status ReadExceptions(format::ByteReader& bytes, const Encoded& page, AlpPage& alp) {
  const auto count = static_cast<int64_t>(bytes.Varint());
  if (!bytes.ok() || count < 0 || count > page.count) {
    return arrow::Status::Invalid("an impossible number of exceptions among floats");
  }
  if (count == 0) return {};
  ARROW_ASSIGN_OR_RAISE(const Encoded positions,
                        ReadInnerPage(bytes, kPositionType, count, SchemeId::kAlp));
  ARROW_ASSIGN_OR_RAISE(const Encoded floats,
                        ReadInnerPage(bytes, page.type, count, SchemeId::kAlp));
  alp.position_room = Scratch(count * 4);
  alp.floats = Scratch(count * page.type.width);
  ARROW_RETURN_NOT_OK(DecodeNumbers(positions, alp.position_room.data()));
  alp.positions = {alp.position_room.as<uint32_t>(), static_cast<size_t>(count)};
  if (std::ranges::max(alp.positions) >= page.count) {
    return arrow::Status::Invalid("an exception lies past the last float");
  }
  return DecodeNumbers(floats, alp.floats.data());
}

arrow::Result<AlpPage> OpenAlp(const Encoded& page) {
  format::ByteReader bytes(page.bytes);
  AlpPage alp;
  alp.decimals.exponent = bytes.Get<uint8_t>();
  alp.decimals.factor = bytes.Get<uint8_t>();
  if (page.type.kind != format::Physical::kFloat ||
      alp.decimals.exponent > Decimals::kMaxExponent ||
      alp.decimals.factor > alp.decimals.exponent) {
    return arrow::Status::Invalid("decimal floats have an impossible type or exponent");
  }
  ARROW_ASSIGN_OR_RAISE(alp.integers,
                        ReadInnerPage(bytes, IntegerType(page.type), page.count, SchemeId::kAlp));
  ARROW_RETURN_NOT_OK(ReadExceptions(bytes, page, alp));
  return alp;
}

arrow::Status DecodeAlp(const Encoded& page, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(const AlpPage alp, OpenAlp(page));
  const int width = page.type.width;
  ARROW_RETURN_NOT_OK(DecodeNumbers(alp.integers, out));
  alp.decimals.ToFloats(out, width, page.count);
  for (int64_t i = 0; i < std::ssize(alp.positions); ++i) {
    SetPattern(out, width, alp.positions[i], PatternAt(alp.floats.data(), width, i));
  }
  return {};
}

arrow::Status TakeAlp(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(const AlpPage alp, OpenAlp(page));
  const int width = page.type.width;
  ARROW_RETURN_NOT_OK(TakeNumbers(alp.integers, positions, out));
  alp.decimals.ToFloats(out, width, std::ssize(positions));
  const int64_t exceptions = std::ssize(alp.positions);
  for (int64_t i = 0, next = 0; i < std::ssize(positions) && next < exceptions;) {
    if (alp.positions[next] < positions[i]) {
      ++next;
      continue;
    }
    if (alp.positions[next] == positions[i]) {
      SetPattern(out, width, i, PatternAt(alp.floats.data(), width, next));
    }
    ++i;
  }
  return {};
}

/// The integers that stand for floats in `ranges`. A greater integer is never a lesser float.
std::vector<format::KeyRange> IntegerRanges(Decimals decimals, int width,
                                            std::span<const format::KeyRange> ranges) {
  const uint64_t first = format::KeyOf(-Decimals::Limit(width));
  const uint64_t last = format::KeyOf(Decimals::Limit(width));
  const auto key = [&](uint64_t at) { return decimals.KeyOf(format::FromKey<int64_t>(at), width); };
  std::vector<format::KeyRange> integers;
  for (const format::KeyRange& range : ranges) {
    const uint64_t low = FirstWhere(first, last, [&](uint64_t at) { return key(at) >= range.low; });
    const uint64_t end = FirstWhere(low, last, [&](uint64_t at) { return key(at) > range.high; });
    if (low < end) integers.push_back({low, end - 1});
  }
  return integers;
}

arrow::Status SelectAlp(const Encoded& page, const Condition& condition, uint64_t* out) {
  if (condition.wanted || condition.ranges.size() > kMaxTranslatedRanges) {
    return SelectDecoded(DecodeAlp, page, condition, out);
  }
  ARROW_ASSIGN_OR_RAISE(const AlpPage alp, OpenAlp(page));
  ARROW_RETURN_NOT_OK(SelectNumbers(
      alp.integers, IntegerRanges(alp.decimals, page.type.width, condition.ranges), out));
  const int64_t exceptions = std::ssize(alp.positions);
  if (exceptions == 0) return {};
  const Scratch passing(WordsFor(exceptions) * 8);
  ARROW_RETURN_NOT_OK(Comparison::OfValues(page.type, condition)
                          .Select(alp.floats.data(), exceptions, passing.as<uint64_t>()));
  for (int64_t i = 0; i < exceptions; ++i) {
    const uint32_t at = alp.positions[i];
    const uint64_t passes = passing.as<uint64_t>()[i / 64] >> (i % 64) & 1;
    out[at / 64] = (out[at / 64] & ~(uint64_t{1} << (at % 64))) | passes << (at % 64);
  }
  return {};
}

}  // namespace

const Scheme kAlpScheme = {"alp", PlanAlp, DecodeAlp, TakeAlp, SelectAlp};

}  // namespace quire::encoding
