#pragma once

#include <memory>

#include <arrow/result.h>

#include "format/manifest.h"
#include "format/table_store.h"
#include "reader/snapshot.h"

namespace quire::reader {

/// The rows that `manifest` lists. Its parts are its segments, in order, and open on first use.
std::shared_ptr<const Snapshot> TableSnapshot(const std::shared_ptr<format::TableStore>& store,
                                              format::ManifestPtr manifest);

/// The deleted rows of a segment, checked against its entry; empty if there are none.
arrow::Result<roaring::Roaring> ReadDeletes(const format::TableStore& store,
                                            const format::SegmentEntry& segment);

}  // namespace quire::reader
