#pragma once

#include <arrow/result.h>

#include "quire/sync.h"
#include "writer/sync/log.h"

namespace quire::sync {

/// Publishes the log's versions up to `last` in order, each only once it has found all its files in
/// the copy, or copied them again. Stops if another worker is doing the same. Returns the newest
/// that the copy is known to have, or null.
arrow::Result<ManifestPtr> PublishVersions(TableStore& table, TableStore& copy, Log& log,
                                           int64_t last, int concurrency, SyncReport& report);

/// Where the copy has skipped versions that the table had forgotten, retires the few free numbers
/// that a reader or a stalled writer would try. Returns the highest version below `newest` that the
/// copy lacks, or 0.
arrow::Result<int64_t> BridgeGaps(TableStore& copy, const format::Manifest& newest,
                                  int concurrency);

}  // namespace quire::sync
