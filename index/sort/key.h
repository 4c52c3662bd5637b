#pragma once

#include <span>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/values.h"

/// The multi-dimensional key: some columns of a row as one byte string that sorts as SQL's ORDER BY
/// does. NaN is the greatest number and -0.0 equals 0.0. spec/sort.md gives the bytes.
namespace quire::index {

/// One part of the key: a top-level column.
struct SortColumn {
  int column = 0;
  bool descending = false;
  bool nulls_first = false;
};

/// Refuses, by name, a column that is not flat. Dictionary, run-end and extension types count as
/// their values.
arrow::Status CheckSortColumns(const arrow::Schema& schema, std::span<const SortColumn> columns);

/// The key of each row. A key depends on the row's values alone, so the keys of different batches,
/// files and machines can be compared, as unsigned bytes.
arrow::Result<format::Values> EncodeSortKeys(const arrow::RecordBatch& batch,
                                             std::span<const SortColumn> columns);

}  // namespace quire::index
