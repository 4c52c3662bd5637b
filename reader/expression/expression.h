#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

/// Bound SQL expressions: names resolved, types settled, casts explicit and constants folded.
namespace quire::expr {

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;

enum class Kind { kLiteral, kColumn, kField, kAnd, kOr, kNot, kCall };

/// Immutable: threads may share one.
struct Expr {
  Kind kind = Kind::kLiteral;
  std::shared_ptr<arrow::DataType> type;
  std::vector<ExprPtr> args;
  /// `kColumn`: which column of the input. `kField`: which child of the struct `args[0]`.
  int index = 0;
  /// `kLiteral`.
  std::shared_ptr<arrow::Scalar> value;
  /// `kCall`: the function or operator, in lower case.
  std::string name;
};

/// Rows to evaluate on. A column that no expression uses may be null. Any column may come as a
/// dictionary of its type, and in another form in the next batch.
struct Batch {
  int64_t rows = 0;
  std::vector<std::shared_ptr<arrow::Array>> columns;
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

ExprPtr MakeColumn(int index, std::shared_ptr<arrow::DataType> type);

/// Parses and binds a boolean expression.
arrow::Result<ExprPtr> BindPredicate(std::string_view sql, const Columns& columns);

/// One value for each row, possibly as a dictionary of `expr.type`.
arrow::Result<std::shared_ptr<arrow::Array>> Evaluate(const Expr& expr, const Batch& batch);

/// Sets bit `i` of `out` to whether `predicate` is true in row `i`, neither false nor NULL, and
/// clears the rest of the last word.
arrow::Status Select(const Expr& predicate, const Batch& batch, uint64_t* out);

}  // namespace quire::expr
