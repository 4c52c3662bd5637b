#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "query/role.h"
#include "query/steps.h"
#include "quire/query.h"

namespace quire::query {
namespace {

/// The elements of a chunk's lists, side by side: each row takes as many places as its longest.
class Elements {
 public:
  Elements(ChunkPtr chunk, std::map<int, ArrayPtr> lists, bool keep_empty)
      : starts_(chunk->rows() + 1, keep_empty ? 1 : 0),
        input_(GatherFrom(std::move(chunk))),
        lists_(std::move(lists)) {
    for (const auto& [column, list] : lists_) {
      const auto* offsets = list->data()->GetValues<int32_t>(1);
      Validity(*list).ForEach(0, list->length(), [&](int64_t row) {
        starts_[row + 1] = std::max<int64_t>(starts_[row + 1], offsets[row + 1] - offsets[row]);
      });
    }
    starts_[0] = 0;
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  int64_t size() const { return starts_.back(); }

  /// A column of elements or of the input, at `places` counted from `first`, which ascend.
  arrow::Result<ArrayPtr> Read(int column, int64_t first, Positions places, Form form) const {
    const auto found = lists_.find(column);
    if (found == lists_.end()) return input_(column, RowsOf(first, places), form);
    const arrow::Array& list = *found->second;
    const auto* offsets = list.data()->GetValues<uint32_t>(1);
    const ArrayPtr values = arrow::MakeArray(list.data()->child_data[0]);
    if (!places.empty() && places.back() - places[0] + 1 == places.size() && Fills(list)) {
      return AsElements(values->Slice(offsets[0] + first + places[0], std::ssize(places)));
    }
    Vector<uint32_t> positions = RowsOf(first, places);
    for (size_t i = 0; i < places.size(); ++i) {
      const uint32_t row = positions[i];
      const auto position = static_cast<uint32_t>(offsets[row] + first + places[i] - starts_[row]);
      positions[i] = position < offsets[row + 1] && list.IsValid(row) ? position : kNoRow;
    }
    ARROW_ASSIGN_OR_RAISE(const auto taken, Take(values, positions));
    return AsElements(taken);
  }

 private:
  /// Text may stay codes.
  static arrow::Result<ArrayPtr> AsElements(const ArrayPtr& values) {
    const arrow::ArrayData* entries = EntriesOf(*values);
    if (entries != nullptr && arrow::is_binary_like(entries->type->id())) return values;
    return expr::ToSqlType(values);
  }

  /// Whether the list's elements take every place, one after another.
  bool Fills(const arrow::Array& list) const {
    const std::span offsets(list.data()->GetValues<int32_t>(1), starts_.size());
    bool fills = offsets.back() - offsets[0] == size();
    Validity(list).ForEach<false>(
        0, list.length(), [&](int64_t row) { fills = fills && offsets[row] == offsets[row + 1]; });
    return fills;
  }

  Vector<uint32_t> RowsOf(int64_t first, Positions places) const {
    if (places.empty()) return {};
    // Each row marks its first place, and the marks are then carried on, all without a branch.
    Vector<uint32_t> rows(places.back() + 1, 0);
    auto row = static_cast<uint32_t>(std::ranges::upper_bound(starts_, first) - starts_.begin());
    rows[0] = row - 1;
    for (; starts_[row] <= first + places.back(); ++row) rows[starts_[row] - first] = row;
    std::partial_sum(rows.begin(), rows.end(), rows.begin(), std::ranges::max);
    return places.size() == rows.size() ? rows : Pick(rows, places);
  }

  /// The first place of each row, and the end.
  Vector<int64_t> starts_;
  Gather input_;
  std::map<int, ArrayPtr> lists_;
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
      const TypePtr usage = columns.erase(column) > 0 ? needed.at(column) : arrow::null();
      expr::AddUsages(*list, expr::UsageOfList(list->type, usage), columns);
    }
    return columns;
  }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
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
      return ChunksOf(std::make_shared<Elements>(std::move(chunk), std::move(lists), keep_empty_));
    });
  }

  Cursor ChunksOf(std::shared_ptr<const Elements> elements) const {
    return [this, elements = std::move(elements), next = int64_t{0}]() mutable -> ChunkPtr {
      if (next == elements->size()) return nullptr;
      const int64_t first = std::exchange(next, std::min(next + kChunkRows, elements->size()));
      const auto gather = [this, elements, first](int column, Positions places, Form form) {
        const Timer timer(*this);
        return elements->Read(column, first, places, form);
      };
      return GatheredChunk(gather, Range(0, next - first));
    };
  }

  void Describe(QueryStep& step) const override {
    std::vector<ExprPtr> lists;
    for (const auto& [column, list] : lists_) lists.push_back(list);
    step.name = "unnest";
    step.detail = ListOf(lists);
  }

  Definitions lists_;
  bool keep_empty_;
};

}  // namespace

NodePtr MakeUnnest(NodePtr input, Definitions lists, bool keep_empty) {
  if (lists.empty()) return input;
  return std::make_unique<Unnest>(std::move(input), std::move(lists), keep_empty);
}

}  // namespace quire::query
