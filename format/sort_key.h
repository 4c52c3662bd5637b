#pragma once

namespace quire::format {

/// One part of a sort order: a flat top-level column. Nulls come last in either direction.
struct SortKey {
  int column = 0;
  bool descending = false;

  bool operator==(const SortKey&) const = default;
};

}  // namespace quire::format
