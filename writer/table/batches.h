#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/sort_key.h"
#include "quire/writer.h"

/// The steps that rows pass on their way into a segment.
namespace quire::writer {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
/// Gives the next batch, or null at the end.
using BatchSource = std::function<arrow::Result<BatchPtr>()>;

/// Lets go of each batch as it gives it.
BatchSource SourceOf(std::vector<BatchPtr> batches);

/// The rows of `batch` in a schema that has taken its columns in.
arrow::Result<BatchPtr> ConformBatch(const arrow::RecordBatch& batch,
                                     const std::shared_ptr<arrow::Schema>& schema);

/// Sorts stably, within the memory that `sizes` gives a writer.
arrow::Result<BatchSource> Sorted(BatchSource rows, const std::shared_ptr<arrow::Schema>& schema,
                                  const std::vector<format::SortKey>& sort,
                                  const WriteOptions& sizes);

}  // namespace quire::writer
