#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <arrow/io/type_fwd.h>
#include <arrow/result.h>
#include <arrow/type_fwd.h>

namespace quire {

namespace reader {
class Snapshot;
}

/// How top-level string and binary columns come back. Views and dictionaries save copying.
enum class Strings { kAsWritten, kView, kDictionary };

struct OpenOptions {
  /// The version of a table to read; the newest if unset.
  std::optional<int64_t> version;
};

/// A share of a source that one task of a distributed job can read by itself.
struct RowGroup {
  int segment = 0;
  int index = 0;
};

struct ReadOptions {
  /// Column names, or dotted paths to struct fields (`owner.team`); every column if unset.
  std::optional<std::vector<std::string>> columns;
  /// A SQL predicate; empty keeps every row.
  std::string where;
  /// Stop after this many rows.
  std::optional<int64_t> limit;
  Strings strings = Strings::kAsWritten;
  /// The values of `?` in `where`, in order, or of `$1`, `$2` and so on. They are never read as
  /// SQL.
  std::vector<std::shared_ptr<arrow::Scalar>> parameters;
  /// Read only this one of `Source::RowGroups`.
  std::optional<RowGroup> row_group;
};

/// A Quire file, or one version of a table. It never changes once opened: copies are cheap, and
/// threads may share one. Readers that it returns keep it alive.
class Source {
 public:
  static arrow::Result<Source> Open(const std::string& path, const OpenOptions& options = {});
  static arrow::Result<Source> Open(std::shared_ptr<arrow::io::RandomAccessFile> file);
  /// Shares ownership of `bytes`, which must not change afterwards.
  static arrow::Result<Source> Open(std::shared_ptr<arrow::Buffer> bytes);

  /// For the library's own use, as is `snapshot`.
  explicit Source(std::shared_ptr<const reader::Snapshot> snapshot);

  const std::string& path() const;
  /// The table version being read; unset for a file.
  std::optional<int64_t> version() const;
  /// Live rows: deleted ones are not counted.
  int64_t num_rows() const;
  /// Reads the description of every column, which opening does not.
  arrow::Result<std::shared_ptr<arrow::Schema>> schema() const;
  /// In stored order. Opens every segment.
  arrow::Result<std::vector<RowGroup>> RowGroups() const;

  /// The matching rows in stored order, decoded on all cores.
  arrow::Result<std::shared_ptr<arrow::Table>> Read(const ReadOptions& options = {}) const;
  /// The same rows as a stream, in bounded memory.
  arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> Batches(
      const ReadOptions& options = {}) const;
  /// Rows by number, in the order given, repeats allowed. `where`, `limit` and `row_group` must be
  /// unset.
  arrow::Result<std::shared_ptr<arrow::Table>> Take(std::span<const int64_t> rows,
                                                    const ReadOptions& options = {}) const;

  const std::shared_ptr<const reader::Snapshot>& snapshot() const { return snapshot_; }

 private:
  std::shared_ptr<const reader::Snapshot> snapshot_;
};

}  // namespace quire
