// Runs the real record sort on many ranks in this process, one at a time, and then times its tasks
// and messages by a LogGP model: a message costs each end an overhead, occupies each end's link for
// its size, and takes a latency between them.

#include <algorithm>
#include <bit>
#include <deque>

#include <arrow/util/thread_pool.h>
#include <fmt/format.h>

#include "cluster/simulation.h"
#include "tools/cluster/bench_commands.h"
#include "tools/cluster/cluster_command.h"
#include "tools/cluster/reports.h"

namespace quire::cli {
namespace {

struct Sent {
  int to = 0;
  int64_t size_bytes = 0;
};

/// One sort: its tasks, and by rank the messages that they sent.
struct Recording {
  std::vector<StageReport> stages;
  std::vector<std::deque<Sent>> sent;
};

struct Costs {
  int64_t latency_ns = 1000;
  int64_t overhead_ns = 250;
  int64_t link_mbits = 25'000;
};

arrow::Result<Recording> Record(int ranks, int64_t count) {
  Recording recording{.sent = std::vector<std::deque<Sent>>(ranks)};
  const auto note = [&](int from, int to, int64_t size_bytes) {
    recording.sent[from].push_back({to, size_bytes});
  };
  const auto sort = [&](std::unique_ptr<cluster::Network> network) {
    ARROW_ASSIGN_OR_RAISE(Cluster cluster, Cluster::Over(std::move(network), {}));
    const arrow::Result<FixedRecords> records = SampleRecords("uniform", count, cluster.rank());
    ARROW_RETURN_NOT_OK(cluster.Check(records.status()));
    // The first run maps the memory.
    ARROW_RETURN_NOT_OK(cluster.Sort(*records));
    recording.sent[cluster.rank()].clear();
    ARROW_RETURN_NOT_OK(cluster.Sort(*records));
    ARROW_ASSIGN_OR_RAISE(auto stages, cluster.Report());
    if (cluster.is_leader()) recording.stages = std::move(stages);
    return arrow::Status::OK();
  };
  ARROW_RETURN_NOT_OK(arrow::SetCpuThreadPoolCapacity(1));
  arrow::Status status;
  cluster::Simulate({.ranks = ranks, .on_send = note},
                    [&](auto network) { status &= sort(std::move(network)); });
  ARROW_RETURN_NOT_OK(status);
  return recording;
}

/// The clocks of all ranks, in seconds.
class Model {
 public:
  Model(const Costs& costs, std::vector<std::deque<Sent>> sent)
      : latency_(costs.latency_ns * 1e-9),
        overhead_(costs.overhead_ns * 1e-9),
        byte_seconds_(8e-6 / costs.link_mbits),
        sent_(std::move(sent)),
        clocks_(sent_.size()),
        arrivals_(sent_.size()) {}

  double now() const { return std::ranges::max(clocks_); }

  /// Every task takes the stage's median time, since here they share caches with all the others.
  void Compute(std::vector<TaskReport> tasks) {
    std::ranges::sort(tasks, {}, &TaskReport::run_seconds);
    for (const TaskReport& task : tasks) clocks_[task.rank] += tasks[tasks.size() / 2].run_seconds;
  }

  void Communicate(const std::vector<TaskReport>& tasks) {
    for (const TaskReport& task : tasks) Send(task.rank, task.messages);
    for (size_t rank = 0; rank < clocks_.size(); ++rank) Receive(rank);
  }

  /// Up and down a binary tree.
  void Vote() {
    std::ranges::fill(clocks_,
                      now() + 2 * std::bit_width(clocks_.size() - 1) * (latency_ + 2 * overhead_));
  }

 private:
  void Send(int rank, int64_t messages) {
    for (double link_free = 0; messages > 0; --messages, sent_[rank].pop_front()) {
      const auto [to, size_bytes] = sent_[rank].front();
      const double start = std::max(link_free, clocks_[rank] += overhead_);
      link_free = start + size_bytes * byte_seconds_;
      arrivals_[to].emplace_back(start + latency_, size_bytes);
    }
  }

  void Receive(size_t rank) {
    std::ranges::sort(arrivals_[rank]);
    double link_free = 0;
    for (const auto& [start, size_bytes] : std::exchange(arrivals_[rank], {})) {
      link_free = std::max(link_free, start) + size_bytes * byte_seconds_;
      clocks_[rank] = std::max(clocks_[rank], link_free) + overhead_;
    }
  }

  const double latency_;
  const double overhead_;
  const double byte_seconds_;
  std::vector<std::deque<Sent>> sent_;
  std::vector<double> clocks_;
  /// By rank: when the first byte of each message comes, and its size.
  std::vector<std::vector<std::pair<double, int64_t>>> arrivals_;
};

class SimulateCommand final : public Command {
 public:
  SimulateCommand()
      : Command("simulate", "Model the record sort on many ranks, in one process and without MPI",
                {"quire-cluster simulate --ranks 120,240"}) {
    Add({"--ranks", "N,...", "The sizes of cluster", &ranks_, {}, true});
    Add({"--records", "N", "How many each rank starts with", &records_});
    Add({"--latency", "NS", "From one rank to another", &costs_.latency_ns});
    Add({"--overhead", "NS", "What sending or receiving a message costs a rank",
         &costs_.overhead_ns});
    Add({"--link", "MBITS", "A rank's bandwidth each way, in megabits a second",
         &costs_.link_mbits});
    Add({"--json", "", "Print a line of JSON for each size", &json_});
  }

  arrow::Status Run() override {
    if (costs_.link_mbits < 1) return UsageError("--link must be 1 or more");
    std::vector<std::vector<std::string>> rows;
    for (const std::string& text : ranks_) {
      ARROW_ASSIGN_OR_RAISE(const int64_t ranks, ParseNumber(text));
      if (ranks < 1 || ranks > kMaxRanks)
        return UsageError(fmt::format("--ranks takes 1 to {}", kMaxRanks));
      ARROW_ASSIGN_OR_RAISE(Recording recording, Record(ranks, records_));
      ARROW_RETURN_NOT_OK(Report(ranks, std::move(recording), rows));
    }
    if (json_) return arrow::Status::OK();
    return PrintTable(
        {{"ranks", true}, {"phase"}, {"simulated ms", true}, {"messages", true}, {"bytes", true}},
        rows);
  }

 private:
  /// Each is a thread.
  static constexpr int64_t kMaxRanks = 2000;

  struct Phase {
    std::string name;
    double seconds = 0;
    int64_t messages = 0;
    int64_t bytes = 0;
  };

  std::vector<Phase> Phases(Recording recording) const {
    std::vector<Phase> phases = {{"sort"}, {"partition"}, {"shuffle"}, {"merge"}};
    Model model(costs_, std::move(recording.sent));
    double before = 0;
    const auto charge = [&](Phase& phase) {
      phase.seconds += model.now() - std::exchange(before, model.now());
    };
    for (const StageReport& stage : recording.stages) {
      Phase& talks = phases[stage.name == "cut" ? 2 : 1];
      model.Compute(stage.tasks);
      if (stage.name == "merge") model.Vote();
      charge(stage.name == "sort" ? phases[0] : stage.name == "merge" ? phases[3] : talks);
      model.Communicate(stage.tasks);
      charge(talks);
      for (const TaskReport& task : stage.tasks) {
        talks.messages += task.messages;
        talks.bytes += task.bytes;
      }
    }
    return phases;
  }

  arrow::Status Report(int64_t ranks, Recording recording,
                       std::vector<std::vector<std::string>>& rows) const {
    JsonObject json = JsonObject().Raw("simulated", "true").Number("ranks", ranks);
    for (const auto& [phase, seconds, messages, bytes] : Phases(std::move(recording))) {
      json.Raw(phase, JsonObject()
                          .Raw("seconds", fmt::to_string(seconds))
                          .Number("messages", messages)
                          .Number("bytes", bytes)
                          .Finish());
      rows.push_back({Grouped(ranks), phase, fmt::format("{:.3f}", seconds * 1e3),
                      Grouped(messages), Grouped(bytes)});
    }
    return json_ ? Print(json.Finish() + "\n") : arrow::Status::OK();
  }

  std::vector<std::string> ranks_;
  int64_t records_ = 8000;
  Costs costs_;
  bool json_ = false;
};

}  // namespace

void AddSimulateCommand(Commands& commands) {
  commands.push_back(std::make_unique<SimulateCommand>());
}

}  // namespace quire::cli
