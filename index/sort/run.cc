#include "index/sort/run.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/type.h>

#include "encoding/ordering.h"
#include "format/arrays.h"
#include "format/limits.h"
#include "format/parallel.h"

namespace quire::index {
namespace {

/// The sources of rows are looked up in a table with one entry for this many.
constexpr int64_t kRowsPerHint = 256;

class SortedRows : public arrow::RecordBatchReader {
 public:
  SortedRows(std::shared_ptr<arrow::Schema> schema, std::vector<BatchPtr> batches,
             encoding::Ordering order, int64_t batch_rows)
      : schema_(std::move(schema)),
        batches_(std::move(batches)),
        order_(std::move(order)),
        batch_rows_(batch_rows) {
    for (const BatchPtr& batch : batches_) {
      starts_.push_back(starts_.back() + batch->num_rows());
      hints_.resize((starts_.back() + kRowsPerHint - 1) / kRowsPerHint, starts_.size() - 2);
    }
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(BatchPtr* batch) override {
    if (ready_.empty() && next_rank_ < order_.size()) ARROW_RETURN_NOT_OK(GatherNext());
    *batch = ready_.empty() ? nullptr : std::move(ready_.front());
    if (*batch) ready_.pop_front();
    return {};
  }

 private:
  RowRef Locate(int64_t index) const {
    uint32_t source = hints_[index / kRowsPerHint];
    while (starts_[source + 1] <= index) ++source;
    return {static_cast<uint64_t>(index - starts_[source]), source};
  }

  /// A batch for each thread, so that one wide column cannot leave the others idle.
  arrow::Status GatherNext() {
    const int64_t rows = std::min(order_.size() - next_rank_, batch_rows_ * format::ThreadCount());
    std::vector<RowRef> refs(rows);
    std::vector<RowRefs> lists;
    for (int64_t first = 0; first < rows; first += batch_rows_) {
      lists.push_back(RowRefs(refs).subspan(first, std::min(batch_rows_, rows - first)));
    }
    for (RowRef& ref : refs) ref = Locate(order_.index(next_rank_++));
    ARROW_ASSIGN_OR_RAISE(ready_, GatherBatches(schema_, batches_, lists));
    if (next_rank_ == order_.size()) batches_.clear();
    return {};
  }

  const std::shared_ptr<arrow::Schema> schema_;
  std::vector<BatchPtr> batches_;
  const encoding::Ordering order_;
  const int64_t batch_rows_;
  /// The index of each batch's first row, and the batch of every `kRowsPerHint`th index.
  std::vector<int64_t> starts_ = {0};
  std::vector<uint32_t> hints_;
  int64_t next_rank_ = 0;
  std::deque<BatchPtr> ready_;
};

arrow::Result<encoding::Ordering> OrderOf(const SortPlan& plan, std::span<KeyedRows> parts) {
  std::vector<int64_t> starts = {0};
  for (const KeyedRows& part : parts) starts.push_back(starts.back() + part.batch->num_rows());
  ARROW_ASSIGN_OR_RAISE(const auto room,
                        format::Allocate(starts.back() * sizeof(std::string_view)));
  const std::span keys(room->mutable_data_as<std::string_view>(), starts.back());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(parts), [&](int64_t i) {
    if (!parts[i].keys.data) {
      ARROW_ASSIGN_OR_RAISE(parts[i].keys, EncodeSortKeys(*parts[i].batch, plan.columns));
    }
    const format::ValuesView own = parts[i].key_view();
    for (int64_t row = 0; row < own.count; ++row) keys[starts[i] + row] = own.bytes(row);
    return arrow::Status::OK();
  }));
  return encoding::Ordering::OfStrings(keys);
}

}  // namespace

int64_t BatchBytes(const arrow::RecordBatch& batch) {
  // What Arrow allocates to describe one array.
  constexpr int64_t kArrayBytes = 400;
  int64_t bytes = 0;
  for (const auto& column : batch.columns()) bytes += kArrayBytes + format::ShreddedBytes(*column);
  return bytes;
}

int64_t SortingBytes(const SortPlan& plan, const arrow::RecordBatch& batch) {
  // Beside its key, a row takes a view of that, and two `SortItem`s.
  constexpr int64_t kBytesPerRow = 52;
  int64_t bytes = batch.num_rows() * kBytesPerRow;
  for (const SortColumn& key : plan.columns)
    bytes += batch.num_rows() + format::ShreddedBytes(*batch.column(key.column));
  return bytes;
}

arrow::Result<RunPtr> SortRows(const SortPlan& plan, std::vector<KeyedRows> parts) {
  ARROW_ASSIGN_OR_RAISE(encoding::Ordering order, OrderOf(plan, parts));
  std::vector<BatchPtr> batches;
  int64_t size_bytes = 0;
  for (KeyedRows& part : parts) {
    batches.push_back(std::move(part.batch));
    size_bytes += part.size_bytes;
  }
  const int64_t row_bytes = 1 + size_bytes / std::max<int64_t>(1, order.size());
  // A power of two, so that batches end where the writer's blocklets do.
  const auto batch_rows = static_cast<int64_t>(std::bit_floor(
      std::clamp<uint64_t>(plan.batch_bytes / row_bytes, 1, format::kMaxBlockletRows)));
  return std::make_shared<SortedRows>(plan.schema, std::move(batches), std::move(order),
                                      batch_rows);
}

arrow::Result<std::deque<BatchPtr>> GatherBatches(const std::shared_ptr<arrow::Schema>& schema,
                                                  std::span<const BatchPtr> sources,
                                                  std::span<const RowRefs> lists) {
  const int64_t count = std::ssize(lists);
  std::vector<arrow::ArrayDataVector> columns(count, arrow::ArrayDataVector(schema->num_fields()));
  ARROW_RETURN_NOT_OK(format::ParallelFor(count * schema->num_fields(), [&](int64_t task) {
    const auto column = static_cast<int>(task / count);
    const RowRefs rows = lists[task % count];
    std::vector<const arrow::ArrayData*> arrays;
    arrays.reserve(sources.size());
    for (const BatchPtr& source : sources) arrays.push_back(source->column_data()[column].get());
    const arrow::Field& field = *schema->field(column);
    const arrow::Status status =
        Gather(field.type(), arrays, rows).Value(&columns[task % count][column]);
    if (status.ok() || (status.IsCapacityError() && rows.size() > 1)) return arrow::Status::OK();
    return status.WithMessage("column '", field.name(), "': ", status.message());
  }));
  std::deque<BatchPtr> batches;
  for (int64_t i = 0; i < count; ++i) {
    if (std::find(columns[i].begin(), columns[i].end(), nullptr) == columns[i].end()) {
      batches.push_back(
          arrow::RecordBatch::Make(schema, std::ssize(lists[i]), std::move(columns[i])));
      continue;
    }
    const RowRefs halves[] = {lists[i].first(lists[i].size() / 2),
                              lists[i].subspan(lists[i].size() / 2)};
    ARROW_ASSIGN_OR_RAISE(const auto smaller, GatherBatches(schema, sources, halves));
    batches.insert(batches.end(), smaller.begin(), smaller.end());
  }
  return batches;
}

}  // namespace quire::index
