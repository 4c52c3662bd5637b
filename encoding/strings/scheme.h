#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "encoding/codec.h"
#include "encoding/embedded_numbers.h"
#include "encoding/strings/pooled.h"
#include "format/bytes.h"

/// What the schemes for byte strings have in common. `spec/strings.md` gives their bytes.
/// Functions that read a page return false if it is damaged.
namespace quire::encoding::strings {

class Predicate;
struct TokenTable;

/// The first byte of a page. Plain and front coding take three each, one for every `Codec`.
/// A page may hold another, of a lower number.
enum SchemeId : uint8_t { kPlain = 0, kFront = 3, kWords = 6, kTokens = 7, kHex = 8, kRuns = 9 };

struct Page {
  format::ByteSpan bytes;
  int64_t count = 0;
  int64_t decoded_bytes = 0;
  /// The chunk's, or null.
  const TokenTable* tokens = nullptr;

  format::ByteReader body() const { return format::ByteReader(bytes.subspan(1)); }
  Codec codec() const { return static_cast<Codec>(bytes[0] % 3); }
  /// The page that makes up the `rest` of this one, if it may.
  std::optional<Page> Inner(const format::ByteReader& rest, uint64_t count,
                            uint64_t decoded_bytes) const;
};

using Positions = std::span<const uint32_t>;

/// The operations of `StringDecoder` and `StringMatcher`. Only `decode` is required.
struct Scheme {
  bool (*decode)(const Page& page, Output out);
  bool (*take)(const Page& page, Positions positions, Output out);
  /// `out` starts cleared.
  bool (*select)(const Page& page, const Predicate& predicate, uint64_t* out);
};

extern const Scheme kPlainScheme;
extern const Scheme kFrontScheme;
extern const Scheme kWordsScheme;
extern const Scheme kTokensScheme;
extern const Scheme kHexScheme;
extern const Scheme kRunsScheme;

// These find the page's scheme in the registry.
bool DecodePage(const Page& page, Output out);
bool TakePage(const Page& page, Positions positions, Output out);
bool SelectPage(const Page& page, const Predicate& predicate, uint64_t* out);

/// What a scheme falls back on where it has no shorter way.
bool SelectDecoded(const Page& page, const Predicate& predicate, uint64_t* out);

/// Appends the value at each position. `kSlackBytes` after `values` can be read.
void GatherValues(const format::ValuesView& values, Positions positions, Output out);

/// Writes the ends of `count` values of one length.
void WriteEvenOffsets(int64_t count, int32_t length, Output out);

/// Copies in whole vectors, so up to 32 bytes too many.
inline void CopyWithSlack(uint8_t* out, const uint8_t* in, int64_t size_bytes) {
  constexpr int kVectorBytes = 32;
  std::memcpy(out, in, kVectorBytes);
  if (size_bytes > kVectorBytes) [[unlikely]] {
    std::memcpy(out + kVectorBytes, in + kVectorBytes, size_bytes - kVectorBytes);
  }
}

/// Copies `part` of `input`, which has no slack, to `out`, which has. Returns the end of the copy.
inline uint8_t* AppendInput(uint8_t* out, format::ByteSpan part, format::ByteSpan input) {
  if (input.data() + input.size() - part.data() >= format::kSlackBytes) [[likely]] {
    CopyWithSlack(out, part.data(), std::ssize(part));
    return out + part.size();
  }
  return std::copy(part.begin(), part.end(), out);
}

inline void SetBit(uint64_t* bits, int64_t i, bool value = true) {
  bits[i / 64] |= uint64_t{value} << (i % 64);
}

/// Bits past `count` must be clear.
template <typename Visit>
void ForEachSetBit(const uint64_t* bits, int64_t count, const Visit& visit) {
  for (int64_t first = 0; first < count; first += 64) {
    for (uint64_t word = bits[first / 64]; word != 0; word &= word - 1) {
      visit(first + std::countr_zero(word));
    }
  }
}

/// Each value adds a count and a terminator, so the text of short ones outgrows their bytes.
inline uint64_t MaxFrontTextBytes(int64_t count, int64_t decoded_bytes) {
  return 2 * (decoded_bytes + count);
}

inline constexpr format::ValueType kLengthType{format::Physical::kUnsigned, 4};

/// The bytes of all values, which lie side by side.
inline format::ByteSpan BytesOf(const format::ValuesView& values) {
  return {values.data + values.offsets[0], static_cast<size_t>(values.size_bytes())};
}

}  // namespace quire::encoding::strings
