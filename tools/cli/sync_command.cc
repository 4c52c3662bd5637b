#include <algorithm>
#include <atomic>
#include <charconv>
#include <csignal>

#include <fmt/format.h>

#include "quire/interrupt.h"
#include "quire/sync.h"
#include "tools/cli/commands.h"
#include "tools/cli/shell/arguments.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {
namespace {

std::atomic<bool> sync_is_stopping = false;

class SyncCommand final : public Command {
 public:
  SyncCommand()
      : Command("sync", "Keep a copy of a table up to date, on disk or on S3",
                {"quire sync events events-copy", "quire sync events events-copy --status"}) {
    Add({"TABLE", "", "The table", &table_});
    Add({"COPY", "", "Its copy, which is created if need be", &copy_});
    Add({"--follow", "", "Go on copying new versions until stopped", &options_.follow});
    Add({"--interval", "TIME", "How often --follow looks for new versions", &interval_});
    Add({"--worker", "I/N", "Share the work among N workers, numbered from 0", &worker_});
    Add({"--concurrency", "N", "Files to copy at a time", &concurrency_});
    Add({"--patience", "TIME", "Take over from a worker that is silent this long", &patience_});
    Add({"--status", "", "Only show how far the copy lags", &status_});
    Add({"--json", "", "Report as JSON", &json_});
  }

  arrow::Status Run() override {
    ARROW_RETURN_NOT_OK(ParseOptions());
    if (status_) {
      ARROW_ASSIGN_OR_RAISE(const SyncStatus status, CheckSync(table_, copy_));
      return Show(status);
    }
    if (options_.follow) return Follow();
    ARROW_ASSIGN_OR_RAISE(const SyncReport report, Sync(table_, copy_, options_));
    return Show(report);
  }

 private:
  arrow::Status ParseOptions() {
    if (status_ && options_.follow) return UsageError("--status and --follow exclude each other");
    const char* end = worker_.data() + worker_.size();
    const char* slash = std::from_chars(worker_.data(), end, options_.worker).ptr;
    if (slash != end) std::from_chars(slash + 1, end, options_.workers);
    if (worker_ != fmt::format("{}/{}", options_.worker, options_.workers)) {
      return UsageError("--worker takes I/N, such as 0/3");
    }
    options_.concurrency = static_cast<int>(std::clamp<int64_t>(concurrency_, 0, INT32_MAX));
    ARROW_ASSIGN_OR_RAISE(options_.interval, ParseDuration("--interval", interval_));
    ARROW_ASSIGN_OR_RAISE(options_.patience, ParseDuration("--patience", patience_));
    const arrow::Status valid = options_.Validate();
    return valid.ok() ? valid : UsageError(valid.message());
  }

  arrow::Status Follow() {
    for (const int signal : {SIGTERM, SIGINT}) {
      std::signal(signal, [](int) { sync_is_stopping = true; });
    }
    const InterruptScope scope([] {
      return sync_is_stopping ? arrow::Status::Cancelled("stopped") : arrow::Status::OK();
    });
    options_.on_caught_up = [&](const SyncReport& report) { return Show(report); };
    options_.on_failure = [](const arrow::Status& failure) {
      Note(failure.message() + "; trying again");
      return arrow::Status::OK();
    };
    const arrow::Status end = Sync(table_, copy_, options_).status();
    return end.IsCancelled() ? arrow::Status::OK() : end;
  }

  arrow::Status Show(const SyncReport& report) const {
    if (json_) {
      return Print(JsonObject()
                       .Number("version", report.version)
                       .Number("versions_published", report.versions_published)
                       .Number("files_copied", report.files_copied)
                       .Number("bytes_copied", report.bytes_copied)
                       .Number("files_checked", report.files_checked)
                       .Number("files_removed", report.files_removed)
                       .Finish() +
                   "\n");
    }
    const std::string removed =
        report.files_removed > 0 ? ", and erased " + Counted(report.files_removed, "file") : "";
    return Print(fmt::format("copied {} ({}){}; the copy is at version {}\n",
                             Counted(report.files_copied, "file"), HumanBytes(report.bytes_copied),
                             removed, report.version));
  }

  arrow::Status Show(const SyncStatus& status) const {
    const int64_t behind = status.table_version - status.copy_version;
    const double seconds = std::chrono::duration<double>(status.lag).count();
    if (json_) {
      return Print(JsonObject()
                       .Number("table_version", status.table_version)
                       .Number("copy_version", status.copy_version)
                       .Number("versions_behind", behind)
                       .Number("attempted_version", status.attempted_version)
                       .Number("confirmed_version", status.confirmed_version)
                       .Number("files_behind", status.files_behind)
                       .Number("bytes_behind", status.bytes_behind)
                       .Raw("lag_seconds", fmt::format("{:.3f}", seconds))
                       .Number("workers", status.workers)
                       .Number("rotation", status.rotation)
                       .Finish() +
                   "\n");
    }
    if (behind == 0) return Print(fmt::format("up to date at version {}\n", status.copy_version));
    return Print(
        fmt::format("the copy is at version {} of {}: behind by {}, {} ({}) and {:.1f} s\n"
                    "attempted up to version {}, confirmed up to {}; {}, rotation {}\n",
                    status.copy_version, status.table_version, Counted(behind, "version"),
                    Counted(status.files_behind, "file"), HumanBytes(status.bytes_behind), seconds,
                    status.attempted_version, status.confirmed_version,
                    Counted(status.workers, "worker"), status.rotation));
  }

  SyncOptions options_;
  std::string table_;
  std::string copy_;
  std::string worker_ = "0/1";
  std::string interval_ = "1s";
  std::string patience_ = "5s";
  int64_t concurrency_ = options_.concurrency;
  bool status_ = false;
  bool json_ = false;
};

}  // namespace

void AddSyncCommand(Commands& commands) { commands.push_back(std::make_unique<SyncCommand>()); }

}  // namespace quire::cli
