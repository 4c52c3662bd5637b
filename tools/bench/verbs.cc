// One verb of the public API, with opening its source: `bench_verbs VERB PATH ARGUMENT...`.
// It runs once for each argument, and prints the seconds that each run took.

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <ranges>
#include <string>
#include <vector>

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <fmt/format.h>

#include "quire/lookup.h"
#include "quire/query.h"
#include "quire/search.h"
#include "quire/source.h"
#include "quire/table.h"
#include "quire/writer.h"

namespace {

using Text = const std::string&;

quire::Source Open(Text path) { return quire::Source::Open(path).ValueOrDie(); }
quire::Table OpenTable(Text path) { return quire::Table::Open(path).ValueOrDie(); }

std::shared_ptr<arrow::RecordBatchReader> Batches(Text path) {
  const auto file = arrow::io::MemoryMappedFile::Open(path, arrow::io::FileMode::READ).ValueOrDie();
  return arrow::ipc::RecordBatchStreamReader::Open(file).ValueOrDie();
}

std::vector<int64_t> Numbers(Text list) {
  std::vector<int64_t> numbers;
  for (const auto item : std::views::split(list, ',')) {
    numbers.push_back(std::stoll(std::string(item.begin(), item.end())));
  }
  return numbers;
}

const std::map<std::string, std::function<arrow::Status(Text path, Text argument)>> kVerbs = {
    {"write", [](Text path,
                 Text input) { return quire::Write(*Batches(input), path, {.overwrite = true}); }},
    {"read", [](Text path, Text) { return Open(path).Read().status(); }},
    {"take", [](Text path, Text rows) { return Open(path).Take(Numbers(rows)).status(); }},
    {"query",
     [](Text path, Text sql) {
       return quire::Query(Open(path), sql).ValueOrDie()->ToTable().status();
     }},
    {"search", [](Text path, Text words) { return quire::Search(Open(path), words).status(); }},
    {"lookup",
     [](Text path, Text address) { return quire::Lookup(Open(path), {&address, 1}).status(); }},
    {"append",
     [](Text path, Text input) { return OpenTable(path).Append(*Batches(input)).status(); }},
    {"delete", [](Text path, Text where) { return OpenTable(path).Delete(where).status(); }},
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  for (int i = 3; i < argc; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const arrow::Status status = kVerbs.at(argv[1])(argv[2], argv[i]);
    if (!status.ok()) status.Abort();
    fmt::println("{}",
                 std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}
