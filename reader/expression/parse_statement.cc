// The clauses of SELECT.

#include "reader/expression/parser.h"

namespace quire::expr {

StatementPtr Parser::Query() {
  const Level level(*this);
  auto statement = std::make_shared<Statement>();
  statement->position = Here();
  if (Accept("with")) With(*statement);
  RefuseAnyOf(
      " insert update delete create drop alter copy describe show summarize explain pragma set "
      "values pivot unpivot call attach ");
  if (Accept("from")) statement->from = FromClause();
  if (statement->from && !At("select")) {
    statement->items.push_back({Add({NodeKind::kStar, statement->position})});
  } else {
    SelectList(*statement);
    if (!statement->from && Accept("from")) statement->from = FromClause();
  }
  if (Accept("where")) statement->where = Expression();
  if (Accept("group")) GroupBy(*statement);
  if (Accept("having")) statement->having = Expression();
  if (Accept("order")) OrderBy(*statement);
  Limits(*statement);
  RefuseAnyOf(" union intersect except window qualify using fetch into ");
  return statement;
}

void Parser::With(Statement& statement) {
  RefuseAnyOf(" recursive ");
  do {
    NamedQuery named{Here(), Name(), ColumnAliases()};
    Expect("as");
    if (At("materialized", 1)) Accept("not");
    Accept("materialized");
    Expect("(");
    named.query = Query();
    Expect(")");
    statement.with.push_back(std::move(named));
    // Each may read the one before.
    if (std::ssize(statement.with) > kMaxDepth) FailTooDeep();
  } while (Accept(","));
}

void Parser::SelectList(Statement& statement) {
  Expect("select");
  statement.distinct = Accept("distinct");
  if (!statement.distinct) Accept("all");
  if (At("on")) Unsupported("DISTINCT ON");
  do {
    if (At("*") || (AtName() && At(".", 1) && At("*", 2))) {
      statement.items.push_back({Star()});
    } else {
      statement.items.push_back({Expression(), Alias()});
    }
  } while (Accept(",") && !At("from"));
}

NodePtr Parser::Star() {
  Node star{NodeKind::kStar, Here()};
  if (!At("*")) {
    star.parts.push_back(Name());
    Expect(".");
  }
  Expect("*");
  if (Accept("exclude")) {
    const bool several = Accept("(");
    do star.args.push_back(ColumnName());
    while (several && Accept(","));
    if (several) Expect(")");
  }
  RefuseAnyOf(" replace rename like ilike ");
  return Add(std::move(star));
}

std::string Parser::Alias() {
  if (Accept("as")) return Peek().kind == TokenKind::kString ? Advance().text : Label();
  return AtName() ? Name() : "";
}

std::vector<std::string> Parser::ColumnAliases() {
  std::vector<std::string> names;
  if (!Accept("(")) return names;
  do names.push_back(Name());
  while (Accept(","));
  Expect(")");
  return names;
}

NodePtr Parser::ColumnName() { return Add({NodeKind::kName, Here(), "", {Name()}}); }

Parser::FromPtr Parser::FromClause() {
  int tables = 0;
  FromPtr from = Joins(tables);
  while (At(",")) {
    from = std::make_shared<From>(From{.kind = FromKind::kJoin,
                                       .position = Advance().position,
                                       .join = JoinKind::kCross,
                                       .left = from,
                                       .right = Joins(tables)});
  }
  return from;
}

Parser::FromPtr Parser::Joins(int& tables) {
  const Level level(*this);
  FromPtr from = Table(tables);
  while (true) {
    RefuseAnyOf(" right full natural semi anti asof positional pivot unpivot tablesample ");
    if (!AtOneOf(" join inner left cross ")) return from;
    From join{.kind = FromKind::kJoin, .position = Here(), .left = from};
    if (Accept("left")) {
      join.join = JoinKind::kLeft;
      Accept("outer");
    } else if (Accept("cross")) {
      join.join = JoinKind::kCross;
    } else {
      Accept("inner");
    }
    Expect("join");
    join.right = Table(tables);
    if (join.join != JoinKind::kCross && Accept("using")) {
      Expect("(");
      do join.using_columns.push_back(ColumnName());
      while (Accept(","));
      Expect(")");
    } else if (join.join != JoinKind::kCross) {
      Expect("on");
      join.on = Expression();
    }
    from = std::make_shared<From>(std::move(join));
  }
}

Parser::FromPtr Parser::Table(int& tables) {
  // Each table is one more level of joins.
  if (++tables + depth_ > kMaxDepth) FailTooDeep();
  From table{.position = Here()};
  if (At("unnest", 1)) Accept("lateral");
  RefuseAnyOf(" lateral ");
  if (Peek().kind == TokenKind::kString) Unsupported("reading files by name in FROM");
  if (At("unnest") && At("(", 1)) {
    next_ += 2;
    table.kind = FromKind::kUnnest;
    table.list = Expression();
    Expect(")");
    if (At("with")) Unsupported("WITH ORDINALITY");
  } else if (Accept("(")) {
    if (!AtQuery()) {
      FromPtr inner = Joins(tables);
      Expect(")");
      return inner;
    }
    table.kind = FromKind::kSubquery;
    table.subquery = Query();
    Expect(")");
  } else {
    if (At("(", 1)) Unsupported("table functions");
    table.name = Name();
  }
  table.alias = Alias();
  if (!table.alias.empty()) table.column_aliases = ColumnAliases();
  return std::make_shared<From>(std::move(table));
}

void Parser::GroupBy(Statement& statement) {
  Expect("by");
  statement.group_by_all = Accept("all");
  if (statement.group_by_all) return;
  do {
    if (At("(", 1) || At("sets", 1)) RefuseAnyOf(" rollup cube grouping ");
    statement.group_by.push_back(Expression());
  } while (Accept(","));
}

void Parser::OrderBy(Statement& statement) {
  Expect("by");
  const bool all = At("all");
  do {
    OrderItem item{all ? Add({NodeKind::kStar, Advance().position}) : Expression()};
    item.descending = Accept("desc");
    if (!item.descending) Accept("asc");
    if (Accept("nulls")) {
      item.nulls_first = Accept("first");
      if (!item.nulls_first) Expect("last");
    }
    statement.order_by.push_back(std::move(item));
  } while (!all && Accept(","));
}

void Parser::Limits(Statement& statement) {
  if (Accept("offset")) statement.offset = Expression();
  if (Accept("limit") && !Accept("all")) statement.limit = Expression();
  RefuseAnyOf(" percent ");
  if (!statement.offset && Accept("offset")) statement.offset = Expression();
}

}  // namespace quire::expr
