#include "reader/expression/expression.h"

#include <algorithm>

#include <arrow/array/util.h>
#include <arrow/compare.h>
#include <arrow/scalar.h>
#include <arrow/util/string.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reader/expression/arrays.h"
#include "reader/expression/cast.h"
#include "reader/expression/coercion.h"
#include "reader/expression/lexer.h"
#include "reader/expression/nodes.h"
#include "reader/expression/syntax.h"
#include "reader/expression/utf8.h"

namespace quire::expr {
namespace {

constexpr size_t kMaxShownArguments = 12;
constexpr size_t kMaxShownBytes = 120;

/// `decisive` is the value of one term that settles the whole.
ExprPtr MakeConnective(Kind kind, bool decisive, const std::vector<ExprPtr>& terms) {
  std::vector<ExprPtr> args;
  for (const ExprPtr& term : terms) {
    if (term->kind == kind) {
      args.insert(args.end(), term->args.begin(), term->args.end());
    } else if (!IsLiteral(term) || IsNullLiteral(term)) {
      args.push_back(term);
    } else if (Reader(term->array).Get<bool>(0) == decisive) {
      return term;
    }
  }
  if (args.empty()) return MakeBoolean(!decisive);
  if (args.size() == 1 || std::ranges::all_of(args, IsLiteral)) return args[0];
  return MakeNode({kind, arrow::boolean(), std::move(args)});
}

void CollectColumns(const Expr& expr, std::vector<int>& columns) {
  if (expr.kind == Kind::kColumn) columns.push_back(expr.index);
  for (const ExprPtr& arg : expr.args) CollectColumns(*arg, columns);
}

}  // namespace

ExprPtr MakeNode(Expr expr) {
  expr.size = 1;
  expr.depth = 1;
  for (const ExprPtr& arg : expr.args) {
    expr.size += arg->size;
    expr.depth = std::max(expr.depth, arg->depth + 1);
  }
  return std::make_shared<Expr>(std::move(expr));
}

arrow::Status CheckSize(const Expr& expr) {
  // Twice the depth of the text leaves room for the casts that binding adds.
  if (expr.size <= kMaxNodes && expr.depth <= 2 * kMaxDepth) return arrow::Status::OK();
  return arrow::Status::Invalid("written out in full, the expression is past the limit of ",
                                kMaxNodes, " terms or ", 2 * kMaxDepth, " levels");
}

ExprPtr MakeColumn(int index, TypePtr type, std::string name) {
  return MakeNode(
      {.kind = Kind::kColumn, .type = std::move(type), .index = index, .name = std::move(name)});
}

ExprPtr MakeField(ExprPtr parent, int child) {
  TypePtr type = SqlType(parent->type)->field(child)->type();
  return MakeNode({Kind::kField, std::move(type), {std::move(parent)}, child});
}

arrow::Result<ExprPtr> MakeLiteral(const ArrayPtr& array, const TypePtr& type) {
  Expr literal{.type = SqlType(type)};
  ARROW_ASSIGN_OR_RAISE(literal.array, ToSqlType(array));
  ARROW_ASSIGN_OR_RAISE(literal.value, literal.array->GetScalar(0));
  return MakeNode(std::move(literal));
}

arrow::Result<ExprPtr> MakeLiteral(const std::shared_ptr<arrow::Scalar>& value) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr array, arrow::MakeArrayFromScalar(*value, 1));
  return MakeLiteral(array, value->type);
}

arrow::Result<ExprPtr> MakeNull(const TypePtr& type) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr array, arrow::MakeArrayOfNull(SqlType(type), 1));
  return MakeLiteral(array, type);
}

ExprPtr MakeBoolean(bool value) { return *MakeLiteral(arrow::MakeScalar(value)); }
ExprPtr MakeInteger(int64_t value) { return *MakeLiteral(arrow::MakeScalar(value)); }
ExprPtr MakeText(std::string_view text) {
  return *MakeLiteral(arrow::MakeScalar(std::string(text)));
}

bool IsNullLiteral(const ExprPtr& expr) { return IsLiteral(expr) && !expr->value->is_valid; }

std::string_view TextOf(const Expr& literal) {
  return Reader(literal.array).Get<std::string_view>(0);
}

bool IsPath(const Expr& expr) {
  if (expr.kind == Kind::kField) return IsPath(*expr.args[0]);
  return expr.kind == Kind::kColumn || expr.kind == Kind::kVariable;
}

ExprPtr MakeAnd(const std::vector<ExprPtr>& terms) {
  return MakeConnective(Kind::kAnd, false, terms);
}

ExprPtr MakeOr(const std::vector<ExprPtr>& terms) { return MakeConnective(Kind::kOr, true, terms); }

ExprPtr MakeNot(ExprPtr term) {
  if (term->kind == Kind::kNot) return term->args[0];
  if (IsNullLiteral(term)) return term;
  if (IsLiteral(term)) return MakeBoolean(!Reader(term->array).Get<bool>(0));
  return MakeNode({Kind::kNot, arrow::boolean(), {std::move(term)}});
}

arrow::Result<ExprPtr> MakeComparison(std::string_view op, ExprPtr left,
                                      const std::shared_ptr<arrow::Scalar>& value) {
  ARROW_ASSIGN_OR_RAISE(ExprPtr right, MakeLiteral(value));
  return MakeCall(op, {std::move(left), std::move(right)});
}

bool Equal(const Expr& a, const Expr& b) {
  if (&a == &b) return true;
  if (a.kind != b.kind || a.index != b.index) return false;
  if (a.kind == Kind::kLiteral) {
    const auto exactly = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
    return SameType(a.type, b.type) && a.value->Equals(*b.value, exactly);
  }
  if (a.kind == Kind::kCall && (a.name != b.name || !SameType(a.type, b.type))) return false;
  return std::ranges::equal(a.args, b.args, [](auto& x, auto& y) { return Equal(*x, *y); });
}

arrow::Result<ExprPtr> Rewrite(
    const ExprPtr& expr, const std::function<arrow::Result<ExprPtr>(const ExprPtr&)>& replace) {
  ARROW_ASSIGN_OR_RAISE(ExprPtr replaced, replace(expr));
  if (replaced) return replaced;
  if (expr->args.empty()) return expr;
  Expr copy = *expr;
  for (ExprPtr& arg : copy.args) {
    ARROW_ASSIGN_OR_RAISE(arg, Rewrite(arg, replace));
  }
  if (copy.args == expr->args) return expr;
  replaced = MakeNode(std::move(copy));
  ARROW_RETURN_NOT_OK(CheckSize(*replaced));
  return replaced;
}

std::vector<int> ColumnsOf(const Expr& expr) {
  std::vector<int> columns;
  CollectColumns(expr, columns);
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  return columns;
}

std::string CallText(std::string_view name, const std::vector<std::string>& args) {
  if (name.starts_with('[')) {
    return fmt::format("{}[{}]", args[0], fmt::join(args.begin() + 1, args.end(), ":"));
  }
  const bool worded = name.starts_with("is ") || IsOneOf(name, " and or in ");
  if (!worded && (IsLetter(name[0]) || args.size() != 2)) {
    return fmt::format("{}({})", name, fmt::join(args, ", "));
  }
  const std::string word = name == "~~" ? "LIKE" : arrow::internal::AsciiToUpper(name);
  if (args.size() == 1) return args[0] + " " + word;
  return fmt::to_string(fmt::join(args, " " + word + " "));
}

std::string ToString(const Expr& expr) {
  std::vector<std::string> args;
  for (const ExprPtr& arg : expr.args) {
    if (args.size() == kMaxShownArguments) {
      args.emplace_back("...");
      break;
    }
    const bool is_operator = arg->kind == Kind::kAnd || arg->kind == Kind::kOr ||
                             (arg->kind == Kind::kCall && !IsLetter(arg->name[0]) &&
                              expr.kind == Kind::kCall && !IsLetter(expr.name[0]));
    args.push_back(is_operator ? "(" + ToString(*arg) + ")" : ToString(*arg));
  }
  switch (expr.kind) {
    case Kind::kLiteral:
      return Shorten(LiteralText(expr.array, 0), kMaxShownBytes);
    case Kind::kColumn:
    case Kind::kVariable:
      return expr.name.empty() ? fmt::format("#{}", expr.index) : expr.name;
    case Kind::kField:
      return args[0] + "." + SqlType(expr.args[0]->type)->field(expr.index)->name();
    case Kind::kAnd:
    case Kind::kOr:
      return CallText(expr.kind == Kind::kAnd ? "and" : "or", args);
    case Kind::kNot:
      return "NOT " + args[0];
    case Kind::kLambda:
      return expr.name + " -> " + args[0];
    case Kind::kCall:
      break;
  }
  if (!expr.name.ends_with("cast")) return CallText(expr.name, args);
  return fmt::format("{}({} AS {})", arrow::internal::AsciiToUpper(expr.name), args[0],
                     TypeName(expr.type));
}

}  // namespace quire::expr
