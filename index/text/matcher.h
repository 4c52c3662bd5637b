#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "index/text/cursor.h"
#include "index/text/query.h"
#include "index/text/text_index.h"

namespace quire::index::text {

/// What BM25 needs to know of one column, for one query. It adds up over row groups.
struct WordCounts {
  Totals totals;
  /// For each of the query's words, the rows that hold it.
  std::vector<int64_t> rows_with;

  void Add(const WordCounts& other);
};

/// How a query scores in each of some columns.
class Weights {
 public:
  Weights(const Query& query, std::span<const WordCounts> columns);

  Bm25 Of(int column, const Query::Node& phrase) const;

 private:
  double IdfOf(int column, int word) const { return idfs_[column * words_ + word]; }

  size_t words_;
  Few<double, 4> idfs_;
  Few<double> mean_lengths_;
  double ceiling_ = 1;
};

/// All that one query needs of one leaf in one row group, read and ready. Threads may share it.
class Matcher {
 public:
  /// `query` must outlive the result.
  static arrow::Result<Matcher> Open(const Query& query, std::shared_ptr<const TextIndex> index,
                                     bool scored);

  /// Only a place to move one to.
  Matcher() = default;

  const Query& query() const { return *query_; }
  uint32_t rows() const { return index_->rows(); }

  /// Over the rows that are not `deleted`, which may be null.
  arrow::Result<WordCounts> Count(const RowSet* deleted) const;

  /// The rows with one of the query's phrases. `bm25` is unset if scores are not wanted.
  CursorPtr PhraseRows(const Query::Node& phrase, std::optional<Bm25> bm25) const;
  CursorPtr NullRows() const;

 private:
  Matcher(const Query& query, std::shared_ptr<const TextIndex> index)
      : query_(&query), index_(std::move(index)) {}

  bool EndsInPrefix(const Query::Node& phrase) const;
  /// The postings of each of `words`, or nothing if one is missing.
  std::optional<Few<const Postings*, 4>> PostingsOf(std::span<const int> words) const;
  void ExpandPrefixes(const Query::Node& node);

  const Query* query_ = nullptr;
  std::shared_ptr<const TextIndex> index_;
  /// One for each word, and then one for the NULL rows if there are any.
  std::vector<Lookup> lookups_;
  std::shared_ptr<const Lengths> lengths_;
  std::vector<std::pair<const Query::Node*, RowSet>> prefix_rows_;
};

/// The rows where the query is true. Each word may be in any of `columns`, which are of one row
/// group and one query, and scores in each. A row is NULL if all of its columns are. Without
/// `weights`, the cursor cannot score.
CursorPtr MatchingRows(std::span<const Matcher> columns, const Weights* weights = nullptr);

/// The rows where it is false, and so not NULL.
CursorPtr FailingRows(std::span<const Matcher> columns);

}  // namespace quire::index::text
