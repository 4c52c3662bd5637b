#include "encoding/numbers/frame_plan.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "encoding/numbers/frame_layout.h"
#include "encoding/numbers/tops.h"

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

/// A sample says little of tops that occur less often in it than this, on average.
constexpr size_t kSamplesPerTop = 4;

/// The least that all but `outside` of the sorted `offsets` lie apart.
uint64_t LeastSpread(std::span<const uint64_t> offsets, size_t outside) {
  const size_t last = offsets.size() - outside - 1;
  uint64_t spread = UINT64_MAX;
  for (size_t i = 0; i <= outside; ++i) spread = std::min(spread, offsets[i + last] - offsets[i]);
  return spread;
}

/// The size and effort of `low_bits` for all `count` values, and of patches for a `share` of them.
Window Patching(double share, int low_bits, int offset_bits, int64_t count) {
  const double list_bits = share * kPlaceBits + kGroupCountBits;
  return {.low_bits = low_bits,
          .bits = low_bits + share * (offset_bits - low_bits) + std::min(1.0, list_bits) +
                  kPatchHeaderBits / static_cast<double>(count),
          .effort = std::min(kBitmapEffort, share * kListedEffort)};
}

/// Where a window starts that is to hold the `spread` of all but `outside` of the sorted `offsets`.
uint64_t BiasFor(std::span<const uint64_t> offsets, size_t outside, uint64_t spread,
                 uint64_t max_offset) {
  const size_t last = offsets.size() - outside - 1;
  size_t below = 0;
  while (offsets[below + last] - offsets[below] != spread) ++below;
  // Spare room in the window goes to each side by its share of the values outside.
  const uint64_t room = LowBits(BitWidth(spread));
  const uint64_t room_below =
      std::min(offsets[below], (room - spread) / (outside + 2) * (below + 1));
  return std::min(offsets[below] - room_below, max_offset - std::min(max_offset, room));
}

/// Tells from a sorted sample what windows would take with their tops coded.
class CodingEstimator {
 public:
  CodingEstimator(std::span<const uint64_t> offsets, int64_t count)
      : offsets_(offsets), count_(count) {
    // Neighbours have different tops as long as the rest is narrower than what they differ in.
    std::array<size_t, 65> differences{};
    for (size_t i = 1; i < offsets.size(); ++i)
      ++differences[BitWidth(offsets[i] ^ offsets[i - 1])];
    for (size_t tops = 1; least_rest_bits_ > 0; --least_rest_bits_) {
      tops += differences[least_rest_bits_];
      if (tops * kSamplesPerTop > offsets.size()) break;
    }
  }

  Window Coded(Window window) {
    const int top_bits = std::min(window.low_bits, kMaxTopBits);
    const int rest_bits = std::max(least_rest_bits_, window.low_bits - top_bits);
    if (rest_bits != rest_bits_) Count(rest_bits);
    const TopShape shape = TopShape::For(top_bits, count_);
    const double low_bits = rest_bits + shape.CodedBits(entropy_, tops_, count_);
    window.bits += low_bits - window.low_bits;
    window.effort += shape.Effort(window.low_bits, count_);
    return window;
  }

 private:
  void Count(int rest_bits) {
    std::array<uint32_t, kMaxSampleValues + 1> starts;
    size_t tops = 0;
    for (uint32_t i = 0; i < offsets_.size(); ++i) {
      starts[tops] = i;
      tops += i == 0 || (offsets_[i] ^ offsets_[i - 1]) > LowBits(rest_bits) ? 1 : 0;
    }
    starts[tops] = offsets_.size();
    for (size_t i = 0; i < tops; ++i) starts[i] = starts[i + 1] - starts[i];
    rest_bits_ = rest_bits;
    tops_ = static_cast<int>(tops);
    entropy_ = EstimateEntropy(std::span(starts).first(tops));
  }

  std::span<const uint64_t> offsets_;
  int64_t count_;
  int least_rest_bits_ = 64;
  /// What `Count` found last.
  int rest_bits_ = -1;
  int tops_ = 0;
  double entropy_ = 0;
};

/// Tries windows that leave out more and more of the sorted `offsets`.
FramePlan PlanOffsets(std::span<const uint64_t> offsets, uint64_t max_offset, int64_t count) {
  const Window whole{.low_bits = BitWidth(max_offset), .bits = 1.0 * BitWidth(max_offset)};
  FramePlan plan{.packed = whole};
  std::optional<CodingEstimator> estimator;
  if (count >= kMinCodedValues) plan.coded = estimator.emplace(offsets, count).Coded(whole);
  const size_t most_outside = offsets.size() * 2 / 3;
  const int least_bits = BitWidth(LeastSpread(offsets, most_outside));
  const double unseen = std::ssize(offsets) < count ? 0.5 : 0;
  int low_bits = whole.low_bits;
  for (size_t outside = 0; outside <= most_outside && low_bits > least_bits;
       outside += 1 + outside / 4) {
    const double share =
        (static_cast<double>(outside) + unseen) / static_cast<double>(offsets.size());
    if (Patching(share, least_bits, whole.low_bits, count).cost() >= plan.packed.cost()) break;
    const uint64_t spread = LeastSpread(offsets, outside);
    if (BitWidth(spread) == std::exchange(low_bits, BitWidth(spread))) continue;
    Window window = Patching(share, low_bits, whole.low_bits, count);
    window.bias = BiasFor(offsets, outside, spread, max_offset);
    if (window.cost() < plan.packed.cost()) plan.packed = window;
    if (!plan.coded || window.low_bits == 0 || outside > offsets.size() / 4) continue;
    const Window coded = estimator->Coded(window);
    if (coded.cost() < plan.coded->cost()) plan.coded = coded;
  }
  if (plan.best().low_bits == 0) plan.coded.reset();
  return plan;
}

/// Plans for `count` values from their sampled distances to the base, which it reorders.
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
  FramePlan plan = PlanOffsets(offsets, range / step, count);
  plan.step = step;
  return plan;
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

FramePlan PlanFrame(const Profile& profile, uint64_t step) {
  uint32_t position_room[kMaxSampleValues];
  uint64_t distances[kMaxSampleValues];
  const auto positions = SamplePositions(profile.values.count, position_room);
  VisitWidth(profile.values.type.width, [&]<typename T>(T) {
    const T* values = profile.values.numbers<T>().data();
    std::ranges::transform(positions, distances, [=, base = profile.base](uint32_t at) {
      return static_cast<T>(values[at] - base);
    });
  });
  return PlanDistances({distances, positions.size()}, profile.range, profile.values.count, step);
}

FramePlan PlanFrameOfSample(const Profile& sample, int64_t count) {
  uint64_t distances[kMaxSampleValues];
  const auto size = static_cast<size_t>(sample.values.count);
  VisitWidth(sample.values.type.width, [&]<typename T>(T) {
    std::ranges::transform(sample.values.numbers<T>(), distances,
                           [base = sample.base](T value) { return static_cast<T>(value - base); });
  });
  return PlanDistances({distances, size}, sample.range, count, 0);
}

}  // namespace quire::encoding
