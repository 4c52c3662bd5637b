#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include <arrow/status.h>

#include "format/parallel.h"
#include "reader/snapshot.h"

namespace quire::query {

/// How long to work alone, from now, before it is worth waking other threads.
class Patience {
 public:
  bool is_spent() const { return Clock::now() > end_; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point end_ = Clock::now() + std::chrono::microseconds(100);
};

/// `ParallelFor` for tasks that read `snapshot`, and often take only microseconds.
template <typename Task>
arrow::Status Spread(const reader::Snapshot& snapshot, int64_t count, const Task& task) {
  constexpr int kRemoteWorkers = 32;
  if (count > 1 && snapshot.path().find("://") != std::string::npos) {
    return format::ParallelFor(count, kRemoteWorkers, [&](int64_t i, int) { return task(i); });
  }
  // The first task tells how long they take, and a last one cannot be shared.
  const auto patience = count > 2 ? std::optional(Patience()) : std::nullopt;
  int64_t done = 0;
  for (; done < count && (done == 0 || done + 1 == count || !(patience && patience->is_spent()));
       ++done) {
    ARROW_RETURN_NOT_OK(task(done));
  }
  if (done == count) return arrow::Status::OK();
  return format::ParallelFor(count - done, [&](int64_t i) { return task(done + i); });
}

}  // namespace quire::query
