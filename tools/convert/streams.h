#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "tools/convert/input.h"

namespace quire::convert {

/// Gives the next batch on each call, and null at the end.
using BatchStream = std::function<arrow::Result<BatchPtr>()>;

/// The batches of `reader`, which the stream keeps alive.
BatchStream StreamOf(ReaderPtr reader);

/// The batches of one call of `wave` after another, until a call gives none.
BatchStream Flatten(std::function<arrow::Result<std::vector<BatchPtr>>()> wave);

/// A reader whose own thread runs `stream` a bounded number of bytes ahead.
ReaderPtr ReadAhead(SchemaPtr schema, BatchStream stream);

/// The memory that the rows of `batch` take, without the dictionaries that batches share.
int64_t BytesOf(const arrow::RecordBatch& batch);

}  // namespace quire::convert
