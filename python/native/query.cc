#include "quire/query.h"

#include <map>
#include <string>

#include <nanobind/stl/map.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

/// Holds the result itself, so that an exported stream never needs the GIL to let go of it.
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
      .def("stream", [](Statement& self) { return ExportStream(self.result); })
      .def("explain", [](Statement& self) { return Explain(*self.result); });
  module.def("prepare", &Prepare, nb::arg(), nb::arg(), maybe, nb::arg(), maybe);
}

}  // namespace quire::python
