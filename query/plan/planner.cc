#include "query/plan/planner.h"

#include <arrow/type.h>
#include <fmt/format.h>

namespace quire::query {

arrow::Result<Plan> MakePlan(std::string_view sql, const Sources& sources,
                             expr::Parameters parameters, Budget& budget) {
  ARROW_ASSIGN_OR_RAISE(const auto statement, expr::ParseStatement(sql));
  return Planner(sql, sources, std::move(parameters), budget).PlanSelect(*statement, nullptr);
}

ExprPtr Planner::NewColumn(TypePtr type, std::string name) {
  return expr::MakeColumn(next_column_++, std::move(type), std::move(name));
}

ExprPtr Planner::AsScannedField(const ExprPtr& field) {
  format::FieldPath below;
  const expr::Expr* parent = field.get();
  for (; parent->kind == expr::Kind::kField; parent = parent->args[0].get()) {
    below.insert(below.begin(), parent->index);
  }
  if (below.empty() || parent->kind != expr::Kind::kColumn) return nullptr;
  for (ScanNode* scan : scans_) {
    auto path = scan->PathOf(parent->index);
    if (!path) continue;
    path->insert(path->end(), below.begin(), below.end());
    const int column = scan->AddField(*path, next_column_++);
    return expr::MakeColumn(column, field->type, expr::ToString(*field));
  }
  return nullptr;
}

arrow::Result<ExprPtr> Planner::Resolve(const ExprPtr& bound) {
  ARROW_ASSIGN_OR_RAISE(const auto direct, Substitute(bound, aliases_));
  return expr::Rewrite(direct, [this](const ExprPtr& node) { return AsScannedField(node); });
}

arrow::Result<ExprPtr> Planner::Bind(const expr::Node& node, const expr::Scope& scope) {
  ARROW_ASSIGN_OR_RAISE(const auto bound, binder_.Bind(node, scope));
  return Resolve(bound);
}

arrow::Result<ExprPtr> Planner::BindCondition(const expr::Node& node, const expr::Scope& scope) {
  ARROW_ASSIGN_OR_RAISE(const auto bound, binder_.BindCondition(node, scope));
  return Resolve(bound);
}

arrow::Result<ExprPtr> Planner::ColumnOf(const expr::Relation& relation, int column) {
  ARROW_ASSIGN_OR_RAISE(const auto field, relation.columns->field(column));
  return Resolve(expr::MakeColumn(relation.first_column + column,
                                  expr::TypeInQueries(field->type()), field->name()));
}

arrow::Result<ExprPtr> Planner::ElementsOf(const expr::Node& node, const expr::Expr& list) {
  const TypePtr type = expr::SqlType(list.type);
  if (type->id() == arrow::Type::STRUCT) return Unsupported(node.position, "UNNEST of a struct");
  if (type->id() != arrow::Type::LIST) {
    return Error(node.position, fmt::format("UNNEST needs a list, not {}", expr::TypeName(type)));
  }
  return NewColumn(expr::SqlType(type->field(0)->type()),
                   fmt::format("unnest({})", expr::ToString(list)));
}

}  // namespace quire::query
