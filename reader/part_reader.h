#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/block.h"
#include "format/footer.h"
#include "reader/assembler.h"
#include "reader/selection.h"
#include "reader/snapshot.h"

namespace quire::reader {

/// The field at `path`, which starts with a column.
arrow::Result<std::shared_ptr<arrow::Field>> FieldAt(const expr::Columns& columns,
                                                     const format::FieldPath& path);

/// The child of `stored` that stands for child `index` of `wanted`, or -1.
int MatchingChild(const arrow::DataType& wanted, int index, const arrow::DataType& stored);

/// A field of a snapshot as one part stores it, perhaps in another type or not at all.
struct StoredField {
  /// The snapshot's type, and the file's: null where the rows read NULL.
  std::shared_ptr<arrow::DataType> type;
  std::shared_ptr<arrow::DataType> file_type;
  /// The file's column, and the way from there.
  const format::ColumnInfo* column = nullptr;
  format::FieldPath path;
  std::vector<format::LeafId> leaves;
  /// Set if the field is one leaf whose keys, bounds and indexes hold for the snapshot's type.
  std::optional<format::LeafId> leaf;

  const format::ChunkInfo& chunk(int row_group) const {
    return column->chunks[leaf->leaf][row_group];
  }
};

/// Reads fields from the file of one part, in the snapshot's types. Threads may share it; the
/// snapshot and the counters must outlive it.
class PartReader {
 public:
  static arrow::Result<std::unique_ptr<PartReader>> Open(const Snapshot& snapshot, int part,
                                                         format::ReadCounters* counters);

  const Snapshot& snapshot() const { return snapshot_; }
  const Segment& segment() const { return *segment_; }
  format::ReadCounters* counters() const { return counters_; }

  /// `path` may also lead through lists. The result lives as long as this reader.
  arrow::Result<const StoredField*> Find(const format::FieldPath& path) const;
  arrow::Result<std::shared_ptr<arrow::Array>> Read(const format::FieldPath& path, int row_group,
                                                    const Selection& rows, Layout layout) const;
  /// See `Morsel::ReadShared`.
  arrow::Result<std::vector<std::shared_ptr<arrow::Array>>> ReadShared(
      std::span<const format::FieldPath> paths, int row_group, const Selection& rows) const;

 private:
  struct Entry {
    StoredField field;
    std::shared_ptr<const Assembler> assembler;
    /// By row group, for the last few: its value in each combination of its stream.
    std::map<int, std::shared_ptr<arrow::ArrayData>> tables;
  };

  struct HashPath {
    size_t operator()(const format::FieldPath& path) const noexcept;
  };

  PartReader(const Snapshot& snapshot, const Part& part, std::shared_ptr<const Segment> segment,
             format::ReadCounters* counters);
  arrow::Result<StoredField> Resolve(const format::FieldPath& path) const;
  arrow::Result<Entry*> EntryFor(const format::FieldPath& path, bool to_read) const;
  arrow::Result<std::shared_ptr<arrow::ArrayData>> TableOf(const format::FieldPath& path,
                                                           int row_group) const;

  const Snapshot& snapshot_;
  const Part& part_;
  std::shared_ptr<const Segment> segment_;
  format::ReadCounters* counters_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<format::FieldPath, Entry, HashPath> fields_;
};

/// How many threads should share reads from `segment`: more than the cores if they mostly wait.
int WorkersFor(const Segment& segment);
/// The same for opening the segments of `snapshot`.
int WorkersFor(const Snapshot& snapshot);

}  // namespace quire::reader
