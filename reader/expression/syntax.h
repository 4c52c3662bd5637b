#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

/// SQL as it was written, before names mean anything. A position is a byte offset in the text.
namespace quire::expr {

inline constexpr int64_t kMaxQueryBytes = int64_t{16} << 20;
inline constexpr int64_t kMaxTokens = 1'000'000;
/// The nodes of one expression, those that it uses twice counted twice.
inline constexpr int64_t kMaxNodes = 2'000'000;
/// Expressions, subqueries and joins within one another. A chain of ANDs or ORs is one level.
inline constexpr int kMaxDepth = 256;

struct Node;
using NodePtr = std::shared_ptr<const Node>;

enum class NodeKind {
  /// `value`.
  kLiteral,
  /// `parts`: a column, perhaps after its relation and before struct fields.
  kName,
  /// `*`, or `t.*` with `t` in `parts`. `args` are the names after EXCLUDE. Only as a select item.
  kStar,
  /// `$name`. The `?`s are named `1`, `2` and so on.
  kParameter,
  /// The function or operator `name`, in lower case, on `args`. Aggregates and `unnest` are calls
  /// like any other, and `count(*)` is `count_star` with no arguments.
  kCall,
  /// `args[0]` to `type`; `name` is `cast` or `try_cast`.
  kCast,
  /// The field `name` of `args[0]`, which is not a plain name.
  kField,
  /// `name -> args[0]`.
  kLambda,
};

struct Node {
  NodeKind kind = NodeKind::kLiteral;
  int position = 0;
  std::string name;
  std::vector<std::string> parts;
  std::vector<NodePtr> args;
  std::shared_ptr<arrow::Scalar> value;
  std::shared_ptr<arrow::DataType> type;
  /// `f(DISTINCT x)` and `f(x) FILTER (WHERE filter)`, which only aggregates accept.
  bool distinct = false;
  NodePtr filter;
  /// Nodes and levels from here down.
  int64_t size = 1;
  int depth = 1;
};

struct Statement;
using StatementPtr = std::shared_ptr<const Statement>;

struct SelectItem {
  NodePtr node;
  /// Empty without AS.
  std::string alias;
};

struct OrderItem {
  NodePtr node;
  bool descending = false;
  bool nulls_first = false;
};

enum class FromKind { kTable, kSubquery, kUnnest, kJoin };
/// A comma is a cross join.
enum class JoinKind { kInner, kLeft, kCross };

struct From {
  FromKind kind = FromKind::kTable;
  int position = 0;
  /// `kTable`: a source, or a name from WITH.
  std::string name;
  /// `AS alias(column_aliases)`; both may be empty.
  std::string alias;
  std::vector<std::string> column_aliases;
  StatementPtr subquery;
  /// `kUnnest`: the list, which may use the relations to its left.
  NodePtr list;

  JoinKind join = JoinKind::kInner;
  std::shared_ptr<const From> left;
  std::shared_ptr<const From> right;
  /// One of the two, unless the join is a cross join. `using_columns` are `kName`s of one part.
  NodePtr on;
  std::vector<NodePtr> using_columns;
};

/// `WITH name(column_aliases) AS (query)`.
struct NamedQuery {
  int position = 0;
  std::string name;
  std::vector<std::string> column_aliases;
  StatementPtr query;
};

/// One SELECT. Clauses that were left out are null or empty.
struct Statement {
  int position = 0;
  std::vector<NamedQuery> with;
  bool distinct = false;
  std::vector<SelectItem> items;
  std::shared_ptr<const From> from;
  NodePtr where;
  std::vector<NodePtr> group_by;
  bool group_by_all = false;
  NodePtr having;
  /// ORDER BY ALL is one item whose node is a `kStar`.
  std::vector<OrderItem> order_by;
  NodePtr limit;
  NodePtr offset;
};

arrow::Result<StatementPtr> ParseStatement(std::string_view sql);
arrow::Result<NodePtr> ParseExpression(std::string_view sql);

/// What DuckDB calls a select item that has no alias: `x`, `count_star()`, `(a + 1)`.
std::string DefaultName(const Node& node);

/// The number of a `kLiteral` that is an integer, as in `GROUP BY 2`; else -1.
int64_t AsOrdinal(const Node& node);

/// Whether two names are the same to SQL, which ignores the case of ASCII letters.
bool SameName(std::string_view a, std::string_view b);

/// Invalid: `message`, then the line of `sql` with a caret under `position`.
arrow::Status ErrorAt(std::string_view sql, int position, std::string_view message);

/// NotImplemented, likewise: says that Quire lacks `what` and DuckDB can run it on the same file.
arrow::Status UnsupportedAt(std::string_view sql, int position, std::string_view what);

/// `; did you mean "x"?` for the candidate nearest to `name`, or nothing if none is near.
std::string Suggestion(std::string_view name, const std::vector<std::string_view>& candidates);

}  // namespace quire::expr
