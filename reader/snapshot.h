#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/sort_key.h"
#include "format/statistics.h"
#include "reader/expression/expression.h"
#include "reader/segment.h"

namespace roaring {
class Roaring;
}

namespace quire::reader {

/// A segment as one snapshot sees it. Threads may share it.
class Part {
 public:
  virtual ~Part() = default;

  /// Deleted rows included.
  virtual int64_t stored_rows() const = 0;
  virtual int64_t deleted_rows() const = 0;
  int64_t live_rows() const { return stored_rows() - deleted_rows(); }

  /// Opens the file on first use.
  virtual arrow::Result<std::shared_ptr<const Segment>> segment() const = 0;
  /// The deleted rows by their number in the file; null if there are none.
  virtual arrow::Result<std::shared_ptr<const roaring::Roaring>> deletes() const = 0;

  /// The file's column for a column of the snapshot, or nothing if its rows read NULL. The file's
  /// type may be narrower, or lack struct fields: `Conform` bridges that.
  virtual std::optional<int> FileColumn(int column) const = 0;
  /// Statistics of a flat column, in the snapshot's type, if known without opening the file.
  virtual const format::Statistics* KnownStatistics(int column) const = 0;
};

/// What a `Source` reads: segments in order, less their deleted rows. A file is a list of one.
/// Row numbers count live rows. Immutable: threads may share it.
class Snapshot : public expr::Columns {
 public:
  virtual const std::string& path() const = 0;
  virtual std::optional<int64_t> version() const = 0;
  virtual arrow::Result<std::shared_ptr<arrow::Schema>> schema() const = 0;
  virtual std::span<const std::shared_ptr<const Part>> parts() const = 0;

  int64_t live_rows() const;
};

/// A file by itself.
std::shared_ptr<const Snapshot> FileSnapshot(std::shared_ptr<const Segment> segment);

/// The file or table at `path`.
arrow::Result<std::shared_ptr<const Snapshot>> OpenSnapshot(const std::string& path,
                                                            std::optional<int64_t> version);

/// Converts what a segment stored to the table's present type, without loss: wider numbers, and
/// struct fields matched by name with NULL for new ones.
arrow::Result<std::shared_ptr<arrow::Array>> Conform(const std::shared_ptr<arrow::Array>& array,
                                                     const std::shared_ptr<arrow::DataType>& type);

}  // namespace quire::reader
