#include "quire/query.h"

#include <map>
#include <string>

#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/io_util.h>
#include <nanobind/stl/map.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

struct Statement {
  std::shared_ptr<QueryResult> result;
  std::optional<int64_t> memory_limit_bytes;
};

Statement Prepare(const Source& source, const std::string& sql,
                  const std::optional<nb::capsule>& parameters, std::map<std::string, Source> with,
                  std::optional<int64_t> memory_limit_bytes) {
  const QueryOptions options{.with = std::move(with),
                             .parameters = Check(ImportValues(parameters)),
                             .memory_limit_bytes = memory_limit_bytes};
  return {EndingUnlocked(Run([&] { return Query(source, sql, options); })), memory_limit_bytes};
}

/// The whole result, which may take as much memory as the query itself.
arrow::Result<std::shared_ptr<arrow::Table>> ReadResult(const Statement& statement) {
  static const int64_t machine_bytes = arrow::internal::GetTotalMemoryBytes();
  const int64_t limit_bytes = statement.memory_limit_bytes.value_or(machine_bytes / 2);
  arrow::RecordBatchVector batches;
  int64_t size_bytes = 0;
  for (const auto& batch : *statement.result) {
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), batch);
    const arrow::RecordBatch& rows = *batches.back();
    size_bytes +=
        arrow::util::ReferencedBufferSize(rows).ValueOr(arrow::util::TotalBufferSize(rows));
    if (size_bytes > limit_bytes) {
      return arrow::Status::OutOfMemory("the result passed the memory limit of ", limit_bytes,
                                        " bytes; stream it with query_batches, or raise the limit");
    }
  }
  return arrow::Table::FromRecordBatches(statement.result->schema(), batches);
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
           [](Statement& self) { return ExportTable(Run([&] { return ReadResult(self); })); })
      .def("stream", [](Statement& self) { return ExportWork(self.result); })
      .def("explain", [](Statement& self) { return Explain(*self.result); });
  module.def("prepare", &Prepare, nb::arg(), nb::arg(), maybe, nb::arg(), maybe);
}

}  // namespace quire::python
