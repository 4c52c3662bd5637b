#pragma once

#include <atomic>
#include <vector>

#include <arrow/result.h>

#include "writer/sync/log.h"

namespace quire::sync {

/// Whether the copy has the file. A file appears whole and checked or not at all, so its size says.
arrow::Result<bool> HasFile(TableStore& copy, const TableFile& file);

/// Those of `files` that the copy lacks. On an object store, a listing finds a thousand at once.
arrow::Result<std::vector<TableFile>> MissingFiles(TableStore& copy, std::vector<TableFile> files);

/// Copies a file in bounded memory, and names it only if it has the size and checksum that its
/// manifest gives. False if it was there already. The caller flushes the copy's directory.
arrow::Result<bool> CopyFile(TableStore& table, TableStore& copy, const TableFile& file,
                             const std::atomic<bool>& is_stopping);

}  // namespace quire::sync
