#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include <arrow/buffer.h>

#include "query/group/fold.h"

/// What `States` keeps for each of its specs.
namespace quire::query {

/// One function's state in every group. It never sees a NULL.
class Fold {
 public:
  virtual ~Fold() = default;

  virtual int64_t size_bytes() const = 0;
  virtual void Grow(int64_t groups) = 0;
  /// Row `i` goes to group `ids[i]`.
  virtual void AddRows(const Operand& operand, int64_t begin, int64_t end, const uint32_t* ids) = 0;
  virtual void AddRun(const Operand& operand, int64_t begin, int64_t end, uint32_t id) = 0;
  /// `other` is of the same class.
  virtual void Merge(Positions ids, const Fold& other, Positions their_ids) = 0;
  /// `nulls` marks the groups that had no value.
  virtual arrow::Result<ArrayPtr> Finish(const TypePtr& type, Positions ids,
                                         Vector<uint8_t> nulls) const = 0;
};

/// Null for counts, which `States` keeps itself.
std::unique_ptr<Fold> MakeFold(const States::Spec& spec);

/// An array of `value_of(id)` for each of `ids`.
template <typename T, typename ValueOf>
arrow::Result<ArrayPtr> Tabulate(const TypePtr& type, Positions ids, const Vector<uint8_t>& nulls,
                                 const ValueOf& value_of) {
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(ids.size() * sizeof(T)));
  std::ranges::transform(ids, buffer->template mutable_data_as<T>(), value_of);
  return MakeFlat(type, std::ssize(ids), {std::move(buffer)}, nulls);
}

}  // namespace quire::query
