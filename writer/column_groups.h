#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "format/leaf.h"

namespace quire::writer {

/// The blocklets of one leaf in a row group, with one slot in each row.
using LeafBlocklets = std::span<const format::LeafData>;

/// Guesses from a sample which of `leaves` move together, so that one stream of codes for their
/// combinations would be much smaller than a stream for each. Takes time linear in their number.
/// Each group has two or more positions in `leaves`.
arrow::Result<std::vector<std::vector<int>>> GuessColumnGroups(
    std::span<const LeafBlocklets> leaves, int64_t rows);

}  // namespace quire::writer
