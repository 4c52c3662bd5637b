#include "query/search/scope.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include <roaring/roaring.hh>

#include "reader/row_mask.h"
#include "reader/sharing.h"

namespace quire::query {
namespace {

std::optional<index::text::RowSet> DeletedRows(const roaring::Roaring* deletes,
                                               const format::RowGroupInfo& group) {
  if (deletes == nullptr) return std::nullopt;
  const auto mask = reader::RowMask::Of(*deletes, group.first_row, 0, group.rows());
  index::text::RowSet deleted(group.rows());
  std::copy_n(mask.words(), index::text::BitmapWords(group.rows()), deleted.words());
  deleted.Recount();
  return deleted.count() > 0 ? std::optional(std::move(deleted)) : std::nullopt;
}

}  // namespace

arrow::Result<std::shared_ptr<const SearchScope>> SearchScope::Open(
    std::shared_ptr<const reader::Snapshot> snapshot, std::vector<format::FieldPath> columns) {
  std::shared_ptr<SearchScope> scope(new SearchScope());
  scope->snapshot_ = std::move(snapshot);
  scope->columns_ = std::move(columns);
  const reader::Snapshot& whole = *scope->snapshot_;
  scope->workers_ = reader::WorkersFor(whole);
  const auto stored = whole.parts();
  std::vector<Part>& parts = scope->parts_;
  parts.resize(stored.size());
  const auto open = [&](int64_t i) {
    ARROW_ASSIGN_OR_RAISE(parts[i].reader, reader::PartReader::Open(whole, i, &scope->counters_));
    // Describing a column may take a read, which should not wait for those of other segments.
    for (const auto& column : scope->columns_) ARROW_RETURN_NOT_OK(parts[i].reader->Find(column));
    return stored[i]->deletes().Value(&parts[i].deletes);
  };
  ARROW_RETURN_NOT_OK(reader::ShareParts(std::ssize(parts), open, scope->workers_));
  int64_t place = 0;
  int64_t row_number = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i].first_place = std::exchange(place, place + stored[i]->stored_rows());
    parts[i].first_row_number = std::exchange(row_number, row_number + stored[i]->live_rows());
    ARROW_RETURN_NOT_OK(scope->AddGroups(parts[i]));
  }
  return scope;
}

arrow::Status SearchScope::AddGroups(Part& part) {
  part.first_group = groups_.size();
  const auto& row_groups = part.reader->segment().footer().row_groups;
  for (int group = 0; group < std::ssize(row_groups); ++group) {
    const format::RowGroupInfo& info = row_groups[group];
    groups_.push_back({&info, part.first_place + info.first_row, static_cast<uint32_t>(info.rows()),
                       DeletedRows(part.deletes.get(), info)});
    for (const format::FieldPath& column : columns_) {
      ARROW_ASSIGN_OR_RAISE(auto text, reader::GroupText::Open(*part.reader, group, column));
      texts_.push_back(std::move(text));
    }
  }
  return arrow::Status::OK();
}

int64_t SearchScope::RowNumber(int64_t place) const {
  const Part& part = *(std::ranges::upper_bound(parts_, place, {}, &Part::first_place) - 1);
  const int64_t stored = place - part.first_place;
  const uint64_t deleted =
      part.deletes ? roaring_bitmap_range_cardinality(&part.deletes->roaring, 0, stored) : 0;
  return part.first_row_number + stored - static_cast<int64_t>(deleted);
}

arrow::Result<std::optional<int64_t>> SearchScope::CountByTerms(std::string_view token) const {
  if (columns_.size() > 1 || !std::ranges::all_of(texts_, &reader::GroupText::is_indexed) ||
      std::ranges::any_of(groups_, [](const Group& group) { return group.deleted.has_value(); })) {
    return std::nullopt;
  }
  std::atomic<int64_t> count = 0;
  const auto add = [&](int64_t i) -> arrow::Status {
    ARROW_ASSIGN_OR_RAISE(const uint32_t rows, texts_[i].CountRows(token));
    count += rows;
    return arrow::Status::OK();
  };
  ARROW_RETURN_NOT_OK(reader::ShareParts(std::ssize(texts_), add, workers_));
  return count.load();
}

}  // namespace quire::query
