#pragma once

#include <span>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "format/leaf.h"
#include "reader/snapshot.h"

namespace quire::query {

/// A string leaf of a snapshot.
struct TextColumn {
  std::string name;
  /// The column, and then children through structs and lists.
  format::FieldPath path;
};

/// The leaves that `SearchOptions::in` means, each once. There is at least one.
arrow::Result<std::vector<TextColumn>> FindTextColumns(const reader::Snapshot& snapshot,
                                                       std::span<const std::string> names);

}  // namespace quire::query
