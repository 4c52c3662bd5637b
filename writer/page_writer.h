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

  /// Puts `other` after these.
  void Append(Pages&& other);
};

/// Cuts the rows of `levels` into pages and encodes them, with `values` standing for its values.
/// `strings` is needed if those are byte strings.
arrow::Result<Pages> EncodePages(const format::Leaf& leaf, const format::LeafData& levels,
                                 const format::ValuesView& values,
                                 const encoding::StringEncoder* strings);

}  // namespace quire::writer
