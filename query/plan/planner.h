#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "query/plan/plan.h"
#include "query/scan_node.h"
#include "query/steps.h"

namespace quire::query {

/// The rows of a FROM clause, and the names that they go by.
struct Input {
  NodePtr node;
  std::vector<expr::Relation> relations;
};

/// The WITH queries in sight, the innermost first.
struct Visible {
  const expr::NamedQuery* query = nullptr;
  const Visible* outer = nullptr;
};

/// What the parts of one statement share while it is planned.
class Planner {
 public:
  Planner(std::string_view sql, const Sources& sources, expr::Parameters parameters, Budget& budget)
      : binder_(sql, std::move(parameters)), sources_(sources), budget_(budget) {}

  arrow::Result<Plan> PlanSelect(const expr::Statement& statement, const Visible* visible);
  arrow::Result<Input> PlanFrom(const expr::From& from, const Visible* visible);

  /// Binds to the columns that steps really have: those behind a subquery's names, and struct
  /// fields as columns of their scan.
  arrow::Result<ExprPtr> Bind(const expr::Node& node, const expr::Scope& scope);
  arrow::Result<ExprPtr> BindCondition(const expr::Node& node, const expr::Scope& scope);
  arrow::Result<ExprPtr> ColumnOf(const expr::Relation& relation, int column);
  /// A new column for the elements of `list`, which `node` spelt.
  arrow::Result<ExprPtr> ElementsOf(const expr::Node& node, const expr::Expr& list);

  ExprPtr NewColumn(TypePtr type, std::string name);
  int& next_column() { return next_column_; }
  Budget& budget() { return budget_; }
  std::span<ScanNode* const> scans() const { return scans_; }

  arrow::Status Error(int position, std::string_view message) const {
    return expr::ErrorAt(binder_.sql(), position, message);
  }
  arrow::Status Unsupported(int position, std::string_view what) const {
    return expr::UnsupportedAt(binder_.sql(), position, what);
  }

 private:
  arrow::Result<ExprPtr> Resolve(const ExprPtr& bound);
  ExprPtr AsScannedField(const ExprPtr& field);

  arrow::Result<Input> PlanTable(const expr::From& from, const Visible* visible);
  arrow::Result<Input> PlanScan(const expr::From& from, const Sources::value_type& source);
  arrow::Result<Input> PlanUnnest(const expr::From& from, Input input, bool keep_empty);
  arrow::Result<Input> PlanJoin(const expr::From& from, const Visible* visible);
  arrow::Result<ExprPtr> BindUsing(const expr::From& from, const Input& left, Input& right);
  /// Makes a relation of `columns`, the first of them under the aliases that `from` gives.
  arrow::Result<expr::Relation> Name(const expr::From& from, std::vector<NamedColumn> columns);
  arrow::Status Rename(int position, std::span<const std::string> aliases,
                       std::vector<NamedColumn>& columns) const;

  expr::Binder binder_;
  const Sources& sources_;
  Budget& budget_;
  int next_column_ = 0;
  int relations_ = 0;
  /// The columns that stand for other columns.
  Definitions aliases_;
  std::vector<ScanNode*> scans_;
  std::vector<std::unique_ptr<expr::Columns>> named_;
};

}  // namespace quire::query
