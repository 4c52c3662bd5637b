#include "encoding/loosen.h"

#include <utility>

#include "encoding/codec.h"
#include "encoding/numbers/frame.h"
#include "encoding/numbers/scheme.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding {
namespace {

/// `step` divides all distances between the values.
void WriteUncoded(const Profile& profile, uint64_t step, std::string& out) {
  FramePlan plan = PlanFrame(profile, step);
  plan.coded.reset();
  WriteFrame(profile, plan, out);
}

/// Copies a page from front to back, and rewrites some of its parts on the way.
class Loosener {
 public:
  explicit Loosener(const Encoded& page) : page_(page), in_(page.bytes), kept_(page.bytes.data()) {}

  /// What is read from it is copied as it is.
  format::ByteReader& in() { return in_; }

  /// Consumes a page of numbers after its size. Its scheme must be below `outer`.
  void Inner(format::ValueType type, uint64_t count, SchemeId outer) {
    const uint8_t* start = in_.rest().data();
    const auto inner = ReadInnerPage(in_, type, static_cast<int64_t>(count), outer);
    std::string loose;
    if (!inner.ok() || std::cmp_greater(count, page_.count)) return;
    if (!LoosenNumbers(*inner, loose)) return;
    format::PutVarint(Replace(start), loose.size());
    out_ += loose;
  }

  /// Consumes a frame of the page's count and width.
  void Frame() {
    const uint8_t* start = in_.rest().data();
    const int width = page_.type.width;
    auto frame = FrameReader::Open(in_, width, page_.count);
    if (!frame.ok() || !frame->has_coded_tops()) return;
    const Scratch values(page_.count * width);
    frame->Decode(values.data());
    // The frame's base shows whether its values were measured with their signs.
    Profile profile = Measure({{format::Physical::kSigned, width}, page_.count, values.data()});
    if (((profile.base ^ frame->scale().base) & LowBits(8 * width)) != 0) {
      profile = Measure({{format::Physical::kUnsigned, width}, page_.count, values.data()});
    }
    const uint64_t step = frame->scale().step;
    WriteUncoded(profile, profile.range % step == 0 ? step : 1, Replace(start));
  }

  /// Consumes the rest of a page of strings, which inflates to `size_bytes`.
  bool Inflate(uint64_t size_bytes) {
    const Codec codec = strings::Page{page_.bytes}.codec();
    if (codec == Codec::kNone) return true;
    const format::ByteSpan frame = in_.Bytes(in_.rest().size());
    const size_t start = Replace(frame.data()).size();
    out_[0] = static_cast<char>(page_.bytes[0] - static_cast<int>(codec));
    out_.resize(start + size_bytes);
    return DecompressFrame(codec, frame, static_cast<int64_t>(size_bytes),
                           reinterpret_cast<uint8_t*>(out_.data()) + start);
  }

  bool Finish(std::string& out) const {
    if (out_.empty() || !in_.ok()) return false;
    out.append(out_).append(kept_, page_.bytes.data() + page_.bytes.size());
    return true;
  }

 private:
  /// Where to append what stands for the bytes that were read from `start` on.
  std::string& Replace(const uint8_t* start) {
    return out_.append(std::exchange(kept_, in_.rest().data()), start);
  }

  const Encoded& page_;
  format::ByteReader in_;
  /// The first byte that is not yet in `out_`.
  const uint8_t* kept_;
  std::string out_;
};

/// `scheme` is plain or packed.
bool WriteAs(SchemeId scheme, const Encoded& page, std::string& out) {
  const Scratch room(page.count * page.type.width);
  if (!DecodeNumbers(page, room.data()).ok()) return false;
  const format::ValuesView values{page.type, page.count, room.data()};
  out.push_back(static_cast<char>(scheme));
  if (scheme == SchemeId::kPlain) {
    out.append(room.as<char>(), values.size_bytes());
  } else {
    WriteUncoded(Measure(values), 1, out);
  }
  return true;
}

/// For a zstd page without its first byte.
bool WriteInflated(const Encoded& page, std::string& out) {
  Scratch room;
  const arrow::Result<Encoded> inner = InflatePage(page, room);
  if (inner.ok() && !LoosenNumbers(*inner, out)) out += format::AsText(inner->bytes);
  return inner.ok();
}

}  // namespace

bool LoosenNumbers(const Encoded& page, std::string& out) {
  if (page.count == 0) return false;
  Loosener loosener(page);
  format::ByteReader& in = loosener.in();
  switch (const auto scheme = static_cast<SchemeId>(in.Get<uint8_t>())) {
    case SchemeId::kDelta:
      // Smooth curves span too much to pack.
      return WriteAs(in.Get<uint8_t>() > 1 ? SchemeId::kPlain : SchemeId::kPacked, page, out);
    case SchemeId::kPacked:
    case SchemeId::kSparse:
      loosener.Frame();
      break;
    case SchemeId::kAlp:
      in.Bytes(2);
      loosener.Inner({format::Physical::kSigned, page.type.width}, page.count, scheme);
      break;
    case SchemeId::kRuns: {
      const uint64_t runs = in.Varint();
      loosener.Inner(strings::kLengthType, runs, scheme);
      loosener.Inner(page.type, runs, scheme);
      break;
    }
    case SchemeId::kSplit:
      return WriteAs(SchemeId::kPlain, page, out);
    case SchemeId::kZstd:
      return WriteInflated({page.type, page.count, in.rest()}, out);
    default:
      break;
  }
  return loosener.Finish(out);
}

bool LoosenStrings(const Encoded& page, int64_t decoded_bytes, std::string& out) {
  if (page.count == 0) return false;
  Loosener loosener(page);
  const auto scheme = loosener.in().Get<uint8_t>();
  if (scheme >= strings::kWords) return false;
  uint64_t size_bytes = decoded_bytes;
  if (scheme < strings::kFront) {
    loosener.Inner(strings::kLengthType, page.count, SchemeId::kEnd);
  } else {
    size_bytes = loosener.in().Varint();
  }
  return loosener.in().ok() &&
         size_bytes <= strings::MaxFrontTextBytes(page.count, decoded_bytes) &&
         loosener.Inflate(size_bytes) && loosener.Finish(out);
}

}  // namespace quire::encoding
