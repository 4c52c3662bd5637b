// ORDER BY without a small LIMIT, through the sorter that writes sorted files.

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/iterator.h>

#include "format/leaf.h"
#include "index/sort/run.h"
#include "index/sort/sorter.h"
#include "query/order/order.h"
#include "query/role.h"
#include "quire/query.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

constexpr int64_t kMergeStepBytes = 8 << 20;
/// Several times what a chunk takes for a row of which only one key has been decoded.
constexpr int64_t kHeldBytesPerRow = 256;

/// The rows of a cursor as batches of `values`.
arrow::Result<index::RunPtr> AsRun(Cursor cursor, std::vector<ExprPtr> values,
                                   const std::shared_ptr<arrow::Schema>& schema) {
  auto next = [cursor = std::move(cursor), values = std::move(values),
               schema]() -> arrow::Result<index::BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const ChunkPtr chunk, cursor());
    if (!chunk) return nullptr;
    return ToBatch(*chunk, values, schema);
  };
  return arrow::RecordBatchReader::MakeFromIterator(arrow::MakeFunctionIterator(std::move(next)),
                                                    schema);
}

class Sort final : public Node {
 public:
  Sort(NodePtr input, std::vector<OrderKey> keys, Budget& budget, bool merges)
      : Node(std::move(input)), keys_(std::move(keys)), budget_(budget), merges_(merges) {}

  std::vector<ExprPtr> TieBreakers() const override { return {}; }
  ColumnSet Uses(const ColumnSet& needed) const override { return WithKeys(needed, keys_); }
  Role role() const override { return {.kind = Role::Kind::kKeepsFirst, .order = keys_}; }
  int64_t num_morsels() const override { return 1; }

  arrow::Result<int64_t> PrepareWindow(const ColumnSet& needed, int64_t first, int64_t end) {
    window_ = {first, end};
    ARROW_RETURN_NOT_OK(Prepare(needed));
    return left_out_;
  }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
    std::vector<ExprPtr> values;
    for (const auto& [column, type] : needed) {
      columns_.push_back(column);
      values.push_back(expr::MakeColumn(column, expr::NarrowType(format::Unwrap(type))));
    }

    std::vector<index::SortColumn> order;
    for (const OrderKey& key : keys_) {
      const auto is_it = [&](const ExprPtr& value) {
        return key.expr->kind == expr::Kind::kColumn && value->kind == expr::Kind::kColumn &&
               value->index == key.expr->index;
      };
      const int place = std::ranges::find_if(values, is_it) - values.begin();
      if (place == std::ssize(values)) values.push_back(key.expr);
      order.push_back({place, key.descending, key.nulls_first});
    }
    ARROW_RETURN_NOT_OK(input().Prepare(Uses(needed)));

    arrow::FieldVector fields;
    for (const ExprPtr& value : values) fields.push_back(arrow::field("", ResultType(*value)));
    const auto schema = arrow::schema(std::move(fields));
    if (merges_) return Merge({schema, std::move(order), kMergeStepBytes / 2}, values);
    // It spills what does not fit, so it never fails for want of memory.
    const index::SortOptions options{.memory_bytes = budget_.limit_bytes() / 2};
    ARROW_ASSIGN_OR_RAISE(const auto sorter,
                          index::Sorter::Make(schema, std::move(order), options));
    const auto add = [&](std::span<ChunkPtr> chunks) {
      ARROW_ASSIGN_OR_RAISE(const auto batches,
                            ToBatches(chunks, values, schema, input().workers()));
      for (const auto& batch : batches) ARROW_RETURN_NOT_OK(sorter->Add(batch));
      return arrow::Status::OK();
    };
    OrderedReader reader(input());
    ARROW_ASSIGN_OR_RAISE(auto chunks, ReadWindow(reader));
    const size_t step = 4 * static_cast<size_t>(input().workers());
    for (size_t i = 0; i < chunks.size(); i += step) {
      ARROW_RETURN_NOT_OK(add(std::span(chunks).subspan(i, std::min(step, chunks.size() - i))));
    }
    do {
      ARROW_ASSIGN_OR_RAISE(chunks, reader.Next());
      ARROW_RETURN_NOT_OK(add(chunks));
    } while (!chunks.empty());
    return sorter->Finish().Value(&sorted_);
  }

  /// The rows that may lie in the window, or else some first rows if there are too many to hold.
  arrow::Result<std::vector<ChunkPtr>> ReadWindow(OrderedReader& reader) {
    std::vector<ChunkPtr> held;
    for (int64_t rows = 0; window_ && rows * kHeldBytesPerRow < budget_.limit_bytes();) {
      ARROW_ASSIGN_OR_RAISE(auto chunks, reader.Next());
      if (chunks.empty()) {
        ARROW_ASSIGN_OR_RAISE(left_out_, KeepWindow(held, keys_[0], window_->first, window_->second,
                                                    input().workers()));
        break;
      }
      for (ChunkPtr& chunk : chunks) rows += held.emplace_back(std::move(chunk))->rows();
    }
    return held;
  }

  arrow::Status Merge(const index::SortPlan& plan, const std::vector<ExprPtr>& values) {
    std::vector<index::RunPtr> runs(input().num_morsels());
    for (int64_t morsel = 0; morsel < std::ssize(runs); ++morsel) {
      ARROW_ASSIGN_OR_RAISE(Cursor cursor, input().Open(morsel));
      ARROW_ASSIGN_OR_RAISE(runs[morsel], AsRun(std::move(cursor), values, plan.schema));
    }
    sorted_ = index::MergeRuns(plan, std::move(runs), kMergeStepBytes);
    return arrow::Status::OK();
  }

  arrow::Result<Cursor> DoOpen(int64_t /*morsel*/) override {
    return Cursor([this]() -> arrow::Result<ChunkPtr> {
      ARROW_ASSIGN_OR_RAISE(const auto batch, sorted_->Next());
      if (!batch) return nullptr;
      std::map<int, ArrayPtr> arrays;
      for (size_t i = 0; i < columns_.size(); ++i) arrays[columns_[i]] = batch->column(i);
      return ArrayChunk(batch->num_rows(), std::move(arrays));
    });
  }

  void Describe(QueryStep& step) const override {
    step.name = merges_ ? "merge" : "sort";
    step.detail = "by " + ListOf(keys_);
  }

  const std::vector<OrderKey> keys_;
  Budget& budget_;
  const bool merges_;
  std::optional<std::pair<int64_t, int64_t>> window_;
  int64_t left_out_ = 0;
  /// The plan's numbers for the first columns of the sorted batches.
  std::vector<int> columns_;
  std::shared_ptr<arrow::RecordBatchReader> sorted_;
};

}  // namespace

NodePtr MakeSort(NodePtr input, std::vector<OrderKey> keys, Budget& budget) {
  return std::make_unique<Sort>(std::move(input), std::move(keys), budget, false);
}

arrow::Result<int64_t> PrepareWindow(Node& node, const ColumnSet& needed, int64_t first,
                                     int64_t end) {
  if (auto* sort = dynamic_cast<Sort*>(&node)) return sort->PrepareWindow(needed, first, end);
  ARROW_RETURN_NOT_OK(node.Prepare(needed));
  return 0;
}

NodePtr MakeMerge(NodePtr input, std::vector<OrderKey> keys, Budget& budget) {
  return std::make_unique<Sort>(std::move(input), std::move(keys), budget, true);
}

}  // namespace quire::query
