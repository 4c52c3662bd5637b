#pragma once

#include <cstdint>
#include <memory>

#include <arrow/type_fwd.h>

#include "quire/writer.h"

namespace quire::testing {

/// A table whose every value follows from its row number `id`:
///
///     id int64 | noise int64, scattered | host string, 50 values | user string, rows / 4 values
///     score double, null in every 7th row | note string, distinct | tags list<string>
///     owner struct<team string, floor int32>
std::shared_ptr<arrow::RecordBatch> Events(int64_t rows);

/// The bytes of a file that holds `batch`.
std::shared_ptr<arrow::Buffer> ToFile(const std::shared_ptr<arrow::RecordBatch>& batch,
                                      const WriteOptions& options = {});

}  // namespace quire::testing
