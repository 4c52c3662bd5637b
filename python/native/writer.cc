#include "quire/writer.h"

#include <filesystem>

#include <arrow/record_batch.h>
#include <nanobind/stl/unique_ptr.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

void WriteFile(const nb::capsule& stream, const std::filesystem::path& path,
               const WriteOptions& options) {
  Run([&]() -> arrow::Status {
    ARROW_ASSIGN_OR_RAISE(const auto batches, ImportStream(stream));
    return Write(*batches, path.string(), options);
  });
}

std::unique_ptr<FileWriter> OpenFileWriter(const std::filesystem::path& path,
                                           const nb::capsule& schema, const WriteOptions& options) {
  const auto imported = Check(ImportSchema(schema));
  return Run([&] { return FileWriter::Open(path.string(), imported, options); });
}

void WriteStream(FileWriter& writer, const nb::capsule& stream) {
  Run([&]() -> arrow::Status {
    ARROW_ASSIGN_OR_RAISE(const auto batches, ImportStream(stream));
    for (auto next : *batches) {
      ARROW_ASSIGN_OR_RAISE(const auto batch, std::move(next));
      ARROW_RETURN_NOT_OK(writer.Write(batch));
    }
    return arrow::Status::OK();
  });
}

}  // namespace

void BindWriter(nb::module_& module) {
  nb::class_<WriteOptions>(module, "WriteOptions")
      .def(nb::init<>())
      .def_rw("sort", &WriteOptions::sort)
      .def_rw("index", &WriteOptions::index)
      .def_rw("text", &WriteOptions::text)
      .def_rw("network", &WriteOptions::network)
      .def_rw("overwrite", &WriteOptions::overwrite)
      .def_rw("row_group_rows", &WriteOptions::row_group_rows)
      .def_rw("row_group_bytes", &WriteOptions::row_group_bytes)
      .def_rw("blocklet_rows", &WriteOptions::blocklet_rows);
  nb::class_<FileWriter>(module, "FileWriter")
      .def("write", &WriteStream)
      .def("finish", [](FileWriter& writer) { Run([&] { return writer.Finish(); }); });
  module.def("write", &WriteFile).def("open_writer", &OpenFileWriter);
}

}  // namespace quire::python
