#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <arrow/result.h>

#include "encoding/dictionary.h"
#include "format/block.h"
#include "format/leaf.h"
#include "format/value_set.h"

namespace roaring {
class Roaring;
}

/// The value index: for one leaf of one row group, each value's rows. Where the column has a
/// dictionary, "value" means its code throughout. spec/value-index.md gives the bytes.
namespace quire::index::value {

/// Builds on all cores. `dictionary` is the chunk's, or null.
arrow::Result<format::BuiltIndex> BuildIndex(const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets,
                                             const encoding::Dictionary* dictionary);

struct FoundRows {
  /// Null if there would be too many.
  std::shared_ptr<roaring::Roaring> rows;
  /// If false, other rows may be among them: the index keeps only the start of a byte string.
  bool exact = true;
};

/// The rows that have a slot in `set`, unless they are more than `max_rows`. It reads only the
/// blocks that can hold any, in at most two round trips, and none if the root shows too many.
arrow::Result<FoundRows> FindRows(const format::StoredIndex& index, const format::ValueSet& set,
                                  int64_t max_rows);

/// Checks that `index` holds exactly the rows of `blocklets`, which hold what the pages do.
arrow::Status VerifyIndex(const format::StoredIndex& index, const format::Leaf& leaf,
                          std::span<const format::LeafData> blocklets);

}  // namespace quire::index::value
