#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include <arrow/result.h>

#include "format/memory.h"

/// Stable sorting on all cores, for dictionaries, indexes and the sort key. Fewer than 2^31 items.
namespace quire::encoding {

/// Sorts as one 128-bit number: by `high`, then `low`, then `index`.
struct alignas(16) SortItem {
  uint32_t index;
  uint32_t low;
  uint64_t high;

  bool SameKey(const SortItem& other) const { return high == other.high && low == other.low; }
};

/// Items in ascending order, with equal ones in the order of their indexes.
class Ordering {
 public:
  /// `items` is a buffer of `SortItem`, which it takes over.
  static arrow::Result<Ordering> OfItems(format::BufferPtr items);
  /// Sixteen bytes after each string must be readable.
  static arrow::Result<Ordering> OfStrings(std::span<const std::string_view> strings);

  int64_t size() const { return std::ssize(items_); }
  /// The index of the item that comes at `rank`.
  uint32_t index(int64_t rank) const { return items_[rank].index & ~kRepeats; }
  /// Whether it equals the one before it.
  bool repeats(int64_t rank) const { return (items_[rank].index & kRepeats) != 0; }

 private:
  class StringSorter;
  static constexpr uint32_t kRepeats = uint32_t{1} << 31;

  explicit Ordering(format::BufferPtr items);

  format::BufferPtr buffer_;
  std::span<SortItem> items_;
};

}  // namespace quire::encoding
