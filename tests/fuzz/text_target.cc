// The input is a byte of choices and then a CSV or JSON file. However it is cut into blocks, and
// whether or not its types are guessed from its start, it must give the same table.

#include "tests/fuzz/text_target.h"

#include <cstdio>
#include <cstdlib>

#include <arrow/io/memory.h>
#include <arrow/table.h>

#include "tests/support/check.h"
#include "tests/support/memory_storage.h"
#include "tests/support/random_arrays.h"
#include "tools/convert/exporter.h"
#include "tools/convert/input.h"

namespace quire::fuzz {
namespace {

using convert::Format;
using convert::InputOptions;
using TablePtr = std::shared_ptr<arrow::Table>;
using testing::Ok;

constexpr char kTextPath[] = "text://input";

InputOptions OptionsOf(uint8_t choices) {
  constexpr Format kFormats[] = {Format::kCsv, Format::kTsv, Format::kJsonLines, Format::kJson};
  InputOptions options{.format = kFormats[choices & 3], .header = (choices & 4) == 0};
  if ((choices & 8) != 0) options.date_order = convert::DateOrder::kDayFirst;
  if ((choices & 16) != 0) options.decimal_mark = ',';
  if ((choices & 32) != 0) options.nulls = {"NA"};
  if ((choices & 64) != 0) options.types = {arrow::field("a", arrow::int16())};
  if ((choices & 128) != 0) options.reject = [](const auto&) { return arrow::Status::OK(); };
  return options;
}

/// The schema and every value; only `error` if there is no table.
std::string Describe(const arrow::Result<TablePtr>& table) {
  if (!table.ok()) return "error";
  Ok((*table)->ValidateFull());
  std::string text = (*table)->schema()->ToString() + "\n" + std::to_string((*table)->num_rows());
  for (const auto& column : (*table)->columns()) {
    for (const std::string& value : testing::Spell(*column)) text += "\n" + value;
  }
  return text;
}

void PrintAs(Format format, const arrow::Table& table) {
  const auto stream = Ok(arrow::io::BufferOutputStream::Create());
  const auto writer = Ok(convert::ExportText(stream, table.schema(), format, {}));
  arrow::TableBatchReader batches(table);
  Ok(convert::Copy(batches, *writer));
}

}  // namespace

std::vector<std::string> TextSeeds() {
  const auto seed = [](char choices, const std::string& head, const std::string& rows,
                       const std::string& tail = "") {
    std::string text = choices + head;
    for (int i = 0; i < 12; ++i) text += rows;
    return text + tail;
  };
  return {
      seed(0, "a,b,c,d,e,f\n", "1,2.5,x y,true,2025-03-04,\n-7,1e3,\"q\"\"\n,\",FALSE,,\n"),
      seed(0, "a,b,\r\n", "18446744073709551615,0.12345678901234567891,\r\n", ",,\r\n,,"),
      seed(0, "Title\n\na;b;c\n", "1;1.234,50;24.03.2025 10:30\n2;-0,5;3 Sept 2025\n"),
      seed(0, "\"a\",\"b\",\"c\"\n", "\"1\",\"1.5\",\"13/04/2025\"\n\"2\",\"\",\"01/02/2025\"\n"),
      seed(0, "a,b,c\n", "1,\"2\",2025-03-04\n3,\"4\",2025-03-05\n"),
      seed(0,
           "\xef\xbb\xbf"
           "a\n",
           "1\n\n23\n"),
      seed(1, "a\tb\tc\n",
           "10:30:00.25\t2025-03-04T10:30:00.000000001+02:00\t2025-03-04 01:02:03\n"),
      seed(2, "",
           R"({"a":1,"b":1.5,"c":"\u00e9","d":true,"e":null,"t":"2025-03-04T10:30:00Z"})"
           "\n"),
      seed(2, "",
           R"({"a":[{"k":1},{}],"b":{"c":[],"d":"2025-03-04"},"e":1})"
           "\n"
           R"({"e":"x"})"
           "\n"),
      seed(3, "[", "{\n \"a\": 9007199254740993,\n \"b\": [0.5, null]\n},\n", "{\"a\": 0.5}]")};
}

std::string FaultOfText(std::string_view input) {
  if (input.empty()) return "";
  const auto memory = std::make_shared<testing::MemoryStorage>();
  storage::RegisterStorage("text", memory);
  Ok(storage::WriteFile(*memory, kTextPath, format::AsBytes(input.substr(1)),
                        storage::IfExists::kFail));
  InputOptions options = OptionsOf(input[0]);
  const auto read = [&]() -> arrow::Result<TablePtr> {
    ARROW_ASSIGN_OR_RAISE(const auto batches, convert::OpenInputs({kTextPath}, options));
    return batches->ToTable();
  };
  const arrow::Result<TablePtr> whole = read();
  if (whole.ok()) {
    for (const Format format : {Format::kCsv, Format::kJsonLines}) PrintAs(format, **whole);
  }

  options.block_bytes = 8 + input.size() % 24;
  arrow::Result<TablePtr> cut;
  const arrow::Status status = convert::ReadInputs(
      {kTextPath}, options, [&](auto& batches) { return (cut = batches.ToTable()).status(); });
  if (!status.ok()) cut = status;
  storage::RegisterStorage("text", nullptr);
  const std::string expected = Describe(whole), found = Describe(cut);
  if (expected == found) return "";
  return "whole: " + whole.status().ToString() + "\n" + expected + "\ncut: " + status.ToString() +
         "\n" + found;
}

void RunText(std::string_view input) {
  const std::string fault = FaultOfText(input);
  if (fault.empty()) return;
  std::fputs(fault.c_str(), stderr);
  std::abort();
}

}  // namespace quire::fuzz
