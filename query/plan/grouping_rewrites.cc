#include "query/plan/grouping_rewrites.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "query/bounds.h"
#include "reader/expression/function.h"

namespace quire::query {
namespace {

/// Terms are compared in pairs, so only this many are.
constexpr size_t kMaxComparedTerms = 256;
/// A first grouping stays in the cache, and leaves this few rows to the second.
constexpr double kMaxFirstGroups = 1 << 14;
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

/// How many values a column of the scan can have; a great many if that is not known.
arrow::Result<double> PossibleValues(const ScanNode& scan, int column, const TypePtr& type) {
  const arrow::Type::type id = expr::SqlType(type)->id();
  if ((!arrow::is_integer(id) && id != arrow::Type::DATE32) || !StoredAsInSql(type)) return 0x1p64;
  ARROW_ASSIGN_OR_RAISE(const auto statistics, scan.ExactStatistics(column));
  return statistics ? static_cast<double>(statistics->max_key - statistics->min_key) + 1 : 0x1p64;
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
  const auto is_computed = [](const GroupKey& key) { return key.value->kind == expr::Kind::kCall; };
  if (scan == nullptr || std::ranges::none_of(keys, is_computed) ||
      std::ranges::any_of(aggregates, &Aggregate::distinct)) {
    return input;
  }
  ColumnSet columns;
  for (const GroupKey& key : keys) AddColumns(*key.value, columns);
  double groups = 1;
  for (const auto& [column, type] : columns) {
    ARROW_ASSIGN_OR_RAISE(const double values, PossibleValues(*scan, column, type));
    groups *= values;
  }
  if (columns.empty() || groups > kMaxFirstGroups ||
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
