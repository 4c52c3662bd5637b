#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "format/memory.h"

namespace quire::cluster {

using format::BufferPtr;

struct Message {
  int from = 0;
  int tag = 0;
  /// Followed by `format::kSlackBytes`, if what was sent was.
  BufferPtr bytes;
};

/// What one rank needs of a transport. Nothing blocks but `Idle`. Ranks keep the numbers that they
/// started with. One thread uses it at a time.
class Network {
 public:
  static constexpr int kMaxTag = 32767;

  virtual ~Network() = default;

  virtual int rank() const = 0;
  /// In ascending order. It changes only with a verdict.
  virtual const std::vector<int>& members() const = 0;
  /// Whether a member is known to have died.
  virtual bool broken() const = 0;

  /// Messages from one rank to another keep their order. Those to or from a rank that dies may be
  /// lost, and so may any when the members change.
  virtual arrow::Status Send(int to, int tag, BufferPtr bytes) = 0;
  /// The size of the messages that still need this rank to poll.
  virtual int64_t sending_bytes() const = 0;
  /// Moves messages along, and returns one that has arrived.
  virtual arrow::Result<std::optional<Message>> Poll() = 0;

  virtual void Vote(bool yes) = 0;
  /// Nothing until every member has voted or died. Then it is the same for all: true if all voted
  /// yes. Those who died without a vote are members no more.
  virtual arrow::Result<std::optional<bool>> Verdict() = 0;

  /// Gives up the core for a while, when polling has brought nothing.
  virtual void Idle() = 0;
  /// `Cluster::Leave`.
  virtual void Close(int /*exit_code*/) {}
};

/// What a rank may take of its host.
struct HostShare {
  int threads = 1;
  int64_t memory_bytes = 0;
};

/// Starts MPI.
arrow::Result<std::unique_ptr<Network>> OpenMpiNetwork(HostShare& share);

}  // namespace quire::cluster
