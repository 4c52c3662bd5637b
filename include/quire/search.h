#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "quire/source.h"

/// Ranked full-text search. `docs/search.md` gives the syntax and the score.
namespace quire {

namespace query {
class SearchScope;
}

struct SearchOptions {
  /// The text to search: columns, or dotted paths through structs and lists. If empty, the columns
  /// with a text index or, if none has one, all text. A word may be in any of them.
  std::vector<std::string> in;
  /// A SQL predicate that hits must also pass. It does not change their scores.
  std::string where;
  /// The values of `?` in `where`.
  std::vector<std::shared_ptr<arrow::Scalar>> parameters;
  int64_t limit = 10;
  /// Also count all matches, which ranking alone need not visit.
  bool count = false;
};

/// The best rows first, and of equal ones the earliest.
struct Hits {
  /// Numbers for `Source::Take`.
  std::vector<int64_t> rows;
  std::vector<double> scores;
  /// Set if `SearchOptions::count` is.
  std::optional<int64_t> total;
};

/// Some text of a source, ready for many searches. Cheap to copy; threads may share it.
class Searcher {
 public:
  /// `in` is as in `SearchOptions`.
  static arrow::Result<Searcher> Open(const Source& source, std::span<const std::string> in = {});

  /// The names of the text that it searches.
  const std::vector<std::string>& columns() const { return columns_; }
  /// Ranks the rows that match `words` by BM25. Reads only indexes, where there are any. The text
  /// was chosen by `Open`, so `options.in` is not used.
  arrow::Result<Hits> Find(std::string_view words, const SearchOptions& options = {}) const;

 private:
  Searcher() = default;

  std::vector<std::string> columns_;
  std::shared_ptr<const query::SearchScope> scope_;
};

/// One search, with a `Searcher` of `options.in`.
arrow::Result<Hits> FindHits(const Source& source, std::string_view words,
                             const SearchOptions& options = {});

/// The rows of `hits` as `Source::Take` gives them, and a last column `_score`.
arrow::Result<std::shared_ptr<arrow::Table>> ReadHits(const Source& source, const Hits& hits,
                                                      const ReadOptions& options = {});

/// `FindHits`, and then `ReadHits` of every column.
arrow::Result<std::shared_ptr<arrow::Table>> Search(const Source& source, std::string_view words,
                                                    const SearchOptions& options = {});

/// The part of a row's text that best shows why it matched.
struct Snippet {
  struct Highlight {
    size_t begin = 0;
    size_t end = 0;
  };

  std::string column;
  std::string text;
  /// The bytes of `text` that matched: in order, and not overlapping.
  std::vector<Highlight> highlights;
  /// Whether the string goes on before and after `text`.
  bool cut_before = false;
  bool cut_after = false;
};

/// A snippet of at most `max_bytes` for each of `rows`, from the columns of `options.in`.
arrow::Result<std::vector<Snippet>> MakeSnippets(const Source& source, std::string_view words,
                                                 std::span<const int64_t> rows, size_t max_bytes,
                                                 const SearchOptions& options = {});

}  // namespace quire
