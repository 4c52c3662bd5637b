#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "quire/writer.h"

namespace quire {

namespace format {
class TableStore;
}

struct AppendOptions {
  /// The table remembers the sort and the indexes, so they need be given only once. Indexes add to
  /// the table's; only `Compact` changes a sort. `overwrite` is not used.
  WriteOptions write;
  /// New rows replace those that agree in these columns. The table remembers it too.
  std::vector<std::string> key;
  /// Given together. Nothing is appended unless `sequence` exceeds the producer's highest so far.
  std::string producer;
  std::optional<int64_t> sequence;
  /// The new rows, columns and options take the place of all that the table had.
  bool replace = false;
  /// Whether small neighbouring segments merge afterwards, as a further version.
  bool merge = true;
  /// The rows come in the table's sort order, which is checked, so they are not sorted again.
  bool presorted = false;
};

struct DeleteOptions {
  /// The values of the predicate's `?` marks.
  std::vector<std::shared_ptr<arrow::Scalar>> parameters;
  /// Only count the rows.
  bool dry_run = false;
};

struct AlterOptions {
  std::vector<std::string> drop;
  /// Old and new names, applied together after the drops.
  std::vector<std::pair<std::string, std::string>> rename;
};

struct CompactOptions {
  /// A sort replaces the table's, and indexes add to the table's.
  WriteOptions write;
  /// Columns that lose their indexes, of every kind.
  std::vector<std::string> drop_index;
  /// The most rows in one new segment.
  int64_t segment_rows = int64_t{1} << 24;
};

struct VacuumOptions {
  /// How long a version stays after it was superseded.
  std::chrono::milliseconds keep = std::chrono::days(7);
  bool dry_run = false;
};

/// One version of a table, and the change that made it.
struct Change {
  int64_t version = 0;
  /// False if there was nothing to do, or for a dry run: `version` is then the newest.
  bool committed = false;
  /// Such as `append` or `delete`.
  std::string operation;
  std::chrono::system_clock::time_point time;
  int64_t rows_added = 0;
  /// Deleted, or replaced by key.
  int64_t rows_deleted = 0;
  /// What the table holds at this version.
  int64_t rows = 0;
  int64_t segments = 0;
  /// Why the merge after an append failed, if it did. The append stands.
  std::string warning;
};

/// What a vacuum or purge removed, or would remove.
struct Cleanup {
  /// The newest version afterwards.
  int64_t version = 0;
  int64_t versions_removed = 0;
  int64_t segments_rewritten = 0;
  /// Names within the table's directory.
  std::vector<std::string> files_removed;
  int64_t bytes_removed = 0;
};

/// What a table remembers.
struct TableInfo {
  int64_t version = 0;
  std::shared_ptr<arrow::Schema> schema;
  /// Its sort and indexes.
  WriteOptions write;
  std::vector<std::string> key;
  /// Each producer's highest sequence number.
  std::map<std::string, int64_t> producers;
};

/// Changes a table; `Source::Open` reads one. Each change is one atomic, durable commit on the
/// newest version. Any number of threads and processes may change a table at once, with no lock.
/// Copies are cheap, and threads may share one.
class Table {
 public:
  /// Touches no file: the first append creates the table.
  static arrow::Result<Table> Open(const std::string& path);

  const std::string& path() const;
  /// Nothing if the table has yet to be created.
  arrow::Result<std::optional<TableInfo>> Info() const;
  /// The versions that can still be read, oldest first; only the last `limit`, if given.
  arrow::Result<std::vector<Change>> History(std::optional<int64_t> limit = {}) const;

  /// Columns match by name. New columns and lossless widening change the table's schema.
  arrow::Result<Change> Append(arrow::RecordBatchReader& batches,
                               const AppendOptions& options = {}) const;

  /// The first half of `Append`, for distributed writers: writes segments that no reader sees yet.
  /// Returns a draft: bytes that describe them, and that can be sent to another process.
  arrow::Result<std::string> WriteSegments(arrow::RecordBatchReader& batches,
                                           const AppendOptions& options = {}) const;
  /// The second half: adds the rows of all drafts, in order, as one version. Commit a draft once,
  /// or give a producer and sequence. The sort, indexes and key are those of the drafts.
  arrow::Result<Change> Commit(std::span<const std::string> drafts,
                               const AppendOptions& options = {}) const;

  /// Deletes the rows for which the SQL predicate is true. They stay on disk until `Purge`, or
  /// until a merge and a vacuum have passed.
  arrow::Result<Change> Delete(const std::string& where, const DeleteOptions& options = {}) const;
  arrow::Result<Change> Alter(const AlterOptions& options) const;
  /// Rewrites the table in its sort order, without deleted rows, in bounded memory.
  arrow::Result<Change> Compact(const CompactOptions& options = {}) const;
  /// Commits a new version with the rows, columns, options and producers of an earlier one.
  arrow::Result<Change> Restore(int64_t version) const;

  /// Forgets old versions, and removes the files that no other version needs.
  arrow::Result<Cleanup> Vacuum(const VacuumOptions& options = {}) const;
  /// Erases deleted rows and dropped columns from every file, and forgets all earlier versions.
  arrow::Result<Cleanup> Purge() const;

  /// For the library's own use.
  const std::shared_ptr<format::TableStore>& store() const { return store_; }

 private:
  explicit Table(std::shared_ptr<format::TableStore> store) : store_(std::move(store)) {}

  std::shared_ptr<format::TableStore> store_;
};

struct TableWriterOptions {
  /// `sequence` and `replace` must be unset.
  AppendOptions append;
  /// Rows are committed once they have waited this long, or take this much memory.
  std::chrono::milliseconds commit_interval = std::chrono::seconds(5);
  int64_t commit_bytes = int64_t{64} << 20;
};

/// Appends an endless stream in bounded memory, committing from a thread of its own. After a commit
/// fails, every call returns that failure. Destroying it commits the rows that still wait, but only
/// `Flush` says whether that worked.
class TableWriter {
 public:
  static arrow::Result<std::unique_ptr<TableWriter>> Open(const std::string& path,
                                                          const TableWriterOptions& options = {});
  virtual ~TableWriter() = default;

  /// Adds rows that one commit will hold. If they do not fit the table they are refused, and the
  /// writer carries on. With a producer, they are skipped unless `sequence` is its highest so far.
  virtual arrow::Status Write(const std::vector<std::shared_ptr<arrow::RecordBatch>>& batches,
                              std::optional<int64_t> sequence = {}) = 0;
  /// Returns once all that was written is committed.
  virtual arrow::Status Flush() = 0;
};

}  // namespace quire
