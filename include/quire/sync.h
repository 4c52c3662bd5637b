#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include <arrow/result.h>

namespace quire {

/// What one worker has done.
struct SyncReport {
  /// The copy's newest version.
  int64_t version = 0;
  int64_t versions_published = 0;
  int64_t files_copied = 0;
  int64_t bytes_copied = 0;
  /// Looked for in the copy, because an earlier attempt at them was not confirmed.
  int64_t files_checked = 0;
  /// After a purge of the table.
  int64_t files_removed = 0;
};

struct SyncOptions {
  /// This is worker `worker`, from 0, of `workers` that share the files. They may run anywhere.
  int worker = 0;
  int workers = 1;
  /// How many files it copies at a time.
  int concurrency = 8;
  /// After so long a silence, a worker is taken for dead and another does its share.
  std::chrono::milliseconds patience = std::chrono::seconds(5);

  /// Whether to go on, until an `InterruptScope` ends it, and how often to look for new versions.
  bool follow = false;
  std::chrono::milliseconds interval = std::chrono::seconds(1);
  /// While following, told on the calling thread of the work since the last call whenever the copy
  /// has caught up, and of each failure that it will try to get past. An error from either ends it.
  std::function<arrow::Status(const SyncReport&)> on_caught_up;
  std::function<arrow::Status(const arrow::Status&)> on_failure;

  /// Names the first option that is out of range.
  arrow::Status Validate() const;
};

/// Brings `copy` up to the version that `table` has now, with its history. Either may be local or
/// on S3. The copy is a whole snapshot at every moment, however a worker ends. One that has
/// diverged, or a directory that holds something else, gives `Invalid` and is left untouched.
arrow::Result<SyncReport> Sync(const std::string& table, const std::string& copy,
                               const SyncOptions& options = {});

/// How far a copy lags.
struct SyncStatus {
  int64_t table_version = 0;
  /// 0 if it has none yet.
  int64_t copy_version = 0;
  /// The two sync points: the newest versions whose files have been attempted, and confirmed.
  int64_t attempted_version = 0;
  int64_t confirmed_version = 0;
  /// Those not yet confirmed.
  int64_t files_behind = 0;
  int64_t bytes_behind = 0;
  /// The age of the oldest version that the copy lacks and the table still has.
  std::chrono::milliseconds lag{0};
  /// Of the workers that reported last.
  int workers = 1;
  int64_t rotation = 0;
};

/// Changes nothing, and refuses a copy that has diverged.
arrow::Result<SyncStatus> CheckSync(const std::string& table, const std::string& copy);

}  // namespace quire
