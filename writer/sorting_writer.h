#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/sort_key.h"
#include "format/storage/storage.h"
#include "index/sort/sorter.h"
#include "quire/writer.h"

namespace quire::writer {

/// The order that `WriteOptions::sort` names. Refuses unknown, repeated and nested columns.
arrow::Result<std::vector<format::SortKey>> ParseSort(const arrow::Schema& schema,
                                                      std::span<const std::string> sort);

/// A sorter within the memory that `options` gives a writer.
arrow::Result<std::unique_ptr<index::Sorter>> MakeSorter(std::shared_ptr<arrow::Schema> schema,
                                                         const WriteOptions& options,
                                                         std::span<const format::SortKey> order);

/// A writer that puts its rows in `order`, and ignores `options.sort`.
arrow::Result<std::unique_ptr<FileWriter>> OpenSortingWriter(
    std::unique_ptr<storage::OutputFile> file, std::shared_ptr<arrow::Schema> schema,
    const WriteOptions& options, const std::vector<format::SortKey>& order);

}  // namespace quire::writer
