#include <algorithm>

#include <hwy/contrib/sort/vqsort.h>

#include "index/text/cursor.h"

namespace quire::index::text {
namespace {

/// Sets `bits` to the matches of `cursor` in `window`.
void MarkAfresh(Cursor& cursor, Window window, std::vector<uint64_t>& bits) {
  bits.assign(window.words(), 0);
  cursor.Mark(window, bits.data());
}

/// Children whose scores add up, the rarest first.
class SumCursor : public Cursor {
 public:
  explicit SumCursor(std::vector<CursorPtr> children) : children_(std::move(children)) {
    bounds_.resize(children_.size());
    std::ranges::sort(children_, {}, [](const CursorPtr& child) { return child->cost(); });
  }

  void AddPeakLengths(Window window, std::vector<uint32_t>& lengths) final {
    for (const CursorPtr& child : children_) child->AddPeakLengths(window, lengths);
  }

 protected:
  /// Sets `bounds_` and returns their sum. They are all 0 if there is no floor to prune by.
  double SetBounds(Window window, double floor) {
    double total = 0;
    for (size_t i = 0; i < children_.size(); ++i) {
      total += bounds_[i] = floor < 0 ? 0 : children_[i]->Bound(window, std::nullopt);
    }
    return total;
  }

  /// Lists the rows that all of `bitmaps_` have, if those are few beside the first's own. Words
  /// that are common but seldom meet keep a bound high, and would have all their rows probed.
  bool CollectRareMeetings(Window window, Rows& out) {
    constexpr int64_t kFewer = 8;
    if (bitmaps_.size() < 2 || std::ranges::count(bitmaps_, nullptr) > 0) return false;
    AndBitmaps(bitmaps_, window, shared_);
    const int64_t count = CountSetBits({shared_.data(), window.words()});
    if (count > 0 &&
        count * kFewer > CountSetBits({bitmaps_[0] + window.begin / 64, window.words()})) {
      return false;
    }
    ListRows(shared_.data(), window, out);
    return true;
  }

  std::vector<CursorPtr> children_;
  Few<double, 4> bounds_;
  std::vector<const uint64_t*> bitmaps_;

 private:
  std::vector<uint64_t> shared_;
};

class AndCursor final : public SumCursor {
 public:
  AndCursor(std::vector<CursorPtr> children, uint32_t group_rows)
      : SumCursor(std::move(children)), is_dense_(cost() * kDenseRows >= group_rows) {
    if (children_[0]->bitmap() == nullptr) return;
    for (const CursorPtr& child : children_) bitmaps_.push_back(child->bitmap());
  }

  int64_t cost() const override { return children_[0]->cost(); }

  void Collect(Window window, double floor, Rows& out) override {
    out.clear();
    const double total = SetBounds(window, floor);
    if (total <= floor || CollectRareMeetings(window, out)) return;
    children_[0]->Collect(window, floor - (total - bounds_[0]), out);
    KeepFrom(1, out);
  }

  void Mark(Window window, uint64_t* bits) override {
    if (!is_dense_) return Cursor::Mark(window, bits);
    MarkAfresh(*children_[0], window, all_);
    for (const CursorPtr& child : std::span(children_).subspan(1)) {
      MarkAfresh(*child, window, one_);
      for (size_t i = 0; i < all_.size(); ++i) all_[i] &= one_[i];
    }
    OrWords(all_.data(), all_.size(), bits);
  }

  void Keep(Rows& rows) override { KeepFrom(0, rows); }

  double Bound(Window window, std::optional<uint32_t> length) override {
    double total = 0;
    for (const CursorPtr& child : children_) {
      const double bound = child->Bound(window, length);
      if (bound < 0) return bound;
      total += bound;
    }
    return total;
  }

  void AddScores(const Rows& rows, double* scores) override {
    for (const CursorPtr& child : children_) child->AddScores(rows, scores);
  }

 private:
  /// From one match in so many rows, bitmaps beat searching for each row.
  static constexpr int64_t kDenseRows = 64;

  void KeepFrom(size_t child, Rows& rows) {
    for (; child < children_.size() && !rows.empty(); ++child) children_[child]->Keep(rows);
  }

  bool is_dense_;
  std::vector<uint64_t> all_;
  std::vector<uint64_t> one_;
};

class OrCursor final : public SumCursor {
 public:
  explicit OrCursor(std::vector<CursorPtr> children) : SumCursor(std::move(children)) {
    for (const CursorPtr& child : children_) cost_ += child->cost();
  }

  int64_t cost() const override { return cost_; }

  /// Block-max MaxScore: the first child that a row matches must score enough to pass the floor
  /// with the help of the later ones alone. Common words seldom can, and are only probed.
  void Collect(Window window, double floor, Rows& out) override {
    out.clear();
    const double total = SetBounds(window, floor);
    double later = total;
    int sources = 0;
    for (size_t i = 0; i < children_.size() && later > floor; ++i) {
      later -= bounds_[i];
      CollectFrom(i, later, window, floor);
      sources += some_.empty() ? 0 : 1;
      out.insert(out.end(), some_.begin(), some_.end());
    }
    if (sources > 1) SortDistinct(out);
  }

  void Mark(Window window, uint64_t* bits) override {
    for (const CursorPtr& child : children_) child->Mark(window, bits);
  }

  void Keep(Rows& rows) override {
    if (rows.empty()) return;
    const uint32_t first = rows.front() / 64 * 64;
    RowSet kept(rows.back() + 1 - first);
    for (const CursorPtr& child : children_) {
      some_ = rows;
      child->Keep(some_);
      MarkRows(some_, first, kept.words());
    }
    KeepIf(rows, [&](uint32_t row) { return kept.Contains(row - first); });
  }

  double Bound(Window window, std::optional<uint32_t> length) override {
    double total = length ? kNoFloor : 0;
    for (const CursorPtr& child : children_) {
      const double bound = child->Bound(window, length);
      if (bound >= 0) total = std::max(total, 0.0) + bound;
    }
    return total;
  }

  void AddScores(const Rows& rows, double* scores) override {
    for (const CursorPtr& child : children_) child->AddScoresOfMatches(rows, scores);
  }
  void AddScoresOfMatches(const Rows& rows, double* scores) override { AddScores(rows, scores); }

 private:
  /// Sets `some_` to the rows of one child that can pass the floor, with at most `later` from the
  /// children after it.
  void CollectFrom(size_t first, double later, Window window, double floor) {
    const auto is_needed = [&](size_t i) { return later + bounds_[first] - bounds_[i] <= floor; };
    const size_t end = floor < 0 ? first + 1 : children_.size();
    if (children_[first]->bitmap() != nullptr) {
      bitmaps_.assign(1, children_[first]->bitmap());
      for (size_t i = first + 1; i < end; ++i) {
        if (is_needed(i)) bitmaps_.push_back(children_[i]->bitmap());
      }
      if (CollectRareMeetings(window, some_)) return;
    }
    children_[first]->Collect(window, floor - later, some_);
    for (size_t i = first + 1; i < end && !some_.empty(); ++i) {
      if (is_needed(i)) children_[i]->Keep(some_);
    }
  }

  static void SortDistinct(Rows& rows) {
    hwy::VQSort(rows.data(), rows.size(), hwy::SortAscending());
    rows.erase(std::ranges::unique(rows).begin(), rows.end());
  }

  int64_t cost_ = 0;
  Rows some_;
};

class NotCursor final : public Cursor {
 public:
  NotCursor(CursorPtr child, uint32_t group_rows)
      : child_(std::move(child)), group_rows_(group_rows) {}

  int64_t cost() const override { return group_rows_ - (cost_is_exact() ? child_->cost() : 0); }
  bool cost_is_exact() const override { return child_->cost_is_exact(); }

  void Mark(Window window, uint64_t* bits) override {
    MarkAfresh(*child_, window, marked_);
    if (window.end > group_rows_) marked_.back() |= ~uint64_t{0} << (group_rows_ % 64);
    for (size_t i = 0; i < marked_.size(); ++i) bits[i] |= ~marked_[i];
  }

  void Keep(Rows& rows) override {
    dropped_ = rows;
    child_->Keep(dropped_);
    dropped_.push_back(group_rows_);
    const uint32_t* next = dropped_.data();
    KeepIf(rows, [&](uint32_t row) {
      const bool dropped = *next == row;
      next += dropped ? 1 : 0;
      return !dropped;
    });
  }

  double Bound(Window, std::optional<uint32_t>) override { return 0; }
  void AddScores(const Rows&, double*) override {}
  void AddScoresOfMatches(const Rows&, double*) override {}

 private:
  CursorPtr child_;
  uint32_t group_rows_;
  std::vector<uint64_t> marked_;
  Rows dropped_;
};

std::vector<CursorPtr> Both(CursorPtr a, CursorPtr b) {
  std::vector<CursorPtr> both(2);
  both[0] = std::move(a);
  both[1] = std::move(b);
  return both;
}

}  // namespace

CursorPtr MakeAnd(std::vector<CursorPtr> children, uint32_t group_rows) {
  if (children.size() == 1) return std::move(children[0]);
  return std::make_unique<AndCursor>(std::move(children), group_rows);
}

CursorPtr MakeOr(std::vector<CursorPtr> children) {
  std::erase_if(children, [](const CursorPtr& child) { return child->cost() == 0; });
  if (children.size() == 1) return std::move(children[0]);
  return std::make_unique<OrCursor>(std::move(children));
}

CursorPtr MakeNot(CursorPtr child, uint32_t group_rows) {
  return std::make_unique<NotCursor>(std::move(child), group_rows);
}

CursorPtr MakeAnd(CursorPtr a, CursorPtr b, uint32_t group_rows) {
  return MakeAnd(Both(std::move(a), std::move(b)), group_rows);
}

CursorPtr MakeOr(CursorPtr a, CursorPtr b) { return MakeOr(Both(std::move(a), std::move(b))); }

}  // namespace quire::index::text
