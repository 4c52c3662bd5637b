#include "query/search/score.h"

#include <algorithm>

#include <arrow/array/array_primitive.h>

#include "query/search/ranking.h"
#include "reader/expression/match.h"

namespace quire::query {
namespace {

/// Adds the `match` calls that AND and OR lead to, under an even number of NOTs.
void FindMatches(const ExprPtr& node, bool negated, std::vector<ExprPtr>& matches) {
  const expr::Kind kind = node->kind;
  if (!negated && expr::MatchQuery(*node) != nullptr) matches.push_back(node);
  if (kind != expr::Kind::kAnd && kind != expr::Kind::kOr && kind != expr::Kind::kNot) return;
  for (const ExprPtr& arg : node->args) {
    FindMatches(arg, negated != (kind == expr::Kind::kNot), matches);
  }
}

void FindConjuncts(const ExprPtr& node, std::vector<ExprPtr>& conjuncts) {
  if (node->kind != expr::Kind::kAnd) return conjuncts.push_back(node);
  for (const ExprPtr& arg : node->args) FindConjuncts(arg, conjuncts);
}

/// A scan of only the hits that ranking has found.
class HitScan final : public reader::Scan {
 public:
  HitScan(std::shared_ptr<reader::Scan> all, const SearchScope& scope,
          std::vector<Ranking::Hit> hits)
      : all_(std::move(all)), scope_(scope) {
    std::ranges::sort(hits, {}, &Ranking::Hit::row);
    int64_t morsel = 0;
    for (const Ranking::Hit& hit : hits) {
      while (morsel + 1 < all_->num_morsels() &&
             scope.PlaceOf(all_->place(morsel + 1)) <= hit.row) {
        ++morsel;
      }
      if (morsels_.empty() || morsels_.back().index != morsel) morsels_.push_back({morsel});
      const int64_t first = scope.RowNumber(scope.PlaceOf(all_->place(morsel)));
      morsels_.back().positions.push_back(scope.RowNumber(hit.row) - first);
    }
  }

  int64_t num_morsels() const override { return std::ssize(morsels_); }
  int workers() const override { return all_->workers(); }
  reader::BlockletPlace place(int64_t morsel) const override {
    return all_->place(morsels_[morsel].index);
  }

  arrow::Result<std::unique_ptr<reader::Morsel>> Open(int64_t morsel) const override {
    ARROW_ASSIGN_OR_RAISE(auto opened, all_->Open(morsels_[morsel].index));
    opened->Keep(morsels_[morsel].positions);
    return opened;
  }

  arrow::Result<std::optional<format::Statistics>> Bounds(
      int64_t morsel, const format::FieldPath& field) const override {
    return all_->Bounds(morsels_[morsel].index, field);
  }

  reader::ScanReport report() const override {
    reader::ScanReport report = all_->report();
    report.blocklets.skipped = report.blocklets.total - num_morsels();
    report.bytes_read += scope_.bytes_read();
    report.indexes.insert("ranking with block-max pruning");
    return report;
  }

 private:
  struct Kept {
    int64_t index;
    std::vector<uint32_t> positions;
  };

  std::shared_ptr<reader::Scan> all_;
  const SearchScope& scope_;
  std::vector<Kept> morsels_;
};

arrow::Status NotOnOneSource() {
  return arrow::Status::Invalid(
      "score() needs each match() to be of a column of one source, and to filter that source "
      "alone");
}

class ScoreColumn final : public DerivedColumn {
 public:
  explicit ScoreColumn(std::vector<ExprPtr> scored) : scored_(std::move(scored)) {}

  arrow::Result<std::shared_ptr<reader::Scan>> MakeScan(
      std::shared_ptr<const reader::Snapshot> snapshot, ExprPtr filter,
      std::optional<int64_t> greatest) override {
    if (filter) FindMatches(filter, /*negated=*/false, matches_);
    // The filter may also have the calls of an inner or outer SELECT.
    std::erase_if(matches_, [&](const ExprPtr& match) {
      return std::ranges::none_of(scored_,
                                  [&](const ExprPtr& own) { return own->kernel == match->kernel; });
    });
    if (matches_.size() < scored_.size()) return NotOnOneSource();
    for (const ExprPtr& match : matches_) {
      const auto path = expr::TextPathOf(*match->args[0]);
      if (!path) return NotOnOneSource();
      ARROW_ASSIGN_OR_RAISE(auto scope, SearchScope::Open(snapshot, {*path}));
      ARROW_ASSIGN_OR_RAISE(auto ranking, Ranking::Open(std::move(scope), *expr::MatchQuery(*match),
                                                        /*scored=*/true));
      rankings_.push_back(std::move(ranking));
    }
    std::vector<ExprPtr> others;
    FindConjuncts(filter, others);
    const bool prunes = greatest > 0 && matches_.size() == 1 && std::erase(others, matches_[0]) > 0;
    if (!prunes) return reader::Scan::Make(snapshot, filter);

    Ranking& ranking = rankings_[0];
    if (!others.empty()) ARROW_RETURN_NOT_OK(ranking.Restrict(expr::MakeAnd(others)));
    ARROW_ASSIGN_OR_RAISE(auto hits, ranking.Best(*greatest));
    ARROW_ASSIGN_OR_RAISE(auto all, reader::Scan::Make(snapshot, nullptr));
    return std::make_shared<HitScan>(std::move(all), ranking.scope(), std::move(hits));
  }

  arrow::Result<ArrayPtr> Read(reader::Morsel& morsel) const override {
    std::vector<double> scores(morsel.rows());
    for (const Ranking& ranking : rankings_) ranking.AddScores(morsel, scores.data());
    return std::make_shared<arrow::DoubleArray>(morsel.rows(),
                                                arrow::Buffer::FromVector(std::move(scores)));
  }

 private:
  /// The calls as planned, which own the queries, and as the scan's filter has them.
  std::vector<ExprPtr> scored_;
  std::vector<ExprPtr> matches_;
  std::vector<Ranking> rankings_;
};

}  // namespace

arrow::Status AddScore(int column, const ExprPtr& where, std::span<ScanNode* const> scans) {
  std::vector<ExprPtr> matches;
  if (where) FindMatches(where, /*negated=*/false, matches);
  if (matches.empty()) return arrow::Status::Invalid("score() needs a match() in WHERE");
  const auto path = expr::TextPathOf(*matches[0]->args[0]);
  for (ScanNode* scan : scans) {
    if (!path || !scan->PathOf(path->front()) || scan->has_derived()) continue;
    scan->AddDerived(column, std::make_unique<ScoreColumn>(std::move(matches)));
    return arrow::Status::OK();
  }
  return NotOnOneSource();
}

}  // namespace quire::query
