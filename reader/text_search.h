#pragma once

#include <arrow/result.h>

#include "index/text/matcher.h"
#include "reader/index_filter.h"
#include "reader/part_reader.h"

/// Text indexes as a snapshot sees them. A text column is named by the path to its string leaf: a
/// column of the snapshot, and then children through structs and lists.
namespace quire::reader {

/// Readies `query` for one row group: from its index if it has a usable one, or else by reading
/// its text, on all cores.
arrow::Result<index::text::Matcher> OpenMatcher(const PartReader& part, int row_group,
                                                const format::FieldPath& path,
                                                const index::text::Query& query, bool scored);

/// The first steps of `path`, which go through structs alone and so name a field that can be read.
arrow::Result<format::FieldPath> ReadablePart(const expr::Columns& columns,
                                              const format::FieldPath& path);

/// What a text index says of a test that is a `match`, or implies one.
arrow::Result<IndexAnswer> AskTextIndex(const Predicate& test, const FilterSite& site);

}  // namespace quire::reader
