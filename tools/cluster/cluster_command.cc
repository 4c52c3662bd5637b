#include "tools/cluster/cluster_command.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <thread>

#include <arrow/util/string.h>
#include <fmt/format.h>

#include "tools/cli/shell/arguments.h"
#include "tools/cli/shell/terminal.h"
#include "tools/cluster/reports.h"

namespace quire::cli {
namespace {

/// Something that befalls a rank at a step, for trying out recovery.
struct Fault {
  int64_t rank = 0;
  std::string step;
  /// Of a kill: at which time that the step comes. Of a delay: its milliseconds.
  int64_t number = 1;
};

arrow::Result<std::vector<Fault>> ParseFaults(const std::vector<std::string>& texts) {
  std::vector<Fault> faults;
  for (const std::string& text : texts) {
    const auto parts = arrow::internal::SplitString(text, ':');
    if (parts.size() < 2 || parts.size() > 3) {
      return UsageError("a fault is RANK:STEP or RANK:STEP:N, not " + convert::Quoted(text));
    }
    Fault& fault = faults.emplace_back(0, std::string(parts[1]));
    ARROW_ASSIGN_OR_RAISE(fault.rank, ParseNumber(parts[0]));
    ARROW_ASSIGN_OR_RAISE(fault.number, ParseNumber(parts.size() == 3 ? parts[2] : "1"));
  }
  return faults;
}

std::string LineageJson(const std::vector<StageReport>& stages) {
  return JsonObject().Raw("stages", StagesJson(stages)).Finish() + "\n";
}

int AsInt(int64_t number) { return static_cast<int>(std::min<int64_t>(number, 1 << 16)); }

}  // namespace

void ClusterCommand::AddClusterOptions() {
  Add({"--threads", "N", "Threads in each rank; by default its share of the host's cores",
       &threads_});
  Add({"--memory", "SIZE",
       "What each rank holds before it spills; by default its share of half of the host",
       &memory_});
  Add({"--group-size", "N", "Ranks for each pivot sorter, or each parent in a tree", &group_size_});
  Add({"--shuffle-rows", "N", "Shuffle groupings and sides of joins that may have more rows",
       &shuffle_rows_});
  Add({"--no-recovery", "", "Keep no lineage, and fail if a rank dies", &no_recovery_});
  Add({"--trace", "", "After each statement, print its stages and tasks as JSON on standard error",
       &trace_});
  Add({"--kill", "RANK:STEP[:N]", "A drill: kill the rank at the Nth such stage, or `morsel`",
       &kills_});
  Add({"--delay", "RANK:STEP:MS", "A drill: make the rank sleep at each such step", &delays_});
}

arrow::Result<ClusterOptions> ClusterCommand::Options() const {
  ClusterOptions options{
      .group_size = AsInt(group_size_), .shuffle_rows = shuffle_rows_, .recovery = !no_recovery_};
  if (threads_) options.threads = AsInt(*threads_);
  if (!memory_.empty()) {
    ARROW_ASSIGN_OR_RAISE(options.memory_bytes, ParseBytes(memory_));
  }
  ARROW_ASSIGN_OR_RAISE(auto kills, ParseFaults(kills_));
  ARROW_ASSIGN_OR_RAISE(const auto delays, ParseFaults(delays_));
  options.on_step = [this, kills, delays](std::string_view step) mutable {
    const auto is_due = [&](const Fault& fault) {
      return fault.rank == cluster().rank() && fault.step == step;
    };
    for (const Fault& delay : delays) {
      if (is_due(delay)) std::this_thread::sleep_for(std::chrono::milliseconds(delay.number));
    }
    for (Fault& kill : kills) {
      if (is_due(kill) && --kill.number == 0) std::raise(SIGKILL);
    }
  };
  return options;
}

arrow::Status ClusterCommand::Run() {
  ARROW_ASSIGN_OR_RAISE(ClusterOptions options, Options());
  arrow::Result<Cluster> joined = Cluster::Join(std::move(options));
  if (joined.status().IsInvalid()) return UsageError(joined.status().message());
  ARROW_ASSIGN_OR_RAISE(membership_.cluster, std::move(joined));
  const int ranks = cluster().size();
  arrow::Status status = RunRank();
  if (!cluster().is_leader()) {
    membership_.failed = membership_.failed || !status.ok();
    return arrow::Status::OK();
  }
  if (cluster().size() < ranks)
    Note(fmt::format("{} of {} ranks died", ranks - cluster().size(), ranks));
  return status;
}

void ClusterCommand::Complain(const arrow::Status& error) {
  membership_.failed = true;
  if (cluster().is_leader())
    fmt::print(stderr, "error: {}\n", convert::PrintableLines(error.message()));
}

arrow::Status ClusterCommand::Explain(bool json) {
  ARROW_ASSIGN_OR_RAISE(const auto stages, cluster().Report());
  const auto print = [&] { return json ? Print(LineageJson(stages)) : PrintStages(stages); };
  return cluster().Check(cluster().is_leader() ? print() : arrow::Status::OK());
}

arrow::Status ClusterCommand::Trace() {
  if (!trace_) return arrow::Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto stages, cluster().Report());
  if (cluster().is_leader()) fmt::print(stderr, "{}", LineageJson(stages));
  return arrow::Status::OK();
}

}  // namespace quire::cli
