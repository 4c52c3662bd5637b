#include <arrow/array/array_nested.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/ree_util.h>

#include "format/retype.h"
#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Type;
using DataPtr = std::shared_ptr<arrow::ArrayData>;

Result<TypePtr> WidenType(const TypePtr& type, Widening widening) {
  // These two are other layouts of the same values, which no other format has.
  if (type->id() == Type::RUN_END_ENCODED) return WidenType(type->field(1)->type(), widening);
  if (arrow::is_list_view(type->id()))
    return WidenType(arrow::large_list(type->field(0)), widening);
  ARROW_ASSIGN_OR_RAISE(const TypePtr wider, widening(*type));
  if (wider) return WidenType(wider, widening);
  arrow::FieldVector fields = type->fields();
  for (auto& field : fields) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr child, WidenType(field->type(), widening));
    field = field->WithType(child);
  }
  return format::WithFields(type, fields);
}

Result<DataPtr> Take(const DataPtr& values, const DataPtr& indices) {
  ARROW_ASSIGN_OR_RAISE(const auto taken, arrow::compute::CallFunction("take", {values, indices}));
  return taken.array();
}

Result<DataPtr> WidenData(DataPtr data, const TypePtr& type);

/// The values are widened before they are repeated, since `take` lacks some of the narrow types.
Result<DataPtr> ExpandRuns(const DataPtr& data, const TypePtr& type) {
  const arrow::ArraySpan span(*data);
  std::vector<int64_t> runs(data->length);
  for (int64_t row = 0; row < data->length; ++row) {
    runs[row] = arrow::ree_util::FindPhysicalIndex(span, row, data->offset);
  }
  ARROW_ASSIGN_OR_RAISE(const DataPtr values, WidenData(data->child_data[1], type));
  return Take(values,
              arrow::ArrayData::Make(arrow::int64(), data->length,
                                     {nullptr, arrow::Buffer::FromVector(std::move(runs))}));
}

Result<DataPtr> ListOfViews(const DataPtr& data) {
  auto* pool = format::Pool();
  if (data->type->id() == Type::LIST_VIEW) {
    ARROW_ASSIGN_OR_RAISE(const auto list,
                          arrow::ListArray::FromListView(arrow::ListViewArray(data), pool));
    return list->data();
  }
  ARROW_ASSIGN_OR_RAISE(const auto list,
                        arrow::LargeListArray::FromListView(arrow::LargeListViewArray(data), pool));
  return list->data();
}

Result<DataPtr> WidenData(DataPtr data, const TypePtr& type) {
  if (data->type->Equals(type)) return data;
  const Type::type id = data->type->id();
  if (id == Type::RUN_END_ENCODED) return ExpandRuns(data, type);
  if (arrow::is_list_view(id)) {
    ARROW_ASSIGN_OR_RAISE(data, ListOfViews(data));
    return WidenData(std::move(data), type);
  }
  data = data->Copy();
  if (id == Type::EXTENSION) {
    data->type = static_cast<const arrow::ExtensionType&>(*data->type).storage_type();
    return WidenData(std::move(data), type);
  }
  if (id == Type::DICTIONARY) {
    ARROW_ASSIGN_OR_RAISE(const DataPtr values, WidenData(std::move(data->dictionary), type));
    data->type = static_cast<const arrow::DictionaryType&>(*data->type).index_type();
    return Take(values, data);
  }
  for (size_t i = 0; i < data->child_data.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(data->child_data[i],
                          WidenData(data->child_data[i], type->field(i)->type()));
  }
  if (!data->child_data.empty()) data->type = format::WithFields(data->type, type->fields());
  ARROW_ASSIGN_OR_RAISE(const auto cast, arrow::compute::Cast(data, type));
  return cast.array();
}

}  // namespace

Result<SchemaPtr> Widen(const arrow::Schema& schema, Widening widening) {
  arrow::FieldVector fields = schema.fields();
  for (auto& field : fields) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, At("column " + Quoted(field->name()),
                                                 WidenType(field->type(), widening)));
    field = field->WithType(type);
  }
  return arrow::schema(std::move(fields), schema.metadata());
}

Result<BatchPtr> Widen(const arrow::RecordBatch& batch, const SchemaPtr& schema) {
  arrow::ArrayDataVector columns = batch.column_data();
  for (int i = 0; i < schema->num_fields(); ++i) {
    const arrow::Field& field = *schema->field(i);
    ARROW_ASSIGN_OR_RAISE(
        columns[i], At("column " + Quoted(field.name()), WidenData(columns[i], field.type())));
  }
  return arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
}

}  // namespace quire::convert
