// One SELECT. Its clauses are bound first, since any of them may bring an aggregate, and then its
// steps are stacked: WHERE, GROUP BY, HAVING, UNNEST, DISTINCT, the items, ORDER BY and LIMIT.

#include <arrow/scalar.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "query/plan/grouping.h"
#include "query/plan/planner.h"
#include "query/search/score.h"

namespace quire::query {
namespace {

using expr::NodeKind;

class Select {
 public:
  Select(Planner& planner, const expr::Statement& statement, Input input)
      : planner_(planner),
        statement_(statement),
        node_(std::move(input.node)),
        grouping_(planner),
        row_scope_{std::move(input.relations)} {
    row_scope_.fallback = [this](const expr::Node& name) { return ItemNamed(name); };
    row_scope_.intercept = [this](const expr::Node& node) { return Score(node); };
    item_scope_ = row_scope_;
    item_scope_.intercept = [this](const expr::Node& node) { return Intercept(node); };
  }

  arrow::Result<Plan> Run() {
    ARROW_RETURN_NOT_OK(BindItems());
    ARROW_RETURN_NOT_OK(BindOrder());
    ARROW_RETURN_NOT_OK(BindKeys());
    ARROW_ASSIGN_OR_RAISE(ExprPtr having, statement_.having ? BindHaving() : ExprPtr());
    ARROW_RETURN_NOT_OK(AddWhere());
    ARROW_RETURN_NOT_OK(AddGrouping(std::move(having)));
    node_ = MakeUnnest(std::move(node_), lists_, false);
    if (statement_.distinct) ARROW_RETURN_NOT_OK(AddDistinct());
    std::vector<NamedColumn> columns = AddItems();
    ARROW_RETURN_NOT_OK(AddOrder());
    return Plan{std::move(node_), std::move(columns)};
  }

 private:
  struct Item {
    std::string name;
    ExprPtr value;
    int position = 0;
  };
  struct Order {
    OrderKey key;
    int position = 0;
  };

  arrow::Result<ExprPtr> Intercept(const expr::Node& node) {
    if (Grouping::IsAggregate(node)) return grouping_.AddAggregate(node, item_scope_);
    if (node.kind != NodeKind::kCall || node.name != "unnest") return Score(node);
    if (node.args.size() != 1) return planner_.Unsupported(node.position, "options of UNNEST");
    ARROW_ASSIGN_OR_RAISE(const auto list, planner_.Bind(*node.args[0], item_scope_));
    if (Unnests(*list)) return planner_.Unsupported(node.position, "UNNEST within UNNEST");
    ARROW_ASSIGN_OR_RAISE(auto element, planner_.ElementsOf(node, *list));
    for (const auto& [column, known] : lists_) {
      if (Equal(*known, *list)) return expr::MakeColumn(column, element->type, element->name);
    }
    lists_.emplace(element->index, list);
    return element;
  }

  /// Null unless `node` is a call of `score`.
  arrow::Result<ExprPtr> Score(const expr::Node& node) {
    if (node.kind != NodeKind::kCall || node.name != "score") return nullptr;
    if (!node.args.empty()) return planner_.Error(node.position, "score() takes no arguments");
    if (!score_) score_ = planner_.NewColumn(arrow::float64(), "score()");
    score_position_ = node.position;
    return score_;
  }

  bool Unnests(const expr::Expr& value) const {
    return std::ranges::any_of(expr::ColumnsOf(value),
                               [&](int column) { return lists_.contains(column); });
  }

  /// The value of the item that `node` names; null if it names none.
  ExprPtr ItemNamed(const expr::Node& node) const {
    if (node.kind != NodeKind::kName || node.parts.size() != 1) return nullptr;
    for (auto item = items_.rbegin(); item != items_.rend(); ++item) {
      if (expr::SameName(item->name, node.parts[0])) return item->value;
    }
    return nullptr;
  }

  /// The item that a number stands for; null if `node` is none.
  arrow::Result<ExprPtr> ItemNumbered(const expr::Node& node) const {
    const int64_t number = expr::AsOrdinal(node);
    if (number < 0) return nullptr;
    if (number >= 1 && number <= std::ssize(items_)) return items_[number - 1].value;
    return planner_.Error(node.position,
                          fmt::format("there is no item {}: SELECT has {}", number, items_.size()));
  }

  arrow::Status ExpandStar(const expr::Node& star) {
    for (const expr::NodePtr& excluded : star.args) {
      ARROW_RETURN_NOT_OK(planner_.Bind(*excluded, {row_scope_.relations}));
    }
    bool found = false;
    for (const expr::Relation& relation : row_scope_.relations) {
      if (!star.parts.empty() && !expr::SameName(relation.name, star.parts[0])) continue;
      found = true;
      for (int i = 0; i < relation.columns->num_columns(); ++i) {
        const std::string_view name = relation.columns->column_name(i);
        const auto is_it = [&](const expr::NodePtr& excluded) {
          return expr::SameName(excluded->parts.back(), name);
        };
        if (std::ranges::any_of(star.args, is_it)) continue;
        if (star.parts.empty() && std::ranges::count(relation.qualified_only, i) > 0) continue;
        ARROW_ASSIGN_OR_RAISE(auto value, planner_.ColumnOf(relation, i));
        items_.push_back({std::string(name), std::move(value), star.position});
      }
    }
    if (found) return arrow::Status::OK();
    return star.parts.empty() ? planner_.Error(star.position, "* needs a FROM")
                              : ExpandStruct(star);
  }

  arrow::Status ExpandStruct(const expr::Node& star) {
    expr::Node name{NodeKind::kName, star.position, "", star.parts};
    ARROW_ASSIGN_OR_RAISE(const auto parent, planner_.Bind(name, row_scope_));
    const TypePtr type = expr::SqlType(parent->type);
    if (type->id() != arrow::Type::STRUCT) {
      return planner_.Error(star.position, ".* needs a table or a struct");
    }
    name.parts.emplace_back();
    for (const auto& field : type->fields()) {
      name.parts.back() = field->name();
      ARROW_ASSIGN_OR_RAISE(auto value, planner_.Bind(name, row_scope_));
      items_.push_back({field->name(), std::move(value), star.position});
    }
    return arrow::Status::OK();
  }

  /// A column keeps its own spelling, however the statement spelt it.
  std::string NameOf(const expr::Node& node) const {
    std::string name = expr::DefaultName(node);
    if (node.kind != NodeKind::kName) return name;
    std::string_view spelling = name;
    for (const expr::Relation& relation : row_scope_.relations) {
      for (int i = 0; i < relation.columns->num_columns(); ++i) {
        const std::string_view column = relation.columns->column_name(i);
        if (column == name) return name;
        if (expr::SameName(column, name)) spelling = column;
      }
    }
    return std::string(spelling);
  }

  arrow::Status BindItems() {
    for (const auto& [node, alias] : statement_.items) {
      if (node->kind == NodeKind::kStar) {
        ARROW_RETURN_NOT_OK(ExpandStar(*node));
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(auto value, planner_.Bind(*node, item_scope_));
      items_.push_back({alias.empty() ? NameOf(*node) : alias, std::move(value), node->position});
    }
    return arrow::Status::OK();
  }

  arrow::Status BindOrder() {
    for (const auto& [node, descending, nulls_first] : statement_.order_by) {
      if (node->kind == NodeKind::kStar) {
        for (const Item& item : items_) {
          order_.push_back({{item.value, descending, nulls_first}, item.position});
        }
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(ExprPtr value, ItemNumbered(*node));
      if (!value) value = ItemNamed(*node);
      if (!value) {
        ARROW_ASSIGN_OR_RAISE(value, planner_.Bind(*node, item_scope_));
      }
      order_.push_back({{std::move(value), descending, nulls_first}, node->position});
    }
    return arrow::Status::OK();
  }

  /// Refuses what an alias or a number has brought into a clause that runs before it.
  arrow::Status CheckPerRow(const expr::Expr& value, int position, std::string_view clause) const {
    if (grouping_.Aggregates(value)) {
      return planner_.Error(position, fmt::format("{} cannot use an aggregate", clause));
    }
    if (!Unnests(value)) return arrow::Status::OK();
    return planner_.Error(position, fmt::format("{} cannot use the UNNEST of an item: put it in "
                                                "FROM, or in a subquery",
                                                clause));
  }

  arrow::Status AddWhere() {
    ExprPtr where;
    if (statement_.where) {
      ARROW_ASSIGN_OR_RAISE(where, planner_.BindCondition(*statement_.where, row_scope_));
    }
    if (score_) {
      const arrow::Status added = AddScore(score_->index, where, planner_.scans());
      if (!added.ok()) return planner_.Error(score_position_, added.message());
    }
    if (!where) return arrow::Status::OK();
    ARROW_RETURN_NOT_OK(CheckPerRow(*where, statement_.where->position, "WHERE"));
    return MakeFilter(std::move(node_), where).Value(&node_);
  }

  arrow::Status AddKey(int position, const ExprPtr& value) {
    ARROW_RETURN_NOT_OK(CheckPerRow(*value, position, "GROUP BY"));
    return grouping_.AddKey(position, value);
  }

  arrow::Status BindKeys() {
    for (const expr::NodePtr& node : statement_.group_by) {
      ARROW_ASSIGN_OR_RAISE(ExprPtr value, ItemNumbered(*node));
      if (!value) {
        ARROW_ASSIGN_OR_RAISE(value, planner_.Bind(*node, row_scope_));
      }
      ARROW_RETURN_NOT_OK(AddKey(node->position, value));
    }
    for (const Item& item : items_) {
      if (!statement_.group_by_all || grouping_.Aggregates(*item.value)) continue;
      if (item.value->kind == expr::Kind::kLiteral) continue;
      ARROW_RETURN_NOT_OK(AddKey(item.position, item.value));
    }
    return arrow::Status::OK();
  }

  /// In HAVING, outside aggregates, an item's alias hides a column that is no key.
  arrow::Result<ExprPtr> BindHaving() {
    expr::Scope scope = item_scope_;
    scope.intercept = [this](const expr::Node& node) -> arrow::Result<ExprPtr> {
      const ExprPtr item = ItemNamed(node);
      if (!item) return Grouping::IsAggregate(node) ? Intercept(node) : nullptr;
      ARROW_ASSIGN_OR_RAISE(const auto column, planner_.Bind(node, row_scope_));
      ExprPtr ungrouped;
      ARROW_RETURN_NOT_OK(grouping_.Lift(column, {}, ungrouped));
      return ungrouped ? item : column;
    };
    return planner_.BindCondition(*statement_.having, scope);
  }

  arrow::Status Lift(ExprPtr& value, int position, const Definitions& later) const {
    ExprPtr ungrouped;
    ARROW_ASSIGN_OR_RAISE(value, grouping_.Lift(value, later, ungrouped));
    if (!ungrouped) return arrow::Status::OK();
    return planner_.Error(position, fmt::format("{} must be in GROUP BY, or within an aggregate",
                                                expr::ToString(*ungrouped)));
  }

  arrow::Status AddGrouping(ExprPtr having) {
    if (grouping_.empty() && !having) return arrow::Status::OK();
    for (Item& item : items_) ARROW_RETURN_NOT_OK(Lift(item.value, item.position, lists_));
    for (Order& order : order_) ARROW_RETURN_NOT_OK(Lift(order.key.expr, order.position, lists_));
    for (auto& [column, list] : lists_) ARROW_RETURN_NOT_OK(Lift(list, statement_.position, {}));
    for (const Aggregate& aggregate : grouping_.aggregates()) {
      if (!aggregate.argument) continue;
      ARROW_RETURN_NOT_OK(CheckPerRow(*aggregate.argument, statement_.position, "an aggregate"));
    }
    ARROW_ASSIGN_OR_RAISE(node_, grouping_.Above(std::move(node_)));
    if (!having) return arrow::Status::OK();
    ARROW_RETURN_NOT_OK(Lift(having, statement_.having->position, {}));
    return MakeFilter(std::move(node_), having).Value(&node_);
  }

  arrow::Status AddDistinct() {
    Grouping distinct(planner_);
    for (const Item& item : items_) ARROW_RETURN_NOT_OK(distinct.AddKey(item.position, item.value));
    ExprPtr unselected;
    for (Item& item : items_) {
      ARROW_ASSIGN_OR_RAISE(item.value, distinct.Lift(item.value, {}, unselected));
    }
    for (Order& order : order_) {
      ARROW_ASSIGN_OR_RAISE(order.key.expr, distinct.Lift(order.key.expr, {}, unselected));
      if (!unselected) continue;
      return planner_.Unsupported(order.position, "DISTINCT ordered by what it does not select");
    }
    return distinct.Above(std::move(node_)).Value(&node_);
  }

  std::vector<NamedColumn> AddItems() {
    Definitions computed;
    std::vector<NamedColumn> columns;
    for (const auto& [name, value, position] : items_) {
      if (value->kind == expr::Kind::kColumn) {
        columns.push_back({name, value});
        continue;
      }
      const ExprPtr column = planner_.NewColumn(expr::SqlType(value->type), name);
      columns.push_back({name, column});
      computed.emplace(column->index, value);
      for (Order& order : order_) {
        if (Equal(*order.key.expr, *value)) order.key.expr = column;
      }
    }
    node_ = MakeProject(std::move(node_), {std::move(computed)});
    return columns;
  }

  /// Nothing if there is no such clause, or it is NULL.
  arrow::Result<std::optional<int64_t>> BindCount(const expr::NodePtr& node) {
    if (!node) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto value, planner_.Bind(*node, {}));
    const auto count = expr::MakeCast(value, arrow::int64());
    if (count.ok() && (*count)->kind == expr::Kind::kLiteral) {
      const auto& number = static_cast<const arrow::Int64Scalar&>(*(*count)->value);
      if (!number.is_valid) return std::nullopt;
      if (number.value >= 0) return number.value;
    }
    return planner_.Error(node->position, "LIMIT and OFFSET take a whole number, 0 or more");
  }

  arrow::Status AddOrder() {
    std::vector<OrderKey> keys;
    for (const auto& [key, position] : order_) {
      if (!Cells::Supports(key.expr->type)) {
        return planner_.Unsupported(position, "ordering by " + expr::TypeName(key.expr->type));
      }
      if (key.expr->kind != expr::Kind::kLiteral) keys.push_back(key);
    }
    ARROW_ASSIGN_OR_RAISE(const auto limit, BindCount(statement_.limit));
    ARROW_ASSIGN_OR_RAISE(const auto offset, BindCount(statement_.offset));
    if (keys.empty() && !limit && !offset) return arrow::Status::OK();
    return MakeOrdered(std::move(node_), std::move(keys), offset.value_or(0), limit,
                       planner_.budget())
        .Value(&node_);
  }

  Planner& planner_;
  const expr::Statement& statement_;
  NodePtr node_;
  Grouping grouping_;
  /// For what is computed for each row of FROM, and for what may also aggregate and unnest.
  expr::Scope row_scope_;
  expr::Scope item_scope_;
  std::vector<Item> items_;
  std::vector<Order> order_;
  /// The lists that items unnest, by the columns of their elements.
  Definitions lists_;
  ExprPtr score_;
  int score_position_ = 0;
};

}  // namespace

arrow::Result<Plan> Planner::PlanSelect(const expr::Statement& statement, const Visible* visible) {
  std::deque<Visible> with;
  for (const expr::NamedQuery& query : statement.with)
    visible = &with.emplace_back(&query, visible);
  ARROW_ASSIGN_OR_RAISE(
      Input input, statement.from ? PlanFrom(*statement.from, visible) : Input{MakeSingleRow()});
  return Select(*this, statement, std::move(input)).Run();
}

}  // namespace quire::query
