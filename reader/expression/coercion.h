#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include <arrow/result.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "reader/expression/function.h"
#include "reader/expression/numbers.h"

/// What SQL's types are like, and which are converted to which without a CAST.
namespace quire::expr {

// These take a `SqlType`.

/// Arrow's equality, but HUGEINT is not DECIMAL(38,0).
bool SameType(const TypePtr& a, const TypePtr& b);
/// HUGEINT is an integer and no decimal.
bool IsInteger(const TypePtr& type);
bool IsDecimal(const TypePtr& type);
bool IsNumber(const TypePtr& type);
bool IsZoned(const TypePtr& type);
/// The decimal digits that an integer or a decimal can have, and those after its point.
int Digits(const TypePtr& type);
int Scale(const TypePtr& type);

struct ExactRange {
  Int128 min = 0;
  Int128 max = 0;

  bool Holds(Int128 value) const { return value >= min && value <= max; }
};

/// The stored values of a boolean, an integer, a decimal or a type stored as an integer.
ExactRange RangeOf(const TypePtr& type);

/// The unit of a timestamp, a time or a duration.
int64_t NanosPerTick(const arrow::DataType& type);
const TypePtr& Timestamp();
const TypePtr& TimestampTz();

/// The id of an expression's `SqlType`.
arrow::Type::type IdOf(const ExprPtr& expr);

/// What values are brought to one type for. DuckDB's rules differ a little among them.
enum class Purpose { kChoice, kArithmetic, kOrder, kEquality };

/// The type that all of `values` convert to; null if there is none.
TypePtr CommonType(std::span<const ExprPtr> values, Purpose purpose);

/// Casts every argument to their common type, and returns it.
arrow::Result<TypePtr> Unify(Call& call, Purpose purpose);

/// Casts the arguments to `types`, if no CAST is needed to ask for that. A null type takes any
/// argument as it is, and the last type stands for any further arguments.
arrow::Status Expect(Call& call, std::initializer_list<TypePtr> types);

/// Refuses argument `index` unless it is a constant and not NULL. `what` names it.
arrow::Status ExpectConstant(const Call& call, size_t index, std::string_view what);

}  // namespace quire::expr
