#pragma once

#include <string>
#include <vector>

#include <arrow/result.h>

#include "cluster/exchange.h"
#include "cluster/share.h"
#include "query/query.h"

namespace quire::cluster {

/// The steps of a query that make one stage.
struct Fragment {
  /// What its main step does, such as `group`.
  std::string name;
  int stride = 1;
  NodePtr root;
  std::vector<Edge> inputs;
  /// The step that reads each of those.
  std::vector<Received*> receivers;
  Shipment shipment;
};

/// Cuts a plan into stages for `slots` ranks, and takes its steps. The last stage has one
/// partition, whose root gives the plan's rows in the plan's order. `running` must outlive the
/// steps.
arrow::Result<std::vector<Fragment>> CutPlan(query::PlannedQuery& query, int slots,
                                             const ClusterOptions& options, const Running& running);

}  // namespace quire::cluster
