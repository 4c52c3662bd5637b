#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/leaf.h"

namespace quire::writer {

/// Whether a file keeps the entries of Arrow dictionaries that none of its rows has.
enum class SpareEntries { kKeep, kDrop };

/// Turns the arrays of one top-level column into leaf columns with Dremel levels, one blocklet at
/// a time. It lives as long as the file's writer; one thread uses it at a time.
class Shredder {
 public:
  static arrow::Result<std::unique_ptr<Shredder>> Make(std::shared_ptr<arrow::Field> field,
                                                       SpareEntries spare = SpareEntries::kKeep);
  virtual ~Shredder() = default;

  /// Whether `array` can share a blocklet with the rows appended so far. It cannot if together
  /// they might overflow narrow dictionary indices or run ends: flush first.
  virtual arrow::Result<bool> Fits(const arrow::Array& array) = 0;
  /// Copies the rows of `array`, which may be a slice, in time proportional to those rows.
  virtual arrow::Status Append(const arrow::Array& array) = 0;
  /// The memory that the appended rows take.
  virtual int64_t size_bytes() const = 0;
  /// Hands over the rows appended since the last call, one element for each of `LeavesOf`.
  virtual arrow::Result<std::vector<format::LeafData>> Flush() = 0;

  /// The entries of the column's Arrow dictionaries, in their order, for the footer; null if it
  /// has none to keep. Leaves hold the values themselves.
  virtual arrow::Result<format::BufferPtr> DictionaryEntries() const = 0;
};

}  // namespace quire::writer
