#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "reader/scan.h"
#include "reader/text_search.h"

namespace quire::query {

/// Some text columns in every row group of a snapshot: what searches need whatever their words.
/// Rows are numbered by place: over the stored rows of all parts, which have the order of live rows
/// and need no counting. Threads may share it.
class SearchScope {
 public:
  struct Part {
    std::unique_ptr<reader::PartReader> reader;
    std::shared_ptr<const roaring::Roaring> deletes;
    int64_t first_place = 0;
    int64_t first_row_number = 0;
    size_t first_group = 0;
  };

  struct Group {
    const format::RowGroupInfo* info = nullptr;
    int64_t first_place = 0;
    uint32_t rows = 0;
    std::optional<index::text::RowSet> deleted;
  };

  /// Opens every segment, and reads none of their indexes.
  static arrow::Result<std::shared_ptr<const SearchScope>> Open(
      std::shared_ptr<const reader::Snapshot> snapshot, std::vector<format::FieldPath> columns);

  const std::shared_ptr<const reader::Snapshot>& snapshot() const { return snapshot_; }
  /// How many threads should read it.
  int workers() const { return workers_; }
  size_t num_columns() const { return columns_.size(); }
  std::span<const Group> groups() const { return groups_; }
  /// The columns of the first group, then those of the second, and so on.
  std::span<const reader::GroupText> texts() const { return texts_; }

  size_t GroupOf(const reader::BlockletPlace& blocklet) const {
    return parts_[blocklet.part].first_group + blocklet.row_group;
  }
  int64_t PlaceOf(const reader::BlockletPlace& blocklet) const {
    return parts_[blocklet.part].first_place + blocklet.first_stored_row;
  }
  /// How many live rows come before a place: the row's number, if it is live.
  int64_t RowNumber(int64_t place) const;

  /// The live rows with a token, if the indexes' lists of terms can tell without their postings.
  arrow::Result<std::optional<int64_t>> CountByTerms(std::string_view token) const;

  /// What searches have read of indexes and columns.
  int64_t bytes_read() const { return counters_.bytes; }

 private:
  SearchScope() = default;
  arrow::Status AddGroups(Part& part);

  std::shared_ptr<const reader::Snapshot> snapshot_;
  int workers_ = 1;
  std::vector<format::FieldPath> columns_;
  format::ReadCounters counters_;
  std::vector<Part> parts_;
  std::vector<Group> groups_;
  std::vector<reader::GroupText> texts_;
};

}  // namespace quire::query
