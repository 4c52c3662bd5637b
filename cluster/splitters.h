#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "cluster/lineage.h"

/// How MilliSort divides the keys among partitions. Keys compare as bytes, and no two are equal:
/// each ends with where it came from.
namespace quire::cluster {

/// The key at a position of a sorted run. It need last only until the next call.
using KeyAt = std::function<std::string_view(int64_t position)>;

/// A key of a sorted run, which stands for the `weight` keys around it.
struct Sample {
  int64_t position = 0;
  int64_t weight = 0;
};

/// Evenly spaced in a run of `count` keys: one for each partition, and at least 64.
std::vector<Sample> Samples(int64_t count, const Task& task);
void AppendPivot(std::string& pivots, std::string_view key, int64_t weight);
/// The pivots of all `Samples`.
arrow::Result<Output> SamplePivots(int64_t count, const Task& task, const KeyAt& key_at);

/// Adds the stages that turn the pivots which stage `sampled` gives into splitters. A stage of the
/// same stride gets those by the edge returned.
Edge AddSplitters(Lineage& lineage, int sampled, int group_size);

/// The last key of each partition but the last.
class Splitters {
 public:
  static arrow::Result<Splitters> Load(const std::vector<Parcel>& parcels);

  int PartitionOf(std::string_view key) const;
  /// The piece of a sorted run for each of `partitions`.
  std::vector<Span> Cut(int64_t count, int partitions, const KeyAt& key_at) const;

 private:
  std::vector<BufferPtr> buffers_;
  std::vector<std::string_view> keys_;
};

}  // namespace quire::cluster
