// The targets for stored bytes damage one block of a golden file and repair its checksum, so that
// every input reaches a decoder. An input is the block's number, as a u16, and then its new
// payload.

#include "tests/fuzz/targets.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <arrow/table.h>

#include "format/bytes.h"
#include "format/checksum.h"
#include "format/footer.h"
#include "quire/inspect.h"
#include "quire/lookup.h"
#include "quire/query.h"
#include "quire/search.h"
#include "quire/table.h"
#include "reader/snapshot.h"
#include "tests/fuzz/text_target.h"
#include "tests/support/check.h"
#include "tests/support/events.h"
#include "tests/support/memory_storage.h"

namespace quire::fuzz {
namespace {

namespace fs = std::filesystem;
using testing::Ok;

constexpr std::string_view kGolden = "tests/spec/golden/";
constexpr int64_t kQueryMemoryBytes = 256 << 20;

std::string ReadFile(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

arrow::Result<Source> OpenBytes(std::string bytes) {
  return Source::Open(arrow::Buffer::FromString(std::move(bytes)));
}

/// Damage with a right checksum may change values, but never the structure around them.
void Check(const arrow::Result<std::shared_ptr<arrow::Table>>& table) {
  if (!table.ok()) return;
  const arrow::Status status = (*table)->ValidateFull();
  if (status.ok()) return;
  for (const char* of_a_value : {"UTF8", "does not fit", "acceptable range", "whole number"}) {
    if (status.message().find(of_a_value) != std::string::npos) return;
  }
  std::fputs(status.ToString().c_str(), stderr);
  std::abort();
}

void Ask(const Source& source, std::string_view sql) {
  const auto result = Query(source, sql, {.memory_limit_bytes = kQueryMemoryBytes});
  // A join of a few rows can give very many.
  for (int batches = 0; result.ok() && batches < 4; ++batches) {
    const auto batch = (*result)->Next();
    if (!batch.ok() || !*batch) return;
    Check(arrow::Table::FromRecordBatches({*batch}));
  }
}

void ReadColumn(const Source& source, const std::string& name) {
  const std::vector<std::string> columns = {name};
  for (const Strings strings : {Strings::kAsWritten, Strings::kView, Strings::kDictionary}) {
    Check(source.Read({.columns = columns, .strings = strings}));
  }
  const int64_t rows[] = {source.num_rows() - 1, 0, source.num_rows() / 2};
  Check(source.Take(rows, {.columns = columns}));
  const std::string quoted = '"' + name + '"';
  for (const char* test : {" IS NULL", " > 3", " IN (1, 9, 27)", " >= 'r'", " LIKE '%e%'"}) {
    Check(source.Read({.columns = columns, .where = quoted + test}));
  }
  Ask(source, "SELECT " + quoted + ", count(*) FROM t GROUP BY 1 ORDER BY 1 DESC LIMIT 3");
  Ask(source, "SELECT min(" + quoted + "), max(" + quoted + ") FROM t");
}

void UseIndexes(const Source& source) {
  for (const char* where :
       {"id = 77", "id BETWEEN 5 AND 9", "trace < '01'", "host = 'web-1' AND trace LIKE 'a%'",
        "any_match(tags, e -> e = 'disk')", "match(message, 'job3 -the')"}) {
    Check(source.Read({.columns = {{"id"}}, .where = where}));
  }
  for (const char* words : {"job7", "disk full", "\"of the\" OR job1*", "東京 OR retry OR job9"}) {
    (void)FindHits(source, words, {.count = words[0] == 'd'});
  }
  const std::string addresses[] = {"10.1.0.1", "fd00:5::1", "192.0.2.1"};
  Check(Lookup(source, addresses));
}

enum class Part { kMetadata, kPages, kIndexes };

struct Block {
  const std::string* file = nullptr;
  format::Extent extent;
  /// Those that it serves.
  std::vector<std::string> columns;

  std::string_view payload() const {
    return std::string_view(*file).substr(extent.offset_bytes + sizeof(uint32_t),
                                          extent.size_bytes - format::kBlockOverheadBytes);
  }
};

Part Classify(const reader::Segment& segment, Block& block) {
  const format::Footer& footer = segment.footer();
  const auto within = [&](format::Extent region) {
    const int64_t distance = block.extent.offset_bytes - region.offset_bytes;
    return distance >= 0 && distance < region.size_bytes;
  };
  for (int column = 0; column < std::ssize(footer.column_names); ++column) {
    block.columns = {footer.column_names[column]};
    if (within(footer.column_blocks[column])) return Part::kMetadata;
    for (const auto& of_leaf : Ok(segment.column(column))->chunks) {
      if (std::ranges::any_of(of_leaf, within, &format::ChunkInfo::region)) return Part::kPages;
    }
  }
  block.columns = {footer.column_names.front(), footer.column_names.back()};
  for (const format::RowGroupInfo& group : footer.row_groups) {
    if (std::ranges::any_of(group.indexes, within, &format::IndexInfo::region))
      return Part::kIndexes;
    for (const format::StreamInfo& stream : group.streams) {
      if (within(stream.chunk.region)) return Part::kPages;
    }
  }
  return Part::kMetadata;
}

const std::vector<Block>& BlocksOf(Part part) {
  static std::map<std::string, std::string> files;
  static const auto blocks = [] {
    std::map<Part, std::vector<Block>> found;
    for (const std::string name :
         {"numbers", "sequences", "extremes", "strings", "tokens", "shared", "types", "indexed"}) {
      const std::string& file = files[name] = ReadFile(std::string(kGolden) + name + ".quire");
      const auto segment = Ok(Ok(OpenBytes(file)).snapshot()->parts()[0]->segment());
      const int64_t end = std::ssize(file) - 2 * std::ssize(format::kMagic);
      for (int64_t at = std::ssize(format::kMagic); at < end;) {
        const auto size = format::Load<uint32_t>(format::AsBytes(file).data() + at);
        Block block{&file, {at, size + format::kBlockOverheadBytes}};
        at += block.extent.size_bytes;
        found[Classify(*segment, block)].push_back(block);
      }
    }
    return found;
  }();
  return blocks.at(part);
}

template <Part kPart>
std::vector<std::string> BlockSeeds() {
  std::vector<std::string> seeds;
  for (const Block& block : BlocksOf(kPart)) {
    std::string seed;
    format::Put(seed, static_cast<uint16_t>(seeds.size()));
    seeds.push_back(seed.append(block.payload()));
  }
  return seeds;
}

template <Part kPart>
void DamageBlock(std::string_view input) {
  if (input.size() < sizeof(uint16_t)) return;
  const std::vector<Block>& blocks = BlocksOf(kPart);
  const Block& block =
      blocks[format::Load<uint16_t>(format::AsBytes(input).data()) % blocks.size()];
  std::string payload(block.payload());
  input = input.substr(sizeof(uint16_t), payload.size());
  payload.replace(0, input.size(), input);
  format::RegionBuilder framed;
  framed.Add(format::AsBytes(payload));
  const auto source = OpenBytes(
      std::string(*block.file)
          .replace(block.extent.offset_bytes, block.extent.size_bytes, framed.pieces()[0]));
  if (!source.ok()) return;
  if (kPart != Part::kPages) UseIndexes(*source);
  if (kPart == Part::kMetadata) (void)Inspect(*source);
  if (kPart != Part::kIndexes) {
    for (const std::string& column : block.columns) ReadColumn(*source, column);
  }
  // It reads the whole file, so only some inputs pay for it.
  if (format::Checksum(format::AsBytes(input)) % 8 == 0) (void)Verify(*source);
}

/// The files of the golden table, by their paths in a memory storage. Manifests come last.
const std::map<std::string, std::string>& TableFiles() {
  static const auto files = [] {
    std::map<std::string, std::string> found;
    for (const auto& entry : fs::recursive_directory_iterator(fs::path(kGolden) / "table")) {
      if (!entry.is_regular_file()) continue;
      found["fuzz://" + entry.path().string().substr(kGolden.size())] = ReadFile(entry);
    }
    return found;
  }();
  return files;
}

std::vector<std::string> ManifestSeeds() {
  std::vector<std::string> seeds;
  for (const auto& [path, bytes] : TableFiles()) {
    if (path.ends_with(".manifest"))
      seeds.push_back(bytes.substr(0, bytes.size() - sizeof(uint64_t)));
  }
  return seeds;
}

/// The input is the newest manifest, less its checksum.
void DamageManifest(std::string_view input) {
  std::map<std::string, std::string> files = TableFiles();
  std::string& newest = files.rbegin()->second = input;
  format::Put(newest, format::Checksum(format::AsBytes(input)));
  const auto memory = std::make_shared<testing::MemoryStorage>();
  storage::RegisterStorage("fuzz", memory);
  Ok(memory->CreateDirectory("fuzz://table"));
  Ok(memory->CreateDirectory("fuzz://table/_versions"));
  for (const auto& [path, bytes] : files) {
    Ok(storage::WriteFile(*memory, path, format::AsBytes(bytes), storage::IfExists::kFail));
  }
  if (const auto source = Source::Open("fuzz://table"); source.ok()) {
    Check(source->Read());
    ReadColumn(*source, "id");
    UseIndexes(*source);
    const Table table = Ok(Table::Open("fuzz://table"));
    (void)table.Info();
    (void)table.Delete("id = 3");
    if (format::Checksum(format::AsBytes(input)) % 8 == 0) (void)table.Purge();
  }
  storage::RegisterStorage("fuzz", nullptr);
}

std::vector<std::string> SqlSeeds() {
  std::vector<std::string> seeds;
  std::ifstream lines("tests/fuzz/statements.sql");
  for (std::string line; std::getline(lines, line);) seeds.push_back(line);
  return seeds;
}

void RunSql(std::string_view input) {
  static const Source types = Ok(Source::Open(std::string(kGolden) + "types.quire"));
  static const Source table = Ok(Source::Open(std::string(kGolden) + "table"));
  Ask(types, input);
  Ask(table, input);
}

std::vector<std::string> SearchSeeds() {
  return {"disk full", "\"of the\" OR job1*", "(retry OR 東京) AND NOT served", "-the STRASSE",
          "a-b (\"c"};
}

/// With an index and without one, the hits must be the same.
void RunSearch(std::string_view input) {
  static const Source indexed = Ok(Source::Open(std::string(kGolden) + "indexed.quire"));
  static const Source plain =
      Ok(Source::Open(testing::ToFile(Ok(Ok(indexed.Read())->CombineChunksToBatch()))));
  const SearchOptions options{.in = {"message", "tags"}, .count = input.size() % 2 == 0};
  const auto hits = FindHits(indexed, input, options);
  const auto scanned = FindHits(plain, input, options);
  if (hits.ok() != scanned.ok()) std::abort();
  if (!hits.ok()) return;
  if (hits->rows != scanned->rows || hits->total != scanned->total) std::abort();
  Ok(MakeSnippets(indexed, input, hits->rows, 40, options));
}

constexpr Target kTargets[] = {
    {"footer", BlockSeeds<Part::kMetadata>, DamageBlock<Part::kMetadata>},
    {"pages", BlockSeeds<Part::kPages>, DamageBlock<Part::kPages>},
    {"indexes", BlockSeeds<Part::kIndexes>, DamageBlock<Part::kIndexes>},
    {"manifest", ManifestSeeds, DamageManifest},
    {"sql", SqlSeeds, RunSql},
    {"search", SearchSeeds, RunSearch},
    {"text", TextSeeds, RunText}};

}  // namespace

std::span<const Target> Targets() { return kTargets; }

}  // namespace quire::fuzz
