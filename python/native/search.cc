#include "quire/search.h"

#include <string>

#include "python/native/bridge.h"

namespace quire::python {
namespace {

using Names = std::optional<std::vector<std::string>>;

/// The best rows and, if it was asked for, the number of all matches.
nb::tuple Search(const Source& source, const std::string& words, Names in, std::string where,
                 const std::optional<nb::capsule>& parameters, int64_t limit, Names columns,
                 bool count) {
  const SearchOptions options{.in = std::move(in).value_or(std::vector<std::string>()),
                              .where = std::move(where),
                              .parameters = Check(ImportValues(parameters)),
                              .limit = limit,
                              .count = count};
  const ReadOptions read{.columns = std::move(columns)};
  Hits hits;
  auto rows = Run([&]() -> arrow::Result<std::shared_ptr<arrow::Table>> {
    ARROW_ASSIGN_OR_RAISE(hits, FindHits(source, words, options));
    return ReadHits(source, hits, read);
  });
  return nb::make_tuple(ExportTable(std::move(rows)), hits.total);
}

}  // namespace

void BindSearch(nb::module_& module) {
  const auto maybe = nb::arg().none();
  module.def("search", &Search, nb::arg(), nb::arg(), maybe, nb::arg(), maybe, nb::arg(), maybe,
             nb::arg());
}

}  // namespace quire::python
