#include "query/order/order.h"

#include <fmt/format.h>

#include "query/role.h"
#include "query/scan_node.h"
#include "quire/query.h"

namespace quire::query {
namespace {

class Limit final : public Node {
 public:
  Limit(NodePtr input, int64_t offset, int64_t end)
      : Node(std::move(input)), offset_(offset), end_(end) {}

  int64_t EstimateRows() const override { return std::min(input().EstimateRows(), end_ - offset_); }
  ColumnSet Uses(const ColumnSet& needed) const override { return needed; }
  Role role() const override { return {.kind = Role::Kind::kKeepsFirst, .count = end_}; }
  int64_t num_morsels() const override { return offset_ < end_ ? 1 : 0; }
  int workers() const override { return offset_ < end_ ? input().workers() : 1; }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
    if (offset_ >= end_) return arrow::Status::OK();
    return PrepareWindow(input(), needed, offset_, end_).Value(&left_out_);
  }

  arrow::Result<Cursor> DoOpen(int64_t /*morsel*/) override {
    struct Progress {
      OrderedReader reader;
      std::vector<ChunkPtr> chunks;
      int64_t rows;
    };
    const auto progress =
        std::make_shared<Progress>(Progress{OrderedReader(input()), {}, left_out_});
    return Cursor([this, progress]() -> arrow::Result<ChunkPtr> {
      auto& [reader, chunks, seen] = *progress;
      if (seen >= end_) return nullptr;
      if (chunks.empty()) {
        ARROW_ASSIGN_OR_RAISE(chunks, reader.Next(end_ - seen));
        if (chunks.empty()) return nullptr;
        std::ranges::reverse(chunks);
      }
      ChunkPtr chunk = std::move(chunks.back());
      chunks.pop_back();
      const int64_t rows = chunk->rows();
      chunk->Keep(Range(std::clamp<int64_t>(offset_ - seen, 0, rows), std::min(end_ - seen, rows)));
      seen += rows;
      return chunk;
    });
  }

  void Describe(QueryStep& step) const override {
    step.name = "limit";
    step.detail = end_ == INT64_MAX ? "all" : fmt::to_string(end_ - offset_);
    if (offset_ > 0) step.detail += fmt::format(" after {}", offset_);
  }

  const int64_t offset_;
  const int64_t end_;
  /// The rows at the start that the input does not give.
  int64_t left_out_ = 0;
};

/// Whether the file's recorded order is the one wanted.
arrow::Result<bool> AlreadySorted(Node& input, const std::vector<OrderKey>& keys) {
  if (keys.empty()) return true;
  const ScanNode* scan = input.Spine();
  if (scan == nullptr) return false;
  std::vector<format::SortKey> columns;
  for (const OrderKey& key : keys) {
    if (key.expr->kind != expr::Kind::kColumn || key.nulls_first) return false;
    columns.push_back({key.expr->index, key.descending});
  }
  return scan->SortedBy(columns);
}

}  // namespace

arrow::Result<NodePtr> MakeOrdered(NodePtr input, std::vector<OrderKey> keys, int64_t offset,
                                   std::optional<int64_t> limit, Budget& budget) {
  for (ExprPtr& tie_breaker : input->TieBreakers()) {
    const auto is_it = [&](const OrderKey& key) { return Equal(*key.expr, *tie_breaker); };
    if (std::ranges::none_of(keys, is_it)) keys.push_back({std::move(tie_breaker)});
  }
  const int64_t end = offset + std::min(limit.value_or(INT64_MAX), INT64_MAX - offset);
  ARROW_ASSIGN_OR_RAISE(const bool sorted, AlreadySorted(*input, keys));
  if (!sorted && offset < end && end <= kMaxTopRows) {
    input = MakeTop(std::move(input), std::move(keys), end, budget);
    if (offset == 0) return input;
  } else if (!sorted) {
    input = MakeSort(std::move(input), std::move(keys), budget);
  }
  if (offset == 0 && !limit) return input;
  return std::make_unique<Limit>(std::move(input), offset, end);
}

ColumnSet WithKeys(ColumnSet columns, const std::vector<OrderKey>& keys) {
  for (const OrderKey& key : keys) AddColumns(*key.expr, columns);
  return columns;
}

std::string ListOf(const std::vector<OrderKey>& keys) {
  std::string list;
  for (const OrderKey& key : keys) {
    list += fmt::format("{}{}{}{}", list.empty() ? "" : ", ", expr::ToString(*key.expr),
                        key.descending ? " desc" : "", key.nulls_first ? " nulls first" : "");
  }
  return list;
}

}  // namespace quire::query
