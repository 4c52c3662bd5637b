#pragma once

#include <limits>
#include <string_view>
#include <vector>

#include "reader/expression/function.h"

namespace quire::expr {

inline constexpr int kAnyNumber = std::numeric_limits<int>::max();

Functions ArithmeticFunctions();
Functions ComparisonFunctions();
Functions ConditionalFunctions();
Functions DateFunctions();
Functions DatePartFunctions();
Functions ListFunctions();
Functions MatchFunctions();
Functions MathFunctions();
Functions PatternFunctions();
Functions RegexFunctions();
Functions StringFunctions();

/// Takes other names for a function too. Null if there is none.
const Function* FindFunction(std::string_view name);
std::vector<std::string_view> FunctionNames();

/// `+`, `-`, `*` or `/` where an argument is a date, a time or an interval.
arrow::Result<ExprPtr> BindTimeArithmetic(Call& call);

}  // namespace quire::expr
