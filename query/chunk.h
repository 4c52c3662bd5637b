#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <arrow/result.h>

#include "query/arrays.h"
#include "reader/expression/usage.h"

namespace quire::query {

using expr::ExprPtr;

/// The most rows that a step puts in one chunk.
inline constexpr int64_t kChunkRows = int64_t{1} << 16;

/// Columns with their types, less the parts of nested ones that are not used. A column has one
/// number throughout a plan.
using ColumnSet = expr::Usages;

/// Adds the columns that `expr` uses.
void AddColumns(const expr::Expr& expr, ColumnSet& columns);

/// The type in which a value leaves a plan: a column's as it was written, but for dictionaries and
/// run ends, and otherwise its `SqlType`.
TypePtr ResultType(const expr::Expr& value);

enum class Form {
  /// Whichever costs least: plain, narrow, or a dictionary.
  kAny,
  /// The `format::Unwrap`ped type of the column, or a cheaper one that `AsType` makes into it.
  kPlain,
};

/// Rows on their way through a plan. A column is decoded or computed only when a step asks for it,
/// and then only for the rows that are left. One thread uses it at a time, and the plan must
/// outlive it.
class Chunk {
 public:
  virtual ~Chunk() = default;

  virtual int64_t rows() const = 0;
  virtual arrow::Result<ArrayPtr> Read(int column, Form form) = 0;
  /// What `reader::Morsel::ReadShared` gives for these columns; by default, nulls.
  virtual arrow::Result<std::vector<ArrayPtr>> ReadShared(std::span<const int> columns) {
    return std::vector<ArrayPtr>(columns.size());
  }
  /// Keeps only the rows at `positions`, which ascend.
  virtual void Keep(Positions positions) = 0;
  /// Keeps only the rows where `predicate` is true.
  virtual arrow::Status Filter(const ExprPtr& predicate);

  /// One value for each row, plain or as a dictionary.
  arrow::Result<ArrayPtr> Evaluate(const expr::Expr& expr);
  arrow::Result<std::vector<ArrayPtr>> Evaluate(const std::vector<ExprPtr>& exprs);
  /// The same for a value that will be computed on row by row, which codes into a table of numbers
  /// beyond the cache would slow at each use.
  arrow::Result<ArrayPtr> EvaluateOperand(const expr::Expr& expr);
  /// As `Evaluate`, with the same codes for columns that are stored on one stream.
  arrow::Result<std::vector<ArrayPtr>> EvaluateKeys(const std::vector<ExprPtr>& exprs);
  /// One value for each row, as its `ResultType`.
  arrow::Result<ArrayPtr> Materialize(const expr::Expr& value);
  /// The rows where `predicate` is true.
  arrow::Result<Vector<uint32_t>> Select(const expr::Expr& predicate);

 private:
  arrow::Result<ArrayPtr> ReadOperand(int column);
  arrow::Result<expr::Batch> InputsOf(const expr::Expr& expr);
};

using ChunkPtr = std::unique_ptr<Chunk>;

/// A chunk that remembers the columns that it has loaded, until its rows change.
class CachingChunk : public Chunk {
 public:
  arrow::Result<ArrayPtr> Read(int column, Form form) final;
  void Keep(Positions positions) final;

 protected:
  void Forget() { loaded_.clear(); }

 private:
  /// `form` is a wish.
  virtual arrow::Result<ArrayPtr> Load(int column, Form form) = 0;
  virtual void Narrow(Positions positions) = 0;

  std::map<std::pair<int, Form>, ArrayPtr> loaded_;
};

/// Gives a column in the rows at some positions, which may repeat or be `kNoRow`.
using Gather = std::function<arrow::Result<ArrayPtr>(int column, Positions positions, Form form)>;

ChunkPtr GatheredChunk(Gather gather, Vector<uint32_t> positions);
/// Gathers from a chunk, for several chunks that may end up on different threads.
Gather GatherFrom(ChunkPtr chunk);

/// Columns that are already in memory.
ChunkPtr ArrayChunk(int64_t rows, std::map<int, ArrayPtr> arrays);

/// The rows of two chunks side by side. `right_columns` must outlive the result.
ChunkPtr Beside(ChunkPtr left, ChunkPtr right, const ColumnSet& right_columns);

}  // namespace quire::query
