#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "reader/expression/types.h"

/// Bound SQL expressions: names resolved, types settled, casts explicit and constants folded.
namespace quire::expr {

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;
class Kernel;

/// `kAnd` and `kOr` take any number of arguments. `kVariable` is the element that a `kLambda`, an
/// argument of a call, runs its body `args[0]` on.
enum class Kind { kLiteral, kColumn, kField, kAnd, kOr, kNot, kCall, kLambda, kVariable };

/// Immutable: threads may share one. A copy with other `args` of the same types is valid.
struct Expr {
  Kind kind = Kind::kLiteral;
  /// Columns, fields and list elements keep the type that they were written with. Whatever is
  /// computed has a `SqlType`.
  TypePtr type;
  std::vector<ExprPtr> args;
  /// `kColumn`: which column of the input. `kField`: which child of the struct `args[0]`.
  /// `kVariable`: how many lambdas lie outside its own.
  int index = 0;
  /// `kLiteral`: the value, and the same as an array of one.
  std::shared_ptr<arrow::Scalar> value;
  ArrayPtr array;
  /// `kLiteral`: a string or integer as the query spelt it, which takes the type of what it meets.
  bool adaptable = false;
  /// `kCall`: the function or operator, in lower case; comparisons are `=`, `!=`, `<`, `<=`, `>`
  /// and `>=`. `kColumn`: a name to show, if it has one.
  std::string name;
  /// `kCall`: what computes it.
  std::shared_ptr<const Kernel> kernel;
  /// Nodes and levels from here down, a shared node counted at each use. They bound the work.
  int64_t size = 1;
  int depth = 1;
};

/// Rows to evaluate on. A column that no expression uses may be null. Any column may come as a
/// dictionary of its type, and in another form in the next batch.
struct Batch {
  int64_t rows = 0;
  std::vector<ArrayPtr> columns;
};

/// The columns that names can refer to. Types are asked for one by one, since a wide file reads
/// them on demand.
class Columns {
 public:
  virtual ~Columns() = default;
  virtual int num_columns() const = 0;
  virtual std::string_view column_name(int column) const = 0;
  virtual arrow::Result<std::shared_ptr<arrow::Field>> field(int column) const = 0;
};

ExprPtr MakeColumn(int index, TypePtr type, std::string name = {});
ExprPtr MakeField(ExprPtr parent, int child);
arrow::Result<ExprPtr> MakeLiteral(const std::shared_ptr<arrow::Scalar>& value);
/// These take booleans. With no terms, AND is true and OR is false.
ExprPtr MakeAnd(const std::vector<ExprPtr>& terms);
ExprPtr MakeOr(const std::vector<ExprPtr>& terms);
ExprPtr MakeNot(ExprPtr term);
/// Any function or operator, its arguments coerced as in SQL: `<=`, `is null`, `in`, `coalesce`.
/// A bound `=` has two arguments of one `SqlType`, so they serve as the keys of a join.
arrow::Result<ExprPtr> MakeCall(std::string_view name, std::vector<ExprPtr> args);
/// `left op value`.
arrow::Result<ExprPtr> MakeComparison(std::string_view op, ExprPtr left,
                                      const std::shared_ptr<arrow::Scalar>& value);
/// SQL's CAST to `SqlType(type)`; `input` itself if that is its `SqlType` already.
arrow::Result<ExprPtr> MakeCast(ExprPtr input, const TypePtr& type);

/// Whether both compute the same thing in the same way.
bool Equal(const Expr& a, const Expr& b);

/// Offers each node to `replace`, from the top down. Where that returns an expression, of the same
/// `SqlType`, it takes the node's place; where it returns null, the node's arguments are offered.
arrow::Result<ExprPtr> Rewrite(
    const ExprPtr& expr, const std::function<arrow::Result<ExprPtr>(const ExprPtr&)>& replace);
/// The input columns that it uses, ascending.
std::vector<int> ColumnsOf(const Expr& expr);

/// SQL-like text for `--explain`, with long lists cut short.
std::string ToString(const Expr& expr);

/// Parses and binds a boolean expression. `parameters` are the values of its `?`s, or `$1` and on.
arrow::Result<ExprPtr> BindPredicate(
    std::string_view sql, const Columns& columns,
    std::span<const std::shared_ptr<arrow::Scalar>> parameters = {});

/// One value for each row, possibly as a dictionary of `expr.type`, whose entries may repeat, be
/// NULL, be unused and be in any order. A column or field comes back in the form that it came in.
arrow::Result<ArrayPtr> Evaluate(const Expr& expr, const Batch& batch);

/// Sets bit `i` of `out` to whether `predicate` is true in row `i`, neither false nor NULL, and
/// clears the rest of the last word.
arrow::Status Select(const Expr& predicate, const Batch& batch, uint64_t* out);

}  // namespace quire::expr
