#include "cluster/estimate.h"

#include <algorithm>
#include <limits>

#include "query/role.h"
#include "query/scan_node.h"

namespace quire::cluster {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::infinity();

arrow::Result<double> DistinctInColumn(const query::Node& node, int column) {
  if (const auto* scan = dynamic_cast<const query::ScanNode*>(&node))
    return scan->EstimateDistinct(column);
  for (const query::GroupKey& key : node.role().keys) {
    if (key.column->index == column) return EstimateDistinct(*node.inputs()[0], {key.value});
  }
  for (const query::NodePtr& input : node.inputs()) {
    if (input->Provides(column)) return DistinctInColumn(*input, column);
  }
  return kUnknown;
}

}  // namespace

arrow::Result<double> EstimateDistinct(const query::Node& node,
                                       const std::vector<query::ExprPtr>& values) {
  query::ColumnSet columns;
  for (const query::ExprPtr& value : values) query::AddColumns(*value, columns);
  double combinations = 1;
  for (const auto& [column, type] : columns) {
    ARROW_ASSIGN_OR_RAISE(const double distinct, DistinctInColumn(node, column));
    combinations *= std::max(distinct, 1.0);
  }
  return std::min<double>(combinations, node.EstimateRows());
}

}  // namespace quire::cluster
