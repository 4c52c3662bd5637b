#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "encoding/kernels.h"
#include "encoding/numbers/frame.h"
#include "encoding/numbers/frame_layout.h"

namespace quire::encoding {
namespace {

/// The bits that a patch's place takes in a list, and that the list takes for each value.
constexpr double kPlaceBits = 8;
constexpr double kGroupCountBits = 8.0 / kPatchGroupValues;
/// Patches slow a reader down, so they must save at least this many bits: for each value where
/// they are marked in a bitmap, and for each patch where they are listed.
constexpr double kBitmapEffort = 0.6;
constexpr double kListedEffort = 5;
constexpr double kPatchHeaderBits = 24;

int BitWidth(uint64_t value) { return static_cast<int>(std::bit_width(value)); }

uint64_t DistanceAt(const Profile& profile, int64_t index) {
  const int width = profile.values.type.width;
  return (PatternAt(profile.values.data, width, index) - profile.base) & LowBits(8 * width);
}

/// The plan that patches no more than `outside` of the sorted `offsets`, which are a sample.
FramePlan PlanWindow(std::span<const uint64_t> offsets, size_t outside, uint64_t max_offset,
                     int64_t count) {
  const size_t last = offsets.size() - outside - 1;
  size_t below = 0;
  uint64_t spread = UINT64_MAX;
  for (size_t i = 0; i <= outside; ++i) {
    const uint64_t here = offsets[i + last] - offsets[i];
    below = here < spread ? i : below;
    spread = std::min(spread, here);
  }
  FramePlan plan{.low_bits = BitWidth(spread)};
  // Spare room in the window goes to each side by its share of the values outside.
  const uint64_t spare = LowBits(plan.low_bits) - spread;
  const uint64_t room_below = std::min(offsets[below], spare / (outside + 2) * (below + 1));
  plan.bias = std::min(offsets[below] - room_below,
                       max_offset - std::min(max_offset, LowBits(plan.low_bits)));

  const double unseen = std::ssize(offsets) < count ? 0.5 : 0;
  const double share =
      (static_cast<double>(outside) + unseen) / static_cast<double>(offsets.size());
  const double list_bits = share * kPlaceBits + kGroupCountBits;
  plan.bits = plan.low_bits + share * (BitWidth(max_offset) - plan.low_bits) +
              std::min(1.0, list_bits) + kPatchHeaderBits / static_cast<double>(count);
  plan.effort = std::min(kBitmapEffort, share * kListedEffort);
  return plan;
}

/// Plans for `count` values from their sampled distances to the base, which it reorders.
/// A `step` of 0 stands for the greatest that the sample allows.
FramePlan PlanDistances(std::span<uint64_t> offsets, uint64_t range, int64_t count, uint64_t step) {
  if (range == 0) return {};
  if (step == 0) {
    step = range;
    for (size_t i = 0; i < offsets.size() && step != 1; ++i) {
      if (offsets[i] % step != 0) step = std::gcd(step, offsets[i]);
    }
  }
  if (step != 1) {
    for (uint64_t& offset : offsets) offset /= step;
  }
  hwy::VQSort(offsets.data(), offsets.size(), hwy::SortAscending());

  const uint64_t max_offset = range / step;
  FramePlan best{.low_bits = BitWidth(max_offset)};
  best.bits = best.low_bits;
  for (size_t outside = 0; outside <= offsets.size() * 2 / 3; outside += 1 + outside / 4) {
    const FramePlan plan = PlanWindow(offsets, outside, max_offset, count);
    if (plan.bits + plan.effort < best.bits + best.effort) best = plan;
  }
  best.step = step;
  return best;
}

FramePlan PlanWithStep(const Profile& profile, uint64_t step) {
  uint32_t position_room[kMaxSampleValues];
  uint64_t distances[kMaxSampleValues];
  const auto positions = SamplePositions(profile.values.count, position_room);
  for (size_t i = 0; i < positions.size(); ++i) distances[i] = DistanceAt(profile, positions[i]);
  return PlanDistances({distances, positions.size()}, profile.range, profile.values.count, step);
}

uint64_t CommonDivisor(const Profile& profile, uint64_t step) {
  for (int64_t i = 0; i < profile.values.count && step != 1; ++i) {
    const uint64_t distance = DistanceAt(profile, i);
    if (distance % step != 0) step = std::gcd(step, distance);
  }
  return step;
}

/// Appends the places as a list, unless a bitmap is smaller or a group's count passes a byte.
bool TryListPlaces(const uint64_t* patched, int64_t count, int64_t patches, std::string& out) {
  const int64_t groups = PatchGroups(count);
  if (groups + patches > (count + 7) / 8) return false;
  const Scratch positions(patches * 4);
  SetPositions(patched, count, positions.as<uint32_t>());
  std::string list(groups + patches, '\0');
  for (int64_t i = 0; i < patches; ++i) {
    const uint32_t position = positions.as<uint32_t>()[i];
    char& group_count = list[position / kPatchGroupValues];
    group_count = static_cast<char>(group_count + 1);
    if (group_count == 0) return false;
    list[groups + i] = static_cast<char>(position);
  }
  out += list;
  return true;
}

void WritePatched(uint8_t* offsets, const Packing& whole, const FramePlan& plan, std::string& out) {
  const Packing lows{plan.low_bits, whole.width, whole.count};
  const Scratch patched(WordsFor(whole.count) * 8);
  const Scratch highs(whole.count * whole.width);
  const int64_t patches =
      SplitPatches(offsets, lows, plan.bias, patched.as<uint64_t>(), highs.data());
  const size_t flag_position = out.size();
  out.push_back(static_cast<char>(plan.low_bits));
  format::PutVarint(out, plan.bias);
  if (!TryListPlaces(patched.as<uint64_t>(), whole.count, patches, out)) {
    out[flag_position] = static_cast<char>(plan.low_bits | kFrameFlag);
    out.append(patched.as<char>(), (whole.count + 7) / 8);
  }
  Pack(highs.data(), {whole.bits - plan.low_bits, whole.width, patches}, out);
  Pack(offsets, lows, out);
}

}  // namespace

std::span<uint32_t> SamplePositions(int64_t count, uint32_t (&out)[kMaxSampleValues]) {
  const int64_t size = std::min(count, std::clamp<int64_t>(count / 32, 64, kMaxSampleValues));
  // One position from each of `size` equal stretches, at a place that follows no short period.
  const uint64_t stretch = (static_cast<uint64_t>(count) << 16) / size;
  for (uint32_t i = 0; i < size; ++i) {
    const uint64_t fraction = (i * i * 0x9E3779B1U) >> 16;
    out[i] = static_cast<uint32_t>((i * stretch + (fraction * stretch >> 16)) >> 16);
  }
  return {out, static_cast<size_t>(size)};
}

FramePlan PlanFrame(const Profile& profile) { return PlanWithStep(profile, 0); }

FramePlan PlanFrameOfSample(const Profile& sample, int64_t count) {
  uint64_t distances[kMaxSampleValues];
  const auto size = static_cast<size_t>(sample.values.count);
  for (size_t i = 0; i < size; ++i) distances[i] = DistanceAt(sample, static_cast<int64_t>(i));
  return PlanDistances({distances, size}, sample.range, count, 0);
}

void WriteFrame(const Profile& profile, FramePlan plan, std::string& out) {
  const format::ValuesView& values = profile.values;
  const int bits = BitWidth(profile.range / plan.step);
  const Packing whole{bits, LaneWidth(bits), values.count};
  const Scratch offsets(whole.count * whole.width);
  if (!ToOffsets(values, {profile.base, plan.step, whole.width}, profile.range, offsets.data())) {
    WriteFrame(profile, PlanWithStep(profile, CommonDivisor(profile, plan.step)), out);
    return;
  }
  PutPattern(out, profile.base, values.type.width);
  out.push_back(static_cast<char>(bits | (plan.step != 1 ? kFrameFlag : 0)));
  if (plan.step != 1) format::PutVarint(out, plan.step);
  if (plan.low_bits < bits) {
    WritePatched(offsets.data(), whole, plan, out);
    return;
  }
  out.push_back(static_cast<char>(bits));
  Pack(offsets.data(), whole, out);
}

void WriteFrame(const format::ValuesView& values, std::string& out) {
  const Profile profile = Measure(values);
  WriteFrame(profile, PlanFrame(profile), out);
}

}  // namespace quire::encoding
