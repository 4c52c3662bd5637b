#pragma once

#include <functional>

#include <arrow/status.h>

#include "quire/sync.h"
#include "writer/sync/log.h"

namespace quire::sync {

/// How far a transfer has come. Every file before `attempted` was tried, and every file before
/// `confirmed` is in the copy.
struct Progress {
  Position attempted;
  Position confirmed;
};

/// Brings some files of a stretch of the log to the copy, several at a time. A thread takes a file
/// only when it is free, so no more than a batch of the log is read ahead.
struct Transfer {
  Position from;
  Position to;
  std::function<bool(const TableFile&)> wants;
  /// Whether to look for each file in the copy first.
  bool is_retry = false;
  /// Called on the calling thread, often while it runs and once at the end. An error stops it.
  std::function<arrow::Status(Progress)> on_progress;

  /// Goes on past a file that fails, and then returns the first failure. Adds to `report`.
  arrow::Status Run(TableStore& table, TableStore& copy, Log& log, int concurrency,
                    SyncReport& report) const;
};

}  // namespace quire::sync
