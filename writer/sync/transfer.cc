#include "writer/sync/transfer.h"

#include <algorithm>
#include <future>
#include <mutex>
#include <optional>
#include <set>

#include "quire/interrupt.h"
#include "writer/sync/files.h"

namespace quire::sync {
namespace {

constexpr auto kProgressInterval = std::chrono::milliseconds(20);
/// So many failures in a row mean that the store is down, or refuses everything.
constexpr int kMaxFailuresInARow = 16;
/// A larger file is looked for first even when it is new: a lost record may hide that it arrived.
constexpr int64_t kMaxUncheckedBytes = int64_t{8} << 20;

class RunningTransfer {
 public:
  RunningTransfer(const Transfer& transfer, TableStore& table, TableStore& copy, Log& log,
                  SyncReport& report)
      : transfer_(transfer),
        table_(table),
        copy_(copy),
        reader_(log, transfer.from, transfer.to),
        report_(report),
        taken_(transfer.from),
        first_failed_(transfer.to) {}

  void Work() {
    while (const auto entry = Take()) Finish(*entry, Bring(entry->file));
  }

  void Stop() { is_stopping_ = true; }

  Progress progress() {
    const std::lock_guard lock(mutex_);
    const Position attempted = running_.empty() ? taken_ : *running_.begin();
    return {attempted, std::min(attempted, first_failed_)};
  }

  /// Once all threads have ended.
  const arrow::Status& failure() const { return failure_; }

 private:
  std::optional<LogEntry> Take() {
    const std::lock_guard reading(reader_mutex_);
    while (!is_stopping_) {
      if (next_ == batch_.size() && !ReadBatch()) break;
      const LogEntry& entry = batch_[next_++];
      const bool is_wanted = transfer_.wants(entry.file);
      const std::lock_guard lock(mutex_);
      taken_ = {entry.position.version, entry.position.file + 1};
      if (!is_wanted) continue;
      running_.insert(entry.position);
      return entry;
    }
    return std::nullopt;
  }

  bool ReadBatch() {
    const arrow::Status status = reader_.NextBatch().Value(&batch_);
    const std::lock_guard lock(mutex_);
    if (!status.ok()) {
      failure_ &= status;
      Stop();
      return false;
    }
    next_ = 0;
    if (batch_.empty()) taken_ = transfer_.to;
    return !batch_.empty();
  }

  /// Whether it had to copy the file.
  arrow::Result<bool> Bring(const TableFile& file) {
    if (transfer_.is_retry || file.size_bytes > kMaxUncheckedBytes) {
      ARROW_ASSIGN_OR_RAISE(const bool has_file, HasFile(copy_, file));
      if (has_file) return false;
    }
    return CopyFile(table_, copy_, file, is_stopping_);
  }

  void Finish(const LogEntry& entry, const arrow::Result<bool>& copied) {
    const std::lock_guard lock(mutex_);
    running_.erase(entry.position);
    report_.files_checked += transfer_.is_retry ? 1 : 0;
    if (copied.ok()) {
      failures_in_a_row_ = 0;
      report_.files_copied += *copied ? 1 : 0;
      report_.bytes_copied += *copied ? entry.file.size_bytes : 0;
      return;
    }
    first_failed_ = std::min(first_failed_, entry.position);
    failure_ &= copied.status();
    if (++failures_in_a_row_ == kMaxFailuresInARow) Stop();
  }

  const Transfer& transfer_;
  TableStore& table_;
  TableStore& copy_;
  std::atomic<bool> is_stopping_ = false;

  std::mutex reader_mutex_;
  LogReader reader_;
  std::vector<LogEntry> batch_;
  size_t next_ = 0;

  std::mutex mutex_;
  SyncReport& report_;
  Position taken_;
  Position first_failed_;
  std::set<Position> running_;
  int failures_in_a_row_ = 0;
  arrow::Status failure_;
};

}  // namespace

arrow::Status Transfer::Run(TableStore& table, TableStore& copy, Log& log, int concurrency,
                            SyncReport& report) const {
  if (from >= to) return arrow::Status::OK();
  RunningTransfer running(*this, table, copy, log, report);
  std::vector<std::future<void>> threads(concurrency);
  for (auto& thread : threads) thread = std::async(std::launch::async, [&] { running.Work(); });
  arrow::Status stop;
  for (auto& thread : threads) {
    while (stop.ok() && thread.wait_for(kProgressInterval) != std::future_status::ready) {
      stop = InterruptScope::Poll();
      if (stop.ok()) stop = on_progress(running.progress());
    }
    if (!stop.ok()) running.Stop();
    thread.get();
  }
  ARROW_RETURN_NOT_OK(stop);
  ARROW_RETURN_NOT_OK(on_progress(running.progress()));
  return running.failure();
}

}  // namespace quire::sync
