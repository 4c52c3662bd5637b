#include "format/shape.h"

#include <algorithm>
#include <string>
#include <utility>

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "format/limits.h"

namespace quire::format {
namespace {

using Kind = Shape::Kind;

int32_t ListSize(const arrow::DataType& type) {
  return static_cast<const arrow::FixedSizeListType&>(type).list_size();
}

Kind KindOf(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::STRUCT:
      return type.num_fields() == 0 ? Kind::kLeaf : Kind::kStruct;
    case arrow::Type::LIST:
    case arrow::Type::LARGE_LIST:
    case arrow::Type::LIST_VIEW:
    case arrow::Type::LARGE_LIST_VIEW:
    case arrow::Type::MAP:
      return Kind::kList;
    case arrow::Type::FIXED_SIZE_LIST:
      return ListSize(type) > 0 ? Kind::kFixedList : Kind::kList;
    case arrow::Type::SPARSE_UNION:
    case arrow::Type::DENSE_UNION:
      return Kind::kUnion;
    case arrow::Type::DICTIONARY:
      return Kind::kDictionary;
    case arrow::Type::RUN_END_ENCODED:
      return Kind::kRunEnds;
    case arrow::Type::EXTENSION:
      return Kind::kExtension;
    default:
      return Kind::kLeaf;
  }
}

/// What one wrapper holds, or null if `type` is not a wrapper.
std::shared_ptr<arrow::DataType> Wrapped(const arrow::DataType& type) {
  switch (KindOf(type)) {
    case Kind::kDictionary:
      return static_cast<const arrow::DictionaryType&>(type).value_type();
    case Kind::kRunEnds:
      return static_cast<const arrow::RunEndEncodedType&>(type).value_type();
    case Kind::kExtension:
      return static_cast<const arrow::ExtensionType&>(type).storage_type();
    default:
      return nullptr;
  }
}

bool HoldsList(const std::shared_ptr<arrow::DataType>& type, int depth) {
  const auto bare = Unwrap(type);
  if (KindOf(*bare) == Kind::kList) return true;
  return depth <= kMaxNesting && std::ranges::any_of(bare->fields(), [&](const auto& field) {
           return HoldsList(field->type(), depth + 1);
         });
}

/// Where a shape lies in its column.
struct Place {
  std::string name;
  FieldPath path;
  int depth = 0;
  bool one_per_row = true;
};

class ShapeBuilder {
 public:
  explicit ShapeBuilder(ColumnShape& column) : column_(column) {}

  /// Completes a shape whose type and levels are set.
  arrow::Status Build(Shape& shape, Place place) {
    if (place.depth++ > kMaxNesting) {
      return arrow::Status::Invalid("column ", place.name, " is nested more than ", kMaxNesting,
                                    " deep");
    }
    shape.kind = KindOf(*shape.type);
    shape.first_leaf = static_cast<int>(column_.leaves.size());
    if (shape.kind == Kind::kLeaf) {
      AddLeaf(shape, shape.type, place);
    } else if (shape.is_wrapper()) {
      if (shape.kind == Kind::kDictionary) shape.dictionary = column_.dictionaries++;
      Shape& child = AddChild(shape, Wrapped(*shape.type));
      child.nullable = shape.nullable || shape.kind != Kind::kExtension;
      ARROW_RETURN_NOT_OK(Build(child, std::move(place)));
    } else {
      if (shape.kind == Kind::kUnion) AddLeaf(AddChild(shape, arrow::int8()), shape.type, place);
      for (int i = 0; i < shape.type->num_fields(); ++i) {
        ARROW_RETURN_NOT_OK(BuildField(shape, i, place));
      }
    }
    shape.num_leaves = static_cast<int>(column_.leaves.size()) - shape.first_leaf;
    return arrow::Status::OK();
  }

 private:
  static Shape& AddChild(Shape& parent, std::shared_ptr<arrow::DataType> type) {
    return parent.children.emplace_back(Shape{.type = std::move(type),
                                              .repetition = parent.repetition,
                                              .exists = parent.exists,
                                              .null_level = parent.null_level,
                                              .per_row = parent.per_row});
  }

  void AddLeaf(Shape& shape, const std::shared_ptr<arrow::DataType>& type, const Place& place) {
    shape.first_leaf = static_cast<int>(column_.leaves.size());
    shape.num_leaves = 1;
    column_.leaves.push_back({.name = place.name,
                              .path = place.path,
                              .type = type,
                              .stored = StoredType(*shape.type),
                              .max_repetition = shape.repetition,
                              .max_definition = static_cast<uint8_t>(shape.null_level + 1),
                              .one_per_row = place.one_per_row,
                              .slots_per_row = shape.per_row});
  }

  arrow::Status BuildField(Shape& parent, int index, Place place) {
    const arrow::Field& field = *parent.type->field(index);
    Shape& child = AddChild(parent, field.type());
    child.nullable = field.nullable();
    ++child.null_level;
    place.path.push_back(index);
    place.one_per_row &= parent.kind == Kind::kStruct;
    if (parent.kind == Kind::kList) {
      ++child.repetition;
      child.exists = ++child.null_level;
    } else if (parent.kind != Kind::kFixedList) {
      place.name += "." + field.name();
    } else if (parent.repetition > 0 || HoldsList(field.type(), place.depth)) {
      ++child.repetition;
    } else if (ListSize(*parent.type) > kMaxSlots / parent.per_row) {
      return arrow::Status::Invalid("column ", place.name, " has more than ", kMaxSlots,
                                    " elements in a row");
    } else {
      child.per_row *= ListSize(*parent.type);
    }
    return Build(child, std::move(place));
  }

  ColumnShape& column_;
};

}  // namespace

arrow::Result<ColumnShape> ShapeOf(const arrow::Field& field) {
  ColumnShape column{.root = {.type = field.type()}};
  ARROW_RETURN_NOT_OK(ShapeBuilder(column).Build(column.root, {.name = field.name()}));
  return column;
}

int64_t Capacity(const Shape& shape) {
  const bool counts = shape.kind == Kind::kRunEnds;
  const arrow::DataType& integer =
      counts ? *shape.type->field(0)->type()
             : *static_cast<const arrow::DictionaryType&>(*shape.type).index_type();
  const int bits = integer.bit_width() - (arrow::is_signed_integer(integer.id()) ? 1 : 0);
  return (int64_t{1} << std::min(bits, 62)) - (counts ? 1 : 0);
}

std::shared_ptr<arrow::DataType> Unwrap(std::shared_ptr<arrow::DataType> type) {
  while (auto inner = Wrapped(*type)) type = std::move(inner);
  return type;
}

}  // namespace quire::format
