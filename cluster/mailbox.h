#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string_view>

#include <arrow/result.h>

#include "cluster/network.h"
#include "cluster/store.h"

namespace quire::cluster {

/// What a message is.
enum class Letter {
  /// A parcel with its address and the sender's log. Small blobs are inside.
  kEnvelope,
  /// The next blob of the sender's last envelope.
  kBlob,
  /// For some of the receiver's morsels.
  kRequest,
  kGrant,
  /// The sender has no more morsels to give.
  kRefusal,
  /// What the sender holds, in a recovery.
  kState,
  /// The round cannot succeed.
  kHalt,
};

/// Divides a rank's traffic into rounds, each of which ends in a vote. A message is seen only in
/// the round that it was sent in.
class Mailbox {
 public:
  using Handler = std::function<arrow::Status(int from, Letter letter, BufferPtr bytes)>;

  explicit Mailbox(std::unique_ptr<Network> network) : network_(std::move(network)) {}

  Network& network() const { return *network_; }

  arrow::Status Send(int to, Letter letter, std::string_view bytes);
  /// Sends it behind the others that are queued, with a bounded amount in flight.
  arrow::Status Queue(int to, Letter letter, Blob blob);
  /// Whether nothing that it was given needs this rank any more.
  bool drained() const { return queue_.empty() && network_->sending_bytes() == 0; }

  /// Whether a rank has died or given up this round.
  bool halted() const { return halted_ || network_->broken(); }
  /// Whether that was for an error, so that no work is worth finishing.
  bool doomed() const { return doomed_; }
  void Halt(bool doomed);

  /// Hands over what has arrived, without waiting.
  arrow::Status Serve(const Handler& handle);
  /// Serves until `done`; false if the round was halted first.
  arrow::Result<bool> Await(const std::function<bool()>& done, const Handler& handle);
  /// Ends the round: true if all members are alive and voted yes.
  arrow::Result<bool> Agree(bool yes);
  /// The error of a vote, after which this rank is out of step and can only leave.
  const arrow::Status& failure() const { return failure_; }

 private:
  struct Queued {
    int to = 0;
    Letter letter = Letter::kBlob;
    Blob blob;
  };

  int TagOf(Letter letter) const;
  arrow::Status Pump();
  arrow::Result<bool> AwaitVerdict();
  /// The next message of this round.
  arrow::Result<std::optional<Message>> Next();

  std::unique_ptr<Network> network_;
  arrow::Status failure_;
  int round_ = 0;
  bool halted_ = false;
  bool doomed_ = false;
  std::deque<Queued> queue_;
  /// From ranks that heard the verdict sooner: for this round, and for the next.
  std::deque<Message> early_;
  std::deque<Message> ahead_;
};

}  // namespace quire::cluster
