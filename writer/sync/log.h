#pragma once

#include <compare>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <arrow/result.h>

#include "format/table_store.h"

namespace quire::sync {

using format::ManifestPtr;
using format::TableFile;
using format::TableStore;

/// A place in the log: just before a file of `Manifest::files()` of a version.
struct Position {
  int64_t version = 0;
  int64_t file = 0;

  static Position After(int64_t version) { return {version + 1, 0}; }
  /// The newest version that lies wholly before it.
  int64_t whole_version() const { return version - 1; }

  auto operator<=>(const Position&) const = default;
};

struct LogEntry {
  TableFile file;
  Position position;
};

/// The worker that first attempts a file, and the slot in which it is retried.
int OwnerOf(const TableFile& file, int workers);

/// What a table has and its copy lacks: the versions after the copy's, and the files that each
/// adds. Versions that cannot be read are left out. One thread uses it at a time.
class Log {
 public:
  /// So many remote manifests are read at once, and twice as many stay at hand.
  static constexpr int64_t kWindowVersions = 32;

  /// Reads both newest versions. Refuses a copy whose own is not in the table's history.
  static arrow::Result<Log> Open(TableStore& table, TableStore& copy);

  const ManifestPtr& newest() const { return newest_; }
  /// The copy's newest version, or null.
  const ManifestPtr& base() const { return base_; }
  /// Starts the log after a later version that the copy has gained.
  void set_base(ManifestPtr base) { base_ = std::move(base); }
  int64_t base_version() const { return base_ ? base_->version : 0; }

  Position begin() const;
  Position end() const { return Position::After(newest_->version); }
  Position Clamp(Position position) const;

  /// Null if the version is retired, damaged or lost.
  arrow::Result<ManifestPtr> Read(int64_t version);

 private:
  explicit Log(TableStore& table) : table_(&table), window_(std::make_shared<Window>()) {}
  arrow::Result<bool> HoldsBase();

  TableStore* table_;
  ManifestPtr newest_;
  ManifestPtr base_;
  /// Copies of a log share it, whatever threads have them.
  struct Window {
    std::mutex mutex;
    std::map<int64_t, ManifestPtr> manifests;
  };
  std::shared_ptr<Window> window_;
};

/// Reads a stretch of the log in order.
class LogReader {
 public:
  static constexpr size_t kBatchFiles = 100;

  LogReader(Log& log, Position from, Position to) : log_(log), from_(from), to_(to) {}

  /// Empty at the end.
  arrow::Result<std::vector<LogEntry>> NextBatch();

 private:
  arrow::Status ReadVersion();

  Log& log_;
  Position from_;
  const Position to_;
  ManifestPtr previous_;
  std::deque<LogEntry> ready_;
};

}  // namespace quire::sync
