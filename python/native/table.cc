#include "quire/table.h"

#include <arrow/record_batch.h>
#include <nanobind/stl/chrono.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/unique_ptr.h>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

using NameList = std::vector<std::string>;

/// The fields of Python's `Change`, in order, and then the warning.
nb::tuple ToTuple(const Change& change) {
  const std::chrono::duration<double> seconds = change.time.time_since_epoch();
  return nb::make_tuple(change.version, change.committed, change.operation, seconds.count(),
                        change.rows_added, change.rows_deleted, change.rows, change.segments,
                        change.warning);
}

nb::tuple ToTuple(const Cleanup& cleanup) {
  return nb::make_tuple(cleanup.version, cleanup.versions_removed, cleanup.segments_rewritten,
                        cleanup.files_removed, cleanup.bytes_removed);
}

nb::object Info(const Table& table) {
  const std::optional<TableInfo> info = Run([&] { return table.Info(); });
  if (!info) return nb::none();
  return nb::make_tuple(info->version, ExportSchema(*info->schema), info->key, info->write.sort,
                        info->write.index, info->write.text, info->write.network, info->producers);
}

nb::list History(const Table& table, std::optional<int64_t> limit) {
  nb::list changes;
  for (const Change& change : Run([&] { return table.History(limit); })) {
    changes.append(ToTuple(change));
  }
  return changes;
}

nb::tuple Append(const Table& table, const nb::capsule& stream, const AppendOptions& options) {
  return ToTuple(Run([&]() -> arrow::Result<Change> {
    ARROW_ASSIGN_OR_RAISE(const auto batches, ImportStream(stream));
    return table.Append(*batches, options);
  }));
}

nb::bytes WriteSegments(const Table& table, const nb::capsule& stream,
                        const AppendOptions& options) {
  const std::string draft = Run([&]() -> arrow::Result<std::string> {
    ARROW_ASSIGN_OR_RAISE(const auto batches, ImportStream(stream));
    return table.WriteSegments(*batches, options);
  });
  return nb::bytes(draft.data(), draft.size());
}

nb::tuple Commit(const Table& table, const std::vector<nb::bytes>& drafts,
                 const AppendOptions& options) {
  std::vector<std::string> copies;
  copies.reserve(drafts.size());
  for (const nb::bytes& draft : drafts) copies.emplace_back(draft.c_str(), draft.size());
  return ToTuple(Run([&] { return table.Commit(copies, options); }));
}

nb::tuple Delete(const Table& table, const std::string& where,
                 const std::optional<nb::capsule>& parameters, bool dry_run) {
  return ToTuple(Run([&]() -> arrow::Result<Change> {
    ARROW_ASSIGN_OR_RAISE(auto values, ImportValues(parameters));
    return table.Delete(where, {std::move(values), dry_run});
  }));
}

nb::tuple Alter(const Table& table, const NameList& drop,
                const std::vector<std::pair<std::string, std::string>>& rename) {
  return ToTuple(Run([&] { return table.Alter({drop, rename}); }));
}

nb::tuple Compact(const Table& table, const WriteOptions& write, const NameList& drop_index,
                  std::optional<int64_t> segment_rows) {
  CompactOptions options{write, drop_index};
  options.segment_rows = segment_rows.value_or(options.segment_rows);
  return ToTuple(Run([&] { return table.Compact(options); }));
}

nb::tuple Restore(const Table& table, int64_t version) {
  return ToTuple(Run([&] { return table.Restore(version); }));
}

nb::tuple Vacuum(const Table& table, std::chrono::milliseconds keep, bool dry_run) {
  return ToTuple(Run([&] { return table.Vacuum({keep, dry_run}); }));
}

std::unique_ptr<TableWriter> OpenWriter(const Table& table, const AppendOptions& options,
                                        std::chrono::milliseconds interval, int64_t bytes) {
  return Run([&] { return TableWriter::Open(table.path(), {options, interval, bytes}); });
}

void Write(TableWriter& writer, const nb::capsule& stream, std::optional<int64_t> sequence) {
  Run([&]() -> arrow::Status {
    ARROW_ASSIGN_OR_RAISE(const auto reader, ImportStream(stream));
    ARROW_ASSIGN_OR_RAISE(const auto batches, reader->ToRecordBatches());
    return writer.Write(batches, sequence);
  });
}

}  // namespace

void BindTable(nb::module_& module) {
  nb::class_<AppendOptions>(module, "AppendOptions")
      .def(nb::init<WriteOptions, NameList, std::string, std::optional<int64_t>, bool, bool>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  nb::class_<TableWriter>(module, "TableWriter")
      .def("write", &Write, nb::arg(), nb::arg().none())
      .def("flush", [](TableWriter& writer) { Run([&] { return writer.Flush(); }); });
  nb::class_<Table>(module, "Table")
      .def("info", &Info)
      .def("history", &History, nb::arg().none())
      .def("append", &Append)
      .def("write_segments", &WriteSegments)
      .def("commit", &Commit)
      .def("writer", &OpenWriter)
      .def("delete", &Delete, nb::arg(), nb::arg().none(), nb::arg())
      .def("alter", &Alter)
      .def("compact", &Compact, nb::arg(), nb::arg(), nb::arg().none())
      .def("restore", &Restore)
      .def("vacuum", &Vacuum)
      .def("purge", [](const Table& table) { return ToTuple(Run([&] { return table.Purge(); })); });
  module.def("open_table",
             [](const std::filesystem::path& path) { return Check(Table::Open(path.string())); });
}

}  // namespace quire::python
