#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <arrow/status.h>

#include "format/statistics.h"
#include "reader/row_mask.h"

namespace quire::reader {

/// A predicate made ready for one row group. Threads may share it.
class RowFilter {
 public:
  /// Cheaper filters run first. Expressions tie, so they keep the order in which they were written
  /// and one can guard the next against an error.
  static constexpr double kIndexCost = 0;
  static constexpr double kNumberCost = 1;
  static constexpr double kStringCost = 3;
  static constexpr double kExpressionCost = 5;

  virtual ~RowFilter() = default;

  virtual double cost() const = 0;
  /// How many rows of a blocklet pass, as far as is known without reading its pages.
  virtual format::Coverage Cover(int64_t /*first_row*/, int64_t /*end_row*/) const {
    return format::Coverage::kSome;
  }
  /// Drops from `mask`, which is one blocklet, the rows for which the predicate is not true.
  virtual arrow::Status Narrow(RowMask& mask) const = 0;
};

using RowFilterPtr = std::shared_ptr<const RowFilter>;

/// There is one of each of these two, so they compare by address.
const RowFilterPtr& EveryRow();
const RowFilterPtr& NoRow();

RowFilterPtr AllOf(std::vector<RowFilterPtr> filters);
RowFilterPtr AnyOf(std::vector<RowFilterPtr> filters);
/// Exactly these rows of the row group.
RowFilterPtr OnlyRows(roaring::Roaring rows);

}  // namespace quire::reader
