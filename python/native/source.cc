#include "quire/source.h"

#include <filesystem>
#include <string>

#include <nanobind/stl/pair.h>

#include "format/checksum.h"
#include "python/native/bridge.h"
#include "reader/segment.h"
#include "reader/snapshot.h"

namespace quire::python {
namespace {

using Columns = std::optional<std::vector<std::string>>;
using Place = std::pair<int, int>;

Strings ParseStrings(const std::optional<std::string>& name) {
  if (!name) return Strings::kAsWritten;
  if (name == "view") return Strings::kView;
  if (name == "dictionary") return Strings::kDictionary;
  throw nb::value_error("strings must be None, 'view' or 'dictionary'");
}

/// The capsule of all rows, read at once, or else a `Stream` that reads them on demand.
nb::object Scan(const Source& source, Columns columns, std::string where,
                const std::optional<nb::capsule>& parameters, std::optional<int64_t> limit,
                const std::optional<std::string>& strings, std::optional<Place> row_group,
                bool at_once) {
  ReadOptions options{.columns = std::move(columns),
                      .where = std::move(where),
                      .limit = limit,
                      .strings = ParseStrings(strings),
                      .parameters = Check(ImportValues(parameters))};
  if (row_group) options.row_group = {row_group->first, row_group->second};
  if (at_once) return ExportTable(Run([&] { return source.Read(options); }));
  return nb::cast(Stream(EndingUnlocked(Run([&] { return source.Batches(options); }))));
}

nb::capsule Take(const Source& source, const std::vector<int64_t>& rows, Columns columns,
                 const std::optional<std::string>& strings) {
  const ReadOptions options{.columns = std::move(columns), .strings = ParseStrings(strings)};
  return ExportTable(Run([&] { return source.Take(rows, options); }));
}

std::vector<Place> RowGroups(const Source& source) {
  std::vector<Place> places;
  for (const RowGroup& group : Run([&] { return source.RowGroups(); })) {
    places.emplace_back(group.segment, group.index);
  }
  return places;
}

/// Tells a file from another of its name, by where its columns lie and by their statistics.
arrow::Result<uint64_t> Fingerprint(const Source& source) {
  ARROW_ASSIGN_OR_RAISE(const auto file, source.snapshot()->parts()[0]->segment());
  ARROW_ASSIGN_OR_RAISE(const auto columns, file->region().Read(file->footer().column_blocks));
  uint64_t sum = source.num_rows();
  for (const auto& column : columns) sum = sum * 31 + format::Checksum(column->span_as<uint8_t>());
  return sum;
}

}  // namespace

void BindSource(nb::module_& module) {
  const auto maybe = nb::arg().none();
  nb::class_<Stream>(module, "Stream")
      .def("schema", &Stream::Schema)
      .def("next", &Stream::Next)
      .def("rest", &Stream::Rest);
  nb::class_<Source>(module, "Source")
      .def_prop_ro("version", &Source::version)
      .def_prop_ro("num_rows", &Source::num_rows)
      .def("schema",
           [](const Source& source) { return ExportSchema(*Run([&] { return source.schema(); })); })
      .def("row_groups", &RowGroups)
      .def("fingerprint",
           [](const Source& source) { return Run([&] { return Fingerprint(source); }); })
      .def("scan", &Scan, maybe, nb::arg(), maybe, maybe, maybe, maybe, nb::arg())
      .def("take", &Take, nb::arg(), maybe, maybe);
  module.def(
      "open",
      [](const std::filesystem::path& path, std::optional<int64_t> version) {
        return Run([&] { return Source::Open(path.string(), {version}); });
      },
      nb::arg(), maybe);
}

}  // namespace quire::python
