#include "encoding/numbers.h"

#include <algorithm>

#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

const Scheme* const kSchemes[] = {&kConstantScheme, &kPlainScheme, &kPackedScheme,
                                  &kSparseScheme,   &kDeltaScheme, &kSplitScheme,
                                  &kAlpScheme,      &kRunsScheme,  &kZstdScheme};
static_assert(std::size(kSchemes) == static_cast<size_t>(SchemeId::kEnd));

/// `EstimateNumberBits` looks at this many stretches, each about as long as a page.
constexpr int64_t kEstimateStretches = 3;
constexpr int64_t kEstimateStretchValues = 4096;
/// Fewer values than this take too little room to be worth a trial.
constexpr int64_t kMinZstdTrialValues = 4096;
/// The trial takes this share of the values, within bounds.
constexpr int64_t kValuesPerTrialValue = 8;
constexpr int64_t kLeastTrialValues = 2048;
constexpr int64_t kMostTrialBytes = 32 << 10;

arrow::Result<const Scheme*> SchemeOf(const Encoded& page) {
  if (page.bytes.empty()) return arrow::Status::Invalid("a page of numbers is empty");
  if (page.bytes[0] >= std::size(kSchemes)) {
    return arrow::Status::Invalid("unknown encoding of numbers: ", int{page.bytes[0]});
  }
  return kSchemes[page.bytes[0]];
}

Encoded Body(const Encoded& page) { return {page.type, page.count, page.bytes.subspan(1)}; }

double MeanOverStretches(const format::ValuesView& values, double (*measure)(const Plan&)) {
  if (values.count == 0) return 0;
  if (values.count <= kEstimateStretches * kEstimateStretchValues) {
    return measure(ChoosePlan(values, SchemeId::kZstd));
  }
  double sum = 0;
  for (int64_t i = 0; i < kEstimateStretches; ++i) {
    const int64_t start = (values.count - kEstimateStretchValues) * i / (kEstimateStretches - 1);
    sum += measure(ChoosePlan(values.Slice(start, kEstimateStretchValues), SchemeId::kZstd));
  }
  return sum / kEstimateStretches;
}

}  // namespace

std::span<const Scheme* const> NumberSchemes() { return kSchemes; }

Plan ChoosePlan(const format::ValuesView& values, SchemeId end) {
  const Profile profile = Measure(values);
  Plan best;
  for (const Scheme* scheme : NumberSchemes().first(static_cast<size_t>(end))) {
    if (scheme->plan == nullptr) continue;
    std::optional<Plan> plan = scheme->plan(profile, best);
    if (plan && plan->cost() < best.cost()) best = std::move(*plan);
    if (best.scheme == SchemeId::kConstant) break;
  }
  return best;
}

void WritePage(const Plan& plan, std::string& out) {
  out.push_back(static_cast<char>(plan.scheme));
  plan.write(out);
}

void WriteInnerPage(const Plan& plan, std::string& out) {
  std::string page;
  WritePage(plan, page);
  format::PutVarint(out, page.size());
  out += page;
}

arrow::Result<Encoded> ReadInnerPage(format::ByteReader& bytes, format::ValueType type,
                                     int64_t count, SchemeId outer) {
  const format::ByteSpan page = bytes.Bytes(bytes.Varint());
  if (page.empty() || page[0] >= static_cast<uint8_t>(outer)) {
    return arrow::Status::Invalid("a part of a page of numbers is cut short or wrongly encoded");
  }
  return Encoded{type, count, page};
}

void EncodeNumbers(const format::ValuesView& values, std::string& out, bool try_zstd) {
  if (values.count == 0) {
    out.push_back(static_cast<char>(SchemeId::kPlain));
    return;
  }
  const size_t start = out.size();
  WritePage(ChoosePlan(values, try_zstd ? SchemeId::kEnd : SchemeId::kZstd), out);
  // A sample can mislead, but no page is ever larger than its values and one byte.
  if (std::ssize(out) - static_cast<int64_t>(start) <= values.size_bytes() + 1) return;
  out.resize(start);
  WritePage(*kPlainScheme.plan({.values = values}, {}), out);
}

bool RepeatsSequences(const format::ValuesView& values) {
  if (values.count < kMinZstdTrialValues) return false;
  const int64_t count = std::clamp(values.count / kValuesPerTrialValue, kLeastTrialValues,
                                   kMostTrialBytes / values.type.width);
  const format::ValuesView sample = values.Slice((values.count - count) / 2, count);
  return ChoosePlan(sample, SchemeId::kEnd).scheme == SchemeId::kZstd;
}

double EstimateNumberBits(const format::ValuesView& values) {
  return MeanOverStretches(values, [](const Plan& plan) { return plan.bits; });
}

double EstimatePageBits(const format::ValuesView& values) {
  return MeanOverStretches(values,
                           [](const Plan& plan) { return std::max(plan.bits, plan.page_bits); });
}

std::string_view NumberEncodingName(uint8_t first_byte) {
  return first_byte < std::size(kSchemes) ? kSchemes[first_byte]->name : "unknown";
}

arrow::Status DecodeNumbers(const Encoded& page, uint8_t* out) {
  if (page.count == 0) return {};
  ARROW_ASSIGN_OR_RAISE(const Scheme* scheme, SchemeOf(page));
  return scheme->decode(Body(page), out);
}

arrow::Status TakeNumbers(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  if (positions.empty()) return {};
  ARROW_ASSIGN_OR_RAISE(const Scheme* scheme, SchemeOf(page));
  return scheme->take(Body(page), positions, out);
}

arrow::Status SelectWhere(const Encoded& page, const Condition& condition, uint64_t* out) {
  if (page.count == 0) return {};
  ARROW_ASSIGN_OR_RAISE(const Scheme* scheme, SchemeOf(page));
  return scheme->select(Body(page), condition, out);
}

arrow::Status SelectDecoded(decltype(Scheme::decode) decode, const Encoded& page,
                            const Condition& condition, uint64_t* out) {
  const Scratch values(page.count * page.type.width);
  ARROW_RETURN_NOT_OK(decode(page, values.data()));
  return Comparison::OfValues(page.type, condition).Select(values.data(), page.count, out);
}

arrow::Status SelectNumbers(const Encoded& page, std::span<const format::KeyRange> ranges,
                            uint64_t* out) {
  return SelectWhere(page, {.ranges = ranges}, out);
}

arrow::Status SelectCodes(const Encoded& page, format::ByteSpan wanted, uint64_t* out) {
  return SelectWhere(page, {.wanted = wanted}, out);
}

}  // namespace quire::encoding
