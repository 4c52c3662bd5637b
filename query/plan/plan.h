#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "query/budget.h"
#include "query/node.h"
#include "reader/expression/binder.h"
#include "reader/snapshot.h"

namespace quire::query {

struct NamedColumn {
  std::string name;
  ExprPtr value;
};

/// Steps that have not run yet, and which of their columns make the result.
struct Plan {
  NodePtr root;
  /// Each value is a plain column of `root`.
  std::vector<NamedColumn> columns;
};

using Sources = std::map<std::string, std::shared_ptr<const reader::Snapshot>>;

/// Plans one SELECT statement. `budget` must outlive the plan.
arrow::Result<Plan> MakePlan(std::string_view sql, const Sources& sources,
                             expr::Parameters parameters, Budget& budget);

}  // namespace quire::query
