#include "format/parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <new>

#include <arrow/util/thread_pool.h>

#include "quire/interrupt.h"

namespace quire::format {
namespace {

using Task = std::function<arrow::Status(int64_t, int)>;

constexpr int kWaitingThreads = 64;

/// Shared with pool threads, which may start only after the loop has ended. They then find no
/// task left and never touch `task_`, so the caller waits for running threads alone. That is also
/// why nested loops cannot deadlock.
class Loop {
 public:
  Loop(int64_t count, const Task& task) : count_(count), task_(task), failed_task_(count) {}

  void Help(int worker) {
    {
      const std::lock_guard lock(mutex_);
      ++helping_;
    }
    Work(worker);
    const std::lock_guard lock(mutex_);
    if (--helping_ == 0) idle_.notify_one();
  }

  arrow::Status WorkAndWait() {
    Work(0);
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [&] { return helping_ == 0; });
    return std::move(status_);
  }

 private:
  void Work(int worker) {
    for (int64_t index = next_++; index < count_; index = next_++) {
      arrow::Status status = Run(index, worker);
      if (status.ok()) continue;
      next_ = count_;
      const std::lock_guard lock(mutex_);
      if (index < failed_task_) {
        failed_task_ = index;
        status_ = std::move(status);
      }
    }
  }

  arrow::Status Run(int64_t index, int worker) {
    try {
      ARROW_RETURN_NOT_OK(InterruptScope::Poll());
      return task_(index, worker);
    } catch (const std::bad_alloc&) {
      return arrow::Status::OutOfMemory("out of memory");
    } catch (const std::exception& error) {
      return arrow::Status::UnknownError(error.what());
    }
  }

  const int64_t count_;
  const Task& task_;
  std::atomic<int64_t> next_ = 0;
  std::mutex mutex_;
  std::condition_variable idle_;
  int helping_ = 0;
  int64_t failed_task_;
  arrow::Status status_;
};

arrow::internal::ThreadPool* PoolFor(int workers) {
  if (workers <= ThreadCount()) return arrow::internal::GetCpuThreadPool();
  static const auto waiting = arrow::internal::ThreadPool::MakeEternal(kWaitingThreads);
  return waiting.ValueOrDie().get();
}

}  // namespace

int ThreadCount() { return arrow::GetCpuThreadPoolCapacity(); }

arrow::Status ParallelFor(int64_t count, const std::function<arrow::Status(int64_t)>& task) {
  if (count == 1) {
    ARROW_RETURN_NOT_OK(InterruptScope::Poll());
    return task(0);
  }
  return ParallelFor(count, ThreadCount(), [&](int64_t index, int) { return task(index); });
}

arrow::Status ParallelFor(int64_t count, int workers, const Task& task) {
  const auto loop = std::make_shared<Loop>(count, task);
  for (int worker = 1; worker < std::min<int64_t>(count, workers); ++worker) {
    // If the pool refuses, this thread does the work.
    if (!PoolFor(workers)->Spawn([loop, worker] { loop->Help(worker); }).ok()) break;
  }
  return loop->WorkAndWait();
}

}  // namespace quire::format
