#pragma once

#include <vector>

#include <arrow/result.h>

#include "format/statistics.h"
#include "reader/chunk_reader.h"
#include "reader/expression/column_filter.h"
#include "reader/row_filter.h"

/// Filters that run on the encoded pages of one column. The `ColumnFilter` must outlive them.
namespace quire::reader {

/// How many of the slots that statistics describe pass.
format::Coverage Cover(const format::Statistics& statistics, const expr::ColumnFilter& filter);

/// The codes of the dictionary entries that pass, from the pages that can hold any.
arrow::Result<std::vector<format::KeyRange>> PassingCodes(const ChunkReader& chunk,
                                                          const expr::ColumnFilter& filter);

/// Exact for a leaf with one slot in each row. For others it only drops pages where none passes.
arrow::Result<RowFilterPtr> FilterPages(const ChunkReader& chunk, const expr::ColumnFilter& filter);

/// Makes one filter of those terms of an AND that test the same numbers or codes, as both ends of a
/// range do, or columns that share a stream.
void JoinPageFilters(std::vector<RowFilterPtr>& terms);

}  // namespace quire::reader
