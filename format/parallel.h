#pragma once

#include <cstdint>
#include <functional>

#include <arrow/status.h>

namespace quire::format {

/// The size of Arrow's CPU thread pool: the most threads that one `ParallelFor` uses.
int ThreadCount();

/// Runs `task(0)` to `task(count - 1)`, started in order, on this thread and on idle threads of
/// Arrow's pool. After a failure no further task starts, and the failure of the earliest task is
/// returned. Tasks may call it again.
arrow::Status ParallelFor(int64_t count, const std::function<arrow::Status(int64_t)>& task);

/// The same, and tells each task which of `workers` threads runs it, for state kept by thread.
/// Workers beyond the cores come from a pool of their own, for tasks that mostly wait on a network.
arrow::Status ParallelFor(int64_t count, int workers,
                          const std::function<arrow::Status(int64_t task, int worker)>& task);

/// `ParallelFor` for the small parts of what may itself be one of many tasks. This thread runs them
/// alone until a core has nothing else to do, which costs next to nothing.
arrow::Status ParallelIfIdle(int64_t count, const std::function<arrow::Status(int64_t)>& task);

}  // namespace quire::format
