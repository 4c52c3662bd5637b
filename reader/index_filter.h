#pragma once

#include <arrow/result.h>

#include "reader/predicate.h"

namespace quire::reader {

/// What an index of the row group can say of one test.
struct IndexAnswer {
  /// Null if there is no index for it, or a scan is cheaper.
  RowFilterPtr filter;
  /// If false, the rows are only candidates.
  bool exact = false;
};

arrow::Result<IndexAnswer> AskIndexes(const Predicate& test, const FilterSite& site);

}  // namespace quire::reader
