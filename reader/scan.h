#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/leaf.h"
#include "format/statistics.h"
#include "quire/source.h"
#include "reader/assembler.h"
#include "reader/expression/expression.h"
#include "reader/snapshot.h"

/// The one scan that serves the API, SQL, search and deletes. Fields are named by a `FieldPath`
/// that starts with a column of the snapshot and goes on through structs.
namespace quire::reader {

/// What a scan did and what it spared itself.
struct ScanReport {
  struct Count {
    int64_t total = 0;
    int64_t skipped = 0;
  };
  Count segments;
  Count row_groups;
  Count blocklets;
  /// Of the columns used, in the blocklets that were not skipped.
  Count pages;
  int64_t bytes_read = 0;
  /// Such as `value index on trace_id`.
  std::set<std::string> indexes;
};

/// Where a blocklet lies.
struct BlockletPlace {
  int part = 0;
  int row_group = 0;
  /// Its first row in the file, deleted rows counted.
  int64_t first_stored_row = 0;
};

/// The live rows of one blocklet that passed the filter. Nothing is decoded until it is asked for.
/// One thread uses it at a time, and its scan must outlive it.
class Morsel {
 public:
  virtual ~Morsel() = default;

  virtual int64_t rows() const = 0;
  virtual BlockletPlace place() const = 0;

  /// The field in those rows.
  virtual arrow::Result<std::shared_ptr<arrow::Array>> Read(const format::FieldPath& field,
                                                            Layout layout) = 0;
  /// The same, with no more of it than `usage` has: see `ReadUsed`.
  virtual arrow::Result<std::shared_ptr<arrow::Array>> ReadUsed(
      const format::FieldPath& field, const std::shared_ptr<arrow::DataType>& usage) = 0;
  /// Several fields, shared among `workers` threads.
  virtual arrow::Result<std::vector<std::shared_ptr<arrow::Array>>> ReadAll(
      std::span<const format::FieldPath> fields, Layout layout, int workers) = 0;
  /// Those of the fields that are stored on one stream, as dictionaries with the very same codes,
  /// whose entries may repeat or be NULL. Null for the others, and for one that shares its stream
  /// with none of them, unless it is the only field. A path may be empty.
  virtual arrow::Result<std::vector<std::shared_ptr<arrow::Array>>> ReadShared(
      std::span<const format::FieldPath> fields) = 0;

  /// Their numbers in the file, as delete bitmaps and indexes count.
  virtual std::vector<int64_t> StoredRows() const = 0;

  /// Drops the rows that fail a further predicate, such as the bound that a top-k has reached.
  virtual arrow::Status Narrow(const expr::ExprPtr& predicate) = 0;
  /// Keeps only the rows at `positions`, which ascend and are below `rows()`.
  virtual void Keep(std::span<const uint32_t> positions) = 0;
};

/// A filter planned over a snapshot: the blocklets that statistics could not rule out, in order.
/// Threads may share it.
class Scan {
 public:
  /// `filter` is bound to the snapshot's columns; null keeps every row. Given `only`, the scan
  /// covers that row group alone. `expected` are the fields that will be read from most morsels,
  /// which a remote scan fetches ahead.
  static arrow::Result<std::shared_ptr<Scan>> Make(
      std::shared_ptr<const Snapshot> snapshot, expr::ExprPtr filter,
      const RowGroup* only = nullptr, std::span<const format::FieldPath> expected = {});
  virtual ~Scan() = default;

  virtual int64_t num_morsels() const = 0;
  /// How many threads to open morsels on: more than the cores where reads are remote.
  virtual int workers() const = 0;
  virtual BlockletPlace place(int64_t morsel) const = 0;
  /// Runs the filter on one blocklet.
  virtual arrow::Result<std::unique_ptr<Morsel>> Open(int64_t morsel) const = 0;

  /// Bounds of a field without children over all stored rows of a morsel, before any filter, as
  /// values and not codes. They and the counts may be those of the whole row group. Nothing if they
  /// are not known. Reads no page of the column itself.
  virtual arrow::Result<std::optional<format::Statistics>> Bounds(
      int64_t morsel, const format::FieldPath& field) const = 0;

  virtual ScanReport report() const = 0;
};

/// The statistics of a field without children over one whole part, if they describe exactly its
/// live rows: so none if it has deletes or stores another type.
arrow::Result<std::optional<format::Statistics>> ExactStatistics(const Snapshot& snapshot, int part,
                                                                 const format::FieldPath& field);

/// The fields in the rows with these numbers, in the order given. `layout` is not `kEncoded`.
/// Adds the bytes read to `report`, if given.
arrow::Result<std::vector<std::shared_ptr<arrow::ChunkedArray>>> TakeRows(
    const Snapshot& snapshot, std::span<const int64_t> rows,
    std::span<const format::FieldPath> fields, Layout layout, ScanReport* report = nullptr);

inline constexpr int64_t kNoRow = -1;

/// The same, with nulls for each `kNoRow`.
arrow::Result<std::vector<std::shared_ptr<arrow::ChunkedArray>>> TakeRowsOrNulls(
    const Snapshot& snapshot, std::span<const int64_t> rows,
    std::span<const format::FieldPath> fields, Layout layout, ScanReport* report = nullptr);

}  // namespace quire::reader
