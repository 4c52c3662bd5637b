#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace quire::format {

/// Numbers whose keys (`KeyOf`) lie from `low` to `high`, both included. The ends need not be the
/// keys of values that the column's type can hold.
struct KeyRange {
  uint64_t low = 0;
  uint64_t high = 0;
};

/// Byte strings from `low` up to but not including `high`, or without end. One value `v` is the
/// range from `v` to `v + '\0'`.
struct ByteRange {
  std::string low;
  std::optional<std::string> high;
};

/// The stored values of one leaf column for which a predicate is true: the form in which
/// statistics, indexes and encodings all take a comparison, IN, BETWEEN, a prefix or IS NULL.
/// Ranges are sorted, disjoint and not empty. Numbers use `keys`, and byte strings `bytes`.
struct ValueSet {
  std::vector<KeyRange> keys;
  std::vector<ByteRange> bytes;
  bool null = false;
};

}  // namespace quire::format
