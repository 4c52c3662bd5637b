// Stretches of equal values: their number, a page of their lengths, and a page of their values.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>

#include "encoding/kernels.h"
#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

constexpr format::ValueType kLengthType{format::Physical::kUnsigned, 4};
/// For each run: the end of one is usually a mispredicted branch.
constexpr double kRunEffort = 6;
constexpr int kHeaderBytes = 4;

struct Runs {
  Scratch lengths;
  Scratch values;
};

std::shared_ptr<const Runs> FindRuns(const Profile& profile) {
  const format::ValuesView& values = profile.values;
  const int width = values.type.width;
  const Scratch differences(values.size_bytes());
  Differences(values, differences.data());
  SetPattern(differences.data(), width, 0, 1);
  const Scratch starts(WordsFor(values.count) * 8);
  SelectBetween(differences.data(), width, values.count, 1, LowBits(8 * width) - 1,
                starts.as<uint64_t>());

  auto runs = std::make_shared<Runs>(Scratch(profile.runs * 4), Scratch(profile.runs * width));
  auto* lengths = runs->lengths.as<uint32_t>();
  SetPositions(starts.as<uint64_t>(), values.count, lengths);
  GatherPatterns(values.data, width, {lengths, lengths + profile.runs}, 0, runs->values.data());
  lengths[profile.runs] = static_cast<uint32_t>(values.count);
  for (int64_t i = 0; i < profile.runs; ++i) lengths[i] = lengths[i + 1] - lengths[i];
  return runs;
}

std::optional<Plan> PlanRuns(const Profile& profile, const Plan& to_beat) {
  const double share =
      static_cast<double>(profile.runs) / static_cast<double>(profile.values.count);
  const double least_cost = share * kRunEffort + HeaderBits(profile, kHeaderBytes);
  if (share > 0.75 || least_cost >= to_beat.cost()) return std::nullopt;
  const std::shared_ptr<const Runs> runs = FindRuns(profile);
  Plan lengths = ChoosePlan({kLengthType, profile.runs, runs->lengths.data()}, SchemeId::kDelta);
  Plan values =
      ChoosePlan({profile.values.type, profile.runs, runs->values.data()}, SchemeId::kRuns);
  const double page_bits = share * values.page_bits;
  return Plan{SchemeId::kRuns,
              share * (lengths.bits + values.bits) + HeaderBits(profile, kHeaderBytes),
              share * kRunEffort,
              [runs, count = profile.runs, lengths = std::move(lengths),
               values = std::move(values)](std::string& out) {
                format::PutVarint(out, count);
                WriteInnerPage(lengths, out);
                WriteInnerPage(values, out);
              },
              page_bits};
}

struct RunsPage {
  /// They add up to the page's count.
  Scratch lengths;
  Encoded values;
};

arrow::Result<RunsPage> OpenRuns(const Encoded& page) {
  format::ByteReader bytes(page.bytes);
  const auto runs = static_cast<int64_t>(bytes.Varint());
  if (runs <= 0 || runs > page.count) return arrow::Status::Invalid("an impossible number of runs");
  ARROW_ASSIGN_OR_RAISE(const Encoded lengths,
                        ReadInnerPage(bytes, kLengthType, runs, SchemeId::kRuns));
  ARROW_ASSIGN_OR_RAISE(const Encoded values,
                        ReadInnerPage(bytes, page.type, runs, SchemeId::kRuns));
  RunsPage opened{Scratch(runs * 4), values};
  ARROW_RETURN_NOT_OK(DecodeNumbers(lengths, opened.lengths.data()));
  if (Summarize({kLengthType, runs, opened.lengths.data()}).sum != page.count) {
    return arrow::Status::Invalid("the lengths of runs do not add up to their page");
  }
  return opened;
}

arrow::Status DecodeRuns(const Encoded& page, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(const RunsPage runs, OpenRuns(page));
  const Scratch values(runs.values.count * page.type.width);
  ARROW_RETURN_NOT_OK(DecodeNumbers(runs.values, values.data()));
  FillRuns(values.data(), page.type.width, runs.lengths.as<uint32_t>(), runs.values.count, out);
  return {};
}

arrow::Status TakeRuns(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(const RunsPage runs, OpenRuns(page));
  const auto* lengths = runs.lengths.as<uint32_t>();
  const Scratch wanted(std::ssize(positions) * 4);
  uint32_t run = 0;
  int64_t end = lengths[0];
  for (size_t i = 0; i < positions.size(); ++i) {
    while (end <= positions[i]) end += lengths[++run];
    wanted.as<uint32_t>()[i] = run;
  }
  return TakeNumbers(runs.values, {wanted.as<uint32_t>(), positions.size()}, out);
}

/// Tests each run once. It marks where the answer changes, and a running XOR fills in the rest.
arrow::Status SelectRuns(const Encoded& page, const Condition& condition, uint64_t* out) {
  ARROW_ASSIGN_OR_RAISE(const RunsPage runs, OpenRuns(page));
  const int64_t count = runs.values.count;
  const Scratch passing(WordsFor(count) * 8);
  ARROW_RETURN_NOT_OK(SelectWhere(runs.values, condition, passing.as<uint64_t>()));
  RunningSums(runs.lengths.data(), 4, count, 0);
  const auto* ends = runs.lengths.as<uint32_t>();
  std::fill_n(out, WordsFor(page.count), 0);
  uint64_t before = 0;
  for (int64_t first = 0; first < count; first += 64) {
    const uint64_t word = passing.as<uint64_t>()[first / 64];
    uint64_t changes = (word ^ (word << 1 | before)) & LowBits(count - first);
    before = word >> 63;
    for (; changes != 0; changes &= changes - 1) {
      const int64_t run = first + std::countr_zero(changes);
      const uint32_t start = run == 0 ? 0 : ends[run - 1];
      if (start < page.count) out[start / 64] ^= uint64_t{1} << (start % 64);
    }
  }
  uint64_t carry = 0;
  for (int64_t first = 0; first < page.count; first += 64) {
    uint64_t word = out[first / 64];
    for (int shift = 1; shift < 64 && word != 0; shift *= 2) word ^= word << shift;
    word ^= carry;
    carry = -(word >> 63);
    out[first / 64] = word & LowBits(page.count - first);
  }
  return {};
}

}  // namespace

const Scheme kRunsScheme = {"runs", PlanRuns, DecodeRuns, TakeRuns, SelectRuns};

}  // namespace quire::encoding
