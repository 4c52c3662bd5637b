#include "query/search/ranking.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "format/parallel.h"
#include "reader/row_mask.h"
#include "reader/sharing.h"

namespace quire::query {
namespace {

namespace text = index::text;

constexpr uint32_t kSliceRows = 1 << 19;
/// A group with fewer possible matches is done at once, and sooner than the clock is read a few
/// times.
constexpr int64_t kQuickMatches = 4096;
/// What setting up a group costs, in possible matches.
constexpr int64_t kGroupMatches = 128;

/// How long to work alone, from now, before it is worth waking other threads.
class Patience {
 public:
  bool is_spent() const { return Clock::now() > end_; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point end_ = Clock::now() + std::chrono::microseconds(100);
};

}  // namespace

arrow::Result<Ranking> Ranking::Open(std::shared_ptr<const SearchScope> scope,
                                     const text::Query& query, bool scored) {
  Ranking ranking(std::move(scope));
  const SearchScope& opened = *ranking.scope_;
  ranking.matchers_.resize(opened.texts().size());
  const size_t columns = opened.num_columns();
  std::vector<text::WordCounts> counts(scored ? columns : 0);
  std::mutex mutex;
  const auto open = [&](int64_t i) -> arrow::Status {
    text::Matcher& matcher = ranking.matchers_[i];
    ARROW_ASSIGN_OR_RAISE(matcher, opened.texts()[i].OpenMatcher(query, scored));
    if (!scored) return arrow::Status::OK();
    const auto& deleted = opened.groups()[i / columns].deleted;
    ARROW_ASSIGN_OR_RAISE(const auto of_group, matcher.Count(deleted ? &*deleted : nullptr));
    const std::lock_guard lock(mutex);
    counts[i % columns].Add(of_group);
    return arrow::Status::OK();
  };
  ARROW_RETURN_NOT_OK(
      reader::ShareParts(std::ssize(ranking.matchers_), std::cref(open), opened.workers()));
  if (scored) ranking.weights_.emplace(query, counts);
  return ranking;
}

text::CursorPtr Ranking::RowsOf(size_t group, const text::Weights* weights) const {
  const SearchScope::Group& about = scope_->groups()[group];
  text::CursorPtr matches = text::MatchingRows(ColumnsOf(group), weights);
  if (allowed_.empty() && !about.deleted) return matches;
  text::CursorPtr wanted = allowed_.empty()
                               ? text::MakeNot(text::MakeSet(*about.deleted, 0), about.rows)
                               : text::MakeSet(allowed_[group], 0);
  return text::MakeAnd(std::move(matches), std::move(wanted), about.rows);
}

arrow::Status Ranking::Restrict(const expr::ExprPtr& filter) {
  ARROW_ASSIGN_OR_RAISE(const auto scan, reader::Scan::Make(scope_->snapshot(), filter));
  for (const SearchScope::Group& group : scope_->groups()) allowed_.emplace_back(group.rows);
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(
      format::ParallelFor(scan->num_morsels(), scan->workers(), [&](int64_t i, int) {
        const reader::BlockletPlace place = scan->place(i);
        const size_t group = scope_->GroupOf(place);
        const format::RowGroupInfo& info = *scope_->groups()[group].info;
        const int64_t first = place.first_stored_row - info.first_row;
        reader::RowMask rows(first, *std::ranges::upper_bound(info.blocklet_starts, first) - first);
        text::SelectMatches(*text::MatchingRows(ColumnsOf(group)), first, rows.rows(),
                            rows.words());
        if (rows.Next(first) == rows.end_row()) return arrow::Status::OK();
        ARROW_ASSIGN_OR_RAISE(const auto morsel, scan->Open(i));
        const std::vector<int64_t> passing = morsel->StoredRows();
        // Neighbouring blocklets may share a word.
        const std::lock_guard lock(mutex);
        for (const int64_t row : passing) allowed_[group].Add(row - info.first_row);
        return arrow::Status::OK();
      }));
  for (text::RowSet& rows : allowed_) rows.Recount();
  return arrow::Status::OK();
}

template <typename Visit>
std::vector<Ranking::Slice> Ranking::VisitWhileQuick(text::TopHits* top, const Visit& visit) const {
  std::vector<Slice> left;
  std::optional<Patience> patience;
  int64_t work = 0;
  for (size_t group = 0; group < scope_->groups().size(); ++group) {
    const text::CursorPtr cursor = RowsOf(group, top != nullptr ? &*weights_ : nullptr);
    const bool is_known = top == nullptr && cursor->cost_is_exact();
    const int64_t matches = is_known ? 0 : cursor->cost();
    work += kGroupMatches + matches;
    if (work > kQuickMatches && !patience) patience.emplace();
    const uint32_t end = text::WholeGroup(scope_->groups()[group].rows).end;
    const uint32_t step = matches < kQuickMatches ? end : kSliceRows;
    for (uint32_t begin = 0; begin < end; begin += step) {
      if (top != nullptr && step < end && !top->MayHoldHit(*cursor, {begin, end})) break;
      const Slice slice{group, {begin, std::min(end, begin + step)}};
      if (left.empty() && !(patience && patience->is_spent())) {
        visit(*cursor, slice);
      } else {
        left.push_back(slice);
      }
    }
  }
  return left;
}

arrow::Result<int64_t> Ranking::Count() const {
  std::atomic<int64_t> count = 0;
  const auto add = [&](text::Cursor& cursor, const Slice& slice) {
    count += text::CountMatches(cursor, slice.window, scope_->groups()[slice.group].rows);
  };
  const std::vector<Slice> left = VisitWhileQuick(nullptr, add);
  if (left.empty()) return count.load();
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(left), [&](int64_t i) {
    add(*RowsOf(left[i].group, nullptr), left[i]);
    return arrow::Status::OK();
  }));
  return count.load();
}

arrow::Result<std::vector<Ranking::Hit>> Ranking::Best(int64_t limit) const {
  const auto rank = [&](text::Cursor& cursor, const Slice& slice, text::TopHits& top) {
    const SearchScope::Group& group = scope_->groups()[slice.group];
    top.Rank(cursor, slice.window, group.rows, group.first_place);
  };
  text::TopHits best(limit, /*one_column=*/scope_->num_columns() == 1);
  const std::vector<Slice> left = VisitWhileQuick(
      &best, [&](text::Cursor& cursor, const Slice& slice) { rank(cursor, slice, best); });
  if (left.empty()) return std::move(best).Finish();

  // Each thread meets its slices in order, so its own floor holds for its next one.
  std::vector<text::TopHits> tops(format::ThreadCount(), best.ForLaterRows());
  ARROW_RETURN_NOT_OK(format::ParallelFor(
      std::ssize(left), static_cast<int>(tops.size()), [&](int64_t i, int worker) {
        rank(*RowsOf(left[i].group, &*weights_), left[i], tops[worker]);
        return arrow::Status::OK();
      }));
  std::vector<Hit> later;
  for (text::TopHits& top : tops) {
    std::ranges::copy(std::move(top).Finish(), std::back_inserter(later));
  }
  std::ranges::sort(later, {}, &Hit::row);
  for (const Hit& hit : later) best.Offer(hit);
  return std::move(best).Finish();
}

void Ranking::AddScores(const reader::Morsel& morsel, double* scores) const {
  const size_t group = scope_->GroupOf(morsel.place());
  const int64_t first_stored_row = scope_->groups()[group].info->first_row;
  text::Rows rows(morsel.rows());
  std::ranges::transform(morsel.StoredRows(), rows.begin(),
                         [&](int64_t row) { return row - first_stored_row; });
  text::MatchingRows(ColumnsOf(group), &*weights_)->AddScoresOfMatches(rows, scores);
}

}  // namespace quire::query
