#pragma once

#include <cstdint>
#include <vector>

#include <arrow/result.h>

#include "query/node.h"

namespace quire::cluster {

/// About how many combinations of `values` the rows of `node` have, rather more than less. It reads
/// only metadata, so all ranks get the same number.
arrow::Result<double> EstimateDistinct(const query::Node& node,
                                       const std::vector<query::ExprPtr>& values);

}  // namespace quire::cluster
