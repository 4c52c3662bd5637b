#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "reader/part_reader.h"

namespace quire::reader {

/// Runs the reads of one morsel. More `workers` than cores wait for a network together; local reads
/// are shared only with idle cores.
arrow::Status ForEachRead(int64_t count, int workers,
                          const std::function<arrow::Status(int64_t)>& read);

/// The same rows of several leaves. From object storage they take one round trip together.
arrow::Result<std::vector<format::LeafData>> ReadLeaves(const PartReader& part, int row_group,
                                                        std::span<const format::LeafId> leaves,
                                                        const Selection& rows);

/// The name of the one leaf of `field`, starting with what its `column` is called now.
std::string LeafName(const PartReader& part, int column, const StoredField& field);

/// An error in assembling `field`, with the file, the column and the row group before its message.
arrow::Status InColumn(const arrow::Status& status, const PartReader& part,
                       const StoredField& field, int row_group);

}  // namespace quire::reader
