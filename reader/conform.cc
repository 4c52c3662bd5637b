#include <numeric>
#include <utility>
#include <vector>

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include "format/memory.h"
#include "reader/snapshot.h"

namespace quire::reader {
namespace {

using arrow::ArrayData;
using arrow::Result;
using arrow::Type;
using ArrayPtr = std::shared_ptr<arrow::Array>;
using TypePtr = std::shared_ptr<arrow::DataType>;

bool IsList(Type::type id) { return arrow::is_list(id) || arrow::is_list_view(id); }

/// Fails if a number does not fit `type`.
Result<format::BufferPtr> ToIntegers(std::vector<int64_t> numbers, const TypePtr& type) {
  const int64_t length = std::ssize(numbers);
  const auto wide = ArrayData::Make(arrow::int64(), length,
                                    {nullptr, arrow::Buffer::FromVector(std::move(numbers))}, 0);
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum narrow, arrow::compute::Cast(wide, type));
  return narrow.array()->buffers[1];
}

/// An array with the length and nulls of `array`, at offset 0, and as yet nothing else.
Result<std::shared_ptr<ArrayData>> WithSameNulls(const arrow::Array& array, const TypePtr& type) {
  auto out = ArrayData::Make(type, array.length(), {nullptr}, array.null_count());
  if (array.null_count() > 0 && array.null_bitmap()) {
    ARROW_ASSIGN_OR_RAISE(out->buffers[0],
                          arrow::internal::CopyBitmap(format::Pool(), array.null_bitmap_data(),
                                                      array.offset(), array.length()));
  }
  return out;
}

/// The same parent, with each child conformed.
Result<ArrayPtr> ConformChildren(const ArrayData& array, const TypePtr& type, bool by_name) {
  auto out = array.Copy();
  out->type = type;
  out->child_data.clear();
  for (int i = 0; i < type->num_fields(); ++i) {
    const arrow::Field& field = *type->field(i);
    int source = i;
    if (by_name &&
        (i >= array.type->num_fields() || array.type->field(i)->name() != field.name())) {
      source = static_cast<const arrow::StructType&>(*array.type).GetFieldIndex(field.name());
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr child,
                          source < 0
                              ? arrow::MakeArrayOfNull(field.type(), array.offset + array.length)
                              : Conform(arrow::MakeArray(array.child_data[source]), field.type()));
    out->child_data.push_back(child->data());
  }
  return arrow::MakeArray(out);
}

/// A map's keys and values match by position, whatever they are called.
Result<ArrayPtr> ConformMap(const ArrayData& array, const TypePtr& type) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr entries,
                        ConformChildren(*array.child_data[0], type->field(0)->type(), false));
  auto out = array.Copy();
  out->type = type;
  out->child_data = {entries->data()};
  return arrow::MakeArray(out);
}

/// The items of the lists that are not null, and how many each list has.
template <typename Lists>
Result<ArrayPtr> Flatten(const arrow::Array& array, std::vector<int64_t>& sizes) {
  const auto& lists = static_cast<const Lists&>(array);
  for (int64_t i = 0; i < lists.length(); ++i) {
    sizes.push_back(lists.IsNull(i) ? 0 : lists.value_length(i));
  }
  return lists.Flatten(format::Pool());
}

Result<ArrayPtr> FlattenAny(const arrow::Array& array, std::vector<int64_t>& sizes) {
  switch (array.type_id()) {
    case Type::LIST:
      return Flatten<arrow::ListArray>(array, sizes);
    case Type::LARGE_LIST:
      return Flatten<arrow::LargeListArray>(array, sizes);
    case Type::LIST_VIEW:
      return Flatten<arrow::ListViewArray>(array, sizes);
    case Type::LARGE_LIST_VIEW:
      return Flatten<arrow::LargeListViewArray>(array, sizes);
    default:
      return Flatten<arrow::FixedSizeListArray>(array, sizes);
  }
}

/// From any kind of list to any kind with offsets.
Result<ArrayPtr> ConformList(const arrow::Array& array, const TypePtr& type) {
  std::vector<int64_t> sizes;
  ARROW_ASSIGN_OR_RAISE(ArrayPtr items, FlattenAny(array, sizes));
  ARROW_ASSIGN_OR_RAISE(items, Conform(items, type->field(0)->type()));
  std::vector<int64_t> offsets(sizes.size() + 1);
  std::partial_sum(sizes.begin(), sizes.end(), offsets.begin() + 1);
  const TypePtr integer =
      arrow::offset_bit_width(type->id()) == 64 ? arrow::int64() : arrow::int32();
  ARROW_ASSIGN_OR_RAISE(const auto out, WithSameNulls(array, type));
  out->child_data = {items->data()};
  ARROW_ASSIGN_OR_RAISE(out->buffers.emplace_back(), ToIntegers(std::move(offsets), integer));
  if (arrow::is_list_view(type->id())) {
    ARROW_ASSIGN_OR_RAISE(out->buffers.emplace_back(), ToIntegers(std::move(sizes), integer));
  }
  return arrow::MakeArray(out);
}

/// Arrow's kernels for dictionaries take no views.
Result<ArrayPtr> WithoutViews(const ArrayPtr& array) {
  if (!arrow::is_binary_view_like(array->type_id())) return array;
  const bool is_text = array->type_id() == Type::STRING_VIEW;
  return arrow::compute::Cast(*array, is_text ? arrow::large_utf8() : arrow::large_binary());
}

Result<ArrayPtr> FromDictionary(const arrow::DictionaryArray& array, const TypePtr& type) {
  if (type->id() != Type::DICTIONARY) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr entries, WithoutViews(array.dictionary()));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, arrow::compute::Take(*entries, *array.indices()));
    return Conform(values, type);
  }
  const auto& wanted = static_cast<const arrow::DictionaryType&>(*type);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr entries, Conform(array.dictionary(), wanted.value_type()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr indices, Conform(array.indices(), wanted.index_type()));
  return std::make_shared<arrow::DictionaryArray>(type, indices, entries);
}

Result<ArrayPtr> ToDictionary(const ArrayPtr& array, const TypePtr& type) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, WithoutViews(array));
  if (values->num_fields() == 0) {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum encoded, arrow::compute::DictionaryEncode(values));
    return Conform(encoded.make_array(), type);
  }
  // Arrow cannot hash nested values, so each is an entry of its own.
  std::vector<int64_t> indices(values->length());
  std::iota(indices.begin(), indices.end(), 0);
  ARROW_ASSIGN_OR_RAISE(const auto out,
                        WithSameNulls(*values, arrow::dictionary(arrow::int64(), values->type())));
  out->buffers.push_back(arrow::Buffer::FromVector(std::move(indices)));
  out->dictionary = values->data();
  return Conform(arrow::MakeArray(out), type);
}

}  // namespace

Result<ArrayPtr> Conform(const ArrayPtr& array, const TypePtr& type) {
  if (array->type()->Equals(*type)) return array;
  const Type::type from = array->type_id();
  const Type::type to = type->id();
  if (from == Type::NA || to == Type::NA) return arrow::MakeArrayOfNull(type, array->length());
  if (from == Type::DICTIONARY) {
    return FromDictionary(static_cast<const arrow::DictionaryArray&>(*array), type);
  }
  if (to == Type::DICTIONARY) return ToDictionary(array, type);
  if (from == to && to == Type::MAP) return ConformMap(*array->data(), type);
  if (from == to && to == Type::STRUCT) return ConformChildren(*array->data(), type, true);
  if (IsList(from) && IsList(to) && to != Type::FIXED_SIZE_LIST) {
    return from == to ? ConformChildren(*array->data(), type, false) : ConformList(*array, type);
  }
  if (from == to && to == Type::FIXED_SIZE_LIST &&
      static_cast<const arrow::FixedSizeListType&>(*type).list_size() ==
          static_cast<const arrow::FixedSizeListArray&>(*array).value_length()) {
    return ConformChildren(*array->data(), type, false);
  }
  return arrow::compute::Cast(*array, type);
}

}  // namespace quire::reader
