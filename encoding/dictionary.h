#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "format/values.h"

namespace quire::encoding {

/// The values of a column chunk as codes into a sorted table.
struct Dictionary {
  /// Distinct bit for bit, and ascending by bytes or by `KeyOf`. Only floats can share a key.
  format::Values entries;
  /// For each part, the codes of its values, of `CodeType(entries.count)`.
  std::vector<format::Values> codes;
};

/// Builds the dictionary of a chunk of numbers or byte strings, whose values are `parts`, on all
/// cores. Gives up early, with nothing, where codes would not pay or pass `kMaxDictionaryEntries`.
/// Strings are followed by `kSlackBytes`.
arrow::Result<std::optional<Dictionary>> TryDictionary(std::span<const format::ValuesView> parts);

/// The same whether it pays or not: gives up only past `max_entries`, or 2 GiB of entries.
arrow::Result<std::optional<Dictionary>> BuildDictionary(std::span<const format::ValuesView> parts,
                                                         int64_t max_entries);

/// The entries that `codes` name, in order. Every code must be in range.
arrow::Result<format::Values> Gather(const format::Values& entries,
                                     const format::ValuesView& codes);

}  // namespace quire::encoding
