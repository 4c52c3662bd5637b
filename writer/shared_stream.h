#pragma once

#include <optional>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "format/leaf.h"
#include "writer/column_groups.h"

namespace quire::writer {

/// Leaves that move together, as one stream of codes and a table for each leaf.
struct SharedStream {
  /// For each blocklet, the combination of each row: `format::StreamLeaf`.
  std::vector<format::LeafData> codes;
  /// The positions of those that share it, among the leaves that were offered.
  std::vector<int> members;
  /// For each member, its value or NULL in each combination.
  std::vector<format::LeafData> tables;
};

/// Finds the combinations in all `rows` of `leaves`, on all cores. Where they are too many, or the
/// stream would save too little, it leaves out the leaves with the most values, and then gives up.
arrow::Result<std::optional<SharedStream>> TrySharedStream(std::span<const LeafBlocklets> leaves,
                                                           int64_t rows);

}  // namespace quire::writer
