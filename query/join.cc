// A hash join. The right side is held in memory, and the left streams past it in order.

#include <arrow/array/array_base.h>

#include "format/leaf.h"
#include "format/parallel.h"
#include "query/join_table.h"
#include "query/role.h"
#include "query/scan_node.h"
#include "query/steps.h"
#include "quire/query.h"
#include "reader/expression/arrays.h"
#include "reader/expression/function.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

/// Below this many rows, the right side is held even if the left is smaller.
constexpr int64_t kSwapRows = 100'000;
/// What a `JoinTable` and its making take for a row, and for each column of its key.
constexpr int64_t kTableBytesPerRow = 48;
constexpr int64_t kTableBytesPerKey = 32;
/// Up to this many keys are worth handing to the left side's scan as a filter.
constexpr int64_t kMaxPushedKeys = 256;

TypePtr HeldType(const TypePtr& type) { return expr::NarrowType(format::Unwrap(type)); }

/// Text with few values is held as codes, so that it is still computed on once for each value.
bool StaysAsCodes(const ArrayPtr& array) {
  const arrow::ArrayData* entries = EntriesOf(*array);
  return entries != nullptr && entries->length <= kChunkRows &&
         arrow::is_binary_like(entries->type->id());
}

/// The predicate that `table` has a match for `key`.
arrow::Result<ExprPtr> IsJoined(const ExprPtr& key, std::shared_ptr<const JoinTable> table) {
  expr::Call call{"is joined", {key}};
  return expr::Finish(
      call, arrow::boolean(), {.can_fail = false, .narrow = true},
      [table = std::move(table)](const expr::Arguments& args) -> arrow::Result<ArrayPtr> {
        ARROW_ASSIGN_OR_RAISE(const auto found, table->Find(args.arrays, args.rows));
        ARROW_ASSIGN_OR_RAISE(auto out, expr::Output::Make(arrow::boolean(), args.rows));
        for (const uint32_t row : found.rows) out.Set(row, true);
        return out.Finish();
      });
}

class Join final : public Node {
 public:
  Join(NodePtr left, NodePtr right, bool keep_left, Budget& budget)
      : Node(std::move(left)), keep_left_(keep_left), budget_(budget), memory_(budget, "joining") {
    inputs_.push_back(std::move(right));
  }

  /// One ANDed term of the condition.
  arrow::Status AddCondition(const ExprPtr& term) {
    if (term->kind == expr::Kind::kAnd) {
      for (const ExprPtr& part : term->args) ARROW_RETURN_NOT_OK(AddCondition(part));
    } else if (CanEvaluate(right(), *term)) {
      ARROW_ASSIGN_OR_RAISE(inputs_[1], MakeFilter(std::move(inputs_[1]), term));
    } else if (!keep_left_ && CanEvaluate(input(), *term)) {
      ARROW_ASSIGN_OR_RAISE(inputs_[0], MakeFilter(std::move(inputs_[0]), term));
    } else if (!AddKey(*term)) {
      others_.push_back(term);
    }
    return arrow::Status::OK();
  }

  bool Provides(int column) const override {
    return input().Provides(column) || right().Provides(column);
  }
  arrow::Result<bool> Absorb(const ExprPtr& predicate) override {
    if (!keep_left_) {
      ARROW_RETURN_NOT_OK(AddCondition(predicate));
      return true;
    }
    if (!CanEvaluate(input(), *predicate)) return false;
    ARROW_ASSIGN_OR_RAISE(inputs_[0], MakeFilter(std::move(inputs_[0]), predicate));
    return true;
  }
  int64_t EstimateRows() const override {
    return std::max(input().EstimateRows(), right().EstimateRows());
  }
  ScanNode* Spine() override { return input().Spine(); }
  ColumnSet Uses(const ColumnSet& needed) const override {
    ColumnSet columns = needed;
    for (const auto* exprs : {&left_keys_, &right_keys_, &others_}) {
      for (const ExprPtr& expr : *exprs) AddColumns(*expr, columns);
    }
    return columns;
  }
  Role role() const override {
    return {.kind = Role::Kind::kJoins, .join_keys = {left_keys_, right_keys_}};
  }

 private:
  class Pairs;

  Node& right() const { return *inputs_[1]; }

  bool AddKey(const expr::Expr& term) {
    if (term.kind != expr::Kind::kCall || term.name != "=") return false;
    for (const int side : {0, 1}) {
      const ExprPtr& mine = term.args[side];
      const ExprPtr& theirs = term.args[1 - side];
      // Intervals with parts of both signs are equal as keys where `=` says that they are not.
      if (Cells::Supports(mine->type) && !arrow::is_interval(expr::SqlType(mine->type)->id()) &&
          CanEvaluate(input(), *mine) && CanEvaluate(right(), *theirs)) {
        left_keys_.push_back(mine);
        right_keys_.push_back(theirs);
        return true;
      }
    }
    return false;
  }

  arrow::Status DoPrepare(const ColumnSet& needed) override {
    ColumnSet used = needed;
    for (const ExprPtr& term : others_) AddColumns(*term, used);
    ColumnSet left_columns;
    for (const auto& column : used) {
      (right().Provides(column.first) ? right_columns_ : left_columns).insert(column);
    }
    ARROW_RETURN_NOT_OK(SettleRightOrder());
    ARROW_RETURN_NOT_OK(Build());
    for (const ExprPtr& key : left_keys_) AddColumns(*key, left_columns);
    return input().Prepare(left_columns);
  }

  /// The matches of a left row must come in the same order on every run.
  arrow::Status SettleRightOrder() {
    const auto is_key = [&](const ExprPtr& tie_breaker) {
      return std::ranges::any_of(right_keys_,
                                 [&](const ExprPtr& key) { return Equal(*key, *tie_breaker); });
    };
    if (std::ranges::all_of(right().TieBreakers(), is_key)) return arrow::Status::OK();
    return MakeOrdered(std::move(inputs_[1]), {}, 0, std::nullopt, budget_).Value(&inputs_[1]);
  }

  /// The keys of the right side, and then its needed columns.
  arrow::Result<std::vector<ArrayPtr>> ReadRight() {
    std::vector<TypePtr> types;
    ColumnSet columns = right_columns_;
    for (const ExprPtr& key : right_keys_) {
      AddColumns(*key, columns);
      types.push_back(expr::NarrowType(expr::SqlType(key->type)));
    }
    for (const auto& [column, type] : right_columns_) types.push_back(HeldType(type));
    ARROW_RETURN_NOT_OK(right().Prepare(columns));

    std::vector<std::vector<std::vector<ArrayPtr>>> morsels(right().num_morsels());
    const auto read = [&](int64_t morsel, int) {
      return Drain(right(), morsel,
                   [&](ChunkPtr chunk) { return Hold(*chunk, morsels[morsel].emplace_back()); });
    };
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(morsels), right().workers(), read));
    std::vector<ArrayPtr> whole(types.size());
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(types), [&](int64_t i) {
      std::vector<ArrayPtr> pieces;
      for (auto& chunks : morsels) {
        for (auto& arrays : chunks) pieces.push_back(std::move(arrays[i]));
      }
      const bool as_codes = !pieces.empty() && std::ranges::all_of(pieces, StaysAsCodes);
      return (as_codes ? ConcatenateCodes(pieces) : Concatenate(pieces, types[i])).Value(&whole[i]);
    }));
    return whole;
  }

  arrow::Status Hold(Chunk& chunk, std::vector<ArrayPtr>& arrays) {
    right_rows_ += chunk.rows();
    if (right_rows_ > KeyTable::kMaxKeys) {
      return arrow::Status::CapacityError("the side of a join that is held in memory may have ",
                                          KeyTable::kMaxKeys, " rows at most");
    }
    ARROW_ASSIGN_OR_RAISE(arrays, chunk.Evaluate(right_keys_));
    for (ArrayPtr& key : arrays) {
      ARROW_ASSIGN_OR_RAISE(key, expr::ToNarrowType(key));
    }
    for (const auto& [column, type] : right_columns_) {
      ARROW_ASSIGN_OR_RAISE(auto array, chunk.Read(column, Form::kAny));
      if (!StaysAsCodes(array)) {
        ARROW_ASSIGN_OR_RAISE(array, Concatenate({array}, HeldType(type)));
      }
      arrays.push_back(std::move(array));
    }
    int64_t size = chunk.rows() * (kTableBytesPerRow + kTableBytesPerKey * right_keys_.size());
    for (const ArrayPtr& array : arrays) size += SizeBytes(*array);
    return memory_.Grow(size);
  }

  arrow::Status Build() {
    ARROW_ASSIGN_OR_RAISE(auto arrays, ReadRight());
    auto array = arrays.begin() + std::ssize(right_keys_);
    for (const auto& [column, type] : right_columns_) right_arrays_[column] = *array++;
    arrays.resize(right_keys_.size());
    ARROW_ASSIGN_OR_RAISE(table_, JoinTable::Make(arrays, right_rows_));
    for (size_t key = 0; !keep_left_ && key < arrays.size(); ++key) {
      if (left_keys_[key]->kind != expr::Kind::kColumn) continue;
      ARROW_RETURN_NOT_OK(RestrictLeft(left_keys_[key], *arrays[key]));
      ARROW_RETURN_NOT_OK(RestrictJoinBelow(left_keys_[key], arrays[key]));
    }
    return arrow::Status::OK();
  }

  /// The inner join, among the steps that stream into this one, whose right side has `column`.
  Join* JoinHolding(int column) const {
    for (Node* node = &input();; node = node->inputs()[0].get()) {
      auto* join = dynamic_cast<Join*>(node);
      if (join != nullptr && join->right().Provides(column))
        return join->keep_left_ ? nullptr : join;
      if (join == nullptr && node->role().kind != Role::Kind::kStreams) return nullptr;
    }
  }

  /// If a filter has thinned out the keys, an earlier join need not hold the rows that lack one.
  /// It then drops their partners early, and may pass its own keys on.
  arrow::Status RestrictJoinBelow(const ExprPtr& left_key, const ArrayPtr& values) {
    Join* below = JoinHolding(left_key->index);
    if (below == nullptr || 2 * right_rows_ > right().EstimateRows()) return arrow::Status::OK();
    ARROW_ASSIGN_OR_RAISE(auto table,
                          left_keys_.size() == 1 ? table_ : JoinTable::Make({values}, right_rows_));
    ARROW_ASSIGN_OR_RAISE(const ExprPtr is_joined, IsJoined(left_key, std::move(table)));
    return MakeFilter(std::move(below->inputs_[1]), is_joined).Value(&below->inputs_[1]);
  }

  /// A few keys, picked out of many, let the scan skip blocklets and use its indexes.
  arrow::Status RestrictLeft(const ExprPtr& left_key, const arrow::Array& values) {
    ScanNode* scan = input().Spine();
    const bool few = values.length() <= 1 || (values.length() <= kMaxPushedKeys &&
                                              values.length() * 4 <= right().EstimateRows());
    if (scan == nullptr || !few) return arrow::Status::OK();
    std::vector<ExprPtr> arguments = {left_key};
    for (int64_t row = 0; row < values.length(); ++row) {
      if (values.IsNull(row)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto value, values.GetScalar(row));
      ARROW_ASSIGN_OR_RAISE(arguments.emplace_back(), expr::MakeLiteral(value));
    }
    if (arguments.size() == 1) return scan->Absorb(expr::MakeOr({})).status();
    ARROW_ASSIGN_OR_RAISE(const auto among, expr::MakeCall("in", std::move(arguments)));
    return scan->Absorb(among).status();
  }

  ChunkPtr WithRight(ChunkPtr left, Vector<uint32_t> right_rows) const {
    const auto gather = [this](int column, Positions rows, Form form) {
      const Timer timer(*this);
      const ArrayPtr& array = right_arrays_.at(column);
      // As codes, a small table's text is grouped and filtered once for each of its rows.
      const bool as_codes = form == Form::kAny && array->length() > 0 &&
                            array->length() <= kChunkRows && array->num_fields() == 0 &&
                            !arrow::is_fixed_width(array->type_id());
      return as_codes ? TakeAsCodes(array, rows) : Take(array, rows);
    };
    return Beside(std::move(left), GatheredChunk(gather, std::move(right_rows)), right_columns_);
  }

  arrow::Result<Cursor> Probe(ChunkPtr left) const;

  arrow::Result<Cursor> DoOpen(int64_t morsel) override {
    ARROW_ASSIGN_OR_RAISE(Cursor cursor, input().Open(morsel));
    return FlatMap(std::move(cursor), [this](ChunkPtr chunk) { return Probe(std::move(chunk)); });
  }

  void Describe(QueryStep& step) const override {
    step.name = keep_left_ ? "left join" : "join";
    step.detail =
        left_keys_.empty() ? "every pair" : ListOf(left_keys_) + " with " + ListOf(right_keys_);
    if (!others_.empty()) step.detail += " where " + expr::ToString(*expr::MakeAnd(others_));
  }

  const bool keep_left_;
  Budget& budget_;
  std::vector<ExprPtr> left_keys_;
  std::vector<ExprPtr> right_keys_;
  /// The terms of the condition that are tested on each pair.
  std::vector<ExprPtr> others_;

  Reservation memory_;
  ColumnSet right_columns_;
  std::atomic<int64_t> right_rows_ = 0;
  std::map<int, ArrayPtr> right_arrays_;
  std::shared_ptr<const JoinTable> table_;
};

/// The pairs of one left chunk, a chunk at a time. In a left join, a row's candidates, if they may
/// all fail, are followed by a pair with no right row, which stays only if they do.
class Join::Pairs {
 public:
  Pairs(const Join& join, ChunkPtr left, Vector<uint32_t> matches)
      : join_(join), left_(GatherFrom(std::move(left))), matches_(std::move(matches)) {}

  arrow::Result<ChunkPtr> operator()() {
    if (row_ == matches_.size()) return nullptr;
    Vector<uint32_t> left_rows(kChunkRows);
    Vector<uint32_t> right_rows(kChunkRows);
    const JoinTable& table = *join_.table_;
    const bool tests = !join_.others_.empty();
    const bool keep_left = join_.keep_left_;
    size_t count = 0;
    for (; row_ < matches_.size() && count < kChunkRows; ++row_) {
      const uint32_t row = row_;
      uint32_t match = matches_[row];
      const bool ends_alone = keep_left && (tests || match == kNoRow);
      for (; match != kNoRow && count < kChunkRows; match = table.Next(match), ++count) {
        left_rows[count] = row;
        right_rows[count] = table.Row(match);
      }
      if (match != kNoRow || (ends_alone && count == kChunkRows)) {
        matches_[row] = match;
        break;
      }
      if (!ends_alone) continue;
      left_rows[count] = row;
      right_rows[count++] = kNoRow;
    }
    left_rows.resize(count);
    right_rows.resize(count);
    ChunkPtr pairs = join_.WithRight(GatheredChunk(left_, left_rows), right_rows);
    if (count == 0 || !tests) return pairs;
    ARROW_ASSIGN_OR_RAISE(const auto passing, pairs->Select(*expr::MakeAnd(join_.others_)));
    pairs->Keep(join_.keep_left_ ? WithUnmatched(passing, left_rows, right_rows) : passing);
    return pairs;
  }

 private:
  Vector<uint32_t> WithUnmatched(Positions passing, Positions left_rows, Positions right_rows) {
    Vector<uint32_t> kept;
    auto next = passing.begin();
    for (uint32_t pair = 0; pair < left_rows.size(); ++pair) {
      const bool passes = next != passing.end() && *next == pair;
      next += passes ? 1 : 0;
      if (right_rows[pair] == kNoRow ? last_matched_ == left_rows[pair] : !passes) continue;
      last_matched_ = left_rows[pair];
      kept.push_back(pair);
    }
    return kept;
  }

  const Join& join_;
  Gather left_;
  /// For each left row, its next candidate.
  Vector<uint32_t> matches_;
  uint32_t row_ = 0;
  uint32_t last_matched_ = kNoRow;
};

arrow::Result<Cursor> Join::Probe(ChunkPtr left) const {
  ARROW_ASSIGN_OR_RAISE(const auto keys, left->Evaluate(left_keys_));
  ARROW_ASSIGN_OR_RAISE(auto found, table_->Find(keys, left->rows()));
  if (!keep_left_) left->Keep(found.rows);
  Vector<uint32_t> matches = std::move(found).Spread(left->rows());
  if (table_->unique() && (others_.empty() || !keep_left_)) {
    ChunkPtr pairs = WithRight(std::move(left), std::move(matches));
    for (const ExprPtr& term : others_) {
      if (pairs->rows() > 0) ARROW_RETURN_NOT_OK(pairs->Filter(term));
    }
    return Once(std::move(pairs));
  }
  return Cursor(Pairs(*this, std::move(left), std::move(matches)));
}

}  // namespace

arrow::Result<NodePtr> MakeJoin(NodePtr left, NodePtr right, const ExprPtr& condition,
                                bool keep_left, Budget& budget) {
  if (!keep_left && right->EstimateRows() > std::max(kSwapRows, left->EstimateRows())) {
    std::swap(left, right);
  }
  auto join = std::make_unique<Join>(std::move(left), std::move(right), keep_left, budget);
  if (condition) ARROW_RETURN_NOT_OK(join->AddCondition(condition));
  return join;
}

}  // namespace quire::query
