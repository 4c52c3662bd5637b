#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "format/element_key.h"
#include "reader/assembler_levels.h"

/// Arrow dictionaries and run ends, rebuilt from the values that they were stored as.
namespace quire::reader {

/// Assembles the child of a dictionary or run-end shape from the keys of its elements.
using FromKeys = std::function<arrow::Result<DataPtr>(std::span<const std::string_view>)>;

/// The entries that the writer kept for one dictionary.
struct KeptEntries {
  bool kept = false;
  /// In `Shredder::DictionaryEntries`.
  std::vector<std::string_view> keys;
  format::KeyNumbers numbers;
  /// All of them as an array, unless the indices cannot name so many.
  DataPtr array;
};

/// Splits `Shredder::DictionaryEntries`, which must outlive the result, by dictionary.
arrow::Result<std::vector<KeptEntries>> ParseEntries(const format::BufferPtr& bytes,
                                                     int dictionaries);

/// Fills in `numbers` and `array`.
arrow::Status PrepareEntries(const format::Shape& shape, const FromKeys& from_keys,
                             KeptEntries& entries);

arrow::Result<DataPtr> AssembleDictionary(const format::ColumnShape& column,
                                          const Elements& elements, const KeptEntries& entries,
                                          const FromKeys& from_keys);

arrow::Result<DataPtr> AssembleRuns(const format::ColumnShape& column, const Elements& elements,
                                    const FromKeys& from_keys);

}  // namespace quire::reader
