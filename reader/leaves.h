#pragma once

#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "reader/part_reader.h"

namespace quire::reader {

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
