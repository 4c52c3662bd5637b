// One partition in each group is a pivot sorter, and merges its group's pivots. If there are
// several they sort those among themselves, by splitters that they find in the same way. With each
// piece of that shuffle goes the weight that lies before it in its sender, and the sender's whole
// weight. Their sums tell a sorter where its pivots lie among all, and so which of them are
// splitters.

#include "cluster/splitters.h"

#include <algorithm>
#include <ranges>

#include <arrow/buffer.h>

#include "encoding/ordering.h"
#include "format/bytes.h"

namespace quire::cluster {
namespace {

constexpr int64_t kMinPivots = 64;

struct Pivot {
  std::string_view key;
  int64_t weight = 0;
};

/// Pivots in order, and where they lie among all.
struct Pivots {
  std::vector<BufferPtr> buffers;
  std::vector<Pivot> list;
  int64_t weight_before = 0;
  int64_t total_weight = 0;

  int64_t size() const { return std::ssize(list); }
  KeyAt keys() const {
    return [this](int64_t i) { return list[i].key; };
  }
};

/// Where the weights come from: the pivots themselves, or two numbers in front of each parcel's.
enum class Weights { kOwn, kInFront };

arrow::Result<Pivots> LoadPivots(const std::vector<Parcel>& parcels, Weights weights) {
  Pivots pivots;
  ARROW_ASSIGN_OR_RAISE(pivots.buffers, LoadAll(parcels));
  for (const BufferPtr& buffer : pivots.buffers) {
    format::ByteReader in(buffer->span_as<uint8_t>());
    if (weights == Weights::kInFront) {
      pivots.weight_before += in.Varint();
      pivots.total_weight += in.Varint();
    }
    while (!in.rest().empty()) {
      const auto weight = static_cast<int64_t>(in.Varint());
      pivots.list.push_back({format::AsText(in.Bytes(in.Varint())), weight});
      if (weights == Weights::kOwn) pivots.total_weight += weight;
    }
  }
  return pivots;
}

arrow::Result<Pivots> MergePivots(const std::vector<Parcel>& parcels, Weights weights) {
  ARROW_ASSIGN_OR_RAISE(Pivots pivots, LoadPivots(parcels, weights));
  std::vector<std::string_view> keys(pivots.list.size());
  std::ranges::transform(pivots.list, keys.begin(), &Pivot::key);
  ARROW_ASSIGN_OR_RAISE(const auto order, encoding::Ordering::OfStrings(keys));
  const std::vector<Pivot> unordered = pivots.list;
  for (int64_t i = 0; i < order.size(); ++i) pivots.list[i] = unordered[order.index(i)];
  return pivots;
}

arrow::Result<Output> MergeGroup(const Task& task) {
  ARROW_ASSIGN_OR_RAISE(const Pivots pivots, MergePivots(task.inputs[0], Weights::kOwn));
  std::string merged;
  for (const auto& [key, weight] : pivots.list) AppendPivot(merged, key, weight);
  return OutputOf(merged);
}

arrow::Result<Output> SampleGroup(const Task& task) {
  ARROW_ASSIGN_OR_RAISE(const Pivots pivots, LoadPivots(task.inputs[0], Weights::kOwn));
  return SamplePivots(pivots.size(), task, pivots.keys());
}

arrow::Result<Output> CutGroup(const Task& task) {
  ARROW_ASSIGN_OR_RAISE(const Pivots pivots, LoadPivots(task.inputs[0], Weights::kOwn));
  ARROW_ASSIGN_OR_RAISE(const Splitters splitters, Splitters::Load(task.inputs[1]));
  Output output;
  int64_t weight_before = 0;
  for (const Span piece : splitters.Cut(pivots.size(), task.partitions, pivots.keys())) {
    std::string bytes;
    format::PutVarint(bytes, weight_before);
    format::PutVarint(bytes, pivots.total_weight);
    for (const auto& [key, weight] : std::span(pivots.list).subspan(piece.begin, piece.size())) {
      AppendPivot(bytes, key, weight);
      weight_before += weight;
    }
    ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, ToBuffer(bytes));
    output.push_back({Blob(std::move(buffer))});
  }
  return output;
}

/// The pivots at which the weight so far reaches a multiple of one partition's share.
arrow::Result<Output> PickSplitters(const Task& task, Weights weights, int partitions) {
  ARROW_ASSIGN_OR_RAISE(const Pivots pivots, MergePivots(task.inputs[0], weights));
  const auto shares_in = [&](int64_t weight) {
    return std::min<int64_t>(weight * partitions / pivots.total_weight, partitions - 1);
  };
  std::string splitters;
  int64_t before = pivots.weight_before;
  for (const auto& [key, weight] : pivots.list) {
    const int64_t reached = shares_in(before + weight) - shares_in(before);
    for (int64_t i = 0; i < reached; ++i) AppendPivot(splitters, key, 0);
    before += weight;
  }
  return OutputOf(splitters);
}

arrow::Result<Output> JoinSplitters(const Task& task) {
  ARROW_ASSIGN_OR_RAISE(const std::string splitters, LoadJoined(task.inputs[0]));
  return OutputOf(splitters);
}

}  // namespace

std::vector<Sample> Samples(int64_t count, const Task& task) {
  std::vector<Sample> samples(std::min(count, std::max<int64_t>(kMinPivots, task.partitions)));
  for (int64_t i = 0; i < std::ssize(samples); ++i) {
    const Span gap = PieceOf(count, i, std::ssize(samples));
    // Partitions take different places in their gaps, or the pivots of like runs would bunch.
    const int64_t offset = gap.size() * (2 * task.partition + 1) / (2 * task.partitions);
    samples[i] = {gap.begin + offset, gap.size()};
  }
  return samples;
}

void AppendPivot(std::string& pivots, std::string_view key, int64_t weight) {
  format::PutVarint(pivots, weight);
  format::PutVarint(pivots, key.size());
  pivots += key;
}

arrow::Result<Output> SamplePivots(int64_t count, const Task& task, const KeyAt& key_at) {
  std::string pivots;
  for (const auto [position, weight] : Samples(count, task)) {
    AppendPivot(pivots, key_at(position), weight);
  }
  return OutputOf(pivots);
}

Edge AddSplitters(Lineage& lineage, int sampled, int group_size) {
  const int stride = lineage[sampled].stride * group_size;
  const auto add = [&](const char* name, std::vector<Edge> inputs,
                       std::function<arrow::Result<Output>(Task&)> run) {
    return lineage.Add({name, "", stride, std::move(inputs), std::move(run)});
  };
  const auto pick = [partitions = lineage.partitions(sampled)](Weights weights) {
    return [=](const Task& task) { return PickSplitters(task, weights, partitions); };
  };
  if (lineage.PartitionsAt(stride) == 1) {
    return {add("pick-splitters", {{sampled}}, pick(Weights::kOwn))};
  }
  const int merged = add("merge-pivots", {{sampled}}, MergeGroup);
  const Edge inner =
      AddSplitters(lineage, add("sample-pivots", {{merged}}, SampleGroup), group_size);
  const int cut = add("cut-pivots", {{merged}, inner}, CutGroup);
  const int picked = add("pick-splitters", {{cut, Dependency::kShuffle}}, pick(Weights::kInFront));
  return {add("join-splitters", {{picked, Dependency::kAllGather}}, JoinSplitters)};
}

arrow::Result<Splitters> Splitters::Load(const std::vector<Parcel>& parcels) {
  ARROW_ASSIGN_OR_RAISE(Pivots pivots, LoadPivots(parcels, Weights::kOwn));
  Splitters splitters;
  splitters.buffers_ = std::move(pivots.buffers);
  for (const Pivot& pivot : pivots.list) splitters.keys_.push_back(pivot.key);
  return splitters;
}

int Splitters::PartitionOf(std::string_view key) const {
  return std::ranges::lower_bound(keys_, key) - keys_.begin();
}

std::vector<Span> Splitters::Cut(int64_t count, int partitions, const KeyAt& key_at) const {
  std::vector<Span> pieces;
  int64_t begin = 0;
  for (const std::string_view splitter : keys_) {
    const auto rest = std::views::iota(begin, count);
    const auto is_before = [&](int64_t position) { return key_at(position) <= splitter; };
    const int64_t end =
        begin + static_cast<int64_t>(std::ranges::partition_point(rest, is_before) - rest.begin());
    pieces.push_back({std::exchange(begin, end), end});
  }
  // Without any keys there are no splitters either.
  pieces.resize(partitions, {begin, count});
  return pieces;
}

}  // namespace quire::cluster
