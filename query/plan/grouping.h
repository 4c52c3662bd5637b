#pragma once

#include <vector>

#include <arrow/result.h>

#include "query/group/group.h"
#include "query/plan/planner.h"

namespace quire::query {

/// The keys and aggregates of one GROUP BY or DISTINCT, gathered as its SELECT is bound.
class Grouping {
 public:
  explicit Grouping(Planner& planner) : planner_(planner) {}

  static bool IsAggregate(const expr::Node& node);

  bool empty() const { return keys_.empty() && aggregates_.empty(); }
  const std::vector<Aggregate>& aggregates() const { return aggregates_; }
  /// Whether `value` uses one of its aggregates.
  bool Aggregates(const expr::Expr& value) const;

  /// The value of a call for which `IsAggregate` holds, in terms of the grouping's columns.
  arrow::Result<ExprPtr> AddAggregate(const expr::Node& call, const expr::Scope& scope);
  arrow::Status AddKey(int position, const ExprPtr& value);

  /// `value` in terms of the grouping's columns. Any other column that it still uses, unless
  /// `later` defines it, is put in `ungrouped`.
  arrow::Result<ExprPtr> Lift(const ExprPtr& value, const Definitions& later,
                              ExprPtr& ungrouped) const;

  arrow::Result<NodePtr> Above(NodePtr input);

 private:
  arrow::Result<ExprPtr> BindArgument(const expr::Node& call, const expr::Scope& scope);
  arrow::Result<ExprPtr> Fold(const expr::Node& call, FoldKind kind, const ExprPtr& argument);

  Planner& planner_;
  std::vector<GroupKey> keys_;
  std::vector<Aggregate> aggregates_;
};

}  // namespace quire::query
