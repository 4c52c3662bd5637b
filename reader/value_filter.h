#pragma once

#include <span>

#include <arrow/result.h>

#include "reader/chunk_reader.h"
#include "reader/index_filter.h"

/// Between the scan and the value index, which holds codes where the column's pages do.
namespace quire::reader {

/// No answer if the leaf has no value index, or so many rows pass that a scan is cheaper.
arrow::Result<IndexAnswer> AskValueIndex(const expr::ColumnFilter& filter, const FilterSite& site);

/// `blocklets` hold the values of `chunk`.
arrow::Status VerifyValueIndex(const format::StoredIndex& index, const ChunkReader& chunk,
                               std::span<const format::LeafData> blocklets);

}  // namespace quire::reader
