#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

namespace quire::index::text {

inline constexpr size_t kMaxQueryBytes = size_t{1} << 20;
inline constexpr size_t kMaxQueryTokens = 4096;
/// Each prefix costs a bitmap of the rows.
inline constexpr size_t kMaxQueryPrefixes = 64;
inline constexpr int kMaxQueryNesting = 64;

/// A parsed search: words, `"phrases"`, `prefix*`, `AND`, `OR`, `NOT`, `-word` and parentheses.
struct Query {
  /// A distinct token, or a prefix of tokens.
  struct Word {
    std::string text;
    bool is_prefix = false;
    bool in_phrase = false;
    /// How often it appears outside every exclusion.
    int scored_uses = 0;
  };

  enum class Kind { kPhrase, kAnd, kOr, kNot };

  /// A lone word is a phrase of one. An OR of nothing, the empty query, matches nothing.
  struct Node {
    Kind kind = Kind::kOr;
    /// `kPhrase`: places in `Query::words`. Only the last can be a prefix.
    std::vector<int> words;
    std::vector<Node> children;
  };

  std::vector<Word> words;
  Node root;

  /// Whether text without any of the words matches, as it does `-word`.
  bool MatchesEmptyText() const;
};

/// Any text is a query: unbalanced quotes or parentheses count as punctuation, and an operator with
/// nothing to work on as a word. Only a query past the limits above is refused.
arrow::Result<Query> ParseQuery(std::string_view text);

}  // namespace quire::index::text
