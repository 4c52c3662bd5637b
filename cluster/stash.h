#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "cluster/lineage.h"
#include "format/bytes.h"

namespace quire::cluster {

/// Morsels that one partition has given to another: the only choice that depends on timing.
struct Grant {
  int stage = 0;
  int from = 0;
  int to = 0;
  Span morsels;

  auto operator<=>(const Grant&) const = default;
};

/// The grants that a rank has heard of, as in Lineage Stash. Every parcel carries its sender's, so
/// whoever holds rows knows the choices behind them, and a grant that died with all who knew it
/// has left no trace.
class Stash {
 public:
  void Add(const Grant& grant) { grants_.insert(grant); }
  const std::set<Grant>& grants() const { return grants_; }

  void AppendTo(std::string& out) const;
  /// Adds what another stash appended.
  void Merge(format::ByteReader& in);

 private:
  std::set<Grant> grants_;
};

/// The morsels that one task has yet to scan: its piece of them all, less what it has given and
/// with what it was given. So a task that is run again scans the same ones.
class Morsels {
 public:
  Morsels(int stage, int partition, Span piece, const Stash& stash);

  /// Its own come first.
  std::optional<Dealt> Take(const Stash& stash);
  /// Whether it is far enough from the end of its own, since whoever takes some must first read
  /// their dictionaries.
  bool can_give() const { return own_.size() >= 2 + taken_ / 4; }
  /// The later half of those.
  Grant Give(int to);

  int64_t taken() const { return taken_; }
  int64_t stolen() const { return stolen_; }

 private:
  int stage_;
  int partition_;
  Span own_;
  Span given_;
  std::set<Grant> accepted_;
  int64_t taken_ = 0;
  int64_t stolen_ = 0;
};

}  // namespace quire::cluster
