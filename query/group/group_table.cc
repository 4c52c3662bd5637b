#include "query/group/group_table.h"

namespace quire::query {

arrow::Status GroupTable::Insert(const Keys& from, int64_t begin, int64_t end, uint32_t* ids) {
  if (keys.size() > KeyTable::kMaxKeys) return arrow::Status::CapacityError("too many groups");
  keys.Insert(from, begin, end, ids);
  states.Grow(keys.size());
  return memory.Resize(keys.size_bytes() + states.size_bytes());
}

arrow::Status GroupTable::Merge(const Keys& from, const States& other, Positions ids) {
  Vector<uint32_t> merged(ids.size());
  ARROW_RETURN_NOT_OK(Insert(from, 0, from.rows(), merged.data()));
  states.Merge(merged, other, ids);
  return arrow::Status::OK();
}

arrow::Status GroupTable::Adopt(std::vector<Cells> distinct) {
  keys = KeyTable(std::move(distinct));
  return memory.Resize(keys.size_bytes() + states.size_bytes());
}

}  // namespace quire::query
