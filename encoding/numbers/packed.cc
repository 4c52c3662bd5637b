// The values as one frame. It is called sparse where it keeps no low bits: every value is then the
// same but for the patches.

#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"

namespace quire::encoding {
namespace {

std::optional<Plan> PlanPacked(const Profile& profile, const Plan& /*to_beat*/) {
  const FramePlan frame = PlanFrame(profile);
  const Window& window = frame.best();
  return Plan{window.low_bits == 0 ? SchemeId::kSparse : SchemeId::kPacked,
              window.bits + HeaderBits(profile, 4), window.effort,
              [=](std::string& out) { WriteFrame(profile, frame, out); }};
}

arrow::Result<FrameReader> OpenPacked(const Encoded& page) {
  format::ByteReader bytes(page.bytes);
  return FrameReader::Open(bytes, page.type.width, page.count);
}

arrow::Status DecodePacked(const Encoded& page, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(FrameReader frame, OpenPacked(page));
  frame.Decode(out);
  return {};
}

arrow::Status TakePacked(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  ARROW_ASSIGN_OR_RAISE(FrameReader frame, OpenPacked(page));
  frame.Take(positions, out);
  return {};
}

/// Compares the offsets, in the narrowest lanes that hold them.
arrow::Status SelectPacked(const Encoded& page, const Condition& condition, uint64_t* out) {
  ARROW_ASSIGN_OR_RAISE(FrameReader frame, OpenPacked(page));
  const std::optional<Comparison> comparison =
      Comparison::OfOffsets(page.type, frame.scale(), frame.max_offset(), condition);
  if (!comparison) return SelectByVectors(frame, page, condition, out);
  alignas(64) uint8_t offsets[kVectorValues * 8];
  for (int64_t first = 0; first < page.count; first += kVectorValues) {
    const int64_t count = frame.NextOffsets(offsets);
    ARROW_RETURN_NOT_OK(comparison->Select(offsets, count, out + first / 64));
  }
  return {};
}

}  // namespace

const Scheme kPackedScheme = {"packed", PlanPacked, DecodePacked, TakePacked, SelectPacked};
const Scheme kSparseScheme = {"sparse", nullptr, DecodePacked, TakePacked, SelectPacked};

}  // namespace quire::encoding
