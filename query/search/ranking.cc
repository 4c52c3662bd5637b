#include "query/search/ranking.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include <roaring/roaring.hh>

#include "query/search/spread.h"
#include "reader/row_mask.h"
#include "reader/text_search.h"

namespace quire::query {
namespace {

namespace text = index::text;

std::optional<text::RowSet> DeletedRows(const roaring::Roaring* deletes,
                                        const format::RowGroupInfo& group) {
  if (deletes == nullptr) return std::nullopt;
  const auto mask = reader::RowMask::Of(*deletes, group.first_row, 0, group.rows());
  text::RowSet deleted(group.rows());
  std::copy_n(mask.words(), text::BitmapWords(group.rows()), deleted.words());
  deleted.Recount();
  return deleted.count() > 0 ? std::optional(std::move(deleted)) : std::nullopt;
}

}  // namespace

arrow::Result<std::unique_ptr<Ranking>> Ranking::Open(
    std::shared_ptr<const reader::Snapshot> snapshot, const text::Query& query,
    std::span<const format::FieldPath> columns, bool scored) {
  std::unique_ptr<Ranking> ranking(new Ranking(std::move(snapshot)));
  ARROW_RETURN_NOT_OK(ranking->OpenParts());
  ARROW_RETURN_NOT_OK(ranking->OpenMatchers(query, columns, scored));
  return ranking;
}

arrow::Status Ranking::OpenParts() {
  const auto stored = snapshot_->parts();
  parts_.resize(stored.size());
  ARROW_RETURN_NOT_OK(Spread(*snapshot_, std::ssize(parts_), [&](int64_t i) {
    ARROW_ASSIGN_OR_RAISE(parts_[i].reader, reader::PartReader::Open(*snapshot_, i, &counters_));
    return stored[i]->deletes().Value(&parts_[i].deletes);
  }));
  int64_t place = 0;
  int64_t row_number = 0;
  for (size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    part.first_place = std::exchange(place, place + stored[i]->stored_rows());
    part.first_row_number = std::exchange(row_number, row_number + stored[i]->live_rows());
    part.first_group = groups_.size();
    const auto& row_groups = part.reader->segment().footer().row_groups;
    for (int group = 0; group < std::ssize(row_groups); ++group) {
      const format::RowGroupInfo& info = row_groups[group];
      groups_.push_back({.part = &part,
                         .row_group = group,
                         .first_place = part.first_place + info.first_row,
                         .rows = static_cast<uint32_t>(info.rows()),
                         .deleted = DeletedRows(part.deletes.get(), info)});
    }
  }
  return arrow::Status::OK();
}

arrow::Status Ranking::OpenMatchers(const text::Query& query,
                                    std::span<const format::FieldPath> columns, bool scored) {
  std::vector<std::optional<text::Matcher>> matchers(groups_.size() * columns.size());
  std::vector<text::WordCounts> counts(columns.size());
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(Spread(*snapshot_, std::ssize(matchers), [&](int64_t i) -> arrow::Status {
    const Group& group = groups_[i / columns.size()];
    const size_t column = i % columns.size();
    ARROW_ASSIGN_OR_RAISE(matchers[i], reader::OpenMatcher(*group.part->reader, group.row_group,
                                                           columns[column], query, scored));
    if (!scored) return arrow::Status::OK();
    ARROW_ASSIGN_OR_RAISE(const text::WordCounts of_group,
                          matchers[i]->Count(group.deleted ? &*group.deleted : nullptr));
    const std::lock_guard lock(mutex);
    counts[column].Add(of_group);
    return arrow::Status::OK();
  }));
  for (size_t i = 0; i < matchers.size(); ++i) {
    groups_[i / columns.size()].columns.push_back(std::move(*matchers[i]));
  }
  if (scored) weights_.emplace(query, std::move(counts));
  return arrow::Status::OK();
}

text::CursorPtr Ranking::RowsOf(const Group& group, const text::Weights* weights) {
  text::CursorPtr matches = text::MatchingRows(group.columns, weights);
  if (!group.allowed && !group.deleted) return matches;
  text::CursorPtr wanted = group.allowed
                               ? text::MakeSet(*group.allowed, 0)
                               : text::MakeNot(text::MakeSet(*group.deleted, 0), group.rows);
  return text::MakeAnd(std::move(matches), std::move(wanted), group.rows);
}

arrow::Status Ranking::Restrict(const expr::ExprPtr& filter) {
  ARROW_ASSIGN_OR_RAISE(const auto scan, reader::Scan::Make(snapshot_, filter));
  for (Group& group : groups_) group.allowed.emplace(group.rows);
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(
      format::ParallelFor(scan->num_morsels(), scan->workers(), [&](int64_t i, int) {
        const reader::BlockletPlace place = scan->place(i);
        Group& group = groups_[GroupOf(place)];
        const auto& info = group.part->reader->segment().footer().row_groups[group.row_group];
        const int64_t first = place.first_stored_row - info.first_row;
        reader::RowMask rows(first, *std::ranges::upper_bound(info.blocklet_starts, first) - first);
        text::SelectMatches(*text::MatchingRows(group.columns), first, rows.rows(), rows.words());
        if (rows.Next(first) == rows.end_row()) return arrow::Status::OK();
        ARROW_ASSIGN_OR_RAISE(const auto morsel, scan->Open(i));
        const std::vector<int64_t> passing = morsel->StoredRows();
        // Neighbouring blocklets may share a word.
        const std::lock_guard lock(mutex);
        for (const int64_t row : passing) group.allowed->Add(row - info.first_row);
        return arrow::Status::OK();
      }));
  for (Group& group : groups_) group.allowed->Recount();
  return arrow::Status::OK();
}

arrow::Result<int64_t> Ranking::Count() const {
  std::atomic<int64_t> count = 0;
  const auto count_group = [&](int64_t i) {
    count += text::CountMatches(*RowsOf(groups_[i], nullptr), groups_[i].rows);
    return arrow::Status::OK();
  };
  ARROW_RETURN_NOT_OK(Spread(*snapshot_, std::ssize(groups_), count_group));
  return count.load();
}

arrow::Result<std::vector<Ranking::Hit>> Ranking::Best(int64_t limit) const {
  const auto rank = [&](int64_t i, text::TopHits& top) {
    top.Rank(*RowsOf(groups_[i], &*weights_), groups_[i].rows, groups_[i].first_place);
    return arrow::Status::OK();
  };
  text::TopHits best(limit);
  ARROW_ASSIGN_OR_RAISE(const int64_t done, RunWhileQuick(std::ssize(groups_), [&](int64_t i) {
                          return rank(i, best);
                        }));
  if (done == std::ssize(groups_)) return std::move(best).Finish();

  // Each thread meets its row groups in order, so its own floor holds for its next one.
  std::vector<text::TopHits> tops(format::ThreadCount(), text::TopHits(limit, best.floor()));
  ARROW_RETURN_NOT_OK(
      format::ParallelFor(std::ssize(groups_) - done, static_cast<int>(tops.size()),
                          [&](int64_t i, int worker) { return rank(done + i, tops[worker]); }));
  std::vector<Hit> later;
  for (text::TopHits& top : tops) {
    std::ranges::copy(std::move(top).Finish(), std::back_inserter(later));
  }
  std::ranges::sort(later, {}, &Hit::row);
  for (const Hit& hit : later) best.Offer(hit);
  return std::move(best).Finish();
}

void Ranking::AddScores(const reader::Morsel& morsel, double* scores) const {
  const Group& group = groups_[GroupOf(morsel.place())];
  const int64_t first_stored_row = group.first_place - group.part->first_place;
  text::Rows rows(morsel.rows());
  std::ranges::transform(morsel.StoredRows(), rows.begin(),
                         [&](int64_t row) { return row - first_stored_row; });
  text::MatchingRows(group.columns, &*weights_)->AddScoresOfMatches(rows, scores);
}

int64_t Ranking::PlaceOf(const reader::BlockletPlace& blocklet) const {
  return parts_[blocklet.part].first_place + blocklet.first_stored_row;
}

int64_t Ranking::RowNumber(int64_t place) const {
  const Part& part = *(std::ranges::upper_bound(parts_, place, {}, &Part::first_place) - 1);
  const int64_t stored = place - part.first_place;
  const uint64_t deleted =
      part.deletes ? roaring_bitmap_range_cardinality(&part.deletes->roaring, 0, stored) : 0;
  return part.first_row_number + stored - static_cast<int64_t>(deleted);
}

}  // namespace quire::query
