#pragma once

#include <cstdint>
#include <vector>

#include <arrow/result.h>

#include "format/memory.h"

namespace quire::cluster {

/// An `encoding::SortItem` as the number that it sorts by. Its index is below 2^31.
using Item = unsigned __int128;

/// Sorts a buffer of distinct items in place.
arrow::Status SortItems(const format::BufferPtr& items);

/// Merges sorted runs of items into one. `starts` ends with the end of the last.
arrow::Result<format::BufferPtr> MergeItems(format::BufferPtr items, std::vector<int64_t> starts);

}  // namespace quire::cluster
