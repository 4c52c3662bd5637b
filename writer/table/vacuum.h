#pragma once

#include <arrow/result.h>

#include "format/table_store.h"
#include "quire/table.h"

namespace quire::writer {

/// Retires the versions below the newest version's floor, and removes the files below it that no
/// other version lists. Commits nothing. Temporary files go if they date from before `stale`.
arrow::Result<Cleanup> Sweep(format::TableStore& store, format::Time stale);

/// The part of a purge that follows its commit: a sweep that also takes every unfinished file, and
/// what an object store keeps of removed ones.
arrow::Result<Cleanup> Erase(format::TableStore& store);

}  // namespace quire::writer
