#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "reader/expression/expression.h"

namespace quire::expr {

/// A set of rows: one bit each, with the rest of the last word clear.
using Rows = std::vector<uint64_t>;

Rows AllRows(int64_t count);
bool IsEmpty(const Rows& rows);
std::vector<uint32_t> PositionsOf(const Rows& rows);
/// Those that are not NULL, in an array that is no dictionary.
Rows ValidRows(const arrow::Array& array);
/// Takes `removed` out of `rows`.
void Remove(Rows& rows, const Rows& removed);

/// The rows that expressions run on: a batch, some rows of another frame, or the elements of its
/// lists. One thread uses it, and what it was made from must outlive it.
class Frame {
 public:
  explicit Frame(const Batch& batch) : rows_(batch.rows), batch_(&batch) {}
  /// Row `i` is row `positions[i]` of `parent`. If there is a `lambda`, its variable is `elements`,
  /// and `positions` may be null if its body uses nothing else.
  Frame(Frame& parent, ArrayPtr positions, const Expr* lambda = nullptr,
        ArrayPtr elements = nullptr);

  int64_t rows() const { return rows_; }

  /// A value for each row, or one value for all of them, in any form.
  arrow::Result<ArrayPtr> Evaluate(const Expr& expr);
  /// The same in its `SqlType`.
  arrow::Result<ArrayPtr> EvaluatePlain(const Expr& expr);

  /// An expression's values in some rows, and perhaps in others.
  struct Partial {
    /// Of the rows that it was evaluated `among`, those in which it is true or false; or not NULL.
    Rows Matching(bool wanted, const Rows& among) const;
    Rows Valid(const Rows& among) const;

    /// In the `NarrowType`.
    ArrayPtr values;
    /// Whether `values` has the wanted rows alone, in order, and is not as `Evaluate` gives.
    bool packed = false;
  };
  /// No row outside `among`, which is not empty, raises an error.
  arrow::Result<Partial> EvaluateAmong(const Expr& expr, const Rows& among);

  /// Those of `among` in which `predicate` is `wanted`, and not NULL.
  arrow::Result<Rows> Where(const Expr& predicate, bool wanted, Rows among);

 private:
  /// A dictionary's entries, standing for the one input of an expression.
  explicit Frame(ArrayPtr entries);

  arrow::Result<ArrayPtr> Input(const Expr& path);
  arrow::Result<ArrayPtr> Field(const Expr& field);
  arrow::Result<ArrayPtr> Connective(const Expr& expr);
  arrow::Result<ArrayPtr> Run(const Expr& call);
  /// Null unless `call` depends on one dictionary alone and that is the cheaper way.
  arrow::Result<ArrayPtr> RunOnEntries(const Expr& call);
  static arrow::Result<ArrayPtr> EntryResults(const Expr& call, const ArrayPtr& entries);

  int64_t rows_;
  const Batch* batch_ = nullptr;
  Frame* parent_ = nullptr;
  ArrayPtr positions_;
  const Expr* lambda_ = nullptr;
  /// The lambda's variable, or the entries.
  ArrayPtr own_values_;
  /// Inputs already taken from the parent.
  std::vector<std::pair<const Expr*, ArrayPtr>> taken_;
};

}  // namespace quire::expr
