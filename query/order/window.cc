// ORDER BY with a large OFFSET or LIMIT. A sample of the first key says between which of its values
// the wanted rows lie, and one pass makes sure. Only the rows between them are decoded and sorted.

#include <algorithm>
#include <atomic>
#include <functional>

#include "format/parallel.h"
#include "query/cells.h"
#include "query/order/order.h"

namespace quire::query {
namespace {

constexpr int64_t kSampledRows = 8192;
/// Four standard deviations of a rank in the sample.
constexpr int64_t kSampleMargin = 180;

/// For each row a number that never falls as rows come later in the order.
arrow::Result<Vector<uint64_t>> RoughKeys(Chunk& chunk, const OrderKey& key) {
  ARROW_ASSIGN_OR_RAISE(const auto array, chunk.Evaluate(*key.expr));
  ARROW_ASSIGN_OR_RAISE(const Cells cells, Cells::Make(array));
  Vector<uint64_t> keys = cells.Prefixes();
  if (key.descending) std::ranges::transform(keys, keys.begin(), std::bit_not());
  for (size_t row = 0; cells.may_have_nulls() && row < keys.size(); ++row) {
    if (cells.is_null(row)) keys[row] = key.nulls_first ? 0 : UINT64_MAX;
  }
  return keys;
}

/// The least and greatest keys that the rows from `first` up to `end` are likely to have.
std::pair<uint64_t, uint64_t> LikelyBounds(const std::vector<Vector<uint64_t>>& keys, int64_t rows,
                                           int64_t first, int64_t end) {
  const int64_t stride = rows / kSampledRows + 1;
  std::vector<uint64_t> sample;
  int64_t row = 0;
  for (const Vector<uint64_t>& of_chunk : keys) {
    // Uneven steps, so that keys which come round in a cycle are not all missed alike.
    for (; row < std::ssize(of_chunk); row += stride + std::ssize(sample) % 3 - 1) {
      sample.push_back(of_chunk[row]);
    }
    row -= std::ssize(of_chunk);
  }
  const auto at = [&](int64_t rank, int64_t margin, uint64_t beyond) {
    const int64_t place = rank * std::ssize(sample) / rows + margin;
    if (place < 0 || place >= std::ssize(sample)) return beyond;
    std::ranges::nth_element(sample, sample.begin() + place);
    return sample[place];
  };
  return {at(first, -kSampleMargin, 0), at(end, kSampleMargin, UINT64_MAX)};
}

}  // namespace

arrow::Result<int64_t> KeepWindow(std::vector<ChunkPtr>& chunks, const OrderKey& key, int64_t first,
                                  int64_t end, int workers) {
  int64_t rows = 0;
  for (const ChunkPtr& chunk : chunks) rows += chunk->rows();
  first = std::min(first, rows);
  end = std::min(end, rows);
  if (rows < kSampledRows || end - first > rows / 2) return 0;

  const auto count = std::ssize(chunks);
  std::vector<Vector<uint64_t>> keys(count);
  ARROW_RETURN_NOT_OK(format::ParallelFor(
      count, workers, [&](int64_t i, int) { return RoughKeys(*chunks[i], key).Value(&keys[i]); }));
  const auto [low, high] = LikelyBounds(keys, rows, first, end);
  std::vector<Vector<uint32_t>> within(count);
  std::atomic<int64_t> before = 0;
  std::atomic<int64_t> kept = 0;
  ARROW_RETURN_NOT_OK(format::ParallelFor(count, [&, low = low, spread = high - low](int64_t i) {
    Vector<uint32_t> positions(keys[i].size());
    int64_t less = 0;
    int64_t found = 0;
    for (uint32_t row = 0; const uint64_t rough : keys[i]) {
      positions[found] = row++;
      found += rough - low <= spread ? 1 : 0;
      less += rough < low ? 1 : 0;
    }
    within[i].assign(positions.begin(), positions.begin() + found);
    before += less;
    kept += found;
    return arrow::Status::OK();
  }));
  if (before > first || before + kept < end) return 0;
  for (int64_t i = 0; i < count; ++i) chunks[i]->Keep(within[i]);
  std::erase_if(chunks, [](const ChunkPtr& chunk) { return chunk->rows() == 0; });
  return before.load();
}

}  // namespace quire::query
