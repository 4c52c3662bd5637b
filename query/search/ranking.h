#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "index/text/matcher.h"
#include "index/text/top_hits.h"
#include "reader/part_reader.h"
#include "reader/scan.h"

namespace quire::query {

/// One text query over a whole snapshot, with statistics of all its live rows. Hits are numbered by
/// place: over the stored rows of all parts, which have the order of live rows and need no
/// counting. Threads may share the const methods.
class Ranking {
 public:
  using Hit = index::text::Hit;

  /// Reads what the query needs of every row group. `query` must outlive the result. If not
  /// `scored`, it can only count.
  static arrow::Result<std::unique_ptr<Ranking>> Open(
      std::shared_ptr<const reader::Snapshot> snapshot, const index::text::Query& query,
      std::span<const format::FieldPath> columns, bool scored);

  /// From now on, `Count` and `Best` leave out rows that fail `filter`.
  arrow::Status Restrict(const expr::ExprPtr& filter);

  arrow::Result<int64_t> Count() const;
  arrow::Result<std::vector<Hit>> Best(int64_t limit) const;
  /// Adds the score of each of a morsel's rows that matches.
  void AddScores(const reader::Morsel& morsel, double* scores) const;

  int64_t PlaceOf(const reader::BlockletPlace& blocklet) const;
  /// How many live rows come before a place: the row's number, if it is live.
  int64_t RowNumber(int64_t place) const;

  /// What it has read of indexes and columns.
  int64_t bytes_read() const { return counters_.bytes; }

 private:
  struct Part {
    std::unique_ptr<reader::PartReader> reader;
    std::shared_ptr<const roaring::Roaring> deletes;
    int64_t first_place = 0;
    int64_t first_row_number = 0;
    size_t first_group = 0;
  };

  struct Group {
    const Part* part = nullptr;
    int row_group = 0;
    int64_t first_place = 0;
    uint32_t rows = 0;
    std::vector<index::text::Matcher> columns;
    std::optional<index::text::RowSet> deleted;
    /// The live rows that pass the filter, in the blocklets that have a match.
    std::optional<index::text::RowSet> allowed;
  };

  explicit Ranking(std::shared_ptr<const reader::Snapshot> snapshot)
      : snapshot_(std::move(snapshot)) {}

  arrow::Status OpenParts();
  arrow::Status OpenMatchers(const index::text::Query& query,
                             std::span<const format::FieldPath> columns, bool scored);
  size_t GroupOf(const reader::BlockletPlace& blocklet) const {
    return parts_[blocklet.part].first_group + blocklet.row_group;
  }
  static index::text::CursorPtr RowsOf(const Group& group, const index::text::Weights* weights);

  std::shared_ptr<const reader::Snapshot> snapshot_;
  format::ReadCounters counters_;
  std::vector<Part> parts_;
  std::vector<Group> groups_;
  std::optional<index::text::Weights> weights_;
};

}  // namespace quire::query
