#pragma once

#include <span>

#include "query/scan_node.h"

namespace quire::query {

/// Makes `column` SQL's `score()`: the sum of the scores of those `match` calls in `where` that
/// hold in the row and are not negated. They must all search columns of one of `scans`.
arrow::Status AddScore(int column, const ExprPtr& where, std::span<ScanNode* const> scans);

}  // namespace quire::query
