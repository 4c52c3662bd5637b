#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <arrow/result.h>

#include "quire/writer.h"
#include "writer/table/batches.h"
#include "writer/table/transaction.h"

namespace quire::writer {

/// A segment that awaits its commit.
struct NewSegment {
  SegmentEntry entry;
  /// Its bytes, which outlive its name where the storage allows. Null if another process wrote it.
  std::shared_ptr<const storage::InputFile> contents;
};

/// Writes `rows`, which have the columns and the sort order of `table`, as segments of at most
/// `segment_rows` with its indexes. Their base is `table.version`.
arrow::Result<std::vector<NewSegment>> WriteSegments(Transaction& transaction,
                                                     const Manifest& table, const BatchSource& rows,
                                                     const WriteOptions& sizes,
                                                     int64_t segment_rows);

/// Writes the same bytes under a new name, for a writer whose base has fallen below the floor.
arrow::Status WriteAgain(Transaction& transaction, int64_t base_version, NewSegment& segment);

}  // namespace quire::writer
