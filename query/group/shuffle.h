#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <unordered_set>
#include <vector>

#include <arrow/result.h>

#include "query/group/fold.h"
#include "query/key_table.h"

/// Groups on their way to another process of the same build. They travel as the shared tables of a
/// `Grouper` take them, hashed and arranged by partition, so that only the receiver looks them up.
///
///     a packet    in 32 bits each: where each partition ends, and the low half of each hash; then,
///                 on whole words, `Cells::Packer` of each key and of each aggregate
namespace quire::query {

/// How many shared tables a `Grouper` has at most.
inline constexpr int kGroupPartitions = 64;

/// Where a grouping sends its groups, in place of giving them as rows.
struct GroupShuffle {
  /// The keys, by position, whose hash picks the receiver as `Partitioning::Across` does.
  std::vector<int> hashed_keys;
  int receivers = 1;
  /// Threads call it together.
  std::function<arrow::Status(int receiver, format::BufferPtr packet)> send;
};

/// Threads may share it.
class GroupSender {
 public:
  GroupSender(GroupShuffle shuffle, int aggregates)
      : shuffle_(std::move(shuffle)), aggregates_(aggregates) {}

  /// Counts these among the keys seen, and says whether those repeat often enough to be worth
  /// merging before they are sent.
  bool Repeat(const Keys& keys);
  /// Row `i` of `keys` brings group `ids[i]` of `states`.
  arrow::Status Send(const Keys& keys, const States& states, Positions ids) const;

 private:
  Partitioning Arrange(const Keys& keys) const;

  const GroupShuffle shuffle_;
  const int aggregates_;
  std::mutex mutex_;
  std::unordered_set<uint64_t> sampled_hashes_;
  int64_t sampled_rows_ = 0;
};

/// Some groups of a packet, which must outlive them. Their hashes have only the half that tables
/// use.
struct Unpacked {
  Keys keys;
  std::vector<ArrayPtr> aggregates;
};

int64_t GroupsIn(const arrow::Buffer& packet);
/// Those in the partitions from `first` up to `end`. `specs` fold the sender's aggregates again.
arrow::Result<Unpacked> Unpack(const arrow::Buffer& packet, const std::vector<TypePtr>& key_types,
                               const std::vector<States::Spec>& specs, int64_t first, int64_t end);

}  // namespace quire::query
