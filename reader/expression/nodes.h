#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "reader/expression/expression.h"

/// Making and examining expressions, for the binder and the functions.
namespace quire::expr {

/// Fills in `size` and `depth`.
ExprPtr MakeNode(Expr expr);
/// Refuses an expression that aliases or subqueries have made too large or too deep.
arrow::Status CheckSize(const Expr& expr);

/// From an array of one value.
arrow::Result<ExprPtr> MakeLiteral(const ArrayPtr& array, const TypePtr& type);
arrow::Result<ExprPtr> MakeNull(const TypePtr& type);
ExprPtr MakeBoolean(bool value);
ExprPtr MakeInteger(int64_t value);
ExprPtr MakeText(std::string_view text);

inline bool IsLiteral(const ExprPtr& expr) { return expr->kind == Kind::kLiteral; }
bool IsNullLiteral(const ExprPtr& expr);
/// The bytes of a string literal that is not NULL.
std::string_view TextOf(const Expr& literal);

/// Whether it is a column or a variable, or a field within one.
bool IsPath(const Expr& expr);

/// `a + b` or `f(a, b)`.
std::string CallText(std::string_view name, const std::vector<std::string>& args);

}  // namespace quire::expr
