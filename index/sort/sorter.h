#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "index/sort/key.h"

namespace quire::index {

struct SortOptions {
  /// About the most memory that it holds. Rows beyond that go to disk in sorted runs.
  int64_t memory_bytes = int64_t{1} << 30;
  /// Where the runs go, in files that have no name; if empty, $TMPDIR or else /var/tmp.
  std::string spill_directory;
};

/// Sorts any number of rows by the multi-dimensional key, stably, on all cores. The other columns
/// ride along and may have any type. Use it from one thread at a time.
class Sorter {
 public:
  static arrow::Result<std::unique_ptr<Sorter>> Make(std::shared_ptr<arrow::Schema> schema,
                                                     std::vector<SortColumn> columns,
                                                     SortOptions options = {});
  virtual ~Sorter() = default;

  /// May keep `batch`, which has the sorter's schema.
  virtual arrow::Status Add(const std::shared_ptr<arrow::RecordBatch>& batch) = 0;
  /// Hands over all rows in order. The stream owns them, and may outlive the sorter.
  virtual arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> Finish() = 0;
};

}  // namespace quire::index
