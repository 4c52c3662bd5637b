#include "quire/source.h"

#include <algorithm>
#include <filesystem>
#include <string>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <nanobind/stl/pair.h>

#include "format/checksum.h"
#include "python/native/bridge.h"
#include "reader/coded_scan.h"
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

ReadOptions ToReadOptions(Columns columns, std::string where,
                          const std::optional<nb::capsule>& parameters,
                          std::optional<int64_t> limit, const std::optional<std::string>& strings,
                          std::optional<Place> row_group) {
  ReadOptions options{.columns = std::move(columns),
                      .where = std::move(where),
                      .limit = limit,
                      .strings = ParseStrings(strings),
                      .parameters = Check(ImportValues(parameters))};
  if (row_group) options.row_group = {row_group->first, row_group->second};
  return options;
}

nb::capsule Scan(const Source& source, const ReadOptions& options,
                 const std::vector<std::string>& coded) {
  return ExportWork(EndingUnlocked(Run([&] { return reader::ScanCoded(source, options, coded); })));
}

/// The string columns that the largest segment stores as codes of at most `most` values.
arrow::Result<std::vector<std::string>> CodedColumns(const reader::Snapshot& snapshot,
                                                     int64_t most) {
  std::vector<std::string> names;
  if (snapshot.parts().empty()) return names;
  const auto& part = std::ranges::max(snapshot.parts(), {}, &reader::Part::live_rows);
  ARROW_ASSIGN_OR_RAISE(const auto segment, part->segment());
  const auto has_few = [&](const format::ChunkInfo& chunk) {
    return chunk.num_codes() > 0 && chunk.dictionary_entries <= most;
  };
  for (int column = 0; column < snapshot.num_columns(); ++column) {
    const std::optional<int> stored = part->FileColumn(column);
    if (!stored) continue;
    ARROW_ASSIGN_OR_RAISE(const auto* info, segment->column(*stored));
    const arrow::Type::type id = info->field->type()->id();
    if ((arrow::is_string(id) || id == arrow::Type::STRING_VIEW) &&
        std::ranges::all_of(info->chunks[0], has_few)) {
      names.emplace_back(snapshot.column_name(column));
    }
  }
  return names;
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
  nb::class_<ReadOptions>(module, "ReadOptions")
      .def(nb::new_(&ToReadOptions), maybe, nb::arg(), maybe, maybe, maybe, maybe);
  nb::class_<Source>(module, "Source")
      .def_prop_ro("version", &Source::version)
      .def_prop_ro("num_rows", &Source::num_rows)
      .def("schema",
           [](const Source& source) { return ExportSchema(*Run([&] { return source.schema(); })); })
      .def("row_groups", &RowGroups)
      .def("fingerprint",
           [](const Source& source) { return Run([&] { return Fingerprint(source); }); })
      .def("coded_columns",
           [](const Source& source, int64_t most) {
             return Run([&] { return CodedColumns(*source.snapshot(), most); });
           })
      .def("read",
           [](const Source& source, const ReadOptions& options) {
             return ExportTable(Run([&] { return source.Read(options); }));
           })
      .def("scan", &Scan)
      .def("take", &Take, nb::arg(), maybe, maybe);
  module.def(
      "open",
      [](const std::filesystem::path& path, std::optional<int64_t> version) {
        return Run([&] { return Source::Open(path.string(), {version}); });
      },
      nb::arg(), maybe);
}

}  // namespace quire::python
