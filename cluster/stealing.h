#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <arrow/result.h>

#include "cluster/mailbox.h"
#include "cluster/stash.h"

namespace quire::cluster {

/// Hands out the morsels of a rank's tasks, and trades them with other ranks. A slot asks those 1,
/// 2, 4 and so on after it. It tells those that may ask it as soon as it has none to spare, so that
/// nobody waits for a rank that is busy with something else.
class Stealing {
 public:
  /// `ranks` has the rank of each slot.
  Stealing(Mailbox& mailbox, Stash& stash, std::vector<int> ranks);

  Morsels& MorselsOf(int stage, int partition, int64_t total);
  /// Null if the task has asked for none.
  const Morsels* Find(int stage, int partition) const;

  /// After a death, morsels stay where the stash says.
  void Stop() { stopped_ = true; }
  /// To be called whenever this rank's own slot has taken a morsel.
  arrow::Status RefuseIfShort(int stage, int64_t total);
  /// Sends a request; false if there is nobody left to ask.
  arrow::Result<bool> Ask(int stage, int64_t total);
  bool answered() const { return !asked_; }

  /// Takes a request, a grant or a refusal.
  arrow::Status Handle(int from, Letter letter, format::ByteReader in);

 private:
  /// A stage and a slot.
  using Place = std::pair<int, int>;

  int slots() const { return static_cast<int>(ranks_.size()); }
  bool Trades(int64_t total) const;

  Mailbox& mailbox_;
  Stash& stash_;
  const std::vector<int> ranks_;
  const int slot_;
  bool stopped_ = false;
  std::map<Place, Morsels> morsels_;
  std::set<Place> refused_;
  std::optional<Place> asked_;
};

}  // namespace quire::cluster
