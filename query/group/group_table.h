#pragma once

#include <cstdint>
#include <vector>

#include <arrow/status.h>

#include "query/budget.h"
#include "query/group/fold.h"
#include "query/key_table.h"

namespace quire::query {

/// Distinct keys with their aggregates.
struct GroupTable {
  GroupTable(const std::vector<TypePtr>& key_types, const std::vector<States::Spec>& specs,
             Budget& budget)
      : keys(key_types), states(specs), memory(budget, "grouping") {}

  /// Numbers rows of `from` as `KeyTable::Insert` does, and makes room for new groups.
  arrow::Status Insert(const Keys& from, int64_t begin, int64_t end, uint32_t* ids);
  /// Row `i` of `from` brings group `ids[i]` of `other`.
  arrow::Status Merge(const Keys& from, const States& other, Positions ids);
  /// Gives an empty table keys that are known to differ. Nothing can be inserted after that.
  arrow::Status Adopt(std::vector<Cells> distinct);

  KeyTable keys;
  States states;
  Reservation memory;
};

}  // namespace quire::query
