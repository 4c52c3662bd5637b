#include <filesystem>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/util/iterator.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "quire/table.h"
#include "tools/cli/commands.h"
#include "tools/cli/follow.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

using arrow::Result;
using arrow::Status;

std::string TimeOf(const Change& change) {
  return fmt::format("{:%FT%TZ}", std::chrono::floor<std::chrono::milliseconds>(change.time));
}

JsonObject ToJson(const Change& change) {
  return JsonObject()
      .Number("version", change.version)
      .Text("operation", change.operation)
      .Text("time", TimeOf(change))
      .Number("rows_added", change.rows_added)
      .Number("rows_deleted", change.rows_deleted)
      .Number("rows", change.rows)
      .Number("segments", change.segments);
}

std::string JsonStrings(std::vector<std::string> texts) {
  for (std::string& text : texts) text = JsonString(text);
  return JsonArray(texts);
}

class TableCommand : public Command {
 public:
  TableCommand(std::string name, std::string summary, std::vector<std::string> examples)
      : Command(std::move(name), std::move(summary), std::move(examples)) {
    Add({"TABLE", "", "The table's directory", &path_});
    Add({"--json", "", "Report as JSON", &json_});
  }

  Status Run() final {
    ARROW_ASSIGN_OR_RAISE(const Table table, Table::Open(path_));
    return RunOn(table);
  }

 protected:
  virtual Status RunOn(const Table& table) = 0;

  /// `what` says what was done, or why nothing was.
  Status Report(const Change& change, const std::string& what) const {
    ClearProgress();
    if (!change.warning.empty()) Note(change.warning);
    if (json_) {
      return Print(ToJson(change).Raw("committed", change.committed ? "true" : "false").Finish() +
                   "\n");
    }
    if (!change.committed) return Print(what + "\n");
    return Print(fmt::format("{}; version {} has {} in {}\n", what, change.version,
                             Counted(change.rows, "row"), Counted(change.segments, "segment")));
  }

  Status Report(const Cleanup& cleanup, const std::string& verb) const {
    if (!json_) {
      return Print(fmt::format(
          "{} {} and {} ({})\n", verb, Counted(cleanup.versions_removed, "version"),
          Counted(std::ssize(cleanup.files_removed), "file"), HumanBytes(cleanup.bytes_removed)));
    }
    return Print(JsonObject()
                     .Number("version", cleanup.version)
                     .Number("segments_rewritten", cleanup.segments_rewritten)
                     .Number("versions_removed", cleanup.versions_removed)
                     .Raw("files_removed", JsonStrings(cleanup.files_removed))
                     .Number("bytes_removed", cleanup.bytes_removed)
                     .Finish() +
                 "\n");
  }

  std::string path_;
  bool json_ = false;
};

class Append final : public TableCommand {
 public:
  Append()
      : TableCommand("append", "Create a table, or add rows to it",
                     {"quire append events logs.csv.gz --sort ts --index trace_id --text message",
                      "quire append users changes.jsonl --key id --producer crm --sequence 17",
                      "tail -F app.jsonl | quire append events - --from jsonl --follow"}) {
    Add({"IN...", "", "Files, tables, directories or globs; - is a pipe", &inputs_});
    Add({"--key", "NAME,...", "New rows replace those with the same values here", &options_.key});
    AddWriteOptions(*this, options_.write);
    Add({"--producer", "NAME", "Who sends these rows", &options_.producer});
    Add({"--sequence", "N", "Do nothing unless this is the producer's highest",
         &options_.sequence});
    Add({"--at", "VERSION", "Read this version of an input that is a table", &version_});
    Add({"--follow", "", "Keep committing from a pipe until it ends, or SIGTERM", &follow_});
    Add({"--commit-interval", "TIME", "With --follow, commit this often", &commit_interval_});
    Add({"--commit-size", "BYTES", "With --follow, commit after this much input", &commit_size_});
    Add({"-f,--force", "", "Replace the file of --rejects if it exists", &input_.overwrite});
  }

 private:
  Status RunOn(const Table& table) override {
    if (options_.producer.empty() == options_.sequence.has_value()) {
      return UsageError("--producer and --sequence go together");
    }
    ARROW_ASSIGN_OR_RAISE(auto input, input_.Options(inputs_));
    if (follow_) return RunFollow(table, std::move(input));
    ARROW_ASSIGN_OR_RAISE(const auto info, table.Info());
    if (info) input.known = info->schema;
    input.version = version_;
    ARROW_ASSIGN_OR_RAISE(const auto batches, convert::OpenInputs(inputs_, input));
    // The rejects come before the commit, so that no table lacks the record of what it left out.
    auto finishing = arrow::MakeFunctionIterator([&]() -> Result<convert::BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(auto batch, batches->Next());
      if (!batch && !std::exchange(has_ended_, true)) ARROW_RETURN_NOT_OK(input_.Finish());
      return batch;
    });
    ARROW_ASSIGN_OR_RAISE(const auto rows, arrow::RecordBatchReader::MakeFromIterator(
                                               std::move(finishing), batches->schema()));
    ARROW_ASSIGN_OR_RAISE(const Change change, table.Append(*rows, options_));
    if (!change.committed && options_.sequence) {
      return Report(change, "appended nothing: the producer has sent this or a later sequence");
    }
    const std::string replaced =
        change.rows_deleted > 0 ? ", which replaced " + Grouped(change.rows_deleted) : "";
    return Report(change, "appended " + Counted(change.rows_added, "row") + replaced);
  }

  Status RunFollow(const Table& table, convert::InputOptions input) const {
    if (inputs_.size() != 1) return UsageError("--follow takes one input");
    if (options_.sequence) return UsageError("--follow cannot be combined with --sequence");
    if (!input.format) input.format = convert::FormatOfPath(inputs_[0]);
    if (input.format != convert::Format::kJsonLines &&
        !(input.format && convert::IsCsv(*input.format))) {
      return UsageError("--follow needs --from jsonl, csv or tsv");
    }
    input.progress = nullptr;
    FollowOptions follow{options_, std::move(input), input_.rejects_path()};
    if (follow.rejects_path.empty()) {
      const std::filesystem::path path = table.path();
      follow.rejects_path = path_.find("://") == std::string::npos ? path : path.filename();
      follow.rejects_path += ".rejects";
    }
    ARROW_ASSIGN_OR_RAISE(follow.commit_interval,
                          ParseDuration("--commit-interval", commit_interval_));
    ARROW_ASSIGN_OR_RAISE(follow.commit_bytes, ParseBytes(commit_size_));
    return Follow(inputs_[0], table, std::move(follow));
  }

  std::vector<std::string> inputs_;
  AppendOptions options_;
  InputArguments input_{*this};
  std::optional<int64_t> version_;
  bool follow_ = false;
  bool has_ended_ = false;
  std::string commit_interval_ = "2s";
  std::string commit_size_ = "32MB";
};

class Delete final : public TableCommand {
 public:
  Delete()
      : TableCommand("delete", "Delete rows from a table",
                     {"quire delete events --where 'status = 500' --dry-run"}) {
    Add({"--where", "EXPR", "The rows for which this SQL predicate is true", &where_, {}, true});
    Add({"--dry-run", "", "Only count them", &dry_run_});
  }

 private:
  Status RunOn(const Table& table) override {
    ARROW_ASSIGN_OR_RAISE(const Change change, table.Delete(where_, {.dry_run = dry_run_}));
    // Not grouped in thousands, since scripts read this count.
    return Report(change, fmt::format("{} {} row{}", dry_run_ ? "would delete" : "deleted",
                                      change.rows_deleted, change.rows_deleted == 1 ? "" : "s"));
  }

  std::string where_;
  bool dry_run_ = false;
};

class Alter final : public TableCommand {
 public:
  Alter()
      : TableCommand("alter", "Drop or rename a table's columns, without rewriting it",
                     {"quire alter events --drop level --rename host=machine"}) {
    Add({"--drop", "NAME,...", "Drop these columns", &options_.drop});
    Add({"--rename", "OLD=NEW,...", "Rename these columns", &renames_});
  }

 private:
  Status RunOn(const Table& table) override {
    if (options_.drop.empty() && renames_.empty()) return UsageError("give --drop or --rename");
    for (const std::string& rename : renames_) {
      const size_t split = rename.find('=');
      if (split == std::string::npos) {
        return UsageError("--rename: " + convert::Quoted(rename) + " is not OLD=NEW");
      }
      options_.rename.emplace_back(rename.substr(0, split), rename.substr(split + 1));
    }
    ARROW_ASSIGN_OR_RAISE(const Change change, table.Alter(options_));
    return Report(change, change.committed ? "altered" : "nothing to change");
  }

  AlterOptions options_;
  std::vector<std::string> renames_;
};

class Compact final : public TableCommand {
 public:
  Compact()
      : TableCommand("compact", "Merge a table's segments, or change its sort and indexes",
                     {"quire compact events", "quire compact events --index status"}) {
    AddWriteOptions(*this, options_.write);
    Add({"--drop-index", "NAME,...", "Drop the indexes of these columns", &options_.drop_index});
    Add({"--segment-rows", "N", "The most rows in one segment", &options_.segment_rows});
  }

 private:
  Status RunOn(const Table& table) override {
    ARROW_ASSIGN_OR_RAISE(const Change change, table.Compact(options_));
    return Report(change, change.committed ? "compacted" : "already compact");
  }

  CompactOptions options_;
};

class History final : public TableCommand {
 public:
  History()
      : TableCommand("history", "List a table's versions, and what it remembers",
                     {"quire history events --limit 10"}) {
    Add({"--limit", "N", "Only the newest versions", &limit_});
  }

 private:
  Status RunOn(const Table& table) override {
    ARROW_ASSIGN_OR_RAISE(const auto changes, table.History(limit_));
    ARROW_ASSIGN_OR_RAISE(const auto info, table.Info());
    const TableInfo known = info.value_or(TableInfo{});
    return json_ ? PrintJson(changes, known) : PrintText(changes, known);
  }

  static std::vector<std::pair<std::string, std::vector<std::string>>> OptionsOf(
      const TableInfo& info) {
    return {{"key", info.key},
            {"sort", info.write.sort},
            {"index", info.write.index},
            {"text", info.write.text},
            {"network", info.write.network}};
  }

  static Status PrintJson(const std::vector<Change>& changes, const TableInfo& info) {
    JsonObject report;
    report.Number("version", info.version);
    for (const auto& [option, columns] : OptionsOf(info)) report.Raw(option, JsonStrings(columns));
    JsonObject producers;
    for (const auto& [producer, sequence] : info.producers) producers.Number(producer, sequence);
    std::vector<std::string> versions;
    versions.reserve(changes.size());
    for (const Change& change : changes) versions.push_back(ToJson(change).Finish());
    report.Raw("producers", producers.Finish()).Raw("versions", JsonArray(versions));
    return Print(report.Finish() + "\n");
  }

  static Status PrintText(const std::vector<Change>& changes, const TableInfo& info) {
    std::vector<std::vector<std::string>> rows;
    rows.reserve(changes.size());
    for (const Change& change : changes) {
      rows.push_back({std::to_string(change.version), TimeOf(change), change.operation,
                      Grouped(change.rows_added), Grouped(change.rows_deleted),
                      Grouped(change.rows), Grouped(change.segments)});
    }
    ARROW_RETURN_NOT_OK(PrintTable({{"version", true},
                                    {"time"},
                                    {"operation"},
                                    {"added", true},
                                    {"deleted", true},
                                    {"rows", true},
                                    {"segments", true}},
                                   rows));
    rows.clear();
    for (const auto& [option, columns] : OptionsOf(info)) {
      if (!columns.empty()) rows.push_back({option, fmt::to_string(fmt::join(columns, ", "))});
    }
    for (const auto& [producer, sequence] : info.producers) {
      rows.push_back({"producer " + producer, std::to_string(sequence)});
    }
    if (rows.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(Print("\n"));
    return PrintTable({{"remembers"}, {"value"}}, rows);
  }

  std::optional<int64_t> limit_;
};

class Restore final : public TableCommand {
 public:
  Restore()
      : TableCommand("restore", "Return a table to an earlier version, as a new version",
                     {"quire restore events --to 1"}) {
    Add({"--to", "VERSION", "The version, as history lists it", &version_, {}, true});
  }

 private:
  Status RunOn(const Table& table) override {
    ARROW_ASSIGN_OR_RAISE(const Change change, table.Restore(*version_));
    return Report(change, fmt::format("{} version {}", change.committed ? "restored" : "already at",
                                      *version_));
  }

  std::optional<int64_t> version_;
};

class Vacuum final : public TableCommand {
 public:
  Vacuum()
      : TableCommand("vacuum", "Forget a table's old versions, and free their space",
                     {"quire vacuum events --keep 12h --dry-run"}) {
    Add({"--keep", "TIME", "Keep a version this long after it was superseded", &keep_});
    Add({"--dry-run", "", "Only say what would go", &options_.dry_run});
  }

 private:
  Status RunOn(const Table& table) override {
    ARROW_ASSIGN_OR_RAISE(options_.keep, ParseDuration("--keep", keep_));
    ARROW_ASSIGN_OR_RAISE(const Cleanup cleanup, table.Vacuum(options_));
    return Report(cleanup, options_.dry_run ? "would remove" : "removed");
  }

  std::string keep_ = "7d";
  VacuumOptions options_;
};

class Purge final : public TableCommand {
 public:
  Purge()
      : TableCommand("purge", "Erase a table's deleted rows, dropped columns and history for good",
                     {"quire purge events"}) {}

 private:
  Status RunOn(const Table& table) override {
    ARROW_ASSIGN_OR_RAISE(const Cleanup cleanup, table.Purge());
    return Report(cleanup,
                  "rewrote " + Counted(cleanup.segments_rewritten, "segment") + "; removed");
  }
};

}  // namespace

void AddTableCommands(Commands& commands) {
  commands.push_back(std::make_unique<Append>());
  commands.push_back(std::make_unique<Delete>());
  commands.push_back(std::make_unique<Alter>());
  commands.push_back(std::make_unique<Compact>());
  commands.push_back(std::make_unique<History>());
  commands.push_back(std::make_unique<Restore>());
  commands.push_back(std::make_unique<Vacuum>());
  commands.push_back(std::make_unique<Purge>());
}

}  // namespace quire::cli
