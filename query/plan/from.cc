// FROM: sources, subqueries, UNNEST and joins.

#include <arrow/type.h>
#include <fmt/format.h>

#include "query/plan/planner.h"

namespace quire::query {
namespace {

/// Every use of a WITH query is planned afresh, so a short statement could otherwise ask for a plan
/// of any size and depth.
constexpr int kMaxRelations = 256;

class NamedColumns final : public expr::Columns {
 public:
  explicit NamedColumns(std::vector<NamedColumn> columns) : columns_(std::move(columns)) {}

  int num_columns() const override { return static_cast<int>(columns_.size()); }
  std::string_view column_name(int column) const override { return columns_[column].name; }
  arrow::Result<std::shared_ptr<arrow::Field>> field(int column) const override {
    return arrow::field(columns_[column].name, columns_[column].value->type);
  }

 private:
  std::vector<NamedColumn> columns_;
};

/// Calls a second `x` `x_1`, as DuckDB does.
void MakeNamesDistinct(std::vector<NamedColumn>& columns) {
  std::map<std::string, int> uses;
  for (NamedColumn& column : columns) {
    while (const int earlier = uses[column.name]++) column.name += fmt::format("_{}", earlier);
  }
}

}  // namespace

arrow::Status Planner::Rename(int position, std::span<const std::string> aliases,
                              std::vector<NamedColumn>& columns) const {
  if (aliases.size() > columns.size()) {
    return Error(position, fmt::format("there are {} column names for {} columns", aliases.size(),
                                       columns.size()));
  }
  for (size_t i = 0; i < aliases.size(); ++i) columns[i].name = aliases[i];
  return arrow::Status::OK();
}

arrow::Result<expr::Relation> Planner::Name(const expr::From& from,
                                            std::vector<NamedColumn> columns) {
  ARROW_RETURN_NOT_OK(Rename(from.position, from.column_aliases, columns));
  MakeNamesDistinct(columns);
  const int first_column = next_column_;
  for (const NamedColumn& column : columns) aliases_.emplace(next_column_++, column.value);
  named_.push_back(std::make_unique<NamedColumns>(std::move(columns)));
  return expr::Relation{from.alias.empty() ? from.name : from.alias, named_.back().get(),
                        first_column};
}

arrow::Result<Input> Planner::PlanFrom(const expr::From& from, const Visible* visible) {
  if (++relations_ > kMaxRelations) {
    return Error(from.position, fmt::format("a statement may have {} tables, subqueries and joins "
                                            "at most, counting each use of a WITH query",
                                            kMaxRelations));
  }
  if (from.kind == expr::FromKind::kTable) return PlanTable(from, visible);
  if (from.kind == expr::FromKind::kJoin) return PlanJoin(from, visible);
  if (from.kind == expr::FromKind::kUnnest) return PlanUnnest(from, {MakeSingleRow()}, false);
  ARROW_ASSIGN_OR_RAISE(Plan plan, PlanSelect(*from.subquery, visible));
  ARROW_ASSIGN_OR_RAISE(auto relation, Name(from, std::move(plan.columns)));
  return Input{std::move(plan.root), {std::move(relation)}};
}

arrow::Result<Input> Planner::PlanTable(const expr::From& from, const Visible* visible) {
  std::vector<std::string_view> names;
  for (; visible != nullptr; visible = visible->outer) {
    const expr::NamedQuery& query = *visible->query;
    names.emplace_back(query.name);
    if (!expr::SameName(query.name, from.name)) continue;
    ARROW_ASSIGN_OR_RAISE(Plan plan, PlanSelect(*query.query, visible->outer));
    ARROW_RETURN_NOT_OK(Rename(query.position, query.column_aliases, plan.columns));
    ARROW_ASSIGN_OR_RAISE(auto relation, Name(from, std::move(plan.columns)));
    return Input{std::move(plan.root), {std::move(relation)}};
  }
  if (const auto exact = sources_.find(from.name); exact != sources_.end()) {
    return PlanScan(from, *exact);
  }
  for (const auto& source : sources_) {
    names.emplace_back(source.first);
    if (expr::SameName(source.first, from.name)) return PlanScan(from, source);
  }
  const std::string hint = expr::Suggestion(from.name, names);
  return Error(from.position, fmt::format("there is no table \"{}\"{}", from.name,
                                          hint.empty() ? "; the source is called t" : hint));
}

arrow::Result<Input> Planner::PlanScan(const expr::From& from, const Sources::value_type& source) {
  const auto& [name, snapshot] = source;
  expr::Relation relation{from.alias.empty() ? from.name : from.alias, snapshot.get(),
                          next_column_};
  auto scan = std::make_unique<ScanNode>(name, snapshot, next_column_);
  next_column_ += snapshot->num_columns();
  scans_.push_back(scan.get());
  if (!from.column_aliases.empty()) {
    std::vector<NamedColumn> columns(snapshot->num_columns());
    for (int i = 0; i < snapshot->num_columns(); ++i) {
      columns[i].name = snapshot->column_name(i);
      ARROW_ASSIGN_OR_RAISE(columns[i].value, ColumnOf(relation, i));
    }
    ARROW_ASSIGN_OR_RAISE(relation, Name(from, std::move(columns)));
  }
  return Input{std::move(scan), {std::move(relation)}};
}

arrow::Result<Input> Planner::PlanUnnest(const expr::From& from, Input input, bool keep_empty) {
  ARROW_ASSIGN_OR_RAISE(auto list, Bind(*from.list, {input.relations}));
  ARROW_ASSIGN_OR_RAISE(const auto element, ElementsOf(*from.list, *list));
  ARROW_ASSIGN_OR_RAISE(input.relations.emplace_back(), Name(from, {{"unnest", element}}));
  input.node = MakeUnnest(std::move(input.node), {{element->index, std::move(list)}}, keep_empty);
  return input;
}

arrow::Result<ExprPtr> Planner::BindUsing(const expr::From& from, const Input& left, Input& right) {
  std::vector<ExprPtr> terms;
  for (const expr::NodePtr& name : from.using_columns) {
    ARROW_ASSIGN_OR_RAISE(auto mine, Bind(*name, {left.relations}));
    ARROW_ASSIGN_OR_RAISE(auto theirs, Bind(*name, {right.relations}));
    auto equal = expr::MakeCall("=", {std::move(mine), std::move(theirs)});
    if (!equal.ok()) return Error(name->position, equal.status().message());
    terms.push_back(*std::move(equal));
    for (expr::Relation& relation : right.relations) {
      for (int i = 0; i < relation.columns->num_columns(); ++i) {
        if (!expr::SameName(relation.columns->column_name(i), name->parts[0])) continue;
        relation.qualified_only.push_back(i);
      }
    }
  }
  return expr::MakeAnd(terms);
}

arrow::Result<Input> Planner::PlanJoin(const expr::From& from, const Visible* visible) {
  const bool keep_left = from.join == expr::JoinKind::kLeft;
  ARROW_ASSIGN_OR_RAISE(Input left, PlanFrom(*from.left, visible));
  if (from.right->kind == expr::FromKind::kUnnest) {
    ARROW_ASSIGN_OR_RAISE(left, PlanUnnest(*from.right, std::move(left), keep_left));
    if (from.join == expr::JoinKind::kCross) return left;
    if (!from.on) return Unsupported(from.position, "USING with UNNEST");
    ARROW_ASSIGN_OR_RAISE(const auto on, BindCondition(*from.on, {left.relations}));
    if (Equal(*on, *expr::MakeAnd({}))) return left;
    if (keep_left) return Unsupported(from.on->position, "a LEFT JOIN to UNNEST but ON true");
    ARROW_ASSIGN_OR_RAISE(left.node, MakeFilter(std::move(left.node), on));
    return left;
  }

  ARROW_ASSIGN_OR_RAISE(Input right, PlanFrom(*from.right, visible));
  ExprPtr condition;
  if (!from.using_columns.empty()) {
    ARROW_ASSIGN_OR_RAISE(condition, BindUsing(from, left, right));
  }
  for (const expr::Relation& relation : right.relations) {
    const auto same = [&](const expr::Relation& other) {
      return !relation.name.empty() && expr::SameName(other.name, relation.name);
    };
    if (std::ranges::any_of(left.relations, same)) {
      return Error(from.right->position,
                   fmt::format("two tables are called \"{}\": name one with AS", relation.name));
    }
    left.relations.push_back(relation);
  }
  if (from.on) {
    ARROW_ASSIGN_OR_RAISE(condition, BindCondition(*from.on, {left.relations}));
  }
  ARROW_ASSIGN_OR_RAISE(left.node, MakeJoin(std::move(left.node), std::move(right.node), condition,
                                            keep_left, budget_));
  return left;
}

}  // namespace quire::query
