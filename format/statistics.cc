#include "format/statistics.h"

#include <algorithm>
#include <string_view>

namespace quire::format {
namespace {

Coverage CoverKeys(const Statistics& statistics, const std::vector<KeyRange>& ranges) {
  const auto first = std::ranges::lower_bound(ranges, statistics.min_key, {}, &KeyRange::high);
  if (first == ranges.end() || first->low > statistics.max_key) return Coverage::kNone;
  const bool all = first->low <= statistics.min_key && statistics.max_key <= first->high;
  return all ? Coverage::kAll : Coverage::kSome;
}

/// Whether every value lies below `limit`.
bool AllBelow(const Statistics& statistics, std::string_view limit) {
  // Cutting the limit too makes a cut bound stand for every string that starts with it.
  return statistics.max_bytes < limit.substr(0, kMaxBoundBytes);
}

Coverage CoverBytes(const Statistics& statistics, const std::vector<ByteRange>& ranges) {
  const auto first = std::ranges::partition_point(ranges, [&](const ByteRange& range) {
    return range.high && *range.high <= statistics.min_bytes;
  });
  if (first == ranges.end() || AllBelow(statistics, first->low)) return Coverage::kNone;
  const bool all =
      first->low <= statistics.min_bytes && (!first->high || AllBelow(statistics, *first->high));
  return all ? Coverage::kAll : Coverage::kSome;
}

}  // namespace

void Statistics::Merge(const Statistics& other) {
  if (other.values > 0) {
    min_key = std::min(min_key, other.min_key);
    max_key = std::max(max_key, other.max_key);
    if (values == 0 || other.min_bytes < min_bytes) min_bytes = other.min_bytes;
    if (values == 0 || other.max_bytes > max_bytes) max_bytes = other.max_bytes;
  }
  values += other.values;
  nulls += other.nulls;
  // Unsigned, because the sums of a damaged file may overflow.
  sum = static_cast<Int128>(static_cast<__uint128_t>(sum) + static_cast<__uint128_t>(other.sum));
}

Coverage Cover(const Statistics& statistics, const ValueSet& set) {
  const Coverage of_nulls = set.null ? Coverage::kAll : Coverage::kNone;
  if (statistics.values == 0) return of_nulls;
  const Coverage of_values =
      set.keys.empty() ? CoverBytes(statistics, set.bytes) : CoverKeys(statistics, set.keys);
  return statistics.nulls == 0 || of_nulls == of_values ? of_values : Coverage::kSome;
}

}  // namespace quire::format
