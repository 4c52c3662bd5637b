#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "cluster/network.h"

namespace quire::cluster {

struct SimulationOptions {
  int ranks = 1;
  /// Decides who runs next and which messages of the dead are lost. With 0, ranks take turns.
  uint64_t seed = 0;
  /// By rank: after how many uses of the network it dies.
  std::map<int, int64_t> deaths;
  /// Sees each message as it is sent.
  std::function<void(int from, int to, int64_t size_bytes)> on_send;
};

/// Runs all ranks in this process, one at a time, so that a run with its faults can be replayed.
/// On a rank that has died, and on all if they wait for each other, the next verdict is an error.
void Simulate(const SimulationOptions& options,
              const std::function<void(std::unique_ptr<Network>)>& run_rank);

}  // namespace quire::cluster
