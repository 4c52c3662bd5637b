#pragma once

#include <arrow/status.h>

#include "writer/table/transaction.h"

namespace quire::writer {

/// Merges whatever neighbours of like size `table` has too many of, as further versions. Gives way
/// to other writers.
arrow::Status MergeSmallSegments(const StorePtr& store, ManifestPtr table);

}  // namespace quire::writer
