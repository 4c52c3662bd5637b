#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include <arrow/record_batch.h>
#include <arrow/result.h>

#include "index/sort/gather.h"
#include "index/sort/key.h"

/// A run is a stream of rows in the order of their keys.
namespace quire::index {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using RunPtr = std::shared_ptr<arrow::RecordBatchReader>;

/// What all the runs of one sort share.
struct SortPlan {
  std::shared_ptr<arrow::Schema> schema;
  std::vector<SortColumn> columns;
  /// About how large the batches of a run are.
  int64_t batch_bytes = 0;
};

/// Rows that wait to be sorted.
struct KeyedRows {
  BatchPtr batch;
  /// For `batch`, from `first_key` on.
  format::Values keys;
  int64_t first_key = 0;
  int64_t size_bytes = 0;

  format::ValuesView key_view() const { return keys.view().Slice(first_key, batch->num_rows()); }
};

/// About how much memory the batch takes, or a copy of its rows.
int64_t BatchBytes(const arrow::RecordBatch& batch);

/// What sorting the batch will take beside the batch itself.
int64_t SortingBytes(const SortPlan& plan, const arrow::RecordBatch& batch);

/// Sorts on all cores; rows with equal keys keep the order of `parts`. It encodes the keys of the
/// parts that have none. The rows are copied only as the run is read.
arrow::Result<RunPtr> SortRows(const SortPlan& plan, std::vector<KeyedRows> parts);

/// Copies each list of rows into one batch, or into several where one cannot hold them.
arrow::Result<std::deque<BatchPtr>> GatherBatches(const std::shared_ptr<arrow::Schema>& schema,
                                                  std::span<const BatchPtr> sources,
                                                  std::span<const RowRefs> lists);

/// One run from several; ties go to the earlier. It holds a batch of each and about `step_bytes`.
RunPtr MergeRuns(SortPlan plan, std::vector<RunPtr> runs, int64_t step_bytes);

}  // namespace quire::index
