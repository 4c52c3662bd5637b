#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "query/role.h"
#include "query/steps.h"
#include "quire/query.h"

namespace quire::query {
namespace {

/// The rows that one input chunk turns into, a chunk at a time.
class Elements {
 public:
  Elements(ChunkPtr chunk, std::map<int, ArrayPtr> lists, const ColumnSet& columns, bool keep_empty)
      : lengths_(chunk->rows(), keep_empty ? 1 : 0),
        input_(GatherFrom(std::move(chunk))),
        lists_(std::move(lists)),
        columns_(columns) {
    for (const auto& [column, list] : lists_) {
      const auto* offsets = list->data()->GetValues<int32_t>(1);
      Validity(*list).ForEach(0, list->length(), [&](int64_t row) {
        lengths_[row] = std::max<uint32_t>(lengths_[row], offsets[row + 1] - offsets[row]);
      });
    }
  }

  arrow::Result<ChunkPtr> operator()() {
    Vector<uint32_t> rows(kChunkRows);
    Vector<uint32_t> steps(kChunkRows);
    size_t count = 0;
    for (; row_ < lengths_.size(); ++row_, step_ = 0) {
      for (; step_ < lengths_[row_] && count < kChunkRows; ++count) {
        rows[count] = row_;
        steps[count] = step_++;
      }
      if (step_ < lengths_[row_]) break;
    }
    if (count == 0) return nullptr;
    rows.resize(count);
    std::map<int, ArrayPtr> elements;
    for (const auto& [column, type] : columns_) {
      ARROW_ASSIGN_OR_RAISE(elements[column], TakeElements(*lists_.at(column), rows, steps));
    }
    return Beside(GatheredChunk(input_, std::move(rows)), ArrayChunk(count, std::move(elements)),
                  columns_);
  }

 private:
  static arrow::Result<ArrayPtr> TakeElements(const arrow::Array& list, Positions rows,
                                              Positions steps) {
    const auto* offsets = list.data()->GetValues<uint32_t>(1);
    Vector<uint32_t> positions(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      const uint32_t position = offsets[rows[i]] + steps[i];
      positions[i] = position < offsets[rows[i] + 1] && list.IsValid(rows[i]) ? position : kNoRow;
    }
    ARROW_ASSIGN_OR_RAISE(const auto taken,
                          Take(arrow::MakeArray(list.data()->child_data[0]), positions));
    return expr::ToSqlType(taken);
  }

  Vector<uint32_t> lengths_;
  Gather input_;
  std::map<int, ArrayPtr> lists_;
  const ColumnSet& columns_;
  uint32_t row_ = 0;
  uint32_t step_ = 0;
};

class Unnest final : public Node {
 public:
  Unnest(NodePtr input, Definitions lists, bool keep_empty)
      : Node(std::move(input)), lists_(std::move(lists)), keep_empty_(keep_empty) {}

  bool Provides(int column) const override {
    return lists_.contains(column) || input().Provides(column);
  }
  arrow::Result<bool> Absorb(const ExprPtr& predicate) override {
    if (!CanEvaluate(input(), *predicate)) return false;
    ARROW_ASSIGN_OR_RAISE(inputs_[0], MakeFilter(std::move(inputs_[0]), predicate));
    return true;
  }
  ScanNode* Spine() override { return input().Spine(); }

  Role role() const override { return {Role::Kind::kStreams}; }
  ColumnSet Uses(const ColumnSet& needed) const override {
    ColumnSet columns = needed;
    for (const auto& [column, list] : lists_) {
      columns.erase(column);
      AddColumns(*list, columns);
    }
    return columns;
  }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
    for (const auto& column : needed) {
      if (lists_.contains(column.first)) elements_.insert(column);
    }
    return input().Prepare(Uses(needed));
  }

  arrow::Result<Cursor> DoOpen(int64_t morsel) override {
    ARROW_ASSIGN_OR_RAISE(Cursor cursor, input().Open(morsel));
    return FlatMap(std::move(cursor), [this](ChunkPtr chunk) -> arrow::Result<Cursor> {
      std::map<int, ArrayPtr> lists;
      for (const auto& [column, list] : lists_) {
        ARROW_ASSIGN_OR_RAISE(const auto array, chunk->Evaluate(*list));
        ARROW_ASSIGN_OR_RAISE(lists[column], expr::ToSqlType(array));
      }
      return Cursor(Elements(std::move(chunk), std::move(lists), elements_, keep_empty_));
    });
  }

  void Describe(QueryStep& step) const override {
    std::vector<ExprPtr> lists;
    for (const auto& [column, list] : lists_) lists.push_back(list);
    step.name = "unnest";
    step.detail = ListOf(lists);
  }

  Definitions lists_;
  bool keep_empty_;
  /// The columns of elements that are needed.
  ColumnSet elements_;
};

}  // namespace

NodePtr MakeUnnest(NodePtr input, Definitions lists, bool keep_empty) {
  if (lists.empty()) return input;
  return std::make_unique<Unnest>(std::move(input), std::move(lists), keep_empty);
}

}  // namespace quire::query
