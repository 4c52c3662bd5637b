#include "cluster/lineage.h"

#include <algorithm>

#include <arrow/buffer.h>

namespace quire::cluster {

int Lineage::Add(Stage stage) {
  stage.stride = std::min(stage.stride, slots_);
  stages_.push_back(std::move(stage));
  return size() - 1;
}

Span Lineage::Linked(int stage, int partition, Dependency dependency, int other) const {
  if (dependency != Dependency::kNearby) return {0, partitions(other)};
  const int stride = stages_[stage].stride;
  const int last_slot = std::min(slots_, (partition + 1) * stride) - 1;
  return {partition * stride / stages_[other].stride, last_slot / stages_[other].stride + 1};
}

TaskSet Lineage::AllTasks(bool flag) const {
  TaskSet tasks;
  for (int stage = 0; stage < size(); ++stage) tasks.emplace_back(partitions(stage), flag);
  return tasks;
}

TaskSet Lineage::Missing(const TaskSet& held) const {
  TaskSet missing = AllTasks(false);
  missing.back() = held.back();
  missing.back().flip();
  for (int stage = size() - 1; stage >= 0; --stage) {
    for (int partition = 0; partition < partitions(stage); ++partition) {
      if (!missing[stage][partition]) continue;
      for (const auto [from, dependency] : stages_[stage].inputs) {
        const Span senders = Linked(stage, partition, dependency, from);
        for (int64_t p = senders.begin; p < senders.end; ++p) missing[from][p] = !held[from][p];
      }
    }
  }
  return missing;
}

std::vector<StageReport> Lineage::Describe() const {
  std::vector<StageReport> reports;
  for (const Stage& stage : stages_) {
    reports.push_back({stage.name, stage.detail, PartitionsAt(stage.stride)});
    for (const auto [from, dependency] : stage.inputs) {
      const int stride = stages_[from].stride;
      const char* name = dependency == Dependency::kShuffle          ? "shuffle"
                         : stride < slots_ && stage.stride == slots_ ? "gather"
                         : stride == slots_ && stage.stride < slots_ ? "broadcast"
                         : dependency == Dependency::kAllGather      ? "all-gather"
                         : stride < stage.stride                     ? "gather"
                         : stride > stage.stride                     ? "broadcast"
                                                                     : "narrow";
      reports.back().inputs.push_back({from, name});
    }
  }
  return reports;
}

arrow::Result<Output> OutputOf(std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, ToBuffer(bytes));
  return Output{{Blob(std::move(buffer))}};
}

arrow::Result<std::vector<BufferPtr>> LoadAll(const std::vector<Parcel>& parcels) {
  std::vector<BufferPtr> buffers;
  for (const Parcel& parcel : parcels) {
    for (const Blob& blob : parcel) {
      ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), blob.Load());
    }
  }
  return buffers;
}

arrow::Result<std::string> LoadJoined(const std::vector<Parcel>& parcels) {
  ARROW_ASSIGN_OR_RAISE(const auto buffers, LoadAll(parcels));
  std::string joined;
  for (const BufferPtr& buffer : buffers) joined += std::string_view(*buffer);
  return joined;
}

}  // namespace quire::cluster
