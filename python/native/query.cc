#include "quire/query.h"

#include <map>
#include <string>

#include <nanobind/stl/map.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

struct Statement {
  std::shared_ptr<QueryResult> result;
};

Statement Prepare(const Source& source, const std::string& sql,
                  const std::optional<nb::capsule>& parameters, std::map<std::string, Source> with,
                  std::optional<int64_t> memory_limit_bytes) {
  const QueryOptions options{.with = std::move(with),
                             .parameters = Check(ImportValues(parameters)),
                             .memory_limit_bytes = memory_limit_bytes};
  return {Run([&] { return Query(source, sql, options); })};
}

/// One batch as a stream, which is empty after the last.
nb::capsule Next(QueryResult& result) {
  arrow::RecordBatchVector batches;
  if (auto batch = Run([&] { return result.Next(); })) batches.push_back(std::move(batch));
  return ExportStream(Check(arrow::RecordBatchReader::Make(batches, result.schema())));
}

std::string Explain(QueryResult& result) {
  Run([&]() -> arrow::Status {
    for (const auto& batch : result) ARROW_RETURN_NOT_OK(batch);
    return arrow::Status::OK();
  });
  return FormatSteps(result.Explain());
}

}  // namespace

void BindQuery(nb::module_& module) {
  const auto maybe = nb::arg().none();
  nb::class_<Statement>(module, "Statement")
      .def("read",
           [](Statement& self) { return ExportTable(Run([&] { return self.result->ToTable(); })); })
      .def("schema", [](Statement& self) { return ExportSchema(*self.result->schema()); })
      .def("next", [](Statement& self) { return Next(*self.result); })
      .def("explain", [](Statement& self) { return Explain(*self.result); });
  module.def("prepare", &Prepare, nb::arg(), nb::arg(), maybe, nb::arg(), maybe);
}

}  // namespace quire::python
