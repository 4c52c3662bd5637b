#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "cluster/store.h"
#include "quire/cluster.h"

/// A statement is a list of stages. It has one slot for each rank that was alive at its start, and
/// each partition of a stage belongs to a slot, which another rank takes over if its own dies.
namespace quire::cluster {

/// From `begin` up to `end`.
struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  auto operator<=>(const Span&) const = default;
};

/// One of `parts` nearly equal pieces of `count` things.
inline Span PieceOf(int64_t count, int64_t part, int64_t parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

enum class Dependency {
  /// On the partitions whose slots overlap its own: one, a group, or the head of its group.
  kNearby,
  /// On the one parcel of every partition.
  kAllGather,
  /// On its own parcel from every partition.
  kShuffle,
};

struct Edge {
  int stage = 0;
  Dependency dependency = Dependency::kNearby;
};

/// One parcel, or for a shuffle one for each partition that reads it.
using Output = std::vector<Parcel>;

/// A morsel that a task is to scan.
struct Dealt {
  int64_t morsel = 0;
  /// Whether it came in one stretch with the one before. Stretches are the same in every run of the
  /// task, though their order is not.
  bool follows = false;
};

/// One partition of a stage, while it runs.
class Task {
 public:
  virtual ~Task() = default;

  /// The next of the stage's `total` morsels that this partition scans: its own piece, and then
  /// what others have not reached. Threads may call it together.
  virtual arrow::Result<std::optional<Dealt>> NextMorsel(int64_t total) = 0;

  int partition = 0;
  int partitions = 0;
  /// By edge, then by the partition that sent it.
  std::vector<std::vector<Parcel>> inputs;
  Store* store = nullptr;
};

struct Stage {
  std::string name;
  std::string detail;
  /// Partition `p` stands for this many slots, and belongs to the first: `p * stride`.
  int stride = 1;
  std::vector<Edge> inputs;
  /// Given the same inputs and morsels, it must send the same rows to the same partitions. What it
  /// leaves in its rank's memory is there for the later tasks of its slot that depend on it.
  std::function<arrow::Result<Output>(Task&)> run;
  /// If not empty, why a lost partition cannot be computed again.
  std::string unrepeatable;
};

/// A flag for each partition of each stage.
using TaskSet = std::vector<std::vector<bool>>;

/// Stages, each after those that it depends on.
class Lineage {
 public:
  explicit Lineage(int slots) : slots_(slots) {}

  /// Returns its number.
  int Add(Stage stage);

  int slots() const { return slots_; }
  int size() const { return static_cast<int>(stages_.size()); }
  const Stage& operator[](int stage) const { return stages_[stage]; }
  int PartitionsAt(int stride) const { return (slots_ + stride - 1) / stride; }
  int partitions(int stage) const { return PartitionsAt(stages_[stage].stride); }

  /// The partitions of stage `other` that a dependency connects with one of `stage`.
  Span Linked(int stage, int partition, Dependency dependency, int other) const;

  TaskSet AllTasks(bool flag) const;
  /// The tasks that must run for the last stage to be complete, if only those `held` remain.
  TaskSet Missing(const TaskSet& held) const;

  /// Without tasks.
  std::vector<StageReport> Describe() const;

 private:
  int slots_;
  std::vector<Stage> stages_;
};

/// The output of a task that has only these bytes to give.
arrow::Result<Output> OutputOf(std::string_view bytes);
/// The bytes of each blob, in order.
arrow::Result<std::vector<BufferPtr>> LoadAll(const std::vector<Parcel>& parcels);
/// All of them, joined.
arrow::Result<std::string> LoadJoined(const std::vector<Parcel>& parcels);

}  // namespace quire::cluster
