#pragma once

#include <cstdint>

#include "cluster/lineage.h"
#include "query/node.h"

namespace quire::cluster {

/// The task that the steps of a plan are being prepared and run for.
struct Running {
  Task* task = nullptr;
};

/// Which morsels of its input a partition reads.
struct Sharing {
  enum class Kind {
    /// The input is the partition's own.
    kAll,
    /// A piece of those that all partitions have, and what it can take from slower ones.
    kDealt,
    /// The same, in the order of the step above, which must `Claim` each.
    kClaimed,
  };

  Kind kind = Kind::kDealt;
  /// It may leave out any row that this many of the partition's come before.
  int64_t first_rows = INT64_MAX;
};

/// If `position` is not null, it is a new BIGINT column that ascends with the order of the input.
query::NodePtr MakeShare(query::NodePtr input, Sharing sharing, query::ExprPtr position,
                         const Running& running);

}  // namespace quire::cluster
