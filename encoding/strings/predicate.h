#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/value_set.h"
#include "format/values.h"

namespace quire::encoding::strings {

struct TokenTable;

/// A test of byte strings, with what lets each scheme pass over values without decoding them.
/// Immutable: threads may share it.
class Predicate {
 public:
  /// `tokens` is the chunk's table, or null.
  Predicate(std::span<const format::ByteRange> ranges, const TokenTable* tokens);
  Predicate(std::string_view substring, const TokenTable* tokens);

  /// Sets the bits of the values that pass. `kSlackBytes` after `values` can be read.
  void Select(const format::ValuesView& values, uint64_t* out) const;

  const std::optional<std::string>& substring() const { return substring_; }

  /// `before[a] & after[b]` is not 0 if `a` is followed by `b` in the substring.
  struct Seams {
    std::array<uint64_t, 256> before{};
    std::array<uint64_t, 256> after{};
  };
  const Seams& seams() const { return seams_; }

  /// A value can pass only if it has a token whose `after` shares a bit with the `before` of the
  /// token that precedes it in the page. The first of a page follows `kStartOfPage`.
  struct TokenHint {
    uint8_t before = 0;
    uint8_t after = 0;
  };
  static constexpr uint8_t kStartOfPage = 0x80;
  /// By token id.
  const std::vector<TokenHint>& token_hints() const { return token_hints_; }

 private:
  void SelectInRanges(const format::ValuesView& values, uint64_t* out) const;
  void SelectContaining(const format::ValuesView& values, uint64_t* out) const;

  std::vector<format::ByteRange> ranges_;
  std::optional<std::string> substring_;
  Seams seams_;
  std::vector<TokenHint> token_hints_;
};

}  // namespace quire::encoding::strings
