#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "quire/cluster.h"
#include "tools/cli/shell/command.h"

namespace quire::cli {

/// What outlasts a command.
struct Membership {
  std::optional<Cluster> cluster;
  /// Whether the command failed, and there is nothing for this rank to print about it.
  bool failed = false;
};

/// A command that all ranks run. Only the leader prints, its errors too.
class ClusterCommand : public Command {
 public:
  ClusterCommand(Membership& membership, std::string name, std::string summary,
                 std::vector<std::string> examples)
      : Command(std::move(name), std::move(summary), std::move(examples)),
        membership_(membership) {}

  arrow::Status Run() final;

 protected:
  /// Adds the options of the cluster, which belong after the command's own.
  void AddClusterOptions();
  /// Prints the error on the leader, and makes the command fail when it ends.
  void Complain(const arrow::Status& error);
  /// After a statement: prints its lineage, if `--trace` asks for that.
  arrow::Status Trace();
  /// After a statement: prints its lineage on standard output.
  arrow::Status Explain(bool json);

  Cluster& cluster() const { return *membership_.cluster; }

 private:
  virtual arrow::Status RunRank() = 0;
  arrow::Result<ClusterOptions> Options() const;

  Membership& membership_;
  std::optional<int64_t> threads_;
  std::string memory_;
  int64_t group_size_ = ClusterOptions().group_size;
  int64_t shuffle_rows_ = ClusterOptions().shuffle_rows;
  bool no_recovery_ = false;
  bool trace_ = false;
  std::vector<std::string> kills_;
  std::vector<std::string> delays_;
};

/// One group of commands for each file.
void AddSortCommand(Membership& membership, Commands& commands);
void AddQueryCommands(Membership& membership, Commands& commands);
void AddBenchCommands(Membership& membership, Commands& commands);
void AddSimulateCommand(Commands& commands);

}  // namespace quire::cli
