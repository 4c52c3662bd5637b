#include "format/parallel.h"

#include <algorithm>
#include <atomic>
#include <chrono>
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
constexpr std::chrono::milliseconds kPollInterval(20);

/// The threads that help with loops or are about to, less those that wait for one to end.
std::atomic<int> extra_threads = 0;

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
    {
      // Only the caller's thread hears of an interrupt, and passes it on.
      const InterruptScope scope([this] {
        const bool stop = interrupted_.load(std::memory_order_relaxed);
        return stop ? arrow::Status::Cancelled("interrupted") : arrow::Status::OK();
      });
      Work(worker);
    }
    const std::lock_guard lock(mutex_);
    if (--helping_ == 0) idle_.notify_one();
  }

  arrow::Status WorkAndWait() {
    Work(0);
    std::unique_lock lock(mutex_);
    if (helping_ == 0) return std::move(status_);
    --extra_threads;
    while (!idle_.wait_for(lock, kPollInterval, [&] { return helping_ == 0; })) {
      if (interrupted_) continue;
      lock.unlock();
      arrow::Status interrupt = InterruptScope::Poll();
      lock.lock();
      if (interrupt.ok()) continue;
      status_ = std::move(interrupt);
      failed_task_ = -1;
      interrupted_ = true;
    }
    ++extra_threads;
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
  std::atomic<bool> interrupted_ = false;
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
    const auto help = [loop, worker] {
      loop->Help(worker);
      --extra_threads;
    };
    ++extra_threads;
    if (PoolFor(workers)->Spawn(help).ok()) continue;
    --extra_threads;  // If the pool refuses, this thread does the work.
    break;
  }
  return loop->WorkAndWait();
}

arrow::Status ParallelIfIdle(int64_t count, const std::function<arrow::Status(int64_t)>& task) {
  const int threads = count > 1 ? ThreadCount() : 1;
  for (int64_t first = 0; first < count; ++first) {
    const int workers = threads - std::max(0, extra_threads.load(std::memory_order_relaxed));
    if (workers > 1 && count - first > 1) {
      return ParallelFor(count - first, workers, [&](int64_t i, int) { return task(first + i); });
    }
    ARROW_RETURN_NOT_OK(task(first));
  }
  return arrow::Status::OK();
}

}  // namespace quire::format
