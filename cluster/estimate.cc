#include "cluster/estimate.h"

#include <algorithm>
#include <limits>

#include "query/role.h"
#include "query/scan_node.h"

namespace quire::cluster {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::infinity();
/// Where values repeat this often in one row group, the others are taken to have the same ones.
constexpr double kRepeats = 16;

/// Judges by the first row group.
arrow::Result<double> DistinctInScan(const query::ScanNode& scan, int column) {
  const auto path = scan.PathOf(column);
  const auto parts = scan.snapshot().parts();
  if (!path || path->size() != 1 || parts.empty()) return kUnknown;
  const std::optional<int> stored = parts[0]->FileColumn(path->front());
  if (!stored) return kUnknown;
  ARROW_ASSIGN_OR_RAISE(const auto segment, parts[0]->segment());
  ARROW_ASSIGN_OR_RAISE(const format::ColumnInfo* info, segment->column(*stored));
  if (info->chunks.size() != 1 || info->chunks[0].empty()) return kUnknown;
  const format::ChunkInfo& chunk = info->chunks[0][0];
  const format::Statistics& known = chunk.statistics;
  double distinct = chunk.num_codes() > 0 ? chunk.num_codes() : kUnknown;
  if (known.min_key <= known.max_key)
    distinct = std::min(distinct, 1.0 + (known.max_key - known.min_key));
  const double rows = segment->footer().row_groups[0].rows();
  return distinct * kRepeats <= rows ? distinct : distinct * scan.EstimateRows() / rows;
}

arrow::Result<double> DistinctInColumn(const query::Node& node, int column) {
  if (const auto* scan = dynamic_cast<const query::ScanNode*>(&node))
    return DistinctInScan(*scan, column);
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
