#include <charconv>

#include <arrow/record_batch.h>

#include "quire/query.h"
#include "tools/cli/commands.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

using arrow::Status;

/// What `cat` and `head` share.
class ReadCommand : public Command {
 public:
  using Command::Command;

 protected:
  void AddSelection() {
    Add({"--columns", "NAME,...", "Only these columns or struct fields", &columns_});
    Add({"--where", "EXPR", "Only rows for which this SQL predicate is true", &options_.where});
  }

  ReadOptions Options() const {
    ReadOptions options = options_;
    if (!columns_.empty()) options.columns = columns_;
    return options;
  }

  Status PrintScan() const {
    ARROW_ASSIGN_OR_RAISE(const Source source, source_.Open());
    ARROW_ASSIGN_OR_RAISE(const auto batches, source.Batches(Options()));
    return print_.Print(*batches);
  }

  SourceArguments source_{*this};
  PrintArguments print_{*this};
  std::vector<std::string> columns_;
  ReadOptions options_;
};

class Cat final : public ReadCommand {
 public:
  Cat()
      : ReadCommand("cat", "Print rows",
                    {"quire cat logs.quire --columns ts,message --where 'status = 500' --limit 5",
                     "quire cat logs.quire --rows 5,17 --format jsonl"}) {
    AddSelection();
    Add({"--rows", "N,...", "Only these rows, counted from 0, in this order", &rows_});
    Add({"--limit", "N", "Stop after this many rows", &options_.limit});
  }

  Status Run() override { return rows_.empty() ? PrintScan() : PrintRows(); }

 private:
  Status PrintRows() const {
    if (!options_.where.empty() || options_.limit) {
      return UsageError("--rows cannot be combined with --where or --limit");
    }
    std::vector<int64_t> rows;
    for (const std::string& text : rows_) {
      const char* end = text.data() + text.size();
      const auto parsed = std::from_chars(text.data(), end, rows.emplace_back());
      if (parsed.ec != std::errc() || parsed.ptr != end) {
        return UsageError("--rows: " + convert::Quoted(text) + " is not a row number");
      }
    }
    ARROW_ASSIGN_OR_RAISE(const Source source, source_.Open());
    ARROW_ASSIGN_OR_RAISE(const auto table, source.Take(rows, Options()));
    return print_.Print(*table);
  }

  std::vector<std::string> rows_;
};

class Head final : public ReadCommand {
 public:
  Head() : ReadCommand("head", "Print the first rows", {"quire head logs.quire -n 3"}) {
    options_.limit = 10;
    AddSelection();
    Add({"-n,--limit", "N", "How many rows", &options_.limit});
  }

  Status Run() override { return PrintScan(); }
};

class Query final : public Command {
 public:
  Query()
      : Command("query", "Run a SQL SELECT statement, in which the source is called t",
                {"quire query logs.quire 'SELECT host, count(*) AS n FROM t GROUP BY host "
                 "ORDER BY n DESC LIMIT 5'",
                 "quire query logs.quire 'SELECT count(*) FROM t WHERE status = 500' --explain"}) {
    Add({"SQL", "", "The statement", &sql_});
    Add({"--explain", "", "Run it, and print what each step did in place of the rows", &explain_});
  }

  Status Run() override {
    ARROW_ASSIGN_OR_RAISE(const QueryOptions options, query_.Options());
    ARROW_ASSIGN_OR_RAISE(const Source source, source_.Open());
    ARROW_ASSIGN_OR_RAISE(const auto result, quire::Query(source, sql_, options));
    if (!explain_) return print_.Print(*result);
    for (const auto& batch : *result) ARROW_RETURN_NOT_OK(batch);
    return Print(convert::PrintableLines(FormatSteps(result->Explain())));
  }

 private:
  SourceArguments source_{*this};
  PrintArguments print_{*this};
  QueryArguments query_{*this};
  std::string sql_;
  bool explain_ = false;
};

}  // namespace

void AddReadCommands(Commands& commands) {
  commands.push_back(std::make_unique<Cat>());
  commands.push_back(std::make_unique<Head>());
  commands.push_back(std::make_unique<Query>());
}

}  // namespace quire::cli
