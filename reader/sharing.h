#pragma once

#include <cstdint>
#include <functional>

#include <arrow/status.h>

namespace quire::reader {

/// Runs the parts of one read, which may take a microsecond or a second. It starts alone, and lets
/// idle cores join in once the rest looks longer than waking them. More `workers` than cores start
/// at once, since they wait for a network.
arrow::Status ShareParts(int64_t count, const std::function<arrow::Status(int64_t)>& part,
                         int workers = 1);

}  // namespace quire::reader
