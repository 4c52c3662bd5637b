// The text importers and exporters in one process, so that the sanitizers see them.

#include <chrono>
#include <fstream>
#include <random>

#include <arrow/array/builder_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <fmt/chrono.h>
#include <gtest/gtest.h>

#include "tests/fuzz/text_target.h"
#include "tests/support/check.h"
#include "tests/support/random_arrays.h"
#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"
#include "tools/convert/text/json_tape.h"

namespace quire::convert {
namespace {

using testing::Ok;

/// Values that put a type in doubt, set apart by bars.
constexpr std::string_view kOddValues =
    "| |0|1|-1|-0|+5|007|+15550100|1.0|1.500|1,5|1.234|1,234.5|1'234|1e3|12e3|0e50|1e999|NaN|true|"
    "9007199254740993|18446744073709551615|0.123456789012345678912|NA|x|null|[]|[1]|{}|2025-03-04|"
    " 2025-03-04|2025/3/4|03/04/2025|04/13/2025|13/04/25|10:30:00|10:30:00.000000001|"
    "2025-03-04 00:00:00|2025-03-04T10:30:00Z|2025-03-04T10:30:00.000000001|"
    "2262-04-11T00:00:00.000000001Z";
constexpr std::string_view kPunctuation = ",;\t\r\n\"\\{}[]: .-e0\xc3";

std::vector<std::string> OddValues() {
  std::vector<std::string> values;
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = kOddValues.find('|', start);
    values.emplace_back(kOddValues.substr(start, end - start));
  }
  return values;
}

/// Replaces what stands between two delimiters, or adds or removes a byte or a tail.
void Mutate(std::string& input, std::mt19937& random) {
  static const std::vector<std::string> values = OddValues();
  const size_t at = 1 + random() % (input.size() - 1);
  const unsigned kind = random() % 16;
  if (kind < 10) {
    const char* const stops = (input[0] & 2) != 0 ? ":,[]{}\n" : ",;\t\r\n";
    const size_t start = input.find_last_of(stops, at) + 1;
    const std::string& value = values[random() % values.size()];
    if (start > 1) {
      input.replace(start, input.find_first_of(stops, start) - start,
                    kind < 4 ? '"' + value + '"' : value);
    }
  } else if (kind < 13) {
    input.insert(at, 1, kPunctuation[random() % kPunctuation.size()]);
  } else if (kind < 15) {
    input[0] = static_cast<char>(input[0] ^ 4 << random() % 6);
  } else if (at > 2) {
    input.erase(at, random() % 2 == 0 ? 1 : std::string::npos);
  }
}

TEST(Text, MutatedFilesReadAlikeOnThreadsInAnyBlocks) {
  const std::vector<std::string> seeds = fuzz::TextSeeds();
  for (int seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    std::string input = seeds[seed % seeds.size()];
    for (int changes = 1 + seed % 3; changes > 0; --changes) Mutate(input, random);
    ASSERT_EQ(fuzz::FaultOfText(input), "") << "seed " << seed << "\n" << input;
  }
}

/// How often the consumer is called for a file of `head`, many times `row`, and `last`.
int Attempts(const std::string& name, const std::string& head, const std::string& row,
             const std::string& last) {
  const testing::TempDir folder;
  std::ofstream file(folder / name);
  file << head;
  for (int i = 0; i < 200; ++i) file << row << "\n";
  file << last << "\n";
  file.close();
  int attempts = 0;
  Ok(ReadInputs({folder / name}, {.block_bytes = 128}, [&](arrow::RecordBatchReader& batches) {
    ++attempts;
    return batches.ToTable().status();
  }));
  return attempts;
}

TEST(Text, OnlyAValueThatMattersUndoesAGuess) {
  const std::string head = "n,x,s,t,\n", row = "1,0.5,a,2025-03-04 10:30:00,";
  EXPECT_EQ(Attempts("a.csv", head, row, " -2,7,007,2025-03-05,"), 1);
  EXPECT_EQ(Attempts("a.csv", head, row, "0.5,,,,"), 2);
  EXPECT_EQ(Attempts("a.csv", head, row, ",,,,unnamed"), 2);
  EXPECT_EQ(Attempts("a.csv", head, row, ",,,,"), 2);
  const std::string record = R"({"n":1,"box":{"s":"a"}})";
  EXPECT_EQ(Attempts("a.jsonl", "", record, R"({"box":null})"), 1);
  for (const char* last : {R"({"n":"1"})", R"({"box":{"s":1}})", R"({"m":1})", R"({"n":1,"n":2})"})
    EXPECT_EQ(Attempts("a.jsonl", "", record, last), 2) << last;
}

/// The schema and the notes of files that are each many times a `first` and then a `second`.
std::string SchemaAndNotes(const std::vector<std::pair<std::string, std::string>>& files,
                           InputOptions options, const std::string& head = "") {
  const testing::TempDir folder;
  std::vector<std::string> paths;
  for (const auto& [row, last] : files) {
    paths.push_back(folder / std::to_string(paths.size()));
    std::ofstream file(paths.back());
    file << head;
    for (int i = 0; i < 200; ++i) file << row << "\n";
    file << last << "\n";
  }
  std::string schema, notes;
  options.notify = [&](const std::string& note) { notes += "\n" + note; };
  Ok(ReadInputs(paths, options, [&](arrow::RecordBatchReader& batches) {
    schema = batches.schema()->ToString();
    return batches.ToTable().status();
  }));
  return schema + notes;
}

TEST(Text, AGuessChangesNeitherOrderNorNotes) {
  const auto expect_same = [](const std::vector<std::pair<std::string, std::string>>& files,
                              InputOptions options, const std::string& head = "") {
    const std::string whole = SchemaAndNotes(files, options, head);
    options.block_bytes = 128;
    EXPECT_EQ(SchemaAndNotes(files, options, head), whole);
  };
  const InputOptions json{.format = Format::kJsonLines};
  expect_same({{R"({"a":1})", R"({"c":1})"}, {R"({"b":1,"c":1})", "{}"}}, json);
  expect_same({{R"({"s":[{"a":1}]})", R"({"s":[{"c":1}]})"}, {R"({"s":[{"b":1,"c":1}]})", "{}"}},
              json);
  expect_same({{R"({"a":1,"a":2})", "{}"}}, json);
  expect_same({{R"({"a":[1,"x"]})", "{}"}}, json);
  expect_same({{R"(1,"2")", R"(x,"2")"}},
              {.format = Format::kCsv, .types = {arrow::field("a", arrow::utf8())}},
              "\"a\",\"b\"\n");
}

TEST(Text, EveryTruncationOfAJsonArrayIsAnError) {
  const testing::TempDir folder;
  const auto read = [&](const std::string& text, size_t block_bytes, bool sets_aside) {
    std::ofstream(folder / "a.json") << text;
    InputOptions options{.block_bytes = block_bytes};
    if (sets_aside) options.reject = [](const BadRecord&) { return arrow::Status::OK(); };
    return ReadInputs({folder / "a.json"}, options,
                      [](arrow::RecordBatchReader& batches) { return batches.ToTable().status(); });
  };
  const std::string pages = R"([[{"a":[1]},{"a":[]}], [], {"a":[2],"b":"]"}, [{"a":[3]}], [{}] ])";
  std::string many = "[";
  for (int i = 0; i < 30; ++i) many += R"([{"a":[1],"b":""}],)";
  for (const auto& [text, start] :
       {std::pair(pages, size_t{1}), {many + pages + "]", many.size()}}) {
    for (size_t size = start; size <= text.size(); ++size) {
      EXPECT_EQ(read(text.substr(0, size), 24, false).ok(), size == text.size()) << size;
      EXPECT_EQ(read(text.substr(0, size), 4096, true).ok(), size == text.size()) << size;
    }
  }
}

TEST(Text, EveryTypePrintsAsJson) {
  for (int seed = 0; seed < 200; ++seed) {
    testing::RandomArrays random(seed);
    const auto values = random.Array(random.Type(2), 20);
    const auto batch = arrow::RecordBatch::Make(
        arrow::schema({arrow::field(std::string(seed % 40, 'k'), values->type())}), 20, {values});
    const auto print = [&](Format format) {
      const auto stream = Ok(arrow::io::BufferOutputStream::Create());
      const auto writer = Ok(ExportText(stream, batch->schema(), format, {}));
      Ok(writer->Write(batch));
      Ok(writer->Finish());
      return Ok(stream->Finish())->ToString();
    };
    EXPECT_TRUE(JsonTape().ParseValue(print(Format::kJson)).ok()) << "seed " << seed;
    EXPECT_GE(std::ranges::count(print(Format::kCsv), '\n'), 21) << "seed " << seed;
  }
}

template <typename Builder, typename T>
std::string SpellOne(const TypePtr& type, T value) {
  Builder builder(type, arrow::default_memory_pool());
  Ok(builder.Append(value));
  return std::string(CellsOf(*Ok(builder.Finish())->data())(0).text);
}

TEST(Text, NumbersAndTimesPrintAsTheLibraryPrintsThem) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    const int64_t integer = static_cast<int64_t>(random()) >> i % 64;
    ASSERT_EQ(SpellOne<arrow::Int64Builder>(arrow::int64(), integer), std::to_string(integer));

    const double number = static_cast<double>(integer) / std::pow(10, random() % 9);
    const std::string shortest = fmt::format("{}", number);
    const bool is_marked = shortest.find_first_of(".e") != std::string::npos;
    ASSERT_EQ(SpellOne<arrow::DoubleBuilder>(arrow::float64(), number),
              shortest + (is_marked ? "" : ".0"));

    const std::chrono::sys_time<std::chrono::nanoseconds> time{std::chrono::nanoseconds(integer)};
    const std::string text =
        SpellOne<arrow::TimestampBuilder>(arrow::timestamp(arrow::TimeUnit::NANO), integer);
    ASSERT_EQ((text + (text.size() > 19 ? "" : ".") + "000000000").substr(0, 29),
              fmt::format("{:%FT%T}", time));
  }
}

}  // namespace
}  // namespace quire::convert
