#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/leaf.h"

/// The levels that each part of a nested type is given, which shredding and assembly both follow.
namespace quire::format {

/// One Arrow array within a column. Its items are called elements, to tell them from slots.
struct Shape {
  enum class Kind : uint8_t {
    /// Also an empty struct, and the tags of a union.
    kLeaf,
    kStruct,
    /// Also maps, list views, and fixed-size lists of size 0.
    kList,
    kFixedList,
    /// The first child is the leaf of tags.
    kUnion,
    /// These three have one child, with their own levels.
    kDictionary,
    kRunEnds,
    kExtension,
  };

  Kind kind = Kind::kLeaf;
  std::shared_ptr<arrow::DataType> type;
  bool nullable = true;
  /// A slot starts an element if its repetition level is at most `repetition`, and its definition
  /// level at least `exists`. Lower definition levels stand for null or empty lists above.
  uint8_t repetition = 0;
  uint8_t exists = 0;
  /// The definition level of a null element. Below it, something above the element is null.
  uint8_t null_level = 0;
  /// Elements in each row that come from fixed-size lists without a repetition level.
  int32_t per_row = 1;
  /// Its leaves among those of the column.
  int first_leaf = 0;
  int num_leaves = 0;
  /// `kDictionary`: its number among the column's dictionaries, depth first.
  int dictionary = 0;
  std::vector<Shape> children;

  bool is_wrapper() const { return kind >= Kind::kDictionary; }
  /// This shape without its outer wrappers.
  const Shape& Unwrapped() const { return is_wrapper() ? children[0].Unwrapped() : *this; }
};

struct ColumnShape {
  Shape root;
  std::vector<Leaf> leaves;
  int dictionaries = 0;

  std::span<const Leaf> LeavesUnder(const Shape& shape) const {
    return std::span(leaves).subspan(shape.first_leaf, shape.num_leaves);
  }
};

arrow::Result<ColumnShape> ShapeOf(const arrow::Field& field);

/// How many entries the indices of a `kDictionary` can name, or how many elements the run ends of
/// a `kRunEnds` can count.
int64_t Capacity(const Shape& shape);

}  // namespace quire::format
