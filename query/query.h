#pragma once

#include <memory>
#include <string_view>

#include "query/plan/plan.h"
#include "quire/query.h"

/// The two halves of `quire::Query`, between which a plan may be changed.
namespace quire::query {

struct PlannedQuery {
  std::unique_ptr<Budget> budget;
  Plan plan;

  /// The columns of the root that make the result.
  ColumnSet ResultColumns() const;
};

/// `named` adds to the parameters of `options`.
arrow::Result<PlannedQuery> PlanQuery(const Source& source, std::string_view sql,
                                      const QueryOptions& options, expr::Parameters named = {});

/// Runs the plan as its rows are read.
std::shared_ptr<QueryResult> MakeResult(PlannedQuery query);

}  // namespace quire::query
