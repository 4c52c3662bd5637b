#pragma once

#include <functional>

#include <arrow/status.h>
#include <arrow/type_fwd.h>

namespace quire::index {

/// Gives each batch of `from` to `consume`, in order, while it reads the next on another thread.
arrow::Status Pump(
    arrow::RecordBatchReader& from,
    const std::function<arrow::Status(const std::shared_ptr<arrow::RecordBatch>&)>& consume);

}  // namespace quire::index
