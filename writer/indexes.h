#pragma once

#include <span>
#include <vector>

#include <arrow/result.h>

#include "encoding/dictionary.h"
#include "format/block.h"
#include "format/footer.h"
#include "quire/writer.h"

/// From the index options to each kind's builder.
namespace quire::writer {

struct IndexRequest {
  format::IndexKind kind = format::IndexKind::kValue;
  format::LeafId leaf;

  bool operator==(const IndexRequest&) const = default;
};

/// Finds the leaves that the options name, and refuses those of a type that the index cannot take.
arrow::Result<std::vector<IndexRequest>> ResolveIndexes(std::span<const format::ColumnInfo> columns,
                                                        const WriteOptions& options);

/// Indexes one leaf of `field` in one row group. `dictionary` is the chunk's, or null.
arrow::Result<format::BuiltIndex> BuildIndex(format::IndexKind kind, const arrow::Field& field,
                                             const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets,
                                             const encoding::Dictionary* dictionary);

}  // namespace quire::writer
