#include "writer/column_groups.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/numbers.h"
#include "encoding/value_table.h"
#include "format/limits.h"
#include "format/parallel.h"

namespace quire::writer {
namespace {

/// The sample takes this share of the rows, up to a bound, and so a few percent of the writing.
constexpr int64_t kRowsPerSample = 16;
constexpr int64_t kMaxSampleRows = 8192;
/// A smaller row group gives too small a sample.
constexpr int64_t kMinRows = 1024 * kRowsPerSample;
/// Each combination should recur this often, or the tables eat the saving.
constexpr int64_t kMinRepeats = 12;
/// A member is read through a table, which only a clear saving makes up for.
constexpr double kMinSavedBits = 2;
constexpr double kMinSavedShare = 0.5;
/// A leaf is tried against this many groups, those nearest to it in the schema.
constexpr size_t kGroupsTried = 12;

double MostDistinct(int64_t rows) {
  return static_cast<double>(std::min(format::kMaxCombinations, rows / kMinRepeats));
}

/// The sampled rows of a leaf, or of several, with equal values numbered alike.
struct Sample {
  std::vector<int> leaves;
  std::vector<uint32_t> ids;
  /// For one leaf: the sampled rows, with equal values together.
  std::vector<uint32_t> by_value;
  /// Estimates for all rows.
  double distinct = 0;
  double bits = 0;
};

/// Estimates from how many `times` each value occurs, with Chao's guess at those that were missed.
void Estimate(std::span<const uint32_t> times, Sample& sample) {
  const auto once = static_cast<double>(std::ranges::count(times, 1));
  const auto twice = static_cast<double>(std::ranges::count(times, 2));
  sample.distinct = static_cast<double>(times.size()) + once * once / (2 * (twice + 1));
  sample.bits = std::log2(sample.distinct);
}

Sample Number(const std::vector<uint64_t>& keys) {
  Sample sample{.ids = std::vector<uint32_t>(keys.size())};
  encoding::ValueTable table;
  table.Add({{format::Physical::kUnsigned, 8},
             std::ssize(keys),
             reinterpret_cast<const uint8_t*>(keys.data())},
            sample.ids.data());
  std::vector<uint32_t> times(table.size());
  for (const uint32_t id : sample.ids) ++times[id];
  Estimate(times, sample);
  sample.by_value.resize(keys.size());
  std::exclusive_scan(times.begin(), times.end(), times.begin(), 0);
  for (uint32_t row = 0; row < keys.size(); ++row) sample.by_value[times[sample.ids[row]]++] = row;
  return sample;
}

/// Stands for a value, or for NULL, in a sample. A collision only spoils a guess.
uint64_t KeyAt(const format::ValuesView& values, int64_t index, bool is_valid) {
  if (!is_valid) return 0x9e3779b97f4a7c15;
  if (values.type.is_bytes())
    return XXH3_64bits(values.bytes(index).data(), values.bytes(index).size());
  uint64_t bits = 0;
  std::memcpy(&bits, values.data + index * values.type.width, values.type.width);
  return bits;
}

/// Appends the keys of `count` scattered rows, and counts those whose next row differs.
void SampleBlocklet(const format::LeafData& data, int64_t count, std::vector<uint64_t>& keys,
                    int64_t& changes) {
  const format::ValuesView values = data.values.view();
  const uint8_t* validity = data.definition ? data.definition->data() : nullptr;
  const auto is_valid = [&](int64_t row) {
    return validity == nullptr || arrow::bit_util::GetBit(validity, row);
  };
  const int64_t spacing = (data.rows - 1) / std::max<int64_t>(count, 1);
  for (int64_t i = 0, row = 0, value = 0; i < count && spacing > 0; ++i) {
    const int64_t next = i * spacing + (i * i * 0x9e3779b1 >> 8) % spacing;
    value += validity ? arrow::internal::CountSetBits(validity, row, next - row) : next - row;
    row = next;
    keys.push_back(KeyAt(values, value, is_valid(row)));
    changes += keys.back() != KeyAt(values, value + (is_valid(row) ? 1 : 0), is_valid(row + 1));
  }
}

/// Nothing for a leaf that is cheap by itself, or has too many values.
std::optional<Sample> SampleLeaf(LeafBlocklets blocklets, int64_t rows) {
  std::vector<uint64_t> keys;
  int64_t changes = 0;
  for (const format::LeafData& data : blocklets) {
    SampleBlocklet(data, data.rows * std::min(kMaxSampleRows, rows / kRowsPerSample) / rows, keys,
                   changes);
  }
  if (keys.empty()) return std::nullopt;
  Sample sample = Number(keys);
  if (sample.distinct > MostDistinct(rows)) return std::nullopt;
  // A run costs its code and about a byte for its length.
  sample.bits = std::min(sample.bits, (sample.bits + 8) * changes / std::ssize(keys));
  const format::Values& middle = blocklets[blocklets.size() / 2].values;
  if (middle.type.is_number() && middle.count > 0) {
    sample.bits = std::min(sample.bits, encoding::EstimateNumberBits(middle.view()));
  }
  if (sample.bits < kMinSavedBits) return std::nullopt;
  return sample;
}

/// Among the rows of one value of `leaf`, the group's own numbers tell the combinations apart.
Sample Join(const Sample& group, const Sample& leaf) {
  struct LastSeen {
    uint32_t leaf_id = UINT32_MAX;
    uint32_t joined_id = 0;
  };
  std::vector<LastSeen> by_group_id(group.ids.size());
  std::vector<uint32_t> times(group.ids.size());
  Sample joined{.ids = std::vector<uint32_t>(group.ids.size())};
  uint32_t distinct = 0;
  for (const uint32_t row : leaf.by_value) {
    LastSeen& seen = by_group_id[group.ids[row]];
    const uint32_t is_new = seen.leaf_id != leaf.ids[row] ? 1 : 0;
    seen = {leaf.ids[row], seen.joined_id + is_new * (distinct - seen.joined_id)};
    distinct += is_new;
    ++times[joined.ids[row] = seen.joined_id];
  }
  Estimate(std::span(times).first(distinct), joined);
  joined.leaves = group.leaves;
  joined.leaves.push_back(leaf.leaves[0]);
  return joined;
}

/// Adds `leaf` to the group with which it saves most, if any, and returns which.
std::optional<size_t> TryToJoin(const Sample& leaf, int64_t rows, std::span<Sample> groups) {
  std::optional<Sample> best;
  size_t best_at = 0;
  double best_saving = 0;
  for (size_t at = 0; at < groups.size(); ++at) {
    Sample joined = Join(groups[at], leaf);
    const double saving = groups[at].bits + leaf.bits - joined.bits;
    const double least = kMinSavedShare * std::min(groups[at].bits, leaf.bits);
    if (joined.distinct > MostDistinct(rows) ||
        saving < std::max({kMinSavedBits, least, best_saving})) {
      continue;
    }
    best = std::move(joined);
    best_at = at;
    best_saving = saving;
  }
  if (!best) return std::nullopt;
  groups[best_at] = *std::move(best);
  return best_at;
}

std::span<Sample> Recent(std::span<Sample> groups) {
  return groups.last(std::min(groups.size(), kGroupsTried));
}

/// Adds `leaf` to a recent group, which then is the latest, or starts a group with it.
void Place(Sample leaf, int64_t rows, std::vector<Sample>& groups) {
  const auto recent = Recent(groups);
  const std::optional<size_t> at = TryToJoin(leaf, rows, recent);
  if (!at) return groups.push_back(std::move(leaf));
  const auto from_joined = recent.subspan(*at);
  std::ranges::rotate(from_joined, from_joined.begin() + 1);
}

/// Leaves that are still alone may depend on one that came after them. Returns the true groups.
std::vector<Sample> PlaceLeftovers(std::vector<Sample> all, int64_t rows) {
  std::vector<Sample> groups;
  for (Sample& sample : all | std::views::reverse) {
    if (sample.leaves.size() > 1) {
      groups.push_back(std::move(sample));
    } else {
      TryToJoin(sample, rows, Recent(groups));
    }
  }
  return groups;
}

}  // namespace

arrow::Result<std::vector<std::vector<int>>> GuessColumnGroups(
    std::span<const LeafBlocklets> leaves, int64_t rows) {
  std::vector<std::vector<int>> found;
  if (leaves.size() < 2 || rows < kMinRows) return found;
  std::vector<std::optional<Sample>> samples(leaves.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(leaves), [&](int64_t i) {
    samples[i] = SampleLeaf(leaves[i], rows);
    if (samples[i]) samples[i]->leaves = {static_cast<int>(i)};
    return arrow::Status::OK();
  }));
  std::vector<Sample> groups;
  for (std::optional<Sample>& sample : samples) {
    if (sample) Place(*std::move(sample), rows, groups);
  }
  for (Sample& group : PlaceLeftovers(std::move(groups), rows))
    found.push_back(std::move(group.leaves));
  return found;
}

}  // namespace quire::writer
