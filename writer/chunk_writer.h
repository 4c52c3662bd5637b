#pragma once

#include <functional>
#include <optional>
#include <span>

#include <arrow/result.h>

#include "encoding/dictionary.h"
#include "format/block.h"
#include "format/footer.h"
#include "format/leaf.h"

namespace quire::writer {

struct EncodedChunk {
  /// What an `EarlyOutput` has left of it.
  format::RegionBuilder region;
  /// Complete but for the region's place in the file.
  format::ChunkInfo info;
  /// For indexes that share it.
  std::optional<encoding::Dictionary> dictionary;
};

/// Is offered the start of a chunk's region while the rest is encoded. It may write it and empty
/// it.
using EarlyOutput = std::function<arrow::Status(format::RegionBuilder&)>;

/// Encodes one leaf column of one row group, on all cores.
arrow::Result<EncodedChunk> EncodeChunk(const format::Leaf& leaf,
                                        std::span<const format::LeafData> blocklets,
                                        const EarlyOutput& early);

/// Encodes the codes of a shared stream.
arrow::Result<EncodedChunk> EncodeStream(std::span<const format::LeafData> codes,
                                         int64_t combinations);

/// Encodes a leaf that shares a stream: its `table`, with the statistics of its `blocklets`.
arrow::Result<EncodedChunk> EncodeTable(const format::Leaf& leaf, const format::LeafData& table,
                                        std::span<const format::LeafData> blocklets);

}  // namespace quire::writer
