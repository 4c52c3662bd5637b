#pragma once

#include <vector>

#include <arrow/result.h>

#include "query/group/group.h"
#include "query/plan/planner.h"

/// Steps to put below a grouping so that less is computed. Each returns its new input, and changes
/// the keys and aggregates to match.
namespace quire::query {

/// Computes what the arguments of several aggregates have in common only once.
arrow::Result<NodePtr> ComputeSharedTerms(NodePtr input, std::vector<Aggregate>& aggregates,
                                          Planner& planner);

/// Where keys are computed from columns with few values, such as the year and month of a
/// date, groups by those first.
arrow::Result<NodePtr> GroupByInputs(NodePtr input, std::vector<GroupKey>& keys,
                                     std::vector<Aggregate>& aggregates, Planner& planner);

}  // namespace quire::query
