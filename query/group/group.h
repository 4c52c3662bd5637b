#pragma once

#include <vector>

#include "query/budget.h"
#include "query/group/fold.h"
#include "query/group/shuffle.h"
#include "query/node.h"

namespace quire::query {

/// A column that a grouping gives, and the value in its input that rows are grouped by.
struct GroupKey {
  ExprPtr column;
  ExprPtr value;
};

struct Aggregate {
  /// A new column, of the `FoldType`.
  ExprPtr column;
  FoldKind kind = FoldKind::kCountRows;
  /// Null for `kCountRows`.
  ExprPtr argument;
  /// Whether each value counts once.
  bool distinct = false;

  /// The aggregate that gives `column` from the column `partial`, which holds this one's results
  /// for parts of each group.
  Aggregate Merging(ExprPtr partial) const;
};

/// Gives the packet that a morsel stands for. Threads call it together.
using PacketAt = std::function<arrow::Result<format::BufferPtr>(int64_t morsel)>;

/// One row for each distinct key, or one in all if there are no keys. Its chunks have only the new
/// columns. No aggregate is `distinct`. Given `packet_at`, it merges what `SendGroups` has sent,
/// and `aggregates` are the `Merging` of all that were sent.
NodePtr MakeGroup(NodePtr input, std::vector<GroupKey> keys, std::vector<Aggregate> aggregates,
                  Budget& budget, PacketAt packet_at = nullptr);

/// Runs a step of `MakeGroup`, in place of its `Prepare`, and sends its groups away with the
/// aggregates among `needed`.
arrow::Status SendGroups(Node& group, const ColumnSet& needed, GroupShuffle shuffle);

/// `MakeGroup` for any aggregates. Further columns take the numbers from `next_column` on.
arrow::Result<NodePtr> MakeGroupWithDistinct(NodePtr input, std::vector<GroupKey> keys,
                                             std::vector<Aggregate> aggregates, int& next_column,
                                             Budget& budget);

}  // namespace quire::query
