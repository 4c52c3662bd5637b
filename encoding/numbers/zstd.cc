// Another page of numbers as one zstd frame, after that page's size. It is for sequences that come
// again and again, such as a timetable or the answers to a form, which no other encoding can see.

#include <memory>

#include "encoding/codec.h"
#include "encoding/numbers/frame.h"
#include "encoding/numbers/frame_layout.h"
#include "encoding/numbers/scheme.h"
#include "encoding/width.h"

namespace quire::encoding {
namespace {

/// Every use of the page inflates all of it, so it must save about a quarter, and a little more.
constexpr double kZstdEffortShare = 0.3;
constexpr double kZstdEffort = 0.25;

/// What follows the first byte, or nothing if zstd finds nothing.
std::string Deflate(const Plan& inner, int64_t max_bytes) {
  std::string page;
  WritePage(inner, page);
  std::string out;
  format::PutVarint(out, page.size());
  const bool pays = std::ssize(page) <= max_bytes &&
                    CompressFrame(Codec::kZstd, format::AsBytes(page), out) == Codec::kZstd;
  return pays ? out : std::string();
}

/// Packing deals neighbours out to lanes, and codes shift them, which hides most repeats.
/// Offsets that fill their lanes lie in order.
Plan InWholeBytes(Profile profile) {
  const int width = LaneWidth(BitWidth(profile.range));
  if (width == profile.values.type.width) return *kPlainScheme.plan(profile, {});
  profile.range = LowBits(8 * width);
  const FramePlan frame{.packed = {.low_bits = 8 * width}};
  return {.scheme = SchemeId::kPacked,
          .write = [=](std::string& out) { WriteFrame(profile, frame, out); }};
}

std::optional<Plan> PlanZstd(const Profile& profile, const Plan& to_beat) {
  if (to_beat.cost() <= kZstdEffort) return std::nullopt;
  const int64_t max_bytes = profile.values.size_bytes() + 1;
  std::string best = Deflate(InWholeBytes(profile), max_bytes);
  if (to_beat.scheme > SchemeId::kSparse) {
    std::string other = Deflate(to_beat, max_bytes);
    if (best.empty() || (!other.empty() && other.size() < best.size())) best = std::move(other);
  }
  if (best.empty()) return std::nullopt;
  const double bits = HeaderBits(profile, static_cast<int>(best.size()));
  return Plan{SchemeId::kZstd, bits, bits * kZstdEffortShare + kZstdEffort,
              [best = std::move(best)](std::string& out) { out += best; }};
}

arrow::Status DecodeZstd(const Encoded& page, uint8_t* out) {
  Scratch room;
  ARROW_ASSIGN_OR_RAISE(const Encoded inner, InflatePage(page, room));
  return DecodeNumbers(inner, out);
}

arrow::Status TakeZstd(const Encoded& page, std::span<const uint32_t> positions, uint8_t* out) {
  Scratch room;
  ARROW_ASSIGN_OR_RAISE(const Encoded inner, InflatePage(page, room));
  return TakeNumbers(inner, positions, out);
}

arrow::Status SelectZstd(const Encoded& page, const Condition& condition, uint64_t* out) {
  Scratch room;
  ARROW_ASSIGN_OR_RAISE(const Encoded inner, InflatePage(page, room));
  return SelectWhere(inner, condition, out);
}

}  // namespace

arrow::Result<Encoded> InflatePage(const Encoded& page, Scratch& room) {
  format::ByteReader in(page.bytes);
  const uint64_t size = in.Varint();
  if (size == 0 || std::cmp_greater(size, page.count * page.type.width + 1)) {
    return arrow::Status::Invalid("compressed numbers have an impossible size");
  }
  room = Scratch(static_cast<int64_t>(size));
  if (!DecompressFrame(Codec::kZstd, in.rest(), static_cast<int64_t>(size), room.data()) ||
      *room.data() >= static_cast<uint8_t>(SchemeId::kZstd)) {
    return arrow::Status::Invalid("compressed numbers are malformed");
  }
  return Encoded{page.type, page.count, {room.data(), size}};
}

const Scheme kZstdScheme = {"zstd", PlanZstd, DecodeZstd, TakeZstd, SelectZstd};

}  // namespace quire::encoding
