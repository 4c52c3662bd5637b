#include "query/plan/grouping.h"

#include <arrow/scalar.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "format/leaf.h"
#include "query/plan/grouping_rewrites.h"

namespace quire::query {
namespace {

struct AggregateFunction {
  std::string_view name;
  FoldKind kind;
  /// Whether the sum is divided by the count.
  bool averages = false;
  /// Whether the argument is a condition.
  bool logical = false;
};

constexpr AggregateFunction kFunctions[] = {
    {"count_star", FoldKind::kCountRows},
    {"count", FoldKind::kCount},
    {"sum", FoldKind::kSum},
    {"min", FoldKind::kMin},
    {"max", FoldKind::kMax},
    {"avg", FoldKind::kSum, true},
    {"mean", FoldKind::kSum, true},
    {"count_if", FoldKind::kSum, false, true},
    {"bool_and", FoldKind::kMin, false, true},
    {"bool_or", FoldKind::kMax, false, true},
};

const AggregateFunction* FindAggregate(std::string_view name) {
  const auto* found = std::ranges::find(kFunctions, name, &AggregateFunction::name);
  return found == std::end(kFunctions) ? nullptr : found;
}

/// Groups hold values in their `SqlType`. An extension type over that very type, or over bytes as a
/// UUID is, can stay.
TypePtr GroupedType(const TypePtr& type) {
  TypePtr sql_type = expr::SqlType(type);
  const TypePtr storage = format::Unwrap(type);
  const bool stays =
      type->id() == arrow::Type::EXTENSION &&
      (storage->Equals(*sql_type) || storage->id() == arrow::Type::FIXED_SIZE_BINARY);
  return stays ? type : sql_type;
}

}  // namespace

bool Grouping::IsAggregate(const expr::Node& node) {
  return node.kind == expr::NodeKind::kCall && FindAggregate(node.name) != nullptr;
}

bool Grouping::Aggregates(const expr::Expr& value) const {
  const std::vector<int> columns = expr::ColumnsOf(value);
  return std::ranges::any_of(aggregates_, [&](const Aggregate& aggregate) {
    return std::ranges::binary_search(columns, aggregate.column->index);
  });
}

arrow::Result<ExprPtr> Grouping::BindArgument(const expr::Node& call, const expr::Scope& scope) {
  const AggregateFunction& function = *FindAggregate(call.name);
  const bool counts = function.kind == FoldKind::kCount || function.kind == FoldKind::kCountRows;
  if (call.args.size() > 1 || (call.args.empty() && !counts)) {
    return planner_.Error(call.position, fmt::format("{} takes one argument", call.name));
  }
  ExprPtr argument;
  if (!call.args.empty()) {
    ARROW_ASSIGN_OR_RAISE(argument, function.logical ? planner_.BindCondition(*call.args[0], scope)
                                                     : planner_.Bind(*call.args[0], scope));
    const arrow::Type::type type = expr::SqlType(argument->type)->id();
    if (function.kind == FoldKind::kSum && (type == arrow::Type::BOOL || type == arrow::Type::NA)) {
      ARROW_ASSIGN_OR_RAISE(argument, expr::MakeCast(argument, arrow::int8()));
    }
  }
  if (!call.filter) return argument;
  ARROW_ASSIGN_OR_RAISE(const auto filter, planner_.BindCondition(*call.filter, scope));
  ARROW_ASSIGN_OR_RAISE(const auto null, expr::MakeLiteral(arrow::MakeNullScalar(arrow::null())));
  return expr::MakeCall("case", {filter, argument ? argument : expr::MakeAnd({}), null});
}

arrow::Result<ExprPtr> Grouping::Fold(const expr::Node& call, FoldKind kind,
                                      const ExprPtr& argument) {
  const bool is_extreme = kind == FoldKind::kMin || kind == FoldKind::kMax;
  const bool distinct = call.distinct && argument && !is_extreme;
  for (const Aggregate& known : aggregates_) {
    if (known.kind != kind || known.distinct != distinct) continue;
    if (!argument || Equal(*known.argument, *argument)) return known.column;
  }
  const TypePtr type = FoldType(kind, argument ? argument->type : nullptr);
  if (!type || (distinct && !Cells::Supports(argument->type))) {
    const std::string name = expr::TypeName(argument->type);
    const bool is_text = arrow::is_binary_like(expr::SqlType(argument->type)->id());
    return is_text ? planner_.Error(call.position,
                                    fmt::format("{} needs numbers, not {}", call.name, name))
                   : planner_.Unsupported(call.position, fmt::format("{} of {}", call.name, name));
  }
  const std::string_view function = kind == FoldKind::kSum     ? "sum"
                                    : kind == FoldKind::kCount ? "count"
                                                               : std::string_view(call.name);
  const std::string name = argument ? fmt::format("{}({}{})", function, distinct ? "distinct " : "",
                                                  expr::ToString(*argument))
                                    : "count(*)";
  ExprPtr column = planner_.NewColumn(is_extreme ? GroupedType(argument->type) : type, name);
  aggregates_.push_back({column, kind, argument, distinct});
  return column;
}

arrow::Result<ExprPtr> Grouping::AddAggregate(const expr::Node& call, const expr::Scope& scope) {
  const AggregateFunction& function = *FindAggregate(call.name);
  ARROW_ASSIGN_OR_RAISE(const auto argument, BindArgument(call, scope));
  if (!argument) return Fold(call, FoldKind::kCountRows, nullptr);
  if (Aggregates(*argument)) return planner_.Error(call.position, "aggregates cannot be nested");
  if (function.kind == FoldKind::kCountRows) return Fold(call, FoldKind::kCount, argument);
  ARROW_ASSIGN_OR_RAISE(auto value, Fold(call, function.kind, argument));
  if (!function.averages) return value;
  ARROW_ASSIGN_OR_RAISE(auto count, Fold(call, FoldKind::kCount, argument));
  ARROW_ASSIGN_OR_RAISE(value, expr::MakeCast(value, arrow::float64()));
  return expr::MakeCall("/", {std::move(value), std::move(count)});
}

arrow::Status Grouping::AddKey(int position, const ExprPtr& value) {
  if (!Cells::Supports(value->type)) {
    return planner_.Unsupported(position, "grouping by " + expr::TypeName(value->type));
  }
  if (std::ranges::none_of(keys_, [&](const GroupKey& key) { return Equal(*key.value, *value); })) {
    keys_.push_back({planner_.NewColumn(GroupedType(value->type), expr::ToString(*value)), value});
  }
  return arrow::Status::OK();
}

arrow::Result<ExprPtr> Grouping::Lift(const ExprPtr& value, const Definitions& later,
                                      ExprPtr& ungrouped) const {
  return expr::Rewrite(value, [&](const ExprPtr& node) -> ExprPtr {
    // Functions may have been bound to the value of a constant, so it stays one.
    if (node->kind == expr::Kind::kLiteral) return node;
    for (const GroupKey& key : keys_) {
      if (Equal(*key.value, *node)) return key.column;
    }
    if (node->kind == expr::Kind::kColumn && !later.contains(node->index) && !Aggregates(*node)) {
      ungrouped = node;
    }
    return nullptr;
  });
}

arrow::Result<NodePtr> Grouping::Above(NodePtr input) {
  std::vector<GroupKey> keys = keys_;
  std::vector<Aggregate> aggregates = aggregates_;
  ARROW_ASSIGN_OR_RAISE(input, ComputeSharedTerms(std::move(input), aggregates, planner_));
  ARROW_ASSIGN_OR_RAISE(input, GroupByInputs(std::move(input), keys, aggregates, planner_));
  return MakeGroupWithDistinct(std::move(input), std::move(keys), std::move(aggregates),
                               planner_.next_column(), planner_.budget());
}

}  // namespace quire::query
