#pragma once

#include <vector>

#include <arrow/result.h>

#include "encoding/strings.h"
#include "format/block.h"
#include "format/leaf.h"
#include "format/page.h"

namespace quire::writer {

/// Consecutive pages. A directory stores only their sizes, so their places are not filled in.
struct Pages {
  format::RegionBuilder region;
  std::vector<format::PageInfo> pages;

  /// Puts `other` after these.
  void Append(Pages&& other);
};

/// What was settled for all pages of a chunk.
struct ChunkChoices {
  /// Needed for byte strings.
  const encoding::StringEncoder* strings = nullptr;
  bool try_zstd_on_numbers = false;
};

/// Cuts the rows of `levels` into pages and encodes them, with `values` standing for its values.
arrow::Result<Pages> EncodePages(const format::Leaf& leaf, const format::LeafData& levels,
                                 const format::ValuesView& values, const ChunkChoices& choices);

}  // namespace quire::writer
