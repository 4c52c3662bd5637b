#pragma once

#include <cstdint>
#include <string>

#include "format/value_set.h"

namespace quire::format {

using Int128 = __int128;

/// Byte strings in statistics are cut to this length.
inline constexpr size_t kMaxBoundBytes = 64;

/// What is known of one leaf column in a page, blocklet, row group or file. Deleted rows count.
struct Statistics {
  int64_t values = 0;
  /// Slots without a value.
  int64_t nulls = 0;
  /// For numbers: the exact least and greatest keys (`KeyOf`), if there are values.
  uint64_t min_key = UINT64_MAX;
  uint64_t max_key = 0;
  /// For byte strings: the first `kMaxBoundBytes` of the least and greatest values. A bound of
  /// that length may have been cut: it is then no value, and `max_bytes` stands for every string
  /// that starts with it.
  std::string min_bytes;
  std::string max_bytes;
  /// For integers, in row groups and files: the exact sum.
  Int128 sum = 0;

  void Merge(const Statistics& other);
};

/// How many of the slots that statistics describe are in a set.
enum class Coverage { kNone, kSome, kAll };

Coverage Cover(const Statistics& statistics, const ValueSet& set);

}  // namespace quire::format
