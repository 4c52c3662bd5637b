#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <arrow/result.h>

#include "quire/writer.h"
#include "writer/shredder.h"
#include "writer/table/batches.h"
#include "writer/table/transaction.h"

namespace quire::writer {

/// A segment that awaits its commit.
struct NewSegment {
  SegmentEntry entry;
  /// Its bytes, which outlive its name where the storage allows. Null if another process wrote it.
  std::shared_ptr<const storage::InputFile> contents;
  /// Whether a vacuum or purge aborted its upload, so that only `contents` has it.
  bool is_lost = false;
};

/// Writes `rows`, which have the columns and the sort order of `table`, as segments of at most
/// `segment_rows` with its indexes. Their base is `table.version`.
arrow::Result<std::vector<NewSegment>> WriteSegments(Transaction& transaction,
                                                     const Manifest& table, const BatchSource& rows,
                                                     const WriteOptions& sizes,
                                                     int64_t segment_rows,
                                                     SpareEntries spare = SpareEntries::kKeep);

/// Writes those of the segments that are lost or lie below the floor of `base` again, under new
/// names. Fails with `storage::IsNotFound` if their bytes are gone.
arrow::Status RaiseAboveFloor(Transaction& transaction, const Manifest& base,
                              std::vector<NewSegment>& segments);

}  // namespace quire::writer
