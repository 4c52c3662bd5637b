#include <string>

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/expression.h>
#include <arrow/table.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

using arrow::compute::Expression;

nb::tuple Values(const arrow::Datum& datum) {
  const auto array = datum.is_scalar() ? Check(arrow::MakeArrayFromScalar(*datum.scalar(), 1))
                                       : datum.make_array();
  const auto schema = arrow::schema({arrow::field("", array->type())});
  return nb::make_tuple("values", ExportTable(arrow::Table::Make(schema, {array})));
}

/// `("field", name, ...)`, `("values", stream)`, or a function's name and then its arguments.
nb::tuple ToTuple(const Expression& expression) {
  if (const arrow::Datum* literal = expression.literal()) return Values(*literal);
  nb::list items;
  if (const arrow::FieldRef* field = expression.field_ref()) {
    items.append("field");
    for (const arrow::FieldRef& step :
         field->IsNested() ? *field->nested_refs() : std::vector{*field}) {
      if (!step.IsName()) throw nb::value_error("a filter names a field by its position");
      items.append(*step.name());
    }
    return nb::tuple(items);
  }
  const Expression::Call& call = *expression.call();
  items.append(call.function_name);
  for (const Expression& argument : call.arguments) items.append(ToTuple(argument));
  if (const auto* lookup =
          dynamic_cast<const arrow::compute::SetLookupOptions*>(call.options.get())) {
    items.append(Values(lookup->value_set));
  }
  return nb::tuple(items);
}

}  // namespace

void BindExpression(nb::module_& module) {
  module.def("read_expression", [](const nb::bytes& serialized) {
    auto bytes = arrow::Buffer::FromString(std::string(serialized.c_str(), serialized.size()));
    return ToTuple(Check(arrow::compute::Deserialize(std::move(bytes))));
  });
}

}  // namespace quire::python
