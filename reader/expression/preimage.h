#pragma once

#include <vector>

#include "reader/expression/expression.h"
#include "reader/expression/numbers.h"

/// Turns bounds on `f(column)` into bounds on the column, for any `f` that never falls: casts,
/// `date_trunc`, `year` and so on. It searches with the evaluator itself, so the two agree.
namespace quire::expr {

/// What is left of `expr` without such calls around it.
const Expr& InputOfRising(const Expr& expr);

/// Replaces each of `bounds`, a `Reader::Key` of `expr`, by the least stored value of its input for
/// which `expr` is at least that: an integer, or a float's key. False if that is not known.
bool ToStoredBounds(const Expr& expr, std::vector<Int128>& bounds);

}  // namespace quire::expr
