#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include <arrow/result.h>

#include "cluster/lineage.h"
#include "cluster/mailbox.h"
#include "cluster/stash.h"

namespace quire::cluster {

/// Which input of which task a parcel is.
struct Address {
  int stage = 0;
  int partition = 0;
  int edge = 0;
  /// The partition that made it.
  int sender = 0;
};

/// Carries parcels between tasks, and holds those for this rank until their task runs.
class Parcels {
 public:
  /// Envelopes carry `stash`, and add to it, unless it is null.
  Parcels(Mailbox& mailbox, const Lineage& lineage, Store& store, Stash* stash)
      : mailbox_(mailbox), lineage_(lineage), store_(store), stash_(stash) {}

  /// Counts its messages in `report`.
  arrow::Status Send(int rank, const Address& address, const Parcel& parcel, TaskReport& report);
  /// Takes an envelope or a blob.
  arrow::Status Handle(int from, Letter letter, const BufferPtr& bytes);

  bool Complete(int stage, int partition) { return InputsOf(stage, partition).missing == 0; }
  std::vector<std::vector<Parcel>> Take(int stage, int partition);
  /// Forgets what has arrived.
  void Clear();

 private:
  struct Inputs {
    std::vector<std::vector<Parcel>> parcels;
    int64_t missing = 0;
  };
  /// A parcel whose blobs follow its envelope.
  struct Arriving {
    Address address;
    std::vector<int64_t> labels;
    Parcel parcel;
  };

  Inputs& InputsOf(int stage, int partition);
  void Deliver(const Address& address, Parcel parcel);
  arrow::Status AddBlob(Arriving& arriving, BufferPtr bytes);
  arrow::Status Open(const BufferPtr& envelope, Arriving& arriving);

  Mailbox& mailbox_;
  const Lineage& lineage_;
  Store& store_;
  Stash* stash_;
  std::map<std::pair<int, int>, Inputs> inputs_;
  /// By the rank that sends it.
  std::map<int, Arriving> arriving_;
};

}  // namespace quire::cluster
