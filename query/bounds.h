#pragma once

#include <span>

#include <arrow/result.h>

#include "format/statistics.h"
#include "query/arrays.h"

namespace quire::query {

/// Whether a column of `type` is stored as the very numbers that its `SqlType` holds.
bool StoredAsInSql(const TypePtr& type);

/// The lower or upper bound in each of `statistics`, as the `SqlType` of a column written as
/// `type`; NULL where there are no values. Null if the statistics of that type give none or, with
/// `exact`, if a bound may not be one of the values.
arrow::Result<ArrayPtr> BoundValues(const TypePtr& type,
                                    std::span<const format::Statistics> statistics, bool upper,
                                    bool exact);

}  // namespace quire::query
