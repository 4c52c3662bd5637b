#include "tools/convert/text/csv_head.h"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include <fmt/format.h>

#include "format/limits.h"
#include "tools/convert/cells.h"
#include "tools/convert/text/blocks.h"
#include "tools/convert/text/json_tape.h"
#include "tools/convert/text/scalar_profile.h"

namespace quire::convert {
namespace {

using arrow::Status;

constexpr size_t kSampleRows = 50;
/// With long rows, fewer than that do: as many as fit here, and at least two.
constexpr size_t kSampleBytes = size_t{4} << 20;
/// A row's first fields tell whether it holds names or values.
constexpr size_t kSampleFields = 100;

/// One row that is not blank.
struct Row {
  std::string_view record;
  size_t fields = 0;
  /// Up to the last that is not empty.
  size_t extent = 0;
  size_t filled = 0;
  bool has_typed = false;
  bool follows_blank = false;
};

std::vector<Row> SampleRows(std::string_view text, Dialect dialect) {
  std::vector<Row> rows;
  bool follows_blank = false;
  for (CsvSplitter splitter(text, dialect); rows.size() < kSampleRows && splitter.Next();) {
    Row row{.record = splitter.record(), .follows_blank = follows_blank};
    for (const CsvField& field : splitter.fields()) {
      ++row.fields;
      if (!field.quoted && TrimSpaces(field.text).empty()) continue;
      row.extent = row.fields;
      if (++row.filled <= kSampleFields && !row.has_typed) row.has_typed = LooksTyped(field.text);
    }
    follows_blank = row.filled == 0;
    if (!follows_blank) rows.push_back(row);
  }
  return rows;
}

size_t UsualFields(std::span<const Row> rows) {
  std::map<size_t, size_t, std::greater<>> counts;
  for (const Row& row : rows) ++counts[row.fields];
  return std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })
      ->first;
}

/// Whether `rows[header]`, which is as wide as most rows, names the columns although other rows
/// come before it.
bool IsHeaderUnderTitle(std::span<const Row> rows, size_t header) {
  const Row& row = rows[header];
  if (row.filled < 2) return false;
  const std::span<const Row> title = rows.first(header), body = rows.subspan(header + 1);
  const auto is_narrow = [&](const Row& line) { return line.fields < row.fields; };
  const auto is_caption = [&](const Row& line) {
    return line.record.starts_with('#') ? line.fields != row.fields : line.extent == 1;
  };
  // Years make good names, but are believed only where a blank row sets a narrow title apart.
  if (row.has_typed)
    return row.follows_blank && row.fields > 2 && std::ranges::all_of(title, is_narrow);
  if (!std::ranges::all_of(
          title, [&](const Row& line) { return is_caption(line) || line.extent < row.extent; })) {
    return false;
  }
  if (row.follows_blank) return true;
  if (std::ranges::any_of(body, &Row::has_typed)) {
    return std::ranges::all_of(title, [&](const Row& line) {
      return is_caption(line) || is_narrow(line) || line.extent * 2 <= row.extent;
    });
  }
  return std::ranges::all_of(title, [&](const Row& line) {
    return is_caption(line) && (is_narrow(line) || row.filled > 2);
  });
}

/// One way to read the file.
struct Attempt {
  Dialect dialect;
  std::vector<Row> rows;
  size_t header = 0;
  /// The rows that are as wide as the header; none if that has one column.
  size_t agreeing = 0;

  size_t columns() const { return rows.empty() ? 0 : rows[header].fields; }
};

Attempt ReadAs(std::string_view text, char delimiter, const InputOptions& options) {
  Attempt attempt{{delimiter}, SampleRows(text, {delimiter})};
  const std::vector<Row>& rows = attempt.rows;
  if (rows.empty()) return attempt;
  if (options.header && !options.skip_lines) {
    const size_t usual = UsualFields(rows);
    for (size_t i = 1; i < rows.size(); ++i) {
      if (rows[i - 1].fields == usual && rows[i - 1].extent == usual) break;
      if (rows[i].fields == usual && IsHeaderUnderTitle(rows, i)) attempt.header = i;
      if (attempt.header > 0 && rows[attempt.header].extent == usual) break;
    }
  }
  if (attempt.columns() > 1) {
    attempt.agreeing = std::ranges::count(rows.begin() + attempt.header, rows.end(),
                                          attempt.columns(), &Row::fields);
  }
  return attempt;
}

Attempt BestAttempt(std::string_view text, char delimiter, Format format,
                    const InputOptions& options) {
  if (delimiter != 0) return ReadAs(text, delimiter, options);
  Attempt best = ReadAs(text, '\t', options);
  if (format == Format::kTsv && best.agreeing > 0) return best;
  for (const char candidate : {';', '|', ','}) {
    Attempt other = ReadAs(text, candidate, options);
    // Without names to go by, commas beside another delimiter are taken for decimal marks.
    const bool wins_tie = options.header && other.columns() > best.columns();
    if (other.agreeing > best.agreeing || (other.agreeing == best.agreeing && wins_tie))
      best = std::move(other);
  }
  return best.agreeing > 0 ? best : ReadAs(text, '\n', options);
}

/// Whether a space follows every delimiter of the header and of the first row.
bool IsSpaced(const Attempt& attempt) {
  const auto rows = std::span(attempt.rows).subspan(attempt.header);
  if (attempt.columns() < 2 || attempt.dialect.delimiter == ' ') return false;
  return std::ranges::all_of(rows.first(std::min<size_t>(rows.size(), 2)), [&](const Row& row) {
    CsvSplitter splitter(row.record, {attempt.dialect.delimiter, true});
    splitter.Next();
    const std::string pair{attempt.dialect.delimiter, ' '};
    size_t pairs = 0;
    for (size_t at = 0; (at = row.record.find(pair, at)) != std::string_view::npos; ++at) ++pairs;
    return pairs + 1 + splitter.fields().back().is_empty() >= splitter.fields().size() && pairs > 0;
  });
}

/// Repeats become `name_2`, `name_3` and so on, avoiding the names that the file itself uses.
void MakeDistinct(std::vector<std::string>& names) {
  std::unordered_set<std::string> taken(names.begin(), names.end());
  std::unordered_map<std::string, int> repeats;
  for (size_t i = 0; i < names.size(); ++i) {
    const bool is_unnamed = names[i].empty();
    const std::string base = is_unnamed ? fmt::format("column_{}", i + 1) : names[i];
    int& repeat = repeats[is_unnamed ? "\n" + base : base];
    std::string name = base;
    if (++repeat == 1 && (!is_unnamed || taken.insert(name).second)) {
      names[i] = name;
      continue;
    }
    repeat = std::max(repeat, 2);
    while (!taken.insert(name = fmt::format("{}_{}", base, repeat)).second) ++repeat;
    names[i] = name;
  }
}

void ReadNames(const Row& header, CsvHead& head) {
  CsvSplitter splitter(header.record, head.dialect);
  splitter.Next();
  bool all_quoted = true, any_needless = false;
  for (const CsvField& field : splitter.fields()) {
    head.names.emplace_back(field.quoted ? field.text : TrimSpaces(field.text));
    all_quoted &= field.quoted || field.text.empty();
    any_needless |= !field.text.empty() && TrimSpaces(field.text) == field.text &&
                    field.text.find_first_of(",;|\t\"\r\n") == std::string_view::npos;
  }
  head.quotes_everything = all_quoted && any_needless;
  if (head.quotes_everything) {
    for (std::string& name : head.names) name = std::string(TrimSpaces(name));
  }
  head.named_columns = header.extent;
}

/// Takes off `text` the lines of `--skip`, and a first line such as `sep=;`, whose delimiter it
/// gives.
char SkipPreamble(std::string_view& text, const InputOptions& options) {
  const auto skip_line = [&] {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    text.remove_prefix(std::min(end + 1 + text.substr(end).starts_with("\r\n"), text.size()));
  };
  for (int64_t line = 0; line < options.skip_lines.value_or(0) && !text.empty(); ++line)
    skip_line();
  if (!text.starts_with("sep=") || text.find_first_of("\r\n") != 5) return options.delimiter;
  const char declared = text[4];
  skip_line();
  return options.delimiter != 0 ? options.delimiter : declared;
}

int64_t LinesBefore(const Row& row, std::string_view text) {
  return CountLines(text.substr(0, row.record.data() - text.data()));
}

Status CheckHead(std::string_view text, const Attempt& attempt) {
  // UTF-16 without a byte-order mark is valid UTF-8, but for its zeros.
  for (const Row& row : std::span(attempt.rows).first(attempt.header + 1)) {
    if (IsUtf8(row.record) && row.record.substr(0, 2).find('\0') == std::string_view::npos)
      continue;
    return Status::Invalid("line ", 1 + LinesBefore(row, text), ": ", kNotUtf8);
  }
  if (attempt.columns() <= static_cast<size_t>(format::kMaxColumns)) return Status::OK();
  return Status::Invalid("it has ", Counted(attempt.columns(), "column"), "; the limit is ",
                         Grouped(format::kMaxColumns));
}

}  // namespace

arrow::Result<std::optional<CsvHead>> ReadCsvHead(std::string_view start, bool is_all,
                                                  Format format, const InputOptions& options) {
  std::string_view text = SkipBom(start);
  const char delimiter = SkipPreamble(text, options);
  Attempt attempt = BestAttempt(text, delimiter, format, options);
  if (!is_all) {
    // The choice is made again on whole records, now that their delimiter is known.
    text = text.substr(0, CutCsv(text, attempt.dialect));
    attempt = BestAttempt(text, delimiter, format, options);
    const size_t enough = start.size() >= kSampleBytes ? 2 : kSampleRows;
    if (attempt.rows.size() < enough && (attempt.rows.empty() || start.size() < 16 * kSampleBytes))
      return std::nullopt;
  }
  CsvHead head{{attempt.dialect.delimiter, IsSpaced(attempt)}};
  head.size_bytes = start.size();
  if (attempt.rows.empty()) return head;
  ARROW_RETURN_NOT_OK(CheckHead(start, attempt));

  const Row& first = attempt.rows[attempt.header];
  head.line = LinesBefore(first, start) + 1;
  head.has_plain_breaks = first.record.ends_with('\n') && !first.record.ends_with("\r\n");
  if (options.header) {
    ReadNames(first, head);
    head.size_bytes = first.record.data() + first.record.size() - start.data();
  } else {
    CsvHead values{head.dialect};
    ReadNames(first, values);
    head.names.resize(head.named_columns = values.names.size());
    head.quotes_everything = values.quotes_everything;
    head.size_bytes = text.data() - start.data();
  }
  MakeDistinct(head.names);
  if (attempt.header > 0) {
    options.notify(
        fmt::format("took line {} for the header and skipped the title above it; --skip N "
                    "says how many lines to skip",
                    head.line));
  } else if (options.header && first.has_typed && !options.skip_lines) {
    options.notify("the header holds numbers or dates; if it is a row of values, give --no-header");
  }
  return head;
}

}  // namespace quire::convert
