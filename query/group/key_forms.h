#pragma once

#include <cstdint>
#include <vector>

#include <arrow/result.h>

#include "query/arrays.h"

/// Bringing the keys of a chunk into forms that are cheap to group by.
namespace quire::query {

/// Leaves keys as codes, as text or in their `NarrowType`.
arrow::Status Normalize(std::vector<ArrayPtr>& keys);

/// The first rows of the runs of equal keys, and then the end. Empty if the runs are short.
Vector<uint32_t> FindRuns(const std::vector<ArrayPtr>& keys);

/// Numbers the runs of each key that has long ones, such as the hour of a log, if all keys then fit
/// a grid that is small enough to empty after each chunk.
arrow::Result<bool> RunsAsCodes(std::vector<ArrayPtr>& keys);

}  // namespace quire::query
