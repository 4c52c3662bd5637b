#include "quire/lookup.h"

#include <arrow/record_batch.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

/// `addresses` is a stream of one batch with one column.
nb::capsule LookUp(const Source& source, const nb::capsule& addresses, std::string column,
                   std::optional<std::vector<std::string>> columns) {
  const LookupOptions options{std::move(column), std::move(columns)};
  return ExportTable(Run([&]() -> arrow::Result<std::shared_ptr<arrow::Table>> {
    ARROW_ASSIGN_OR_RAISE(const auto stream, ImportStream(addresses));
    ARROW_ASSIGN_OR_RAISE(const auto batch, stream->Next());
    if (!batch) return Lookup(source, std::span<const std::string>(), options);
    return Lookup(source, *batch->column(0), options);
  }));
}

}  // namespace

void BindLookup(nb::module_& module) {
  module.def("lookup", &LookUp, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace quire::python
