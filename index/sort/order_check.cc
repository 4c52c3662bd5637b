#include "index/sort/order_check.h"

#include <utility>

namespace quire::index {

std::vector<SortColumn> ColumnsOf(std::span<const format::SortKey> order) {
  std::vector<SortColumn> columns;
  for (const format::SortKey key : order) columns.push_back({key.column, key.descending});
  return columns;
}

arrow::Result<bool> OrderCheck::Continues(const arrow::RecordBatch& batch) {
  if (columns_.empty()) return true;
  ARROW_ASSIGN_OR_RAISE(const format::Values keys, EncodeSortKeys(batch, columns_));
  const format::ValuesView view = keys.view();
  std::string_view last = last_key_;
  for (int64_t i = 0; i < view.count; ++i) {
    if (view.bytes(i) < std::exchange(last, view.bytes(i))) return false;
  }
  last_key_ = std::string(last);
  return true;
}

}  // namespace quire::index
