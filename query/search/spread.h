#pragma once

#include <chrono>
#include <cstdint>

#include <arrow/status.h>

#include "format/parallel.h"
#include "reader/snapshot.h"

namespace quire::query {

/// Runs tasks in order on this thread, for as long as they are too quick to be worth waking
/// another. Returns how many it ran.
template <typename Task>
arrow::Result<int64_t> RunWhileQuick(int64_t count, const Task& task) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::microseconds(100);
  int64_t done = 0;
  for (; done < count && (done == 0 || done + 1 == count || Clock::now() < deadline); ++done) {
    ARROW_RETURN_NOT_OK(task(done));
  }
  return done;
}

/// `ParallelFor` for tasks that read `snapshot`, and often take only microseconds.
template <typename Task>
arrow::Status Spread(const reader::Snapshot& snapshot, int64_t count, const Task& task) {
  constexpr int kRemoteWorkers = 32;
  if (snapshot.path().find("://") != std::string::npos) {
    return format::ParallelFor(count, kRemoteWorkers, [&](int64_t i, int) { return task(i); });
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t done, RunWhileQuick(count, task));
  if (done == count) return arrow::Status::OK();
  return format::ParallelFor(count - done, [&](int64_t i) { return task(done + i); });
}

}  // namespace quire::query
