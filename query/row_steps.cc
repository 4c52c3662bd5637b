// The steps that treat each row by itself: filters and computed columns.

#include <arrow/array/array_base.h>

#include "query/role.h"
#include "query/steps.h"
#include "quire/query.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

/// A filter that would grow beyond this many nodes by substitution stays where it is.
constexpr int64_t kMaxPushedSize = 10'000;

class SingleRow final : public Node {
 public:
  bool Provides(int /*column*/) const override { return false; }
  int64_t EstimateRows() const override { return 1; }
  std::vector<ExprPtr> TieBreakers() const override { return {}; }
  ColumnSet Uses(const ColumnSet& /*needed*/) const override { return {}; }
  int64_t num_morsels() const override { return 1; }

 private:
  arrow::Status DoPrepare(const ColumnSet& /*needed*/) override { return arrow::Status::OK(); }
  arrow::Result<Cursor> DoOpen(int64_t /*morsel*/) override { return Once(ArrayChunk(1, {})); }
  void Describe(QueryStep& step) const override { step.name = "one row"; }
};

class Filter final : public Node {
 public:
  Filter(NodePtr input, ExprPtr predicate) : Node(std::move(input)), terms_{std::move(predicate)} {}

  arrow::Result<bool> Absorb(const ExprPtr& predicate) override {
    ARROW_ASSIGN_OR_RAISE(const bool absorbed, input().Absorb(predicate));
    if (!absorbed) terms_.push_back(predicate);
    return true;
  }
  int64_t EstimateRows() const override { return input().EstimateRows() / 4; }
  ScanNode* Spine() override { return input().Spine(); }

  Role role() const override { return {Role::Kind::kStreams}; }
  ColumnSet Uses(const ColumnSet& needed) const override {
    ColumnSet columns = needed;
    for (const ExprPtr& term : terms_) AddColumns(*term, columns);
    return columns;
  }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
    return input().Prepare(Uses(needed));
  }

  arrow::Result<Cursor> DoOpen(int64_t morsel) override {
    ARROW_ASSIGN_OR_RAISE(Cursor cursor, input().Open(morsel));
    return Map(std::move(cursor), [this](ChunkPtr chunk) -> arrow::Result<ChunkPtr> {
      for (const ExprPtr& term : terms_) {
        if (chunk->rows() > 0) ARROW_RETURN_NOT_OK(chunk->Filter(term));
      }
      return chunk;
    });
  }

  void Describe(QueryStep& step) const override {
    step.name = "filter";
    step.detail = expr::ToString(*expr::MakeAnd(terms_));
  }

  std::vector<ExprPtr> terms_;
};

class ComputedChunk final : public CachingChunk {
 public:
  ComputedChunk(const Node& node, const Definitions& definitions, ChunkPtr input)
      : node_(node), definitions_(definitions), input_(std::move(input)) {}

  int64_t rows() const override { return input_->rows(); }

  arrow::Result<std::vector<ArrayPtr>> ReadShared(std::span<const int> columns) override {
    return input_->ReadShared(columns);
  }

  arrow::Status Filter(const ExprPtr& predicate) override {
    const auto is_computed = [&](int column) { return definitions_.contains(column); };
    if (std::ranges::any_of(expr::ColumnsOf(*predicate), is_computed))
      return Chunk::Filter(predicate);
    Forget();
    return input_->Filter(predicate);
  }

 private:
  arrow::Result<ArrayPtr> Load(int column, Form form) override {
    const auto definition = definitions_.find(column);
    if (definition == definitions_.end()) return input_->Read(column, form);
    const Node::Timer timer(node_);
    ARROW_ASSIGN_OR_RAISE(auto array, input_->Evaluate(*definition->second));
    const arrow::ArrayData* entries = EntriesOf(*array);
    if (entries != nullptr &&
        entries->type->Equals(*expr::NarrowType(expr::SqlType(entries->type))))
      return array;
    return expr::ToNarrowType(array);
  }
  void Narrow(Positions positions) override { input_->Keep(positions); }

  const Node& node_;
  const Definitions& definitions_;
  ChunkPtr input_;
};

class Project final : public Node {
 public:
  Project(NodePtr input, std::vector<Definitions> variants)
      : Node(std::move(input)), variants_(std::move(variants)) {}

  bool Provides(int column) const override {
    return variants_[0].contains(column) || input().Provides(column);
  }
  arrow::Result<bool> Absorb(const ExprPtr& predicate) override {
    if (variants_.size() > 1) return false;
    ARROW_ASSIGN_OR_RAISE(const auto below, Substitute(predicate, variants_[0]));
    if (below->size > std::max(predicate->size, kMaxPushedSize)) return false;
    ARROW_ASSIGN_OR_RAISE(inputs_[0], MakeFilter(std::move(inputs_[0]), below));
    return true;
  }
  ScanNode* Spine() override { return input().Spine(); }
  void WantGreatest(int column, int64_t rows) override { input().WantGreatest(column, rows); }

  Role role() const override { return {Role::Kind::kStreams}; }
  ColumnSet Uses(const ColumnSet& needed) const override {
    ColumnSet columns;
    for (const auto& [column, type] : needed) {
      if (!variants_[0].contains(column)) {
        expr::AddUsage(column, type, columns);
        continue;
      }
      for (const Definitions& variant : variants_)
        expr::AddUsages(*variant.at(column), type, columns);
    }
    return columns;
  }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
    return input().Prepare(Uses(needed));
  }

  arrow::Result<Cursor> DoOpen(int64_t morsel) override {
    ARROW_ASSIGN_OR_RAISE(Cursor cursor, input().Open(morsel));
    if (variants_.size() > 1) {
      return FlatMap(std::move(cursor), [this](ChunkPtr chunk) { return Vary(std::move(chunk)); });
    }
    return Map(std::move(cursor), [this](ChunkPtr chunk) -> ChunkPtr {
      return std::make_unique<ComputedChunk>(*this, variants_[0], std::move(chunk));
    });
  }

  Cursor Vary(ChunkPtr chunk) const {
    const int64_t rows = chunk->rows();
    return [this, rows, gather = GatherFrom(std::move(chunk)),
            next = variants_.begin()]() mutable -> ChunkPtr {
      if (next == variants_.end()) return nullptr;
      return std::make_unique<ComputedChunk>(*this, *next++, GatheredChunk(gather, Range(0, rows)));
    };
  }

  void Describe(QueryStep& step) const override {
    step.name = variants_.size() > 1 ? "repeat" : "compute";
    for (const Definitions& variant : variants_) {
      std::vector<ExprPtr> exprs;
      for (const auto& [column, definition] : variant) exprs.push_back(definition);
      step.detail += (step.detail.empty() ? "" : "; ") + ListOf(exprs);
    }
  }

  std::vector<Definitions> variants_;
};

}  // namespace

NodePtr MakeSingleRow() { return std::make_unique<SingleRow>(); }

arrow::Result<NodePtr> MakeFilter(NodePtr input, const ExprPtr& predicate) {
  if (predicate->kind == expr::Kind::kAnd) {
    for (const ExprPtr& term : predicate->args) {
      ARROW_ASSIGN_OR_RAISE(input, MakeFilter(std::move(input), term));
    }
    return input;
  }
  ARROW_ASSIGN_OR_RAISE(const bool absorbed, input->Absorb(predicate));
  if (absorbed) return input;
  return std::make_unique<Filter>(std::move(input), predicate);
}

arrow::Result<ExprPtr> Substitute(const ExprPtr& expr, const Definitions& definitions) {
  return expr::Rewrite(expr, [&](const ExprPtr& node) -> ExprPtr {
    if (node->kind != expr::Kind::kColumn) return nullptr;
    const auto definition = definitions.find(node->index);
    return definition == definitions.end() ? nullptr : definition->second;
  });
}

bool CanEvaluate(const Node& node, const expr::Expr& expr) {
  return std::ranges::all_of(expr::ColumnsOf(expr),
                             [&](int column) { return node.Provides(column); });
}

NodePtr MakeProject(NodePtr input, std::vector<Definitions> variants) {
  if (variants[0].empty()) return input;
  return std::make_unique<Project>(std::move(input), std::move(variants));
}

}  // namespace quire::query
