#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "reader/expression/expression.h"
#include "reader/expression/syntax.h"

namespace quire::expr {

/// The values of `$name`, by name, and of the `?`s, as `1`, `2` and so on.
using Parameters = std::map<std::string, std::shared_ptr<arrow::Scalar>>;

/// A parameter that no statement can name. If given, it is the value of `now()`.
inline constexpr const char* kNowParameter = "now()";

/// Spares a query that names thousands of columns a pass over all names for each.
struct NameIndex {
  int lookups = 0;
  /// Columns by their names in lower case, once there have been enough lookups.
  std::multimap<std::string, int> columns;
};

/// One item of FROM. Its column `i` is input column `first_column + i`.
struct Relation {
  std::string name;
  /// Not owned.
  const Columns* columns = nullptr;
  int first_column = 0;
  /// Its columns that only a qualified name finds, such as the right side's of USING.
  std::vector<int> qualified_only;
  /// The binder fills it in.
  std::shared_ptr<NameIndex> index = std::make_shared<NameIndex>();
};

/// What names mean. A name matches in any case, but the exact spelling wins. A hook returns null
/// to decline, and its errors pass through unchanged.
struct Scope {
  using Hook = std::function<arrow::Result<ExprPtr>(const Node&)>;

  std::vector<Relation> relations;
  /// Sees every node that uses no lambda variable, from the top down, before the binder does: for
  /// aggregates, `unnest`, `score()` and aliases that hide columns.
  Hook intercept;
  /// Sees a `kName` of one part that is no column: for aliases that columns hide.
  Hook fallback;
};

/// Gives meaning to the expressions of one query. Errors point into its text, which must outlive
/// the binder. `now()` is the time of construction.
class Binder {
 public:
  explicit Binder(std::string_view sql, Parameters parameters = {});

  /// Hooks may call these again.
  arrow::Result<ExprPtr> Bind(const Node& node, const Scope& scope) const;
  /// The same, cast to BOOLEAN, as WHERE, ON, HAVING and FILTER need.
  arrow::Result<ExprPtr> BindCondition(const Node& node, const Scope& scope) const;

  std::string_view sql() const { return sql_; }

 private:
  class Walk;

  std::string_view sql_;
  Parameters parameters_;
};

}  // namespace quire::expr
