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

/// Retires the free numbers below `version`, which the table had forgotten before they were copied.
/// Returns the highest number below it that is retired, or 0.
arrow::Result<int64_t> FillGaps(TableStore& copy, int64_t version, int concurrency);

}  // namespace quire::sync
