#include "format/retype.h"

#include <algorithm>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

namespace quire::format {
namespace {

std::shared_ptr<arrow::ArrayData> WithoutExtensions(const arrow::ArrayData& array) {
  auto plain = array.Copy();
  while (plain->type->id() == arrow::Type::EXTENSION) {
    plain->type = static_cast<const arrow::ExtensionType&>(*plain->type).storage_type();
  }
  if (plain->dictionary) {
    const auto& type = static_cast<const arrow::DictionaryType&>(*plain->type);
    // The writer knows an unchanged dictionary by its address.
    if (type.value_type()->id() != arrow::Type::EXTENSION && type.value_type()->num_fields() == 0) {
      return plain;
    }
    plain->dictionary = WithoutExtensions(*plain->dictionary);
    plain->type = arrow::dictionary(type.index_type(), plain->dictionary->type, type.ordered());
  }
  arrow::FieldVector fields = plain->type->fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    plain->child_data[i] = WithoutExtensions(*plain->child_data[i]);
    fields[i] = fields[i]->WithType(plain->child_data[i]->type);
  }
  plain->type = WithFields(plain->type, fields);
  return plain;
}

}  // namespace

bool HasDictionary(const arrow::DataType& type) {
  if (type.id() == arrow::Type::EXTENSION) {
    return HasDictionary(*static_cast<const arrow::ExtensionType&>(type).storage_type());
  }
  return type.id() == arrow::Type::DICTIONARY ||
         std::ranges::any_of(type.fields(),
                             [](const auto& field) { return HasDictionary(*field->type()); });
}

std::shared_ptr<arrow::DataType> WithFields(const std::shared_ptr<arrow::DataType>& type,
                                            const arrow::FieldVector& fields) {
  switch (type->id()) {
    case arrow::Type::STRUCT:
      return arrow::struct_(fields);
    case arrow::Type::LIST:
      return arrow::list(fields[0]);
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(fields[0]);
    case arrow::Type::LIST_VIEW:
      return arrow::list_view(fields[0]);
    case arrow::Type::LARGE_LIST_VIEW:
      return arrow::large_list_view(fields[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          fields[0], static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    case arrow::Type::MAP:
      return std::make_shared<arrow::MapType>(
          fields[0], static_cast<const arrow::MapType&>(*type).keys_sorted());
    case arrow::Type::SPARSE_UNION:
      return arrow::sparse_union(fields, static_cast<const arrow::UnionType&>(*type).type_codes());
    case arrow::Type::DENSE_UNION:
      return arrow::dense_union(fields, static_cast<const arrow::UnionType&>(*type).type_codes());
    case arrow::Type::RUN_END_ENCODED:
      return arrow::run_end_encoded(fields[0]->type(), fields[1]->type());
    default:
      return type;
  }
}

std::shared_ptr<arrow::RecordBatch> ForIpc(const arrow::RecordBatch& batch) {
  arrow::ArrayDataVector columns = batch.column_data();
  for (auto& column : columns) column = WithoutExtensions(*column);
  return arrow::RecordBatch::Make(batch.schema(), batch.num_rows(), std::move(columns));
}

}  // namespace quire::format
