#pragma once

#include <memory>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "quire/table.h"
#include "writer/table/transaction.h"

/// How a table's columns change.
namespace quire::writer {

/// Adds and widens columns until `table` can hold rows of `incoming`. Returns the id of each of
/// the incoming columns. Follow it with `AdaptSegments`.
arrow::Result<std::vector<uint32_t>> MergeColumns(Manifest& table, const arrow::Schema& incoming);

/// Makes segments that were described under the column types of `before` fit those of `table`.
/// Fails if one holds a time that the table's finer unit cannot.
arrow::Status AdaptSegments(const StorePtr& store, const Manifest& before, const Manifest& table,
                            std::vector<SegmentEntryPtr>& segments);

/// Takes away its columns, roles and segments.
void ClearTable(Manifest& table);
arrow::Status AlterColumns(Manifest& table, const AlterOptions& options);
/// Whether the segment still stores a column that the table has dropped.
bool HasDroppedColumn(const Manifest& table, const SegmentEntry& segment);

}  // namespace quire::writer
