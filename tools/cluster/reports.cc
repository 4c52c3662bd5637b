#include "tools/cluster/reports.h"

#include <algorithm>
#include <charconv>
#include <chrono>

#include <fmt/ranges.h>

namespace quire::cli {
namespace {

std::string Milliseconds(double seconds) { return fmt::format("{:.3f}", seconds * 1e3); }

std::string TaskJson(const TaskReport& task) {
  return JsonObject()
      .Number("partition", task.partition)
      .Number("rank", task.rank)
      .Number("attempt", task.attempt)
      .Number("morsels", task.morsels)
      .Number("stolen", task.stolen)
      .Raw("wait_seconds", fmt::to_string(task.wait_seconds))
      .Raw("run_seconds", fmt::to_string(task.run_seconds))
      .Number("messages", task.messages)
      .Number("bytes", task.bytes)
      .Finish();
}

/// The longest times, and the sums of the rest.
TaskReport Overall(const std::vector<TaskReport>& tasks) {
  TaskReport all;
  for (const TaskReport& task : tasks) {
    all.wait_seconds = std::max(all.wait_seconds, task.wait_seconds);
    all.run_seconds = std::max(all.run_seconds, task.run_seconds);
    all.stolen += task.stolen;
    all.messages += task.messages;
    all.bytes += task.bytes;
  }
  return all;
}

}  // namespace

arrow::Result<int64_t> ParseNumber(std::string_view text) {
  int64_t number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr == end && number >= 0) return number;
  return UsageError(convert::Quoted(text) + " is not a whole number");
}

std::string StagesJson(const std::vector<StageReport>& stages) {
  std::vector<std::string> objects;
  for (const StageReport& stage : stages) {
    std::vector<std::string> inputs(stage.inputs.size());
    std::ranges::transform(stage.inputs, inputs.begin(), [](const StageReport::Input& input) {
      return JsonObject()
          .Number("stage", input.stage)
          .Text("dependency", input.dependency)
          .Finish();
    });
    std::vector<std::string> tasks(stage.tasks.size());
    std::ranges::transform(stage.tasks, tasks.begin(), TaskJson);
    objects.push_back(JsonObject()
                          .Text("name", stage.name)
                          .Text("detail", stage.detail)
                          .Number("partitions", stage.partitions)
                          .Raw("inputs", JsonArray(inputs))
                          .Raw("tasks", JsonArray(tasks))
                          .Finish());
  }
  return JsonArray(objects);
}

arrow::Status PrintStages(const std::vector<StageReport>& stages) {
  std::vector<std::vector<std::string>> rows;
  std::string details;
  for (const StageReport& stage : stages) {
    std::vector<std::string> inputs;
    inputs.reserve(stage.inputs.size());
    for (const auto& [from, dependency] : stage.inputs)
      inputs.push_back(fmt::format("{} {}", dependency, from));
    if (!stage.detail.empty()) details += fmt::format("\n{}: {}", rows.size(), stage.detail);
    const TaskReport all = Overall(stage.tasks);
    rows.push_back({fmt::format("{} {}", rows.size(), stage.name), Grouped(stage.partitions),
                    fmt::to_string(fmt::join(inputs, ", ")), Milliseconds(all.wait_seconds),
                    Milliseconds(all.run_seconds), Grouped(all.stolen), Grouped(all.messages),
                    Grouped(all.bytes)});
  }
  ARROW_RETURN_NOT_OK(PrintTable({{"stage"},
                                  {"parts", true},
                                  {"depends on"},
                                  {"wait ms", true},
                                  {"run ms", true},
                                  {"stolen", true},
                                  {"messages", true},
                                  {"bytes", true}},
                                 rows));
  return Print(convert::PrintableLines(details) + (details.empty() ? "" : "\n"));
}

Stopwatch::Stopwatch(Command& command) {
  command.Add({"--repeat", "N", "How many runs to take the median of", &repeat_});
  command.Add({"--json", "", "Print a line of JSON for each measurement", &json_});
}

arrow::Status Stopwatch::Time(Cluster& cluster, const std::function<arrow::Status()>& statement) {
  if (repeat_ < 1) return UsageError("--repeat must be 1 or more");
  ARROW_RETURN_NOT_OK(statement());
  seconds_.clear();
  while (std::ssize(seconds_) < repeat_) {
    ARROW_RETURN_NOT_OK(cluster.Check(arrow::Status::OK()));
    const auto start = std::chrono::steady_clock::now();
    ARROW_RETURN_NOT_OK(statement());
    seconds_.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds_);
  return arrow::Status::OK();
}

arrow::Status Stopwatch::Print(Cluster& cluster, const std::string& title, JsonObject json) const {
  ARROW_ASSIGN_OR_RAISE(const auto stages, cluster.Report());
  const double median = seconds_[seconds_.size() / 2];
  const auto print = [&] {
    if (json_)
      return cli::Print(json.Raw("seconds", fmt::to_string(median))
                            .Raw("fastest_seconds", fmt::to_string(seconds_[0]))
                            .Raw("stages", StagesJson(stages))
                            .Finish() +
                        "\n");
    ARROW_RETURN_NOT_OK(cli::Print(
        fmt::format("{}: {} ms\n", convert::PrintableLines(title), Milliseconds(median))));
    return PrintStages(stages) & cli::Print("\n");
  };
  return cluster.Check(cluster.is_leader() ? print() : arrow::Status::OK());
}

}  // namespace quire::cli
