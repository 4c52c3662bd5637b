// Words: values of one length as big-endian 64-bit integers, each position in a page of numbers.
// The high words of a wide decimal hardly vary, and so take next to no room.

#include <arrow/util/endian.h>

#include "encoding/strings/encoders.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding::strings {
namespace {

constexpr int kWordBytes = 8;
constexpr int kMaxWords = 4;
/// Signed, so that the low word of a small negative decimal lies near that of a positive one.
constexpr format::ValueType kWordType{format::Physical::kSigned, kWordBytes};

/// The first word takes the odd bytes.
int FirstWordBytes(int64_t length) { return static_cast<int>((length - 1) % kWordBytes) + 1; }

/// Decodes the values at `positions`, or all if there are none.
bool TakeWords(const Page& page, Positions positions, Output out) {
  const int64_t length = page.decoded_bytes / page.count;
  if (length == 0 || length > kMaxWords * kWordBytes || page.decoded_bytes % page.count != 0) {
    return false;
  }
  const int64_t count = positions.empty() ? page.count : std::ssize(positions);
  const Pooled<uint64_t> room(count);
  uint64_t* words = room.data();
  format::ByteReader in = page.body();
  // A short first word is written as 8 bytes. What follows it overwrites the excess.
  for (int64_t at = 0, size = FirstWordBytes(length); at < length; at += size, size = kWordBytes) {
    const Encoded numbers = GetNumbers(in, kWordType, page.count);
    auto* raw = reinterpret_cast<uint8_t*>(words);
    if (!in.ok()) return false;
    if (!(positions.empty() ? DecodeNumbers(numbers, raw) : TakeNumbers(numbers, positions, raw))
             .ok()) {
      return false;
    }
    uint8_t* first = out.data + out.offsets[0] + at;
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t word = arrow::bit_util::ToBigEndian(words[i] << 8 * (kWordBytes - size));
      std::memcpy(first + i * length, &word, kWordBytes);
    }
  }
  WriteEvenOffsets(count, length, out);
  return true;
}

bool DecodeWords(const Page& page, Output out) { return TakeWords(page, {}, out); }

}  // namespace

const Scheme kWordsScheme = {DecodeWords, TakeWords, nullptr};

bool EncodeWords(const format::ValuesView& values, std::string& out) {
  const int64_t length = std::ssize(values.bytes(0));
  if (length == 0 || length > kMaxWords * kWordBytes) return false;
  const Pooled<uint8_t> padded(values.size_bytes());
  std::ranges::copy(BytesOf(values), padded.data());
  const Pooled<uint64_t> room(values.count);
  uint64_t* words = room.data();
  out.push_back(kWords);
  for (int64_t at = 0, size = FirstWordBytes(length); at < length; at += size, size = kWordBytes) {
    const uint8_t* first = padded.data() + at;
    for (int64_t i = 0; i < values.count; ++i) {
      const auto word = format::Load<uint64_t>(first + i * length);
      words[i] = arrow::bit_util::FromBigEndian(word) >> 8 * (kWordBytes - size);
    }
    PutNumbers(room.AsNumbers(kWordType, values.count), out);
  }
  return true;
}

}  // namespace quire::encoding::strings
