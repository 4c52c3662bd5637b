#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "query/budget.h"
#include "query/group/group_table.h"
#include "query/group/shuffle.h"
#include "query/group/stretches.h"

namespace quire::query {

/// Aggregates the chunks of several threads. Rows go by the cheapest way that their keys allow:
///
/// 1. into a thread's `Grid`, which is emptied into the next two when the dictionaries change;
/// 2. into a thread's hash table, while that is small enough for its cache;
/// 3. into shared hash tables, one for each partition of the hashes. Rows wait until there are
///    many, so that a table is brought into the cache once for all of them.
///
/// Runs of equal keys, as in a sorted file, are looked up once and folded whole. If a key rises
/// through the chunks, or one grid takes all rows, the groups are never hashed.
class Grouper {
 public:
  /// `expected_chunks` says how much work a large array would be spread over.
  Grouper(std::vector<TypePtr> key_types, std::vector<States::Spec> specs, int workers,
          int64_t expected_chunks, Budget& budget);
  ~Grouper();

  /// `arguments` has one array for each spec, null for `kCountRows`. One thread at a time uses each
  /// number of `worker`.
  arrow::Status Add(int worker, int64_t rows, std::vector<ArrayPtr> keys,
                    const std::vector<ArrayPtr>& arguments);

  /// Adds the groups that another grouper has sent, whose aggregates its specs fold again.
  arrow::Status AddPacket(format::BufferPtr packet);

  /// From now on it sends all groups away, some of them in several parts, and finishes with none.
  void SendTo(GroupShuffle shuffle);

  /// Every group, in one table each. With no keys there is one group, even of no rows. The grouper
  /// must outlive the tables.
  arrow::Result<std::vector<std::unique_ptr<GroupTable>>> Finish();

 private:
  struct Worker;
  struct Waiting;
  struct GridStates;
  struct Partition {
    std::mutex mutex;
    std::unique_ptr<GroupTable> table;
  };

  std::unique_ptr<GroupTable> NewTable() const;
  arrow::Result<std::vector<Operand>> Operands(const std::vector<ArrayPtr>& arguments) const;

  /// Adds what belongs to the partitions from `first` up to `end`.
  arrow::Status AddTo(GroupTable& table, const arrow::Buffer& packet, int64_t first,
                      int64_t end) const;

  /// False unless the key rises through values that no other chunk has risen through.
  arrow::Result<bool> AddAscending(Worker& worker, const ArrayPtr& key, const uint32_t* run_starts,
                                   const std::vector<ArrayPtr>& arguments);
  /// Null if the keys do not fit a grid.
  arrow::Result<GridStates*> GridFor(Worker& worker, const std::vector<ArrayPtr>& keys);
  arrow::Status EmptyGrid(Worker& worker, GridStates grid);
  /// Holds a large grid for a while, so that those of other threads for the same dictionaries are
  /// added to it slot by slot, and each key is hashed only once.
  arrow::Status Park(GridStates grid);
  arrow::Status ShareGrid(const GridStates& grid);
  arrow::Status EmptyTable(Worker& worker);
  arrow::Status ShareTable(const GroupTable& table);
  arrow::Status AddShared(const Keys& keys, const std::vector<ArrayPtr>& key_arrays,
                          const std::vector<ArrayPtr>& arguments);
  /// Row `i` of `keys` brings group `ids[i]` of `states`.
  arrow::Status MergeShared(const Keys& keys, const States& states, Positions ids);
  /// Whether groups with these keys are better sent as they are than merged first.
  bool SendsNow(const Keys& keys);
  /// `size_bytes` is what it keeps alive beside its keys.
  arrow::Status Queue(std::unique_ptr<Waiting> more, int64_t size_bytes);
  /// Fills this many shared tables, a power of two, from as many stretches of the partitions.
  arrow::Status Deliver(std::span<const std::unique_ptr<Waiting>> all, int64_t tables);
  arrow::Result<std::vector<std::unique_ptr<GroupTable>>> FinishShared();
  arrow::Result<std::vector<std::unique_ptr<GroupTable>>> FinishGrid(const GridStates& grid) const;
  arrow::Result<std::vector<std::unique_ptr<GroupTable>>> FinishTables();

  const std::vector<TypePtr> key_types_;
  const std::vector<States::Spec> specs_;
  Budget& budget_;
  int64_t chunks_per_grid_;
  int64_t max_grid_slots_;
  int64_t max_waiting_bytes_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<Partition> partitions_;
  std::mutex queueing_;
  std::vector<std::unique_ptr<Waiting>> waiting_;
  int64_t waiting_bytes_ = 0;
  /// Rows that have gone into the shared tables, and the groups that they made there.
  std::atomic<int64_t> delivered_rows_ = 0;
  std::atomic<int64_t> shared_groups_ = 0;
  Reservation lent_memory_;
  Stretches stretches_;
  std::mutex parking_;
  std::vector<GridStates> parked_;
  std::optional<GroupSender> sender_;
};

}  // namespace quire::query
