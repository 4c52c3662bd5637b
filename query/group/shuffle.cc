#include "query/group/shuffle.h"

#include <algorithm>
#include <ranges>

#include <arrow/buffer.h>

namespace quire::query {
namespace {

/// One key in this many is sampled, with all of its rows.
constexpr uint64_t kSampledKeyShare = 1024;
/// Looking a row up costs about as much as sending a few.
constexpr int64_t kMaxSentRowsPerGroup = 3;

/// What comes before the cells of a packet.
int64_t HeadWords(int64_t groups) { return (kGroupPartitions + groups + 1) / 2; }

}  // namespace

bool GroupSender::Repeat(const Keys& keys) {
  const std::scoped_lock lock(mutex_);
#pragma GCC unroll 8
  for (const uint64_t hash : keys.hashes) {
    if (hash % kSampledKeyShare != 0) [[likely]]
      continue;
    sampled_hashes_.insert(hash);
    ++sampled_rows_;
  }
  return sampled_rows_ > kMaxSentRowsPerGroup * std::ssize(sampled_hashes_);
}

Partitioning GroupSender::Arrange(const Keys& keys) const {
  const std::vector<int>& hashed = shuffle_.hashed_keys;
  // A join may name a key twice.
  const bool by_all =
      std::ranges::equal(hashed, std::views::iota(0, static_cast<int>(keys.columns.size())));
  Vector<uint64_t> of_some(by_all ? 0 : keys.rows(), 0);
  for (size_t i = 0; !by_all && i < hashed.size(); ++i)
    keys.columns[hashed[i]].Hash(of_some.data());
  Vector<uint32_t> partitions(keys.rows());
  std::ranges::transform(by_all ? keys.hashes : of_some, keys.hashes, partitions.begin(),
                         [receivers = shuffle_.receivers](uint64_t route, uint64_t hash) {
                           return Partitioning::Across(route, receivers) * kGroupPartitions +
                                  Partitioning::Of(hash, kGroupPartitions);
                         });
  return {partitions, shuffle_.receivers * kGroupPartitions};
}

arrow::Status GroupSender::Send(const Keys& keys, const States& states, Positions ids) const {
  std::vector<ArrayPtr> results(aggregates_);
  for (int i = 0; i < aggregates_; ++i)
    ARROW_RETURN_NOT_OK(states.Finish(i, ids).Value(&results[i]));
  ARROW_ASSIGN_OR_RAISE(const auto aggregates, Cells::Make(results));
  std::vector<Cells::Packer> columns;
  for (const auto* list : {&keys.columns, &aggregates}) {
    for (const Cells& column : *list) columns.emplace_back(column);
  }
  const Partitioning arranged = Arrange(keys);
  for (int to = 0; to < shuffle_.receivers; ++to) {
    const uint32_t* starts = &arranged.starts[static_cast<size_t>(to) * kGroupPartitions];
    const Positions rows =
        Positions(arranged.rows).subspan(starts[0], starts[kGroupPartitions] - starts[0]);
    if (rows.empty()) continue;
    int64_t words = HeadWords(std::ssize(rows));
    for (const Cells::Packer& column : columns) words += column.Words(rows);
    ARROW_ASSIGN_OR_RAISE(format::BufferPtr packet, format::Allocate(words * sizeof(uint64_t)));
    auto* head = packet->mutable_data_as<uint32_t>();
    for (int p = 1; p <= kGroupPartitions; ++p) *head++ = starts[p] - starts[0];
    for (const uint32_t row : rows) *head++ = static_cast<uint32_t>(keys.hashes[row]);
    if (rows.size() % 2 != 0) *head = 0;
    uint64_t* out = packet->mutable_data_as<uint64_t>() + HeadWords(std::ssize(rows));
    for (const Cells::Packer& column : columns) out = column.Pack(rows, out);
    ARROW_RETURN_NOT_OK(shuffle_.send(to, std::move(packet)));
  }
  return arrow::Status::OK();
}

int64_t GroupsIn(const arrow::Buffer& packet) {
  return packet.data_as<uint32_t>()[kGroupPartitions - 1];
}

arrow::Result<Unpacked> Unpack(const arrow::Buffer& packet, const std::vector<TypePtr>& key_types,
                               const std::vector<States::Spec>& specs, int64_t first, int64_t end) {
  const int64_t groups = GroupsIn(packet);
  const auto* ends = packet.data_as<uint32_t>();
  const uint32_t* hashes = ends + kGroupPartitions;
  const uint64_t* in = packet.data_as<uint64_t>() + HeadWords(groups);
  const int64_t begin = first == 0 ? 0 : ends[first - 1];
  const int64_t count = ends[end - 1] - begin;
  Unpacked some{Keys({}, 0)};
  some.keys.hashes.resize(count);
  std::copy_n(hashes + begin, count, some.keys.hashes.data());
  for (const TypePtr& type : key_types) {
    some.keys.columns.push_back(Cells::Unpack(type, groups, begin, count, in));
  }
  for (const States::Spec& spec : specs) {
    const Cells results = Cells::Unpack(spec.argument, groups, begin, count, in);
    ARROW_ASSIGN_OR_RAISE(some.aggregates.emplace_back(), results.ToArray(Range(0, count)));
  }
  return some;
}

}  // namespace quire::query
