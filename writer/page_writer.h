#pragma once

#include <vector>

#include <arrow/result.h>

#include "encoding/strings.h"
#include "format/block.h"
#include "format/leaf.h"
#include "format/page.h"

namespace quire::writer {

/// Consecutive pages, placed from row 0 and from the start of their region.
struct Pages {
  format::RegionBuilder region;
  std::vector<format::PageInfo> pages;

  int64_t rows() const { return pages.empty() ? 0 : pages.back().end_row(); }
  /// One after another.
  static Pages Join(std::vector<Pages> parts);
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
