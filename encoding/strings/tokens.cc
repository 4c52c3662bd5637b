// Tokens: each value as pieces of up to 32 bytes from a table that was learned from its chunk.
// The last token of a value says so itself, so the page stores no lengths.

#include <optional>
#include <utility>

#include "encoding/kernels.h"
#include "encoding/strings/kernels.h"
#include "encoding/strings/predicate.h"
#include "encoding/strings/scheme.h"
#include "encoding/strings/token_table.h"

namespace quire::encoding::strings {
namespace {

/// The tokens of a page, of which `page.count` are final, the last one included.
struct Tokens {
  std::span<const uint16_t> ids;
  /// A bit for each token.
  const uint64_t* finals;
};

/// The same as they are stored.
struct PackedTokens {
  static std::optional<PackedTokens> Of(const Page& page) {
    format::ByteReader in = page.body();
    const uint64_t count = in.Varint();
    const format::ByteSpan classes = in.Bytes(count / 2 + count % 2);
    if (!in.ok() || page.tokens == nullptr || count == 0 || count > INT32_MAX) return std::nullopt;
    return PackedTokens{static_cast<int64_t>(count), classes.data(), in.rest()};
  }

  int64_t count;
  const uint8_t* classes;
  format::ByteSpan places;
};

template <typename Use>
bool WithTokens(const Page& page, const Use& use) {
  const std::optional<PackedTokens> packed = PackedTokens::Of(page);
  if (!packed) return false;
  const auto [count, classes, places] = *packed;
  const Pooled<uint16_t> ids(count);
  const Pooled<uint64_t> finals(count / 64 + 1);
  if (UnpackTokens(*page.tokens, classes, count, places, ids.data(), finals.data()) != page.count) {
    return false;
  }
  return ids[count - 1] >= page.tokens->code.first_final_id() &&
         use(Tokens{ids.first(count), finals.data()});
}

bool DecodeTokens(const Page& page, Output out) {
  return WithTokens(page, [&](const Tokens& tokens) {
    return SpellTokens(*page.tokens, tokens.ids, page.decoded_bytes, out) == page.decoded_bytes;
  });
}

/// Finds the tokens of each value.
class Rows {
 public:
  Rows(const Page& page, const Tokens& tokens) : page_(page), ids_(tokens.ids), lasts_(page.count) {
    SetPositions(tokens.finals, std::ssize(ids_), lasts_.data());
  }

  /// The position of the final token of a value.
  uint32_t last(uint32_t row) const { return lasts_[row]; }

  bool Spell(Positions positions, Output out) const {
    const Pooled<uint16_t> wanted(std::ssize(ids_));
    int64_t count = 0;
    for (const uint32_t row : positions) {
      const uint32_t first = row == 0 ? 0 : lasts_[row - 1] + 1;
      const int64_t length = lasts_[row] + 1 - first;
      CopyWithSlack(reinterpret_cast<uint8_t*>(wanted.data() + count),
                    reinterpret_cast<const uint8_t*>(&ids_[first]), length * sizeof(uint16_t));
      count += length;
    }
    return SpellTokens(*page_.tokens, wanted.first(count), page_.decoded_bytes, out) >= 0;
  }

 private:
  const Page& page_;
  std::span<const uint16_t> ids_;
  Pooled<uint32_t> lasts_;
};

/// Finds each value by the classes alone, and unpacks only its own tokens.
bool TakeFew(const Page& page, const PackedTokens& packed, Positions positions, Output out) {
  const TokenCode& code = page.tokens->code;
  const Pooled<uint16_t> ids(packed.count);
  int64_t count = 0;
  TokenPlace at;
  for (const uint32_t row : positions) {
    for (bool skipped = false; at.values <= row; ++at.tokens) {
      if (at.tokens % 2 == 0 && !std::exchange(skipped, true)) {
        SkipTokens(code, packed.classes, packed.count, row, at);
      }
      if (at.tokens == packed.count) return false;
      const int token_class = packed.classes[at.tokens / 2] >> (at.tokens % 2 * 4) & 15;
      const int width = code.widths[token_class];
      const bool is_final = token_class >= code.first_final_class;
      if (at.values == row) {
        if (at.bits + width > std::ssize(packed.places) * 8) return false;
        const uint32_t word = format::Load<uint32_t>(packed.places.data() + at.bits / 8);
        const int id = code.first_ids[token_class] + (word >> at.bits % 8 & ((1 << width) - 1));
        if (id >= page.tokens->list.size() || is_final != (id >= code.first_final_id())) {
          return false;
        }
        ids[count++] = id;
      }
      at.bits += width;
      at.values += is_final ? 1 : 0;
    }
  }
  return SpellTokens(*page.tokens, ids.first(count), page.decoded_bytes, out) >= 0;
}

bool TakeTokens(const Page& page, Positions positions, Output out) {
  // A token by itself costs several in a vector, and about half a vector precedes each value.
  constexpr int64_t kScalarCost = 4;
  constexpr int64_t kLeadingTokens = 32;
  if (const auto packed = PackedTokens::Of(page); packed && page.count > 0) {
    const int64_t visited = std::ssize(positions) * (kLeadingTokens + packed->count / page.count);
    if (visited * kScalarCost < packed->count) return TakeFew(page, *packed, positions, out);
  }
  return WithTokens(page,
                    [&](const Tokens& tokens) { return Rows(page, tokens).Spell(positions, out); });
}

/// Writes the positions of the tokens at which a value may pass, and returns how many there are.
int64_t FindHinted(std::span<const uint16_t> ids, const Predicate::TokenHint* hints,
                   uint32_t* out) {
  int64_t count = 0;
  uint8_t before = Predicate::kStartOfPage;
#pragma GCC unroll 4
  for (size_t i = 0; i < ids.size(); ++i) {
    const Predicate::TokenHint hint = hints[ids[i]];
    if ((before & hint.after) != 0) [[unlikely]] {
      out[count++] = i;
    }
    before = hint.before;
  }
  return count;
}

/// Decodes and tests only the values that the hints point at.
bool SelectTokens(const Page& page, const Predicate& predicate, uint64_t* out) {
  return WithTokens(page, [&](const Tokens& tokens) {
    const Pooled<uint32_t> hinted(std::ssize(tokens.ids));
    const int64_t hints = FindHinted(tokens.ids, predicate.token_hints().data(), hinted.data());
    if (hints == 0) return true;
    const Rows rows(page, tokens);
    const Pooled<uint32_t> candidates(page.count);
    int64_t count = 0;
    uint32_t row = 0;
    for (const uint32_t token : hinted.first(hints)) {
      while (rows.last(row) < token) ++row;
      if (count == 0 || candidates[count - 1] != row) candidates[count++] = row;
    }
    const PooledValues values(count, page.decoded_bytes);
    if (!rows.Spell(candidates.first(count), values.output())) return false;
    const Pooled<uint64_t> passed(count / 64 + 1);
    std::fill_n(passed.data(), count / 64 + 1, 0);
    predicate.Select(values.view(), passed.data());
    ForEachSetBit(passed.data(), count, [&](int64_t i) { SetBit(out, candidates[i]); });
    return true;
  });
}

}  // namespace

const Scheme kTokensScheme = {DecodeTokens, TakeTokens, SelectTokens};

}  // namespace quire::encoding::strings
