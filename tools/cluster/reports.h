#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "quire/cluster.h"
#include "tools/cli/shell/command.h"
#include "tools/cli/shell/terminal.h"

namespace quire::cli {

/// A whole number from the command line, 0 or more.
arrow::Result<int64_t> ParseNumber(std::string_view text);

std::string StagesJson(const std::vector<StageReport>& stages);
/// A table with a row for each stage, and then what each does.
arrow::Status PrintStages(const std::vector<StageReport>& stages);

/// `--repeat` and `--json`, and the timing that they control.
class Stopwatch {
 public:
  explicit Stopwatch(Command& command);

  /// Runs a statement once to warm up, and then as often as asked, with all ranks starting
  /// together.
  arrow::Status Time(Cluster& cluster, const std::function<arrow::Status()>& statement);
  /// The median time, and the stages of the last run, under `title` or with the members of `json`.
  arrow::Status Print(Cluster& cluster, const std::string& title, JsonObject json) const;

 private:
  int64_t repeat_ = 10;
  bool json_ = false;
  std::vector<double> seconds_;
};

}  // namespace quire::cli
