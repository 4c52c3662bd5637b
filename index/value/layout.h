#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "format/block.h"
#include "index/value/postings.h"

namespace roaring {
class Roaring;
}

/// The region of a value index is
///
///     [bitmap of nulls] | bitmaps | block of entries | bitmaps | block of entries | ...
///
/// A block of entries holds keys in order, and for each key either its spans of rows or the size
/// of its Roaring bitmap. The root holds the first key of each such block.
namespace quire::index::value {

/// A value with more spans than this gets a bitmap.
inline constexpr int64_t kMaxListedSpans = 2048;
/// The entries and listed spans of one block together.
inline constexpr int64_t kMaxBlockItems = 1 << 16;

/// A block that holds one Roaring bitmap.
struct BitmapRef {
  int64_t rows = 0;
  format::Extent block;
};

struct BlockRef {
  /// Numbers as `NumberKey`.
  std::string first_key;
  /// The sum over its entries.
  int64_t rows = 0;
  /// The size of its entries' bitmaps, which lie before it.
  int64_t bitmap_bytes = 0;
  format::Extent block;
};

struct Root {
  bool has_strings = false;
  BitmapRef nulls;
  std::vector<BlockRef> blocks;

  /// Places are left out, since they follow from the sizes.
  std::string Serialize() const;
  static arrow::Result<Root> Parse(const format::StoredIndex& index);
};

roaring::Roaring BitmapOf(std::span<const RowSpan> spans);

/// A block of entries, decoded and checked. Threads may share it.
class Block {
 public:
  static arrow::Result<std::shared_ptr<Block>> Parse(format::ByteSpan bytes, const BlockRef& ref,
                                                     bool has_strings, int64_t group_rows);

  int64_t size() const { return std::ssize(entries_) - 1; }
  /// A number as `NumberKey`, or the start of a byte string.
  std::string_view key(int64_t entry) const {
    return std::string_view(keys_).substr(entries_[entry].key,
                                          entries_[entry + 1].key - entries_[entry].key);
  }
  /// The entries from `first` up to `end` have these spans and these bitmaps.
  std::span<const RowSpan> spans(int64_t first, int64_t end) const {
    return {spans_.data() + entries_[first].span, spans_.data() + entries_[end].span};
  }
  std::span<const BitmapRef> bitmaps(int64_t first, int64_t end) const {
    return {bitmaps_.data() + entries_[first].bitmap, bitmaps_.data() + entries_[end].bitmap};
  }
  int64_t size_bytes() const;

 private:
  class Parser;

  /// Where an entry's parts start.
  struct Entry {
    uint32_t key = 0;
    uint32_t span = 0;
    uint32_t bitmap = 0;
  };

  /// One more than there are entries.
  std::vector<Entry> entries_;
  std::string keys_;
  std::vector<RowSpan> spans_;
  std::vector<BitmapRef> bitmaps_;
};

}  // namespace quire::index::value
