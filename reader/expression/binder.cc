#include "reader/expression/binder.h"

#include <algorithm>
#include <chrono>

#include <arrow/scalar.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "reader/expression/cast.h"
#include "reader/expression/coercion.h"
#include "reader/expression/lexer.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/usage.h"

namespace quire::expr {
namespace {

using arrow::Type;

constexpr std::string_view kClockWords = " current_timestamp current_date localtimestamp ";
constexpr std::string_view kClockCalls = " now get_current_timestamp transaction_timestamp today ";

ExprPtr WithAdaptable(const ExprPtr& expr, bool adaptable) {
  if (expr->adaptable == adaptable) return expr;
  Expr copy = *expr;
  copy.adaptable = adaptable;
  return MakeNode(std::move(copy));
}

/// Ascending.
std::vector<int> ColumnsCalled(const Relation& relation, std::string_view name) {
  constexpr int kLookupsWithoutIndex = 100;
  const Columns& columns = *relation.columns;
  NameIndex& index = *relation.index;
  std::vector<int> found;
  if (++index.lookups <= kLookupsWithoutIndex) {
    for (int i = 0, count = columns.num_columns(); i < count; ++i) {
      if (SameName(columns.column_name(i), name)) found.push_back(i);
    }
    return found;
  }
  for (int i = static_cast<int>(index.columns.size()); i < columns.num_columns(); ++i) {
    index.columns.emplace(LowerAscii(columns.column_name(i)), i);
  }
  for (auto [at, end] = index.columns.equal_range(LowerAscii(name)); at != end; ++at) {
    found.push_back(at->second);
  }
  return found;
}

/// If `term` is `x op literal`, that `x`.
const Expr* ComparedWithLiteral(const Expr& term, std::string_view op) {
  const bool fits = term.kind == Kind::kCall && term.name == op && IsLiteral(term.args[1]);
  return fits ? term.args[0].get() : nullptr;
}

/// Turns runs of `x = 1 OR x = 2` into IN, and of `x != 1 AND x != 2` into NOT IN.
arrow::Result<std::vector<ExprPtr>> MergeIntoLists(const std::vector<ExprPtr>& terms, bool is_or) {
  const std::string_view op = is_or ? "=" : "!=";
  std::vector<ExprPtr> merged;
  for (size_t begin = 0, end = 1; begin < terms.size(); begin = end++) {
    const Expr* subject = ComparedWithLiteral(*terms[begin], op);
    for (; subject != nullptr && end < terms.size(); ++end) {
      const Expr* next = ComparedWithLiteral(*terms[end], op);
      if (next == nullptr || !Equal(*subject, *next)) break;
    }
    merged.push_back(terms[begin]);
    if (end - begin == 1) continue;
    std::vector<ExprPtr> args{terms[begin]->args[0]};
    for (size_t i = begin; i < end; ++i) args.push_back(terms[i]->args[1]);
    ARROW_ASSIGN_OR_RAISE(const ExprPtr in, MakeCall("in", std::move(args)));
    merged.back() = is_or ? in : MakeNot(in);
  }
  return merged;
}

arrow::Result<ExprPtr> MakeLogic(std::string_view name, std::vector<ExprPtr> terms) {
  for (ExprPtr& term : terms) {
    ARROW_ASSIGN_OR_RAISE(term, MakeCast(term, arrow::boolean()));
  }
  if (name == "not") return MakeNot(terms[0]);
  ARROW_ASSIGN_OR_RAISE(terms, MergeIntoLists(terms, name == "or"));
  return name == "or" ? MakeOr(terms) : MakeAnd(terms);
}

}  // namespace

/// Binds one expression.
class Binder::Walk {
 public:
  Walk(const Binder& binder, const Scope& scope) : binder_(binder), scope_(scope) {}

  arrow::Result<ExprPtr> Bind(const Node& node) {
    if (scope_.intercept && !UsesVariable(node)) {
      ARROW_ASSIGN_OR_RAISE(ExprPtr intercepted, scope_.intercept(node));
      if (intercepted) return intercepted;
    }
    switch (node.kind) {
      case NodeKind::kLiteral:
        return Literal(node, node.value);
      case NodeKind::kParameter:
        return Parameter(node);
      case NodeKind::kName:
        return Name(node);
      case NodeKind::kField: {
        ARROW_ASSIGN_OR_RAISE(const ExprPtr parent, Bind(*node.args[0]));
        return Field(node, parent, node.name);
      }
      case NodeKind::kCast: {
        ARROW_ASSIGN_OR_RAISE(ExprPtr input, Bind(*node.args[0]));
        input = WithAdaptable(input, false);
        return Placed(
            node, node.name == "cast" ? MakeCast(input, node.type) : MakeTryCast(input, node.type));
      }
      case NodeKind::kCall:
        return FunctionCall(node);
      default:
        return Error(node, node.kind == NodeKind::kStar ? "* is not allowed here"
                                                        : "a lambda is not allowed here");
    }
  }

  /// Gives an error its place, and raises that of a constant which is sure to be computed.
  arrow::Result<ExprPtr> Placed(const Node& node, arrow::Result<ExprPtr> result) const {
    arrow::Status status = result.ok() ? CheckSize(**result) : result.status();
    if (status.ok() && conditions_ == 0 && (*result)->kind == Kind::kCall &&
        std::ranges::all_of((*result)->args, IsLiteral)) {
      status = Evaluate(**result, {.rows = 1}).status();
    }
    if (status.ok()) return result;
    if (!status.IsNotImplemented()) return Error(node, status.message());
    return UnsupportedAt(binder_.sql_, node.position, status.message());
  }

 private:
  arrow::Status Error(const Node& node, std::string_view message) const {
    return ErrorAt(binder_.sql_, node.position, message);
  }

  ExprPtr Variable(std::string_view name) const {
    for (size_t i = variables_.size(); i-- > 0;) {
      if (SameName(variables_[i]->name, name)) return variables_[i];
    }
    return nullptr;
  }

  bool UsesVariable(const Node& node) const {
    if (variables_.empty()) return false;
    if (node.kind == NodeKind::kName) return Variable(node.parts[0]) != nullptr;
    return std::ranges::any_of(node.args, [&](const NodePtr& arg) { return UsesVariable(*arg); });
  }

  arrow::Result<ExprPtr> Literal(const Node& node, const std::shared_ptr<arrow::Scalar>& value) {
    ARROW_ASSIGN_OR_RAISE(const ExprPtr literal, Placed(node, MakeLiteral(value)));
    return WithAdaptable(literal, value->is_valid && (IsInteger(literal->type) ||
                                                      literal->type->id() == Type::STRING));
  }

  arrow::Result<ExprPtr> Parameter(const Node& node) {
    const auto found = binder_.parameters_.find(node.name);
    if (found != binder_.parameters_.end() && found->second) return Literal(node, found->second);
    return Error(node, fmt::format("no value was given for the parameter ${}", node.name));
  }

  /// The column `name` of the relation so called, or of any. Null if there is none.
  arrow::Result<ExprPtr> Column(const Node& node, const std::string* qualifier,
                                std::string_view name) const {
    const Relation* owner = nullptr;
    int column = 0;
    for (const Relation& relation : scope_.relations) {
      if (qualifier != nullptr && !SameName(relation.name, *qualifier)) continue;
      int match = -1;
      for (const int i : ColumnsCalled(relation, name)) {
        const std::string_view candidate = relation.columns->column_name(i);
        if (qualifier == nullptr && std::ranges::count(relation.qualified_only, i) > 0) continue;
        if (match < 0 || candidate == name) match = i;
        if (candidate == name) break;
      }
      if (match < 0) continue;
      if (owner != nullptr) {
        return Error(node, fmt::format(R"("{0}" is ambiguous: write "{1}.{0}" or "{2}.{0}")", name,
                                       owner->name, relation.name));
      }
      owner = &relation;
      column = match;
    }
    if (owner == nullptr) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const auto field, owner->columns->field(column));
    return MakeColumn(owner->first_column + column, TypeInQueries(field->type()),
                      std::string(owner->columns->column_name(column)));
  }

  arrow::Result<ExprPtr> Name(const Node& node) const {
    const std::vector<std::string>& parts = node.parts;
    ExprPtr found = Variable(parts[0]);
    size_t used = 1;
    if (!found && parts.size() > 1) {
      ARROW_ASSIGN_OR_RAISE(found, Column(node, parts.data(), parts[1]));
      if (found) used = 2;
    }
    if (!found) {
      ARROW_ASSIGN_OR_RAISE(found, Column(node, nullptr, parts[0]));
    }
    if (!found && scope_.fallback) {
      const Node first{NodeKind::kName, node.position, "", {parts[0]}};
      ARROW_ASSIGN_OR_RAISE(found, scope_.fallback(parts.size() == 1 ? node : first));
    }
    if (!found) {
      const std::string word = LowerAscii(parts[0]);
      return parts.size() == 1 && IsOneOf(word, kClockWords) ? Clock(word) : UnknownColumn(node);
    }
    for (; used < parts.size(); ++used) {
      ARROW_ASSIGN_OR_RAISE(found, Field(node, found, parts[used]));
    }
    return found;
  }

  arrow::Status UnknownColumn(const Node& node) const {
    const auto named = [&](const Relation& r) { return SameName(r.name, node.parts[0]); };
    const bool qualified = node.parts.size() > 1 && std::ranges::any_of(scope_.relations, named);
    std::vector<std::string_view> names;
    for (const Relation& relation : scope_.relations) {
      if (qualified && !named(relation)) continue;
      if (!qualified && node.parts.size() > 1) names.emplace_back(relation.name);
      for (int i = 0; i < relation.columns->num_columns(); ++i) {
        names.push_back(relation.columns->column_name(i));
      }
    }
    const std::string& name = node.parts[qualified ? 1 : 0];
    return Error(node, fmt::format("there is no column \"{}\"{}", name, Suggestion(name, names)));
  }

  arrow::Result<ExprPtr> Field(const Node& node, const ExprPtr& parent,
                               std::string_view name) const {
    if (in_match_text_ && IdOf(parent) == Type::LIST) return FieldOfElements(node, parent, name);
    if (IdOf(parent) != Type::STRUCT && IdOf(parent) != Type::MAP) {
      return Error(node,
                   fmt::format("{} is {}, not a struct, so it has no field \"{}\"{}",
                               ToString(*parent), TypeName(parent->type), name,
                               IdOf(parent) == Type::LIST ? "; try any_match or UNNEST" : ""));
    }
    return Placed(node, MakeCall("[]", {parent, MakeText(name)}));
  }

  /// `parts.label` as `list_transform(parts, e -> e.label)`, so that `match` names text as the
  /// index options do.
  arrow::Result<ExprPtr> FieldOfElements(const Node& node, const ExprPtr& list,
                                         std::string_view name, int depth = 0) const {
    const int index = static_cast<int>(variables_.size()) + depth;
    const ExprPtr element = MakeNode({.kind = Kind::kVariable,
                                      .type = SqlType(list->type)->field(0)->type(),
                                      .index = index,
                                      .name = "e"});
    ARROW_ASSIGN_OR_RAISE(const ExprPtr body, IdOf(element) == Type::LIST
                                                  ? FieldOfElements(node, element, name, depth + 1)
                                                  : Field(node, element, name));
    const ExprPtr lambda = MakeNode({.kind = Kind::kLambda,
                                     .type = SqlType(body->type),
                                     .args = {body},
                                     .index = index,
                                     .name = "e"});
    return Placed(node, MakeCall("list_transform", {list, lambda}));
  }

  arrow::Result<ExprPtr> Clock(std::string_view name) const {
    ARROW_ASSIGN_OR_RAISE(ExprPtr now, MakeLiteral(binder_.parameters_.at(kNowParameter)));
    if (name == "localtimestamp") return MakeCast(now, Timestamp());
    return name == "current_date" || name == "today" ? MakeCast(now, arrow::date32()) : now;
  }

  arrow::Result<ExprPtr> Lambda(const Node& node, const ExprPtr& list) {
    if (node.kind != NodeKind::kLambda) return Error(node, "expected a lambda such as x -> x > 0");
    if (IdOf(list) != Type::LIST) {
      return Error(node, fmt::format("a lambda needs a list, not {}", TypeName(list->type)));
    }
    const int index = static_cast<int>(variables_.size());
    variables_.push_back(MakeNode({.kind = Kind::kVariable,
                                   .type = SqlType(list->type)->field(0)->type(),
                                   .index = index,
                                   .name = node.name}));
    ARROW_ASSIGN_OR_RAISE(const ExprPtr body, Bind(*node.args[0]));
    variables_.pop_back();
    return MakeNode({.kind = Kind::kLambda,
                     .type = SqlType(body->type),
                     .args = {body},
                     .index = index,
                     .name = node.name});
  }

  arrow::Status UnknownFunction(const Node& node) const {
    if (IsOneOf(node.name, " count count_star sum min max avg unnest score ")) {
      return Error(node, fmt::format("{} is not allowed here", DefaultName(node)));
    }
    std::string hint = Suggestion(node.name, FunctionNames());
    if (!hint.empty()) hint = fmt::format(" ({})", hint.substr(2));
    return UnsupportedAt(binder_.sql_, node.position,
                         fmt::format("the function {}{}", node.name, hint));
  }

  arrow::Result<ExprPtr> FunctionCall(const Node& node) {
    const std::string& name = node.name;
    if (node.args.empty() && (IsOneOf(name, kClockCalls) || IsOneOf(name, kClockWords))) {
      return Clock(name);
    }
    const bool logic = IsOneOf(name, " and or not ") && !node.args.empty();
    const Function* function = FindFunction(name);
    if (function == nullptr && !logic) return UnknownFunction(node);
    if (node.distinct || node.filter) {
      return Error(node, "DISTINCT and FILTER are for aggregates only");
    }
    const int conditional = logic || IsOneOf(function->name, " case coalesce ") ? 1 : 0;
    conditions_ += conditional;
    Expr total;
    std::vector<ExprPtr> args;
    for (const NodePtr& arg : node.args) {
      const bool lambda = !logic && function->takes_lambda && args.size() == 1;
      in_match_text_ = name == "match" && args.empty();
      ARROW_ASSIGN_OR_RAISE(ExprPtr bound, lambda ? Lambda(*arg, args[0]) : Bind(*arg));
      total.size += bound->size;
      args.push_back(std::move(bound));
    }
    conditions_ -= conditional;
    if (const arrow::Status size = CheckSize(total); !size.ok()) return Placed(node, size);
    ARROW_ASSIGN_OR_RAISE(
        const ExprPtr call,
        Placed(node, logic ? MakeLogic(name, std::move(args)) : MakeCall(name, std::move(args))));
    return WithAdaptable(call, false);
  }

  const Binder& binder_;
  const Scope& scope_;
  std::vector<ExprPtr> variables_;
  /// How many CASEs, ANDs and the like lie above, any of which may leave this node uncomputed.
  int conditions_ = 0;
  bool in_match_text_ = false;
};

Binder::Binder(std::string_view sql, Parameters parameters)
    : sql_(sql), parameters_(std::move(parameters)) {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  parameters_.emplace(kNowParameter, std::make_shared<arrow::TimestampScalar>(
                                         now.time_since_epoch().count(), TimestampTz()));
}

arrow::Result<ExprPtr> Binder::Bind(const Node& node, const Scope& scope) const {
  return Walk(*this, scope).Bind(node);
}

arrow::Result<ExprPtr> Binder::BindCondition(const Node& node, const Scope& scope) const {
  Walk walk(*this, scope);
  ARROW_ASSIGN_OR_RAISE(const ExprPtr value, walk.Bind(node));
  return walk.Placed(node, MakeCast(value, arrow::boolean()));
}

arrow::Result<ExprPtr> BindPredicate(std::string_view sql, const Columns& columns,
                                     std::span<const std::shared_ptr<arrow::Scalar>> parameters) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr node, ParseExpression(sql));
  Parameters numbered;
  for (const auto& value : parameters) numbered.emplace(fmt::to_string(numbered.size() + 1), value);
  return Binder(sql, std::move(numbered)).BindCondition(*node, {.relations = {{"t", &columns}}});
}

}  // namespace quire::expr
