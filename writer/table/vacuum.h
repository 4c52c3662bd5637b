#pragma once

#include <arrow/result.h>

#include "format/table_store.h"
#include "quire/table.h"

namespace quire::writer {

/// The part of a purge that follows its commit. It retires the versions below the floor, removes
/// the files below it that no other version lists, finished or not, and erases what an object store
/// keeps of both.
arrow::Result<Cleanup> Erase(format::TableStore& store);

/// Erases what an object store keeps of removed segments and bitmaps.
arrow::Status EraseRemovedFiles(format::TableStore& store);

}  // namespace quire::writer
