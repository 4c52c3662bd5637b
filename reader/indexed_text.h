#pragma once

#include <set>
#include <string>

#include <arrow/result.h>

#include "reader/snapshot.h"

namespace quire::reader {

/// The names of the leaves with a text or a network index. For a table they are those that it gives
/// new segments, so that they do not depend on which segments it has.
arrow::Result<std::set<std::string>> IndexedText(const Snapshot& snapshot, format::IndexKind kind);

}  // namespace quire::reader
