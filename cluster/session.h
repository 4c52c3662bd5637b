#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "cluster/job.h"

namespace quire::cluster {

/// What a `Cluster` keeps from one statement to the next.
class Session {
 public:
  /// `options.memory_bytes` is set.
  Session(std::unique_ptr<Network> network, ClusterOptions options)
      : mailbox_(std::move(network)), options_(std::move(options)) {}

  Network& network() const { return mailbox_.network(); }
  const ClusterOptions& options() const { return options_; }

  /// With a slot for each rank that is alive.
  Lineage NewLineage() const { return Lineage(static_cast<int>(network().members().size())); }
  /// Runs the job that `Report` then describes. Unless it `spills`, its parcels stay in memory.
  arrow::Status RunStatement(const arrow::Result<Lineage>& lineage, bool spills = true);
  /// Runs a job that only coordinates.
  arrow::Status RunQuietly(const arrow::Result<Lineage>& lineage);

  /// As in `Cluster`.
  arrow::Result<std::string> Announce(const std::function<arrow::Result<std::string>()>& make);
  arrow::Result<std::vector<StageReport>> Report();

  /// The bytes of all ranks, joined in order, for the leader; the others get none.
  arrow::Result<std::string> Gather(const std::string& bytes);

  /// Makes each of `sources` the version that the leader has, and returns the leader's `note`. The
  /// outer error is that of all ranks, and `own_error` must be brought to the next job.
  arrow::Result<std::string> Align(const std::vector<Source*>& sources, const std::string& note,
                                   arrow::Status& own_error);

 private:
  Mailbox mailbox_;
  const ClusterOptions options_;
  std::vector<StageReport> stages_;
  Trace trace_;
};

}  // namespace quire::cluster
