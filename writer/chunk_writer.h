#pragma once

#include <optional>
#include <span>

#include <arrow/result.h>

#include "encoding/dictionary.h"
#include "format/block.h"
#include "format/footer.h"
#include "format/leaf.h"

namespace quire::writer {

struct EncodedChunk {
  format::RegionBuilder region;
  /// Complete but for the region's place in the file.
  format::ChunkInfo info;
  /// For indexes that share it.
  std::optional<encoding::Dictionary> dictionary;
};

/// Encodes one leaf column of one row group, on all cores.
arrow::Result<EncodedChunk> EncodeChunk(const format::Leaf& leaf,
                                        std::span<const format::LeafData> blocklets);

}  // namespace quire::writer
