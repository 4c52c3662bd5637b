#pragma once

#include <memory>
#include <vector>

#include <arrow/result.h>

#include "format/manifest.h"
#include "format/table_store.h"
#include "reader/snapshot.h"

namespace quire::reader {

/// These segments, under the columns of `table`. They are its parts, and open on first use.
std::shared_ptr<const Snapshot> TableSnapshot(const std::shared_ptr<format::TableStore>& store,
                                              const format::Manifest& table,
                                              std::vector<format::SegmentEntryPtr> segments);

/// Null unless `snapshot` is of a table.
const format::Manifest* ManifestOf(const Snapshot& snapshot);

/// The deleted rows of a segment, checked against its entry; empty if there are none.
arrow::Result<roaring::Roaring> ReadDeletes(const format::TableStore& store,
                                            const format::SegmentEntry& segment);

}  // namespace quire::reader
