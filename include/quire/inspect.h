#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "quire/source.h"

namespace quire {

/// What one leaf column costs.
struct ColumnReport {
  /// The dotted path of the leaf.
  std::string name;
  std::string type;
  /// Pages, dictionaries and page directories.
  int64_t data_bytes = 0;
  int64_t pages = 0;
  int64_t nulls = 0;
  /// Bytes by encoding, such as `codes packed`.
  std::map<std::string, int64_t> encodings;
  /// Bytes by kind of index: `value`, `text` or `network`.
  std::map<std::string, int64_t> indexes;
};

/// Where the bytes of a source go. The columns and `metadata_bytes` add up to `total_bytes`.
struct SourceReport {
  int64_t rows = 0;
  int64_t deleted_rows = 0;
  int64_t segments = 0;
  int64_t row_groups = 0;
  int64_t blocklets = 0;
  int64_t total_bytes = 0;
  int64_t metadata_bytes = 0;
  /// The sort order, as `WriteOptions::sort` spells it.
  std::vector<std::string> sort;
  std::vector<ColumnReport> columns;
};

/// Reads metadata only.
arrow::Result<SourceReport> Inspect(const Source& source);

/// Checks every checksum, decodes every page, and compares statistics, indexes and the sort order
/// with the data.
arrow::Status Verify(const Source& source);

}  // namespace quire
