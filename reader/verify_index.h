#pragma once

#include <span>

#include <arrow/status.h>

#include "format/block.h"
#include "format/footer.h"
#include "reader/chunk_reader.h"

namespace quire::reader {

/// Compares an index with its column: `blocklets` hold the values of `chunk`, not its codes.
arrow::Status VerifyIndex(format::IndexKind kind, const format::StoredIndex& index,
                          const arrow::Field& field, const ChunkReader& chunk,
                          std::span<const format::LeafData> blocklets);

}  // namespace quire::reader
