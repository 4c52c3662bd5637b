#pragma once

#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/sort_key.h"
#include "index/sort/key.h"

namespace quire::index {

/// The parts of the key of a recorded order.
std::vector<SortColumn> ColumnsOf(std::span<const format::SortKey> order);

/// Tests rows that are said to be in an order, which queries will then trust.
class OrderCheck {
 public:
  explicit OrderCheck(std::span<const format::SortKey> order) : columns_(ColumnsOf(order)) {}

  /// Whether the rows are in order, and follow those of earlier calls.
  arrow::Result<bool> Continues(const arrow::RecordBatch& batch);

 private:
  std::vector<SortColumn> columns_;
  std::string last_key_;
};

}  // namespace quire::index
