#include "tools/cli/shell/arguments.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/type.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

#include "tools/cli/shell/terminal.h"
#include "tools/convert/output.h"

namespace quire::cli {
namespace {

using arrow::Result;
using arrow::Status;
using convert::Quoted;

Result<char> ParseDelimiter(const std::string& text) {
  if (text.empty()) return '\0';
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text.find_first_of("\"\r\n") == std::string::npos) return text[0];
  return UsageError("--delimiter takes one character, or tab, not " + Quoted(text));
}

Result<arrow::FieldVector> ParseTypes(const std::vector<std::string>& entries) {
  arrow::FieldVector fields;
  for (const std::string& entry : entries) {
    const size_t split = entry.find_last_of("=:");
    if (split == std::string::npos)
      return UsageError("--types takes NAME=TYPE, not " + Quoted(entry));
    const auto type = convert::ParseType(entry.substr(split + 1));
    if (!type.ok()) return UsageError("--types: " + type.status().message());
    fields.push_back(arrow::field(entry.substr(0, split), *type));
  }
  return fields;
}

}  // namespace

SourceArguments::SourceArguments(Command& command) {
  command.Add({"SOURCE", "", "A Quire file or table", &path_});
  command.Add({"--at", "VERSION", "Read this version of a table", &version_});
}

Result<Source> SourceArguments::Open() const {
  if (path_ == "-") {
    if (version_) return UsageError("--at needs a table, not standard input");
    ARROW_ASSIGN_OR_RAISE(auto file, convert::Spool(path_));
    return Source::Open(convert::AsArrowFile(std::move(file)));
  }
  return Source::Open(path_, {version_});
}

PrintArguments::PrintArguments(Command& command) {
  command.Add({"--format",
               "FORMAT",
               "How to print rows",
               &format_,
               {"table", "csv", "tsv", "jsonl", "json", "arrow"}});
  command.Add({"--raw", "", "Do not guard CSV cells that look like formulas", &raw_});
}

Status PrintArguments::Print(arrow::RecordBatchReader& batches) const {
  if (format_ == "table") return PrintTable(batches);
  convert::OutputOptions options{
      .format = convert::FormatNamed(format_), .raw = raw_, .notify = Note};
  options.write.overwrite = forced;
  ARROW_ASSIGN_OR_RAISE(const auto writer, convert::OpenOutput("-", batches.schema(), options));
  return convert::Copy(batches, *writer);
}

Status PrintArguments::Print(const arrow::Table& table) const {
  arrow::TableBatchReader batches(table);
  return Print(batches);
}

void AddWriteOptions(Command& command, WriteOptions& options) {
  command.Add(
      {"--sort", "NAME,...", "Order rows by these columns; `NAME desc` descends", &options.sort});
  command.Add({"--index", "NAME,...", "Give these columns a value index", &options.index});
  command.Add({"--text", "NAME,...", "Give these columns a full-text index", &options.text});
  command.Add(
      {"--network", "NAME,...", "Give these CIDR columns a network index", &options.network});
}

InputArguments::InputArguments(Command& command) {
  command.Add({"--from", "FORMAT", "The input's format; by extension otherwise", &format_,
               convert::FormatNames()});
  command.Add({"--types", "NAME=TYPE,...", "Types for these columns, such as zip=string", &types_});
  command.Add({"--rejects", "FILE", "Set bad lines aside in this file, and go on", &rejects_path_});
  command.Add({"--encoding", "NAME", "The encoding of text, such as windows-1252", &encoding_});
  command.Add({"--no-header", "", "CSV has no row of names", &no_header_});
  command.Add({"--skip", "N", "CSV has this many lines before its header", &skip_lines_});
  command.Add({"--delimiter", "CHAR", "What separates CSV fields", &delimiter_});
  command.Add({"--null", "TEXT,...", "CSV fields that mean NULL, such as NA", &nulls_});
  command.Add({"--empty-rows",
               "ACTION",
               "What to do with CSV rows of bare delimiters",
               &empty_rows_,
               {"keep", "skip"}});
  command.Add({"--decimal", "MARK", "The decimal mark in CSV", &decimal_, {"point", "comma"}});
  command.Add({"--date-order", "ORDER", "How 03/04/2025 reads", &date_order_, {"dmy", "mdy"}});
}

Result<convert::InputOptions> InputArguments::Options(const std::vector<std::string>& paths) {
  const auto is_rejects = [&](const std::string& path) {
    std::error_code missing;
    return path == rejects_path_ || std::filesystem::equivalent(path, rejects_path_, missing);
  };
  if (!rejects_path_.empty() && std::ranges::any_of(paths, is_rejects)) {
    return UsageError("--rejects must differ from the inputs and the output");
  }
  convert::InputOptions options{.format = convert::FormatNamed(format_),
                                .encoding = encoding_,
                                .header = !no_header_,
                                .skip_lines = skip_lines_,
                                .nulls = nulls_,
                                .notify = Note,
                                .progress = ShowProgress};
  ARROW_ASSIGN_OR_RAISE(options.delimiter, ParseDelimiter(delimiter_));
  ARROW_ASSIGN_OR_RAISE(options.types, ParseTypes(types_));
  if (!decimal_.empty()) options.decimal_mark = decimal_ == "comma" ? ',' : '.';
  if (!date_order_.empty()) {
    options.date_order =
        date_order_ == "dmy" ? convert::DateOrder::kDayFirst : convert::DateOrder::kMonthFirst;
  }
  if (!empty_rows_.empty()) {
    options.empty_rows =
        empty_rows_ == "keep" ? convert::EmptyRows::kKeep : convert::EmptyRows::kSkip;
  }
  if (!rejects_path_.empty()) {
    options.reject = [this](const convert::BadRecord& record) { return Reject(record); };
  }
  return options;
}

Status InputArguments::Reject(const convert::BadRecord& record) {
  if (rejected_++ == 0) {
    first_rejected_ = fmt::format("{}, line {}: {}", record.path, record.line, record.cause);
    ARROW_RETURN_NOT_OK(convert::CheckVacant(rejects_path_, overwrite));
    ARROW_ASSIGN_OR_RAISE(rejects_, convert::Destination::Open(rejects_path_, overwrite));
  }
  return rejects_->Write(record.text + "\n");
}

Status InputArguments::Finish() {
  if (!rejects_) return Status::OK();
  ARROW_RETURN_NOT_OK(rejects_->Publish());
  Note(fmt::format("set {} aside in {}; the first is {}", Counted(rejected_, "bad line"),
                   rejects_path_, first_rejected_));
  return Status::OK();
}

QueryArguments::QueryArguments(Command& command) {
  command.Add({"--with", "NAME=SOURCE", "A further source, called NAME; may be repeated", &with_});
  command.Add({"--memory-limit", "SIZE", "What groups, joins and sorts may hold, such as 2GB",
               &memory_limit_});
}

Result<QueryOptions> QueryArguments::Options() const {
  QueryOptions options;
  if (!memory_limit_.empty()) {
    ARROW_ASSIGN_OR_RAISE(options.memory_limit_bytes, ParseBytes(memory_limit_));
  }
  for (const std::string& entry : with_) {
    const size_t split = entry.find('=');
    if (split == 0 || split == std::string::npos) {
      return UsageError("--with takes NAME=SOURCE, not " + Quoted(entry));
    }
    ARROW_ASSIGN_OR_RAISE(Source source, Source::Open(entry.substr(split + 1)));
    if (!options.with.emplace(entry.substr(0, split), std::move(source)).second) {
      return UsageError("--with gives the name " + Quoted(entry.substr(0, split)) + " twice");
    }
  }
  return options;
}

Result<int64_t> ParseBytes(const std::string& text) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  std::string unit = arrow::internal::AsciiToLower(arrow::internal::TrimString({parsed.ptr, end}));
  if (unit.ends_with('b')) unit.pop_back();
  const bool binary = unit.size() == 2 && unit[1] == 'i';
  if (binary) unit.pop_back();
  const size_t power = unit.size() > 1 ? std::string::npos : std::string_view(" kmgt").find(unit);
  const double bytes = number * std::pow(binary ? 1024 : 1000, static_cast<double>(power));
  if (parsed.ec != std::errc() || power == std::string::npos || !(bytes >= 1 && bytes < 1e18)) {
    return UsageError(Quoted(text) + " is not a size, such as 512MB or 2GiB");
  }
  return static_cast<int64_t>(bytes);
}

Result<std::chrono::milliseconds> ParseDuration(const std::string& option,
                                                const std::string& text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}};
  if (text == "0") return std::chrono::milliseconds(0);
  double count = -1;
  const std::string_view unit = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  for (const auto& [name, milliseconds] : kUnits) {
    if (unit != name || !(count >= 0 && count * milliseconds < 1e15)) continue;
    return std::chrono::milliseconds(static_cast<int64_t>(count * milliseconds));
  }
  return UsageError(fmt::format("{}: {} is not a length of time, such as 30s, 10m, 12h or 7d",
                                option, convert::Quoted(text)));
}

}  // namespace quire::cli
