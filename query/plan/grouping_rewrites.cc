#include "query/plan/grouping_rewrites.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "reader/expression/function.h"

namespace quire::query {
namespace {

/// Terms are compared in pairs, so only this many are.
constexpr size_t kMaxComparedTerms = 256;
/// A first grouping stays in the cache, and leaves this few rows to the second.
constexpr double kMaxFirstGroups = 1 << 15;
constexpr double kMinRowsPerFirstGroup = 64;

/// Whether it is a call that computes all of its arguments in every row.
bool IsEager(const expr::Expr& value) {
  return value.kind == expr::Kind::kCall && !value.kernel->traits().lazy;
}

bool IsAmong(const expr::Expr& value, const std::vector<ExprPtr>& values) {
  return std::ranges::any_of(values, [&](const ExprPtr& other) { return Equal(*other, value); });
}

void FindRepeats(const ExprPtr& term, std::vector<ExprPtr>& seen, std::vector<ExprPtr>& repeats) {
  if (!IsEager(*term) || seen.size() == kMaxComparedTerms) return;
  if (IsAmong(*term, seen)) {
    if (!IsAmong(*term, repeats)) repeats.push_back(term);
    return;
  }
  seen.push_back(term);
  for (const ExprPtr& argument : term->args) FindRepeats(argument, seen, repeats);
}

/// Whether nothing can tell apart values that share a group, as it can -0.0 and 0.0.
bool GroupsExactly(const TypePtr& type) {
  const arrow::Type::type id = expr::SqlType(type)->id();
  return type->id() != arrow::Type::EXTENSION &&
         (arrow::is_integer(id) || arrow::is_temporal(id) || id == arrow::Type::STRING);
}

/// What is computed from text with few values is already computed once for each.
bool IsComputedFromNumbers(const GroupKey& key) {
  ColumnSet columns;
  AddColumns(*key.value, columns);
  return key.value->kind == expr::Kind::kCall &&
         std::ranges::any_of(columns, [](const auto& column) {
           return expr::SqlType(column.second)->id() != arrow::Type::STRING;
         });
}

}  // namespace

arrow::Result<NodePtr> ComputeSharedTerms(NodePtr input, std::vector<Aggregate>& aggregates,
                                          Planner& planner) {
  std::vector<ExprPtr> seen;
  std::vector<ExprPtr> repeats;
  for (size_t i = 0; i < aggregates.size(); ++i) {
    const ExprPtr& argument = aggregates[i].argument;
    // The grouping itself computes the argument of an average once.
    if (argument && (i == 0 || argument != aggregates[i - 1].argument))
      FindRepeats(argument, seen, repeats);
  }
  if (repeats.empty()) return input;
  Definitions shared;
  std::vector<ExprPtr> columns;
  for (const ExprPtr& term : repeats) {
    columns.push_back(planner.NewColumn(expr::SqlType(term->type), expr::ToString(*term)));
    shared.emplace(columns.back()->index, term);
  }
  const auto to_column = [&](const ExprPtr& term) -> ExprPtr {
    if (!IsEager(*term)) return term;
    for (size_t i = 0; i < repeats.size(); ++i) {
      if (Equal(*repeats[i], *term)) return columns[i];
    }
    return nullptr;
  };
  std::map<ExprPtr, ExprPtr> rewritten = {{nullptr, nullptr}};
  for (Aggregate& aggregate : aggregates) {
    const auto [argument, is_new] = rewritten.try_emplace(aggregate.argument);
    if (is_new)
      ARROW_RETURN_NOT_OK(expr::Rewrite(aggregate.argument, to_column).Value(&argument->second));
    aggregate.argument = argument->second;
  }
  return MakeProject(std::move(input), {std::move(shared)});
}

arrow::Result<NodePtr> GroupByInputs(NodePtr input, std::vector<GroupKey>& keys,
                                     std::vector<Aggregate>& aggregates, Planner& planner) {
  const ScanNode* scan = input->Spine();

  if (scan == nullptr || std::ranges::none_of(keys, IsComputedFromNumbers) ||
      std::ranges::any_of(aggregates, &Aggregate::distinct)) {
    return input;
  }
  ColumnSet columns;
  for (const GroupKey& key : keys) AddColumns(*key.value, columns);
  double groups = 1;
  for (const auto& [column, type] : columns) {
    if (!GroupsExactly(type)) return input;
    ARROW_ASSIGN_OR_RAISE(const double values, scan->EstimateDistinct(column));
    groups *= values;
  }
  if (groups > kMaxFirstGroups ||
      groups * kMinRowsPerFirstGroup > static_cast<double>(scan->EstimateRows())) {
    return input;
  }

  std::vector<GroupKey> first_keys;
  Definitions grouped;
  const auto to_key = [&](const ExprPtr& term) -> ExprPtr {
    if (term->kind != expr::Kind::kColumn) return nullptr;
    ExprPtr& column = grouped[term->index];
    if (!column) {
      column = planner.NewColumn(expr::SqlType(term->type), term->name);
      first_keys.push_back({column, term});
    }
    return column;
  };
  for (GroupKey& key : keys)
    ARROW_RETURN_NOT_OK(expr::Rewrite(key.value, to_key).Value(&key.value));
  std::vector<Aggregate> partials = aggregates;
  for (size_t i = 0; i < aggregates.size(); ++i) {
    ExprPtr& column = partials[i].column;
    column = planner.NewColumn(expr::SqlType(column->type), column->name);
    aggregates[i] = aggregates[i].Merging(column);
  }
  return MakeGroup(std::move(input), std::move(first_keys), std::move(partials), planner.budget());
}

}  // namespace quire::query
