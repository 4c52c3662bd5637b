#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "format/block.h"
#include "format/footer.h"
#include "format/leaf.h"
#include "format/statistics.h"

/// A column chunk is a region:
///
///     data pages | dictionary pages | shared table | page directory
///
/// and the payload of a page is
///
///     [varint size, repetition levels] [varint size, definition levels] values
///
/// with repetition levels if the leaf is repeated, and definition levels if the page has nulls.
namespace quire::format {

struct PageInfo {
  /// In the row group; for a page of the dictionary, its first code.
  int64_t first_row = 0;
  int64_t rows = 0;
  Extent block;
  /// The first byte of its values, for reports.
  uint8_t encoding = 0;
  /// The total length of its values, if they are byte strings.
  int64_t decoded_bytes = 0;
  /// Of codes, where the page holds codes. Bounds of byte strings need not be values.
  Statistics statistics;

  int64_t end_row() const { return first_row + rows; }
  int64_t slots() const { return statistics.values + statistics.nulls; }
};

struct PageDirectory {
  std::vector<PageInfo> data;
  std::vector<PageInfo> dictionary;
  /// Empty if the pages share nothing.
  Extent shared_table;
};

/// What the data pages of a chunk hold: the leaf's values, or their codes.
inline ValueType PageType(const Leaf& leaf, int64_t dictionary_entries) {
  return dictionary_entries > 0 ? CodeType(dictionary_entries) : leaf.stored;
}

/// Places are left out, since they follow from the sizes.
std::string SerializeDirectory(const PageDirectory& directory, const Leaf& leaf);

/// Checks that the pages fill the chunk, cover its rows and stay within blocklets and limits.
arrow::Result<PageDirectory> ParseDirectory(ByteSpan bytes, const Leaf& leaf,
                                            const ChunkInfo& chunk,
                                            std::span<const int64_t> blocklet_starts);

}  // namespace quire::format
