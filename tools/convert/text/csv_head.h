#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/convert/input.h"
#include "tools/convert/text/csv_splitter.h"

namespace quire::convert {

/// What the start of a CSV file says about the rest.
struct CsvHead {
  Dialect dialect;
  /// Distinct, and none empty.
  std::vector<std::string> names;
  /// The columns from this one on had no name, as after a delimiter that ends every line.
  size_t named_columns = 0;
  /// Whether names are quoted without need, so that the quotes of values may mean nothing either.
  bool quotes_everything = false;
  /// Whether its lines end in LF alone.
  bool has_plain_breaks = false;
  /// Of the row that gives the columns, from 1.
  int64_t line = 1;
  /// Up to the first row of values.
  size_t size_bytes = 0;
};

/// Finds the delimiter and the header, and reports what it skips. Unset if it needs more of the
/// file than `start`, which it never does if `is_all`.
arrow::Result<std::optional<CsvHead>> ReadCsvHead(std::string_view start, bool is_all,
                                                  Format format, const InputOptions& options);

}  // namespace quire::convert
