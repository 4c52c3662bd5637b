// Plain: the lengths as numbers, then the bytes, as they are or as one LZ4 or zstd frame.

#include "encoding/strings/encoders.h"
#include "encoding/strings/predicate.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding::strings {
namespace {

/// Writes the ends of the values after `offsets[0]`, and leaves `in` at their bytes.
bool ReadOffsets(const Page& page, format::ByteReader& in, int32_t* offsets) {
  const Encoded lengths = GetNumbers(in, kLengthType, page.count);
  if (!in.ok() || !DecodeNumbers(lengths, reinterpret_cast<uint8_t*>(offsets + 1)).ok()) {
    return false;
  }
  int64_t end = offsets[0];
  for (int64_t i = 1; i <= page.count; ++i) {
    end += static_cast<uint32_t>(offsets[i]);
    offsets[i] = static_cast<int32_t>(end);
  }
  return end - offsets[0] == page.decoded_bytes;
}

bool DecodePlain(const Page& page, Output out) {
  format::ByteReader in = page.body();
  return ReadOffsets(page, in, out.offsets) &&
         DecompressFrame(page.codec(), in.rest(), page.decoded_bytes, out.data + out.offsets[0]);
}

/// Calls `use` with the values, which are read in place unless they are compressed.
template <typename Use>
bool WithValues(const Page& page, const Use& use) {
  const bool in_place = page.codec() == Codec::kNone;
  const PooledValues room(page.count, in_place ? 0 : page.decoded_bytes);
  format::ValuesView values = room.view();
  if (in_place) {
    format::ByteReader in = page.body();
    if (!ReadOffsets(page, in, room.output().offsets)) return false;
    if (std::ssize(in.rest()) != page.decoded_bytes) return false;
    values.data = in.rest().data();
  } else if (!DecodePlain(page, room.output())) {
    return false;
  }
  use(values);
  return true;
}

bool TakePlain(const Page& page, Positions positions, Output out) {
  return WithValues(page, [&](const auto& values) { GatherValues(values, positions, out); });
}

bool SelectPlain(const Page& page, const Predicate& predicate, uint64_t* out) {
  return WithValues(page, [&](const auto& values) { predicate.Select(values, out); });
}

}  // namespace

const Scheme kPlainScheme = {DecodePlain, TakePlain, SelectPlain};

void EncodePlain(const format::ValuesView& values, Codec codec, std::string& out) {
  const Pooled<uint32_t> lengths(values.count);
  for (int64_t i = 0; i < values.count; ++i) lengths[i] = values.bytes(i).size();
  const size_t start = out.size();
  out.push_back(kPlain);
  PutNumbers(lengths.AsNumbers(kLengthType, values.count), out);
  const Codec used = CompressFrame(codec, BytesOf(values), out);
  out[start] += static_cast<char>(used);
}

}  // namespace quire::encoding::strings
