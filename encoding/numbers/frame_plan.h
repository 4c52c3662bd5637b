#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "encoding/numbers/lanes.h"

/// How some values are best put in a frame, judged from a sample of them.
namespace quire::encoding {

inline constexpr int64_t kMaxSampleValues = 256;

/// Writes ascending positions that are spread over `count` values, and returns them.
std::span<uint32_t> SamplePositions(int64_t count, uint32_t (&out)[kMaxSampleValues]);

/// The offsets from `bias` up that take only `low_bits`. The others are patched.
struct Window {
  int low_bits = 0;
  uint64_t bias = 0;
  /// The expected bits for each value, without the header.
  double bits = 0;
  /// What it costs a reader beyond unpacking, in bits for each value.
  double effort = 0;

  double cost() const { return bits + effort; }
};

struct FramePlan {
  uint64_t step = 1;
  /// The best if the lows are only packed.
  Window packed;
  /// The best if their tops are coded, where that is worth trying. Only all values tell for sure.
  std::optional<Window> coded;

  const Window& best() const { return coded && coded->cost() < packed.cost() ? *coded : packed; }
};

/// A `step` of 0 stands for the greatest that the sample allows.
FramePlan PlanFrame(const Profile& profile, uint64_t step = 0);
/// The same for `count` values of which the caller has taken the sample.
FramePlan PlanFrameOfSample(const Profile& sample, int64_t count);

}  // namespace quire::encoding
