#include "writer/column_groups.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/numbers.h"
#include "encoding/value_table.h"
#include "format/limits.h"
#include "format/parallel.h"

namespace quire::writer {
namespace {

constexpr int64_t kSampleRows = 8192;
/// In a smaller row group the sample would cost more than a few percent of the writing.
constexpr int64_t kMinRows = 4 * kSampleRows;
/// Each combination should recur this often, or the tables eat the saving.
constexpr int64_t kMinRepeats = 16;
/// A member is read through a table, which only a clear saving makes up for.
constexpr double kMinSavedBits = 2;
constexpr double kMinSavedShare = 0.5;
/// A leaf is tried against this many groups, those nearest to it in the schema.
constexpr size_t kGroupsTried = 12;

/// The sampled rows of a leaf, or of several, with equal values numbered alike.
struct Sample {
  std::vector<int> leaves;
  std::vector<uint32_t> ids;
  /// Estimates for all rows.
  double distinct = 0;
  double bits = 0;
};

/// Numbers the keys, and adds Chao's estimate of how many values the sample missed.
Sample Number(const std::vector<uint64_t>& keys) {
  Sample sample{.ids = std::vector<uint32_t>(keys.size())};
  encoding::ValueTable table;
  table.Add({{format::Physical::kUnsigned, 8},
             std::ssize(keys),
             reinterpret_cast<const uint8_t*>(keys.data())},
            sample.ids.data());
  std::vector<int> times(table.size());
  for (const uint32_t id : sample.ids) ++times[id];
  const auto once = static_cast<double>(std::ranges::count(times, 1));
  const auto twice = static_cast<double>(std::ranges::count(times, 2));
  sample.distinct = static_cast<double>(table.size()) + once * once / (2 * (twice + 1));
  sample.bits = std::ceil(std::log2(sample.distinct));
  return sample;
}

/// Stands for a value, or for NULL, in a sample. A collision only spoils a guess.
uint64_t KeyAt(const format::ValuesView& values, int64_t index, bool is_valid) {
  if (!is_valid) return 0x9e3779b97f4a7c15;
  if (values.type.is_bytes()) return std::hash<std::string_view>()(values.bytes(index));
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
    SampleBlocklet(data, data.rows * kSampleRows / rows, keys, changes);
  }
  if (keys.empty()) return std::nullopt;
  Sample sample = Number(keys);
  if (sample.distinct > static_cast<double>(MostCombinations(rows))) return std::nullopt;
  // A run costs its code and about a byte for its length.
  sample.bits = std::min(sample.bits, (sample.bits + 8) * changes / std::ssize(keys));
  const format::Values& middle = blocklets[blocklets.size() / 2].values;
  if (middle.type.is_number() && middle.count > 0) {
    sample.bits = std::min(sample.bits, encoding::EstimateNumberBits(middle.view()));
  }
  if (sample.bits < kMinSavedBits) return std::nullopt;
  return sample;
}

Sample Join(const Sample& group, const Sample& leaf) {
  std::vector<uint64_t> keys(leaf.ids.size());
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = uint64_t{group.ids[i]} << 32 | leaf.ids[i];
  Sample joined = Number(keys);
  joined.leaves = group.leaves;
  joined.leaves.push_back(leaf.leaves[0]);
  return joined;
}

/// Adds `leaf` to the recent group with which it saves most, or starts a group with it.
void Place(Sample leaf, int64_t rows, std::vector<Sample>& groups) {
  std::optional<Sample> best;
  size_t best_at = 0;
  double best_saving = 0;
  for (size_t at = groups.size() - std::min(groups.size(), kGroupsTried); at < groups.size();
       ++at) {
    Sample joined = Join(groups[at], leaf);
    const double saving = groups[at].bits + leaf.bits - joined.bits;
    const double least = kMinSavedShare * std::min(groups[at].bits, leaf.bits);
    if (joined.distinct > static_cast<double>(MostCombinations(rows)) ||
        saving < std::max({kMinSavedBits, least, best_saving})) {
      continue;
    }
    best = std::move(joined);
    best_at = at;
    best_saving = saving;
  }
  if (best) groups.erase(groups.begin() + static_cast<int64_t>(best_at));
  groups.push_back(best ? *std::move(best) : std::move(leaf));
}

}  // namespace

int64_t MostCombinations(int64_t rows) {
  return std::min(format::kMaxCombinations, rows / kMinRepeats);
}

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
  for (Sample& group : groups) {
    if (group.leaves.size() > 1) found.push_back(std::move(group.leaves));
  }
  return found;
}

}  // namespace quire::writer
