#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "query/cells.h"

namespace quire::query {

/// The functions that aggregates come down to. The result of each can be folded again: a count by
/// `kTotal`, and the others by themselves.
enum class FoldKind {
  kCountRows,
  kCount,
  /// Of counts: a BIGINT that is 0 where there are none.
  kTotal,
  kSum,
  /// Of floats: slower, but it rounds the same in whatever order they come.
  kSteadySum,
  kMin,
  kMax,
};

/// The type of the result for an argument of this type; null if it cannot be folded so.
TypePtr FoldType(FoldKind kind, const TypePtr& argument);

/// One argument in one chunk, in the form that its fold reads.
struct Operand {
  /// `array` is null for `kCountRows`.
  static arrow::Result<Operand> Make(FoldKind kind, ArrayPtr array);

  ArrayPtr array;
  Validity validity;
  format::ValuesView numbers;
  /// For a sum of integers: none lies further from zero.
  double magnitude = 0;
  /// For the least or greatest of values that are not numbers.
  std::optional<Cells> cells;
};

/// The groups of some rows of a chunk.
struct Assignment {
  int64_t begin = 0;
  int64_t end = 0;
  /// Row `i` from `begin` up to `end` is in group `ids[i]`.
  const uint32_t* ids = nullptr;
  /// If set, `i` counts runs instead: run `i` is from row `run_starts[i]` up to the next run.
  const uint32_t* run_starts = nullptr;
};

class Fold;

/// The running aggregates of numbered groups.
class States {
 public:
  struct Spec {
    FoldKind kind = FoldKind::kCountRows;
    TypePtr argument;
  };

  /// `specs` must outlive it.
  explicit States(const std::vector<Spec>& specs);
  States(States&&) noexcept;
  States& operator=(States&&) noexcept;
  ~States();

  int64_t size_bytes() const;
  /// Adds empty groups, up to this many.
  void Grow(int64_t groups);
  /// The groups that have a row.
  Vector<uint32_t> Occupied() const;

  /// Takes one operand for each spec.
  void Add(const Assignment& rows, const std::vector<Operand>& operands);
  /// Adds group `their_ids[i]` of `other` to group `ids[i]`.
  void Merge(Positions ids, const States& other, Positions their_ids);
  arrow::Result<ArrayPtr> Finish(int spec, Positions ids) const;

 private:
  const std::vector<Spec>* specs_;
  /// The rows in each group or, with no specs, a smaller 1 if there are any.
  Vector<int64_t> rows_;
  Vector<uint8_t> seen_;
  /// By spec: how many of each group's rows were NULL. Empty until one is.
  std::vector<Vector<int64_t>> nulls_;
  /// By spec; null for counts.
  std::vector<std::unique_ptr<Fold>> folds_;
};

}  // namespace quire::query
