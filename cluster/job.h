#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include <arrow/status.h>

#include "cluster/lineage.h"
#include "cluster/mailbox.h"
#include "quire/cluster.h"

namespace quire::cluster {

/// The tasks that one rank ran, each with the number of its stage.
using Trace = std::vector<std::pair<int, TaskReport>>;

/// Runs this rank's part of `lineage`, and of what dead ranks leave undone, until all agree that it
/// is complete or has failed. A rank that could not make the lineage passes its error instead.
/// Parcels beyond `memory_bytes` go to disk.
arrow::Status RunJob(Mailbox& mailbox, const ClusterOptions& options,
                     const arrow::Result<Lineage>& lineage, int64_t memory_bytes, Trace& trace);

/// Whether a job failed because a rank died with something that cannot be computed again.
bool IsLoss(const arrow::Status& status);

}  // namespace quire::cluster
