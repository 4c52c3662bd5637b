// Prefix, infix and postfix operators, by precedence climbing.

#include <arrow/scalar.h>

#include "reader/expression/parser.h"

namespace quire::expr {
namespace {

// From loosest to tightest, as in DuckDB.
enum : int {
  kNoOperator,
  kOr,
  kAnd,
  kNot,
  kIs,
  kCompare,
  kLike,
  kOther,
  kSum,
  kProduct,
  kPower,
  kSign
};

}  // namespace

NodePtr Parser::Expression(int above) {
  const Level level(*this);
  NodePtr left = Prefixed();
  for (int precedence = Precedence(); precedence > above; precedence = Precedence()) {
    left = Infix(std::move(left), precedence);
    if (precedence == kCompare && Precedence() == kCompare) FailExpecting("AND or OR");
  }
  return left;
}

int Parser::Precedence() const {
  if (Peek().kind == TokenKind::kWord) {
    if (At("or")) return kOr;
    if (At("and")) return kAnd;
    if (AtOneOf(" is isnull notnull ") || (At("not") && At("null", 1))) return kIs;
    return AtOneOf(" between in like ilike similar glob ", At("not") ? 1 : 0) ? kLike : kNoOperator;
  }
  if (AtOneOf(" = == != <> < <= > >= ")) return kCompare;
  if (AtOneOf(" + - ")) return kSum;
  if (AtOneOf(" * / // % ")) return kProduct;
  if (AtOneOf(" ^ ** ")) return kPower;
  return AtOneOf(" || & | << >> ~ !~ ~~ !~~ ~~* !~~* ^@ ") ? kOther : kNoOperator;
}

NodePtr Parser::Prefixed() {
  const int position = Here();
  if (Accept("not")) return Call(position, "not", {Expression(kNot)});
  if (Accept("~")) return Call(position, "~", {Expression(kOther)});
  if (At("-") && Peek(1).kind == TokenKind::kNumber && !AtOneOf(" :: [ . ", 2)) {
    Advance();
    return Number(true);
  }
  if (AtOneOf(" + - ")) {
    const std::string& sign = Advance().text;
    return Call(position, sign, {Expression(kSign)});
  }
  return Postfix(Primary());
}

NodePtr Parser::Infix(NodePtr left, int precedence) {
  if (precedence == kIs) return Is(left);
  if (precedence == kLike) return Predicate(std::move(left));
  const int position = Here();
  std::string name = Advance().text;
  RefuseAnyOf(" any all some ");
  std::vector<NodePtr> args{std::move(left), Expression(precedence)};
  while (precedence <= kAnd && Accept(name)) args.push_back(Expression(precedence));
  if (name == "~" || name == "!~") {
    const NodePtr match = Call(position, "regexp_full_match", std::move(args));
    return name == "~" ? match : Call(position, "not", {match});
  }
  if (name == "==") name = "=";
  if (name == "<>") name = "!=";
  return Call(position, std::move(name), std::move(args));
}

NodePtr Parser::Is(const NodePtr& left) {
  const int position = Here();
  if (Accept("isnull")) return Call(position, "is null", {left});
  if (Accept("notnull")) return Call(position, "is not null", {left});
  Accept("is");
  const bool negated = Accept("not");
  if (Accept("null") || Accept("unknown")) {
    return Call(position, negated ? "is not null" : "is null", {left});
  }
  if (AtOneOf(" true false ")) {
    return Call(position, negated ? "is distinct from" : "is not distinct from",
                {Cast(position, left, arrow::boolean()), Primary()});
  }
  if (!Accept("distinct")) FailExpecting("NULL, TRUE, FALSE or DISTINCT FROM");
  Expect("from");
  return Call(position, negated ? "is not distinct from" : "is distinct from",
              {left, Expression(kIs)});
}

NodePtr Parser::Predicate(NodePtr left) {
  const int position = Here();
  const bool negated = Accept("not");
  const auto negate = [&](const NodePtr& node) {
    return negated ? Call(position, "not", {node}) : node;
  };
  RefuseAnyOf(" glob ");
  const std::string& word = Advance().text;
  if (word == "in" && Accept("(")) {
    if (AtQuery()) Unsupported("subqueries outside FROM and WITH");
    if (At(")")) FailExpecting("a value");
    std::vector<NodePtr> args = List(")");
    args.insert(args.begin(), std::move(left));
    return negate(Call(position, "in", std::move(args)));
  }
  if (word == "in") return negate(Call(position, "contains", {Expression(kLike), left}));
  if (word == "similar") Expect("to");
  RefuseAnyOf(" symmetric any all some ");
  std::vector<NodePtr> args{std::move(left), Expression(kLike)};
  if (word == "similar") return negate(Call(position, "regexp_full_match", std::move(args)));
  if (word == "between") {
    Expect("and");
    args.push_back(Expression(kLike));
    return negate(Call(position, "between", std::move(args)));
  }
  if (Accept("escape")) {
    args.push_back(Expression(kLike));
    return Call(position, (negated ? "not_" : "") + word + "_escape", std::move(args));
  }
  return Call(position, std::string(negated ? "!" : "") + (word == "like" ? "~~" : "~~*"),
              std::move(args));
}

NodePtr Parser::Postfix(NodePtr node) {
  while (true) {
    const int position = Here();
    if (Accept("::")) {
      node = Cast(position, std::move(node), DataType());
    } else if (At("[")) {
      node = Subscript(std::move(node));
    } else if (At(".") && At("(", 2)) {
      Advance();
      node = FunctionCall({std::move(node)});
    } else if (Accept(".")) {
      if (At("*")) Unsupported("* here");
      node = Add({NodeKind::kField, Here(), Label(), {}, {std::move(node)}});
    } else {
      RefuseAnyOf(" collate -> ->> ");
      if (At("at") && At("time", 1)) Unsupported("AT TIME ZONE");
      return node;
    }
  }
}

NodePtr Parser::Subscript(NodePtr list) {
  const int position = Advance().position;
  const auto bound = [&](int32_t value) { return Literal(position, arrow::MakeScalar(value)); };
  std::vector<NodePtr> args{std::move(list), At(":") ? bound(1) : Expression()};
  const bool slice = Accept(":");
  if (slice) args.push_back(At("]") ? bound(-1) : Expression());
  Expect("]");
  return Call(position, slice ? "[:]" : "[]", std::move(args));
}

}  // namespace quire::expr
