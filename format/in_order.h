#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <arrow/status.h>

namespace quire::format {

/// Passes on the results of numbered tasks in their order, whichever ends first. Threads may share
/// it.
template <typename Result>
class InOrder {
 public:
  /// One thread at a time calls `take`.
  InOrder(int64_t tasks, std::function<arrow::Status(int64_t, Result)> take)
      : waiting_(tasks), take_(std::move(take)) {}

  /// The thread with the next result also passes on those that wait behind it. No other waits for
  /// that, which may take as long as the disk does.
  arrow::Status Add(int64_t task, Result result) {
    std::unique_lock lock(mutex_);
    waiting_[task] = std::move(result);
    for (; task == next_ && task < std::ssize(waiting_); next_ = ++task) {
      std::optional<Result> next = std::exchange(waiting_[task], {});
      if (!next) break;
      lock.unlock();
      ARROW_RETURN_NOT_OK(take_(task, *std::move(next)));
      lock.lock();
    }
    return arrow::Status::OK();
  }

  /// Whether all tasks before `task` were passed on. Then none is until that one is added.
  bool IsNext(int64_t task) {
    const std::lock_guard lock(mutex_);
    return task == next_;
  }

 private:
  std::mutex mutex_;
  std::vector<std::optional<Result>> waiting_;
  int64_t next_ = 0;
  std::function<arrow::Status(int64_t, Result)> take_;
};

}  // namespace quire::format
