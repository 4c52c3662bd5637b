// Front coding: each value as a change to the end of the one before. Counts, bytes and terminators
// form one text, so that LZ4 or zstd can find whole stretches of rows that repeat, as the files of
// sibling directories do.

#include <algorithm>
#include <limits>

#include "encoding/strings/encoders.h"
#include "encoding/strings/front_cursor.h"
#include "encoding/strings/kernels.h"
#include "encoding/strings/predicate.h"
#include "encoding/strings/scheme.h"

namespace quire::encoding::strings {
namespace {

/// Calls `use(text, cursor)` on the text of a page, which has a pooled buffer's margins.
template <typename Use>
bool WithText(const Page& page, const Use& use) {
  format::ByteReader in = page.body();
  const uint64_t size = in.Varint();
  if (!in.ok() || size > MaxFrontTextBytes(page.count, page.decoded_bytes)) return false;
  const Pooled<uint8_t> text(size);
  if (!DecompressFrame(page.codec(), in.rest(), size, text.data())) return false;
  const Pooled<uint32_t> terminators(size);
  if (FindTerminators(text.first(size), terminators.data()) != page.count) return false;
  return use(text.first(size), FrontCursor(text.data(), terminators.data()));
}

bool DecodeFront(const Page& page, Output out) {
  return WithText(page, [&](format::ByteSpan, FrontCursor cursor) {
    return RebuildFront(cursor, page.count, page.decoded_bytes, out);
  });
}

/// Moves to the next value and makes `value`, which held the one before, hold it.
inline bool Advance(FrontCursor& cursor, uint8_t* value) {
  if (!cursor.Next()) return false;
  CopyWithSlack(value + cursor.kept, cursor.added, cursor.added_bytes);
  return true;
}

bool TakeFront(const Page& page, Positions positions, Output out) {
  return WithText(page, [&](format::ByteSpan text, FrontCursor cursor) {
    const Pooled<uint8_t> room(text.size());
    uint8_t* value = room.data();
    int64_t room_bytes = page.decoded_bytes;
    uint32_t row = 0;
    for (const uint32_t position : positions) {
      for (; row <= position; ++row) {
        if (!Advance(cursor, value)) return false;
      }
      room_bytes -= cursor.length();
      if (room_bytes < 0) return false;
      std::memcpy(out.data + out.offsets[0], value, cursor.length());
      out.offsets[1] = out.offsets[0] + cursor.length();
      ++out.offsets;
    }
    return true;
  });
}

/// Searches only what each value adds. A match lies in the kept bytes, and is then inherited; or
/// in the added bytes, which one search of the whole text finds; or across the two, and then the
/// bytes on both sides of the seam are neighbours in the needle too.
bool SelectContaining(format::ByteSpan text, FrontCursor cursor, int64_t count,
                      const Predicate& predicate, uint64_t* out) {
  constexpr int64_t kNoMatch = std::numeric_limits<int64_t>::max();
  const std::string_view needle = *predicate.substring();
  const Predicate::Seams& seams = predicate.seams();
  const auto find_from = [&](const uint8_t* from) {
    return from + FindSubstring(format::AsText({from, text.data() + text.size()}), needle);
  };
  const Pooled<uint8_t> room(text.size());
  uint8_t* value = room.data();
  value[-1] = 0;
  const uint8_t* next_hit = find_from(text.data());
  int64_t match_end = kNoMatch;
  for (int64_t row = 0; row < count; ++row) {
    if (!Advance(cursor, value)) return false;
    if (match_end <= cursor.kept) {
      SetBit(out, row);
      continue;
    }
    match_end = kNoMatch;
    const uint8_t* added_end = cursor.added + cursor.added_bytes;
    const bool may_cross = (seams.before[value[cursor.kept - 1]] & seams.after[*cursor.added]) != 0;
    if (!may_cross && next_hit >= added_end) [[likely]] {
      continue;
    }
    if (next_hit < added_end) next_hit = find_from(added_end);
    const int64_t start = std::max<int64_t>(0, cursor.kept + 1 - std::ssize(needle));
    const std::string_view rest = format::AsText({value + start, value + cursor.length()});
    if (const size_t at = FindSubstring(rest, needle); at < rest.size()) {
      match_end = start + at + needle.size();
      SetBit(out, row);
    }
  }
  return true;
}

bool SelectFront(const Page& page, const Predicate& predicate, uint64_t* out) {
  const std::optional<std::string>& needle = predicate.substring();
  // A needle with a terminator in it could seem to match across many values.
  if (!needle || needle->empty() || needle->find(kTerminator) != std::string::npos) {
    return SelectDecoded(page, predicate, out);
  }
  return WithText(page, [&](format::ByteSpan text, FrontCursor cursor) {
    return SelectContaining(text, cursor, page.count, predicate, out);
  });
}

}  // namespace

const Scheme kFrontScheme = {DecodeFront, TakeFront, SelectFront};

bool EncodeFront(const format::ValuesView& values, const uint32_t* shared, Codec codec,
                 std::string& out) {
  int64_t shared_bytes = 0;
  for (int64_t i = 0; i < values.count; ++i) shared_bytes += shared[i];
  // Two bytes a value go on the count and the terminator, of which a length would have taken one.
  const int64_t input_bytes = values.size_bytes();
  if (shared_bytes - values.count < input_bytes / 4) return false;
  const format::ByteSpan input = BytesOf(values);
  if (format::AsText(input).find(kTerminator) != std::string_view::npos) return false;

  const Pooled<uint8_t> text(input_bytes - shared_bytes + 2 * values.count +
                             input_bytes / kLongDrop);
  uint8_t* end = text.data();
  int64_t previous_length = 0;
  for (int64_t i = 0; i < values.count; ++i) {
    int64_t dropped = previous_length - shared[i];
    for (; dropped >= kLongDrop; dropped -= kLongDrop) *end++ = kLongDrop;
    *end++ = dropped;
    const format::ByteSpan added = format::AsBytes(values.bytes(i).substr(shared[i]));
    end = AppendInput(end, added, input);
    *end++ = kTerminator;
    previous_length = shared[i] + added.size();
  }

  const size_t start = out.size();
  out.push_back(kFront);
  format::PutVarint(out, end - text.data());
  const Codec used = CompressFrame(codec, {text.data(), end}, out);
  out[start] += static_cast<char>(used);
  return true;
}

}  // namespace quire::encoding::strings
