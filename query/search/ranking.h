#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "index/text/matcher.h"
#include "index/text/top_hits.h"
#include "query/search/scope.h"

namespace quire::query {

/// One text query over a whole snapshot, with statistics of all its live rows. Hits are numbered by
/// place, as in `SearchScope`. Threads may share the const methods.
class Ranking {
 public:
  using Hit = index::text::Hit;

  /// Reads what the query needs of every row group. `query` must outlive the result. If not
  /// `scored`, it can only count.
  static arrow::Result<Ranking> Open(std::shared_ptr<const SearchScope> scope,
                                     const index::text::Query& query, bool scored);

  const SearchScope& scope() const { return *scope_; }

  /// From now on, `Count` and `Best` leave out rows that fail `filter`.
  arrow::Status Restrict(const expr::ExprPtr& filter);

  arrow::Result<int64_t> Count() const;
  arrow::Result<std::vector<Hit>> Best(int64_t limit) const;
  /// Adds the score of each of a morsel's rows that matches.
  void AddScores(const reader::Morsel& morsel, double* scores) const;

 private:
  /// Rows of one group: a task.
  struct Slice {
    size_t group = 0;
    index::text::Window window;
  };

  explicit Ranking(std::shared_ptr<const SearchScope> scope) : scope_(std::move(scope)) {}

  std::span<const index::text::Matcher> ColumnsOf(size_t group) const {
    return std::span(matchers_).subspan(group * scope_->num_columns(), scope_->num_columns());
  }
  index::text::CursorPtr RowsOf(size_t group, const index::text::Weights* weights) const;
  /// Calls `visit(cursor, slice)` in order on this thread, for as long as that is too quick to be
  /// worth waking another. Returns the slices that are left. With `top`, cursors score, and rows
  /// that cannot enter it may be left out.
  template <typename Visit>
  std::vector<Slice> VisitWhileQuick(index::text::TopHits* top, const Visit& visit) const;

  std::shared_ptr<const SearchScope> scope_;
  /// One for each of the scope's texts.
  std::vector<index::text::Matcher> matchers_;
  /// For each group, or none: the live rows that pass the filter, in the blocklets with a match.
  std::vector<index::text::RowSet> allowed_;
  std::optional<index::text::Weights> weights_;
};

}  // namespace quire::query
