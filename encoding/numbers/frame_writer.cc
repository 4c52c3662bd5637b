#include <algorithm>
#include <numeric>

#include "encoding/kernels.h"
#include "encoding/numbers/frame.h"
#include "encoding/numbers/frame_layout.h"

namespace quire::encoding {
namespace {

uint64_t CommonDivisor(const Profile& profile, uint64_t step) {
  const int width = profile.values.type.width;
  for (int64_t i = 0; i < profile.values.count && step != 1; ++i) {
    const uint64_t distance =
        (PatternAt(profile.values.data, width, i) - profile.base) & LowBits(8 * width);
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
  out.push_back(kPlacesAsList);
  out += list;
  return true;
}

/// Appends all from the byte of the low bits to the highs, and leaves the lows in `offsets`.
void WriteWindow(uint8_t* offsets, const Packing& whole, const Window& window, uint8_t flag,
                 std::string& out) {
  const int low_bits = window.low_bits;
  out.push_back(static_cast<char>(low_bits | flag));
  if (low_bits == whole.bits) return;
  const Scratch patched(WordsFor(whole.count) * 8);
  const Scratch highs(whole.count * whole.width);
  const int64_t patches = SplitPatches(offsets, {low_bits, whole.width, whole.count}, window.bias,
                                       patched.as<uint64_t>(), highs.data());
  format::PutVarint(out, window.bias);
  if (!TryListPlaces(patched.as<uint64_t>(), whole.count, patches, out)) {
    out.push_back(kPlacesAsBitmap);
    out.append(patched.as<char>(), (whole.count + 7) / 8);
  }
  Pack(highs.data(), {whole.bits - low_bits, whole.width, patches}, out);
}

/// Appends the offsets with their tops coded, unless that costs `cost_to_beat` or more.
bool TryWriteCoded(const uint8_t* offsets, const Packing& whole, const Window& window,
                   double cost_to_beat, std::string& out) {
  const Scratch lows(whole.count * whole.width);
  std::copy_n(offsets, whole.count * whole.width, lows.data());
  const size_t start = out.size();
  WriteWindow(lows.data(), whole, window, kFrameFlag, out);
  cost_to_beat -= 8.0 * static_cast<double>(out.size() - start) / static_cast<double>(whole.count);
  Packing packing{window.low_bits, whole.width, whole.count};
  const int top_bits = TryPutTops(lows.data(), packing, cost_to_beat, out);
  if (top_bits == 0) {
    out.resize(start);
    return false;
  }
  packing.bits -= top_bits;
  Pack(lows.data(), packing, out);
  return true;
}

}  // namespace

void WriteFrame(const Profile& profile, const FramePlan& plan, std::string& out) {
  const format::ValuesView& values = profile.values;
  const int bits = BitWidth(profile.range / plan.step);
  const Packing whole{bits, LaneWidth(bits), values.count};
  const Scratch offsets(whole.count * whole.width);
  if (!ToOffsets(values, {profile.base, plan.step, whole.width}, profile.range, offsets.data())) {
    WriteFrame(profile, PlanFrame(profile, CommonDivisor(profile, plan.step)), out);
    return;
  }
  PutPattern(out, profile.base, values.type.width);
  out.push_back(static_cast<char>(bits | (plan.step != 1 ? kFrameFlag : 0)));
  if (plan.step != 1) format::PutVarint(out, plan.step);
  if (plan.coded && TryWriteCoded(offsets.data(), whole, *plan.coded, plan.packed.cost(), out)) {
    return;
  }
  WriteWindow(offsets.data(), whole, plan.packed, 0, out);
  Pack(offsets.data(), {plan.packed.low_bits, whole.width, whole.count}, out);
}

void WriteFrame(const format::ValuesView& values, std::string& out) {
  const Profile profile = Measure(values);
  WriteFrame(profile, PlanFrame(profile), out);
}

}  // namespace quire::encoding
