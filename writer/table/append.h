#pragma once

#include <span>

#include <arrow/result.h>

#include "quire/table.h"
#include "writer/table/draft.h"

namespace quire::writer {

/// `Table::Append` for batches that each have one of `schemas`.
arrow::Result<Change> AppendRows(const StorePtr& store, std::span<const SchemaPtr> schemas,
                                 const BatchSource& rows, const AppendOptions& options);

}  // namespace quire::writer
