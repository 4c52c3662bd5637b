#pragma once

#include <optional>
#include <span>

#include <arrow/result.h>

#include "quire/table.h"
#include "writer/table/draft.h"

namespace quire::writer {

/// `Table::Append` for batches that each have one of `schemas`. Given `last_sequence`, they are
/// those of the sequence numbers from `options.sequence` to that one.
arrow::Result<Change> AppendRows(const StorePtr& store, std::span<const SchemaPtr> schemas,
                                 const BatchSource& rows, const AppendOptions& options,
                                 std::optional<int64_t> last_sequence = {});

}  // namespace quire::writer
