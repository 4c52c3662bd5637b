#include <algorithm>
#include <deque>
#include <iostream>

#include <arrow/record_batch.h>

#include "reader/expression/lexer.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cluster/cluster_command.h"
#include "tools/cluster/reports.h"

namespace quire::cli {
namespace {

/// The statements on standard input, each as soon as the line with its semicolon is complete.
class Script {
 public:
  /// Empty at the end.
  std::string Next() {
    while (ready_.empty()) {
      std::string line;
      const bool ended = !std::getline(std::cin, line);
      pending_ += line + "\n";
      if (ended || line.find(';') != std::string::npos) Split(ended);
      if (ended && ready_.empty()) return "";
    }
    std::string statement = std::move(ready_.front());
    ready_.pop_front();
    return statement;
  }

 private:
  void Split(bool ended) {
    const auto tokens = expr::Tokenize(pending_);
    if (!tokens.ok()) {
      // Any other fault is for the statement to report.
      const bool goes_on = tokens.status().message().find("never closed") != std::string::npos;
      if (ended || !goes_on) ready_.push_back(std::exchange(pending_, ""));
      return;
    }
    std::optional<int> start;
    int used = 0;
    for (const expr::Token& token : *tokens) {
      const bool is_end = token.kind == expr::TokenKind::kEnd;
      if (is_end ? ended : token.kind == expr::TokenKind::kSymbol && token.text == ";") {
        if (start) ready_.push_back(pending_.substr(*start, token.position - *start));
        start.reset();
        used = token.position + 1;
      } else if (!start) {
        start = token.position;
      }
    }
    pending_.erase(0, used);
  }

  std::string pending_;
  std::deque<std::string> ready_;
};

arrow::Status DropRows(arrow::RecordBatchReader& rows) {
  for (const auto& batch : rows) ARROW_RETURN_NOT_OK(batch);
  return arrow::Status::OK();
}

/// Opens the sources once, and runs one statement or all those on standard input.
class StatementsCommand : public ClusterCommand {
 public:
  StatementsCommand(Membership& membership, std::string name, std::string summary,
                    std::vector<std::string> examples)
      : ClusterCommand(membership, std::move(name), std::move(summary), std::move(examples)) {
    Add({"[SQL]", "",
         "The statement; if it is left out or -, those on standard input, each ended by ;", &sql_});
  }

 protected:
  arrow::Status Query(const std::string& sql,
                      const std::function<arrow::Status(arrow::RecordBatchReader&)>& consume) {
    return cluster().Query(*source_, sql, query_options_, consume);
  }

 private:
  virtual arrow::Status RunStatement(const std::string& sql) = 0;

  arrow::Status Open() {
    ARROW_ASSIGN_OR_RAISE(query_options_, query_arguments_.Options());
    return source_arguments_.Open().Value(&source_);
  }

  arrow::Status RunRank() final {
    const arrow::Status opened = Open();
    const arrow::Status checked = cluster().Check(opened);
    // A rank's own error may say that it is one of usage.
    ARROW_RETURN_NOT_OK(opened & checked);
    if (!sql_.empty() && sql_ != "-") return RunStatement(sql_);
    Script script;
    const auto read = [&]() -> arrow::Result<std::string> {
      if (cluster().rank() == 0) return script.Next();
      return arrow::Status::IOError("rank 0 died, and with it the rest of standard input");
    };
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const std::string sql, cluster().Announce(read));
      if (sql.empty()) return arrow::Status::OK();
      if (const arrow::Status status = RunStatement(sql); !status.ok()) Complain(status);
    }
  }

  SourceArguments source_arguments_{*this};
  QueryArguments query_arguments_{*this};
  std::string sql_;
  std::optional<Source> source_;
  QueryOptions query_options_;
};

class QueryCommand final : public StatementsCommand {
 public:
  explicit QueryCommand(Membership& membership)
      : StatementsCommand(
            membership, "query", "Run SQL SELECT statements, in which the source is called t",
            {"mpirun -n 4 quire-cluster query edits.quire 'SELECT count(DISTINCT ip) FROM t'",
             "mpirun -n 4 quire-cluster query edits.quire < statements.sql"}) {
    Add({"--explain", "", "Run it, and print its stages in place of the rows", &explain_});
    Add({"--json", "", "Print those stages as JSON", &json_});
    AddClusterOptions();
    // mpirun gives every rank a terminal, wherever its own output goes.
    print_.forced = true;
  }

 private:
  arrow::Status RunStatement(const std::string& sql) override {
    ARROW_RETURN_NOT_OK(Query(sql, [&](arrow::RecordBatchReader& rows) {
      return explain_ ? DropRows(rows) : print_.Print(rows);
    }));
    ARROW_RETURN_NOT_OK(Trace());
    if (!explain_) return arrow::Status::OK();
    return Explain(json_);
  }

  PrintArguments print_{*this};
  bool explain_ = false;
  bool json_ = false;
};

class BenchQuery final : public StatementsCommand {
 public:
  explicit BenchQuery(Membership& membership)
      : StatementsCommand(membership, "bench-query", "Time statements, and each of their stages",
                          {"mpirun -n 2 quire-cluster bench-query edits.quire < statements.sql"}) {
    AddClusterOptions();
  }

 private:
  arrow::Status RunStatement(const std::string& sql) override {
    ARROW_RETURN_NOT_OK(stopwatch_.Time(cluster(), [&] { return Query(sql, DropRows); }));
    return stopwatch_.Print(cluster(), sql, JsonObject().Text("sql", sql));
  }

  Stopwatch stopwatch_{*this};
};

}  // namespace

void AddQueryCommands(Membership& membership, Commands& commands) {
  commands.push_back(std::make_unique<QueryCommand>(membership));
  commands.push_back(std::make_unique<BenchQuery>(membership));
}

}  // namespace quire::cli
