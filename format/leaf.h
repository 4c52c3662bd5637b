#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/values.h"

/// The mapping of Arrow fields to leaf columns.
namespace quire::format {

/// Child positions, from the outside in. Dictionary, run-end and extension types add no step: they
/// are stored as their values.
using FieldPath = std::vector<int>;

/// One stored column. Every field counts as nullable, because Arrow does not enforce the flag and
/// levels that never vary take no room.
struct Leaf {
  /// Dotted, from the top-level name on, with no step for a list's element: `parts.label`.
  std::string name;
  /// From the top-level field to this leaf; empty for a flat column.
  FieldPath path;
  /// The type of its values, without dictionary, run-end or extension wrapping. For the tags of a
  /// union, which have the union's own path, it is the union.
  std::shared_ptr<arrow::DataType> type;
  ValueType stored;
  uint8_t max_repetition = 0;
  uint8_t max_definition = 1;
  /// Whether only structs lie above it, so that row `i` is slot `i`.
  bool one_per_row = true;
  /// The slots of every row, null or not, if `max_repetition` is 0: above 1 in fixed-size lists.
  int32_t slots_per_row = 1;

  /// Whether its definition levels are held as a validity bitmap.
  bool is_flat() const { return max_definition == 1 && max_repetition == 0; }
};

/// The leaves of a top-level field, depth first. Refuses nesting past `kMaxNesting`.
arrow::Result<std::vector<Leaf>> LeavesOf(const arrow::Field& field);

/// `type` without its outer dictionary, run-end and extension wrapping.
std::shared_ptr<arrow::DataType> Unwrap(std::shared_ptr<arrow::DataType> type);

/// How values of a type with no children are stored:
/// - booleans as one unsigned byte, half floats as their 16 bits;
/// - integers, times, and decimals of up to 18 digits (unscaled, at most 8 bytes) as integers;
/// - wider decimals as big-endian bytes with the sign bit flipped, which sort as the numbers do;
/// - strings, binary and intervals of several parts as their bytes.
ValueType StoredType(const arrow::DataType& type);

/// Whether stored values compare as SQL compares the values: not half floats or intervals.
bool StoredInOrder(const arrow::DataType& type);

/// Whole rows of one leaf column in Dremel's form.
struct LeafData {
  int64_t rows = 0;
  /// Level entries: one for each value, null or empty list.
  int64_t slots = 0;
  /// One byte for each slot; unset if the leaf is not repeated.
  BufferPtr repetition;
  /// One byte for each slot, or for a flat leaf a validity bitmap that starts at bit 0. Unset if
  /// every slot holds a value.
  BufferPtr definition;
  /// The values of the slots that have one or, if `dictionary` is set, their codes in it.
  Values values;
  /// Sorted. Only the reader sets it, and it has checked that every code is in range.
  std::shared_ptr<const Values> dictionary;
};

}  // namespace quire::format
