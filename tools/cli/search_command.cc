#include <algorithm>
#include <cstdlib>

#include <arrow/array/array_base.h>
#include <arrow/table.h>
#include <fmt/format.h>

#include "quire/search.h"
#include "tools/cli/commands.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

using arrow::Status;
using convert::Printable;
using convert::Quoted;

constexpr size_t kSnippetLines = 2;
constexpr size_t kMaxCellBytes = 40;

/// In one of the terminal's styles, unless NO_COLOR is set.
std::string Styled(std::string_view style, std::string_view text) {
  static const char* const no_color = std::getenv("NO_COLOR");
  if (no_color != nullptr && *no_color != '\0') return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", style, text);
}

bool IsSpace(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

/// Printable, with one space for each stretch of white space.
std::string OneLine(std::string_view text) {
  std::string line;
  for (const char c : text) {
    if (!IsSpace(c) || !line.ends_with(' ')) line.push_back(IsSpace(c) ? ' ' : c);
  }
  return Printable(line);
}

std::string Highlighted(const Snippet& snippet) {
  const std::string_view text = snippet.text;
  std::string out = snippet.cut_before ? "…" : "";
  size_t at = 0;
  for (const auto& [begin, end] : snippet.highlights) {
    out += OneLine(text.substr(at, begin - at));
    out += Styled("1;31", OneLine(text.substr(begin, end - begin)));
    at = end;
  }
  return out + OneLine(text.substr(at)) + (snippet.cut_after ? "…" : "");
}

/// As many of a row's short values as fit in `room`, as `name=value`.
std::string OtherCells(const arrow::RecordBatch& rows, int64_t row, const Snippet& snippet,
                       size_t room) {
  std::string cells;
  for (int column = 0; column + 1 < rows.num_columns(); ++column) {
    const convert::CellReader reader = convert::CellsOf(*rows.column_data(column));
    const convert::Cell cell = reader(row);
    if (cell.kind == convert::Cell::kNull || cell.text.size() > kMaxCellBytes ||
        rows.column_name(column) == snippet.column) {
      continue;
    }
    const std::string pair = OneLine(fmt::format("{}={}", rows.column_name(column), cell.text));
    if (cells.size() + 2 + pair.size() <= room) cells += "  " + pair;
  }
  return cells;
}

/// In SQL's quotes: `'` for text and `"` for names.
std::string SqlQuoted(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string SqlName(const std::string& name) {
  const bool plain = std::ranges::all_of(
      name, [](uint8_t c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
  return plain ? name : SqlQuoted(name, '"');
}

/// A `--where` option that a shell passes on unchanged.
std::string WhereOption(std::string_view predicate) {
  std::string option = "--where \"";
  for (const char c : predicate) {
    if (c == '"' || c == '$' || c == '`' || c == '\\') option.push_back('\\');
    option.append(c == '!' ? "\"'!'\"" : std::string(1, c));
  }
  return option + '"';
}

class SearchCommand final : public Command {
 public:
  SearchCommand()
      : Command("search", "Find the rows that best match some words",
                {"quire search logs.quire 'connection timeout' --where 'status = 500'",
                 "quire search logs.quire '\"reset by peer\" OR upstream* -retries' --limit 3"}) {
    Add({"WORDS", "", "Words, \"phrases\", prefix*, OR, -word and parentheses", &words_});
    Add({"--column", "NAME,...", "Search these, and not every column with a text index",
         &options_.in});
    Add({"--where", "EXPR", "Only rows for which this SQL predicate is true", &options_.where});
    Add({"-n,--limit", "N", "How many rows", &options_.limit});
    Add({"--columns", "NAME,...", "Print these columns, and no snippets", &columns_});
  }

  Status Run() override {
    ARROW_ASSIGN_OR_RAISE(const Source source, source_.Open());
    const std::optional<int> width = print_.is_table() ? TerminalWidth() : std::nullopt;
    options_.count = width.has_value();
    ARROW_ASSIGN_OR_RAISE(const Searcher searcher, Searcher::Open(source, options_.in));
    ARROW_ASSIGN_OR_RAISE(const Hits hits, searcher.Find(words_, options_));
    ReadOptions read;
    if (!columns_.empty()) read.columns = columns_;
    ARROW_ASSIGN_OR_RAISE(const auto rows, ReadHits(source, hits, read));
    ARROW_RETURN_NOT_OK(width && columns_.empty() ? PrintSnippets(source, hits, *rows, *width)
                                                  : print_.Print(*rows));
    if (hits.total) {
      Note(
          fmt::format("{} of {}", Grouped(rows->num_rows()), Counted(*hits.total, "matching row")));
    }
    const bool none = hits.rows.empty() && options_.limit > 0;
    return width || none ? Hint(source, searcher, none) : Status::OK();
  }

 private:
  Status PrintSnippets(const Source& source, const Hits& hits, const arrow::Table& table,
                       size_t width) const {
    ARROW_ASSIGN_OR_RAISE(
        const auto snippets,
        MakeSnippets(source, words_, hits.rows, kSnippetLines * width * 7 / 8, options_));
    size_t hit = 0;
    arrow::TableBatchReader batches(table);
    for (const auto& batch : batches) {
      ARROW_RETURN_NOT_OK(batch);
      for (int64_t row = 0; row < (*batch)->num_rows(); ++row, ++hit) {
        const Snippet& snippet = snippets[hit];
        const std::string head =
            fmt::format("row {}  score {:.2f}", hits.rows[hit], hits.scores[hit]);
        const std::string cells =
            OtherCells(**batch, row, snippet, width - std::min(width, head.size()));
        ARROW_RETURN_NOT_OK(
            Print(fmt::format("{}{}\n  {} {}\n\n", Styled("32", head), cells,
                              Styled("2", Printable(snippet.column) + ":"), Highlighted(snippet))));
      }
    }
    return Status::OK();
  }

  /// For habits from other tools: `status:500`, and grep's parts of words.
  Status Hint(const Source& source, const Searcher& searcher, bool none) const {
    ARROW_ASSIGN_OR_RAISE(const auto schema, source.schema());
    for (auto at = words_.begin(); at != words_.end();) {
      const auto end = std::find_if(at, words_.end(), IsSpace);
      const auto colon = std::find(at, end, ':');
      const std::string name(at, colon);
      if (end - colon > 1 && schema->GetFieldByName(name)) {
        const std::string test = SqlName(name) + " = " + SqlQuoted({colon + 1, end}, '\'');
        Note(fmt::format("{} is searched as words; to test the column, use {}", Quoted({at, end}),
                         WhereOption(test)));
        return Status::OK();
      }
      at = std::find_if_not(end, words_.end(), IsSpace);
    }
    if (!none || words_.empty() || std::ranges::any_of(words_, IsSpace)) return Status::OK();
    // With a filter, that may be the cause.
    ARROW_ASSIGN_OR_RAISE(const Hits unfiltered,
                          searcher.Find(words_, {.limit = 0, .count = true}));
    if (*unfiltered.total > 0) return Status::OK();
    std::string part = words_;
    std::erase_if(part, [](char c) { return c == '*' || c == '"'; });
    Note("no whole word matches; to find parts of words, use quire cat with " +
         WhereOption(SqlName(searcher.columns()[0]) + " ILIKE " +
                     SqlQuoted("%" + part + "%", '\'')));
    return Status::OK();
  }

  SourceArguments source_{*this};
  PrintArguments print_{*this};
  std::string words_;
  std::vector<std::string> columns_;
  SearchOptions options_;
};

}  // namespace

void AddSearchCommand(Commands& commands) { commands.push_back(std::make_unique<SearchCommand>()); }

}  // namespace quire::cli
