#include "index/text/top_hits.h"

#include <algorithm>

namespace quire::index::text {
namespace {

/// About how many rows to score at once. More would do so under a stale floor.
constexpr size_t kBatchRows = 128;
/// The matches that a window wider than `kWindowRows` may be expected to hold.
constexpr int64_t kWideWindowMatches = 4096;
/// Past this many, bounding length by length costs more than it saves.
constexpr size_t kMaxPeakLengths = 8;

constexpr auto kBetter = [](const Hit& a, const Hit& b) {
  return a.score != b.score ? a.score > b.score : a.row < b.row;
};

}  // namespace

TopHits TopHits::ForLaterRows() const {
  TopHits later(limit_, one_column_);
  later.floor_ = floor_;
  return later;
}

void TopHits::Offer(Hit hit) {
  if (hit.score <= floor_) return;
  if (std::ssize(heap_) < limit_) {
    if (heap_.empty()) heap_.reserve(std::min<int64_t>(limit_, kBatchRows));
    heap_.push_back(hit);
    if (std::ssize(heap_) < limit_) return;
    std::ranges::make_heap(heap_, kBetter);
  } else {
    std::ranges::pop_heap(heap_, kBetter);
    heap_.back() = hit;
    std::ranges::push_heap(heap_, kBetter);
  }
  floor_ = heap_[0].score;
}

bool TopHits::MayHoldHit(Cursor& cursor, Window window) {
  if (floor_ < 0) return true;
  if (cursor.Bound(window, std::nullopt) <= floor_) return false;
  if (!one_column_) return true;
  // Each word may peak at another length, but a row has only one. In text made from templates,
  // such as logs, that is what makes the bound exact.
  lengths_.assign(1, 0);
  cursor.AddPeakLengths(window, lengths_);
  return lengths_.size() > kMaxPeakLengths || std::ranges::any_of(lengths_, [&](uint32_t length) {
           return cursor.Bound(window, length) > floor_;
         });
}

void TopHits::Rank(Cursor& cursor, Window part, uint32_t group_rows, int64_t first_row) {
  if (cursor.cost() == 0) return;
  const int64_t end = part.end;
  const auto span_for = [&](int64_t matches) {
    return (group_rows * matches / cursor.cost() + 64) & ~63;
  };
  const int64_t max_span = std::max<int64_t>(kWindowRows, span_for(kWideWindowMatches));
  // Windows start narrow, to raise the floor soon, and widen while little in them passes it.
  int64_t span = floor_ < 0 ? span_for(kBatchRows / 2) : end;
  for (int64_t begin = part.begin; begin < end;) {
    Window window{static_cast<uint32_t>(begin), static_cast<uint32_t>(std::min(end, begin + span))};
    rows_.clear();
    if (MayHoldHit(cursor, window)) {
      span = std::min(span, max_span);
      window.end = std::min(end, begin + span);
      cursor.Collect(window, floor_, rows_);
    }
    if (!rows_.empty()) {
      scores_.assign(rows_.size(), 0);
      cursor.AddScores(rows_, scores_.data());
      for (size_t i = 0; i < rows_.size(); ++i) {
        if (scores_[i] > floor_) Offer({first_row + rows_[i], scores_[i]});
      }
    }
    begin = window.end;
    span *= rows_.size() < kBatchRows / 4 ? 4 : rows_.size() < kBatchRows * 4 ? 2 : 1;
  }
}

std::vector<Hit> TopHits::Finish() && {
  std::ranges::sort(heap_, kBetter);
  return std::move(heap_);
}

}  // namespace quire::index::text
