#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "query/budget.h"
#include "query/node.h"

/// The steps that plans are made of, besides scans and groupings. A budget must outlive its steps.
namespace quire::query {

/// One row of no columns.
NodePtr MakeSingleRow();

/// Keeps the rows where `predicate` is true. Each of its ANDed terms goes as far down as it can.
arrow::Result<NodePtr> MakeFilter(NodePtr input, const ExprPtr& predicate);

/// What new columns hold, by their numbers.
using Definitions = std::map<int, ExprPtr>;

/// `expr` with defined columns replaced by their definitions.
arrow::Result<ExprPtr> Substitute(const ExprPtr& expr, const Definitions& definitions);
/// Whether `node` has every column that `expr` uses.
bool CanEvaluate(const Node& node, const expr::Expr& expr);

/// Adds computed columns, of the `SqlType` of their definitions. With several `variants`, which
/// define the same columns, each row comes out once for each.
NodePtr MakeProject(NodePtr input, std::vector<Definitions> variants);

/// Repeats each row for the elements of its lists, which go side by side, the shorter ones padded
/// with NULL. `keep_empty` keeps one row where there are no elements.
NodePtr MakeUnnest(NodePtr input, Definitions lists, bool keep_empty);

/// Pairs the rows for which `condition`, which may be null, is true. Equalities between the sides,
/// here or in a filter above, become keys. `keep_left` also keeps left rows without a match.
arrow::Result<NodePtr> MakeJoin(NodePtr left, NodePtr right, const ExprPtr& condition,
                                bool keep_left, Budget& budget);

struct OrderKey {
  ExprPtr expr;
  bool descending = false;
  bool nulls_first = false;
};

/// Orders rows by `keys`, then by the input's tie-breakers, then as they came. Drops the first
/// `offset`, and ends after `limit` more.
arrow::Result<NodePtr> MakeOrdered(NodePtr input, std::vector<OrderKey> keys, int64_t offset,
                                   std::optional<int64_t> limit, Budget& budget);

}  // namespace quire::query
