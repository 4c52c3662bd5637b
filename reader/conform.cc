#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "format/memory.h"
#include "reader/snapshot.h"

namespace quire::reader {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

/// The same parent, with each child conformed. Struct fields match by name.
arrow::Result<ArrayPtr> ConformChildren(const arrow::ArrayData& array,
                                        const std::shared_ptr<arrow::DataType>& type,
                                        bool by_name) {
  auto out = array.Copy();
  out->type = type;
  out->child_data.clear();
  for (int i = 0; i < type->num_fields(); ++i) {
    const arrow::Field& field = *type->field(i);
    const bool in_place =
        !by_name || (i < array.type->num_fields() && array.type->field(i)->name() == field.name());
    const int source =
        in_place ? i
                 : static_cast<const arrow::StructType&>(*array.type).GetFieldIndex(field.name());
    ARROW_ASSIGN_OR_RAISE(
        const ArrayPtr child,
        source < 0
            ? arrow::MakeArrayOfNull(field.type(), array.offset + array.length, format::Pool())
            : Conform(arrow::MakeArray(array.child_data[source]), field.type()));
    out->child_data.push_back(child->data());
  }
  return arrow::MakeArray(out);
}

/// A map's keys and values match by position, whatever they are called.
arrow::Result<ArrayPtr> ConformMap(const arrow::ArrayData& array,
                                   const std::shared_ptr<arrow::DataType>& type) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr entries,
                        ConformChildren(*array.child_data[0], type->field(0)->type(), false));
  auto out = array.Copy();
  out->type = type;
  out->child_data = {entries->data()};
  return arrow::MakeArray(out);
}

}  // namespace

arrow::Result<ArrayPtr> Conform(const ArrayPtr& array,
                                const std::shared_ptr<arrow::DataType>& type) {
  const arrow::DataType& stored = *array->type();
  if (stored.Equals(*type)) return array;
  if (stored.id() == arrow::Type::NA) {
    return arrow::MakeArrayOfNull(type, array->length(), format::Pool());
  }
  if (stored.id() == type->id()) {
    if (stored.id() == arrow::Type::MAP) return ConformMap(*array->data(), type);
    if (stored.id() == arrow::Type::STRUCT) return ConformChildren(*array->data(), type, true);
    const auto size = [](const arrow::DataType& list) {
      return static_cast<const arrow::FixedSizeListType&>(list).list_size();
    };
    if (stored.id() == arrow::Type::FIXED_SIZE_LIST
            ? size(stored) == size(*type)
            : arrow::is_list(stored.id()) || arrow::is_list_view(stored.id())) {
      return ConformChildren(*array->data(), type, false);
    }
  }
  return arrow::compute::Cast(*array, type);
}

}  // namespace quire::reader
