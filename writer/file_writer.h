#pragma once

#include <memory>
#include <vector>

#include <arrow/result.h>

#include "format/sort_key.h"
#include "format/storage/storage.h"
#include "quire/writer.h"
#include "writer/shredder.h"

namespace quire::writer {

/// A `FileWriter` with all of its options, to any output.
arrow::Result<std::unique_ptr<FileWriter>> OpenWriter(std::unique_ptr<storage::OutputFile> file,
                                                      std::shared_ptr<arrow::Schema> schema,
                                                      const WriteOptions& options);

/// One that keeps rows as they come and ignores `options.sort`. The file records `order`, which
/// the caller promises that the rows have.
arrow::Result<std::unique_ptr<FileWriter>> OpenOrderedWriter(
    std::unique_ptr<storage::OutputFile> file, std::shared_ptr<arrow::Schema> schema,
    const WriteOptions& options, std::vector<format::SortKey> order,
    SpareEntries spare = SpareEntries::kKeep);

/// Refuses a batch whose columns are not those of `schema`, or that is not valid Arrow.
arrow::Status CheckBatch(const arrow::RecordBatch& batch, const arrow::Schema& schema);

}  // namespace quire::writer
