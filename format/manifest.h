#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/memory.h"
#include "format/statistics.h"

/// One version of a table (`manifest.fbs`), as plain structs.
namespace quire::format {

/// Delete bitmaps count rows in 32 bits.
inline constexpr int64_t kMaxSegmentRows = int64_t{1} << 32;
/// In the schema metadata of every segment, so that it is never read without its deletes.
inline constexpr std::string_view kSegmentMark = "quire.segment";

using Time = std::chrono::sys_time<std::chrono::microseconds>;

/// A file in a table's directory. It never changes, and its name is never used again.
struct TableFile {
  enum class Kind : uint8_t { kSegment, kDeletes };

  Kind kind = Kind::kSegment;
  /// The newest version that its writer had seen. See `Manifest::floor`.
  int64_t base_version = 0;
  uint64_t id = 0;
  int64_t size_bytes = 0;
  /// `Checksum` of the whole file.
  uint64_t checksum = 0;

  std::string name() const;
  /// The kind, base version and id, if `name` is one that a table gives.
  static std::optional<TableFile> FromName(std::string_view name);
};

/// The deleted rows of a segment: a portable Roaring bitmap, either in `bytes` or in `file`.
struct DeleteBitmap {
  int64_t rows = 0;
  std::string bytes;
  std::optional<TableFile> file;
};

struct SegmentEntry {
  TableFile file;
  /// Deleted rows included.
  int64_t rows = 0;
  /// For each column of the file. An id that the table lacks is a dropped column.
  std::vector<uint32_t> column_ids;
  /// By column id, for some of the flat columns that the file stores in the table's type.
  std::map<uint32_t, Statistics> statistics;
  DeleteBitmap deletes;
  /// Whether its Arrow dictionaries may list values that none of its rows has.
  bool has_spare_entries = false;
  /// A hash of the sort and indexes that it was written with, to spare needless compaction.
  uint64_t layout = 0;

  int64_t live_rows() const { return rows - deletes.rows; }
};
using SegmentEntryPtr = std::shared_ptr<const SegmentEntry>;

enum class Role : uint8_t { kSort, kIndex, kText, kNetwork, kKey };

/// An option that every new segment follows, in a form that survives a rename.
struct ColumnRole {
  Role role = Role::kSort;
  uint32_t column_id = 0;
  /// What follows the column's name in the option: ` desc`, or `.label`.
  std::string suffix;

  bool operator==(const ColumnRole&) const = default;
};

/// A commit that may have a rival with the same parent, as the first on a copy does.
struct Fork {
  /// The version and the `commit_id` of that parent.
  int64_t after_version = 0;
  uint64_t parent_id = 0;
  uint64_t commit_id = 0;

  bool operator==(const Fork&) const = default;
};

struct Manifest {
  /// Random, and the same in every version of a table and of its copies.
  uint64_t table_id = 0;
  /// From 1.
  int64_t version = 0;
  /// Random, so that a writer knows its own manifest; and that of the version before.
  uint64_t commit_id = 0;
  uint64_t parent_id = 0;

  /// Never earlier than that of the version before.
  Time time;
  std::string operation;
  int64_t rows_added = 0;
  int64_t rows_deleted = 0;

  /// Versions below it are forgotten, and no new file with a `base_version` below it may be
  /// committed. So such a file can be removed unless a version from the floor on lists it.
  int64_t floor = 0;
  /// The newest version made by a purge, and by a restore or replace; or 0.
  int64_t last_purge = 0;
  int64_t last_restore = 0;
  /// Until that time, automatic merges leave alone the segments with a base below that version:
  /// a compaction is at work on them. Only progress depends on it.
  int64_t claimed_version = 0;
  Time claimed_until;

  std::shared_ptr<arrow::Schema> schema;
  /// For each field of `schema`. No id is given twice.
  std::vector<uint32_t> column_ids;
  uint32_t next_column_id = 0;
  /// Sort and key columns are in their order.
  std::vector<ColumnRole> roles;
  std::map<std::string, int64_t> producers;
  /// In row order. Each has a live row.
  std::vector<SegmentEntryPtr> segments;
  /// Whether `quire sync` published it. Any other commit makes the copy a table of its own.
  bool is_copy = false;
  /// All in its history, oldest first. They tell histories apart once their versions are forgotten.
  std::vector<Fork> forks;
  /// What a program must know to change or copy the table, though not to read it.
  std::vector<std::string> writer_features;

  int64_t live_rows() const;
  /// Its segments and bitmap files.
  std::vector<TableFile> files() const;
  /// Where the column with that id is in `schema`.
  std::optional<int> ColumnOf(uint32_t id) const;
  /// Fails if it has a writer feature, since this version knows none. `path` is the table's.
  arrow::Status CheckWritable(const std::string& path) const;
};
using ManifestPtr = std::shared_ptr<const Manifest>;

/// The bytes of a manifest file, checksum included.
arrow::Result<std::string> SerializeManifest(const Manifest& manifest);
arrow::Result<Manifest> ParseManifest(ByteSpan bytes);

}  // namespace quire::format
