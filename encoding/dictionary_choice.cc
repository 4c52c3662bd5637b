// Whether a chunk gets a dictionary: first guessed from a sample, then settled by the real one.

#include <algorithm>
#include <array>
#include <cmath>

#include "encoding/dictionary.h"
#include "encoding/numbers.h"
#include "encoding/numbers/tops.h"
#include "encoding/value_table.h"
#include "format/limits.h"

namespace quire::encoding {
namespace {

using format::ValuesView;
using Parts = std::span<const ValuesView>;

constexpr int64_t kStretchValues = 32;
constexpr int64_t kMaxStretches = 512;
/// Smaller chunks are not worth a sample: the dictionary is simply built.
constexpr int64_t kMinSampledValues = 1 << 14;

/// Strings get a dictionary if its entries occur this often on average, whatever their length.
constexpr double kAmpleRepeats = 16;
/// Or if they occur twice and it is this small.
constexpr double kSmallDictionaryBytes = 256 << 10;
/// Or else if they begin one run for every so many bytes of their length, within the two bounds.
/// A large table of long strings is slow to sort and to read at random, and other encodings take
/// their shared words out anyway.
constexpr double kBytesPerRepeat = 6;
constexpr double kMinRepeats = 2;
constexpr double kMaxRepeats = 8;
/// Or if they are this long and recur at all, since nothing else finds such a repeat from far away.
/// A scan holds the whole table, so its size is bounded.
constexpr double kLongValueBytes = 96;
constexpr double kMinLongRepeats = 1.25;
constexpr double kMaxLongTableBytes = 64 << 20;

/// Codes for numbers cost a lookup, so they must save this many bits and this share of the size.
constexpr double kMinSavedBits = 0.4;
constexpr double kMinSavedShare = 0.04;
/// A table this large misses the cache, which makes reading several times slower.
constexpr double kLargeTableBytes = 1 << 20;
constexpr double kMinSavedShareOfLarge = 0.25;
/// A block and its place in the directory.
constexpr double kTableOverheadBits = 8 * 48;

/// Estimates for a whole chunk. Without a sample they favour a dictionary.
struct Repetition {
  double runs = 0;
  double distinct = 1;
  /// About what the code of a run takes.
  double code_bits = 0;
};

/// How many values the rest of a chunk adds to those in a sample, which holds `share` of it.
/// `seen[k]` values occurred `k` times. Chao's estimate is exact for equally likely values, and is
/// raised by as much as the triples show skew.
double UnseenValues(const std::array<double, 4>& seen, double share) {
  if (seen[1] == 0) return 0;
  const double doubles = seen[2] + 1;
  const double sure_triples = seen[3] - 2 * std::sqrt(seen[3]);
  const double skew = std::max(1.0, 1.5 * seen[1] * sure_triples / (doubles * doubles));
  const double unseen = seen[1] * seen[1] / (2 * doubles) * skew;
  return unseen * -std::expm1(-seen[1] * (1 / share - 1) / unseen);
}

/// Counts a run as one occurrence, so that neighbours do not pass for repeats across the chunk.
Repetition SampleRepetition(Parts parts, int64_t count) {
  if (count < kMinSampledValues) return {.runs = static_cast<double>(count)};
  const int64_t stretches = std::min(kMaxStretches, count / (4 * kStretchValues));
  const int64_t spacing = count / stretches;
  ValueTable table;
  std::vector<uint32_t> occurrences;
  double sampled = 0;
  double run_starts = 0;
  for (int64_t stretch = 0, part_start = 0; stretch < stretches; ++stretch) {
    const int64_t start =
        stretch * spacing + (stretch * stretch * 0x9E3779B1 >> 8) % (spacing - kStretchValues);
    for (; start >= part_start + parts[0].count; parts = parts.subspan(1))
      part_start += parts[0].count;
    const int64_t size = std::min(kStretchValues + 1, part_start + parts[0].count - start);
    uint32_t ids[kStretchValues + 1];
    table.Add(parts[0].Slice(start - part_start, size), ids);
    occurrences.resize(table.size());
    for (int64_t i = size == 1 ? 0 : 1; i < size; ++i, ++sampled) {
      if (i > 0 && ids[i] == ids[i - 1]) continue;
      ++occurrences[ids[i]];
      ++run_starts;
    }
  }
  std::array<double, 4> seen = {};
  for (const uint32_t times : occurrences) {
    if (times < seen.size()) ++seen[times];
  }
  const double share = sampled / static_cast<double>(count);
  const double distinct = static_cast<double>(table.size()) + UnseenValues(seen, share);
  // Only the top of a code gains from skew.
  const double rest_bits = std::max(0.0, std::log2(distinct) - kMaxTopBits);
  return {run_starts / share, distinct,
          std::min(std::log2(distinct), EstimateEntropy(occurrences) + rest_bits)};
}

arrow::Result<std::optional<Dictionary>> TryForStrings(Parts parts, int64_t count) {
  const auto values = static_cast<double>(count);
  double size_bytes = 0;
  for (const ValuesView& part : parts) {
    if (part.count > 0) size_bytes += static_cast<double>(part.size_bytes());
  }
  const double length = std::max(1.0, size_bytes / values);
  const Repetition repetition = SampleRepetition(parts, count);
  const double most_if_long =
      std::min(repetition.runs / kMinLongRepeats, kMaxLongTableBytes / length);
  const double most = std::min<double>(
      format::kMaxDictionaryEntries,
      std::max({values / kAmpleRepeats,
                std::min(values / kMinRepeats, kSmallDictionaryBytes / length),
                repetition.runs / std::clamp(length / kBytesPerRepeat, kMinRepeats, kMaxRepeats),
                length >= kLongValueBytes ? most_if_long : 0}));
  if (repetition.distinct > most) return std::nullopt;
  return BuildDictionary(parts, static_cast<int64_t>(most));
}

/// Judges by the part in the middle and the largest, so that both sides are judged by the same.
double BitsPerValue(Parts parts) {
  const ValuesView& largest = *std::ranges::max_element(parts, {}, &ValuesView::count);
  const ValuesView& middle = parts[parts.size() / 2];
  if (&middle == &largest || middle.count < largest.count / 2) return EstimateNumberBits(largest);
  return (EstimateNumberBits(largest) + EstimateNumberBits(middle)) / 2;
}

arrow::Result<std::optional<Dictionary>> TryForNumbers(Parts parts, int64_t count) {
  const auto values = static_cast<double>(count);
  const double plain_bits = BitsPerValue(parts);
  double bits_to_beat = plain_bits - std::max(kMinSavedBits, plain_bits * kMinSavedShare);
  if (bits_to_beat < 1) return std::nullopt;
  const Repetition repetition = SampleRepetition(parts, count);
  if (repetition.distinct * parts[0].type.width > kLargeTableBytes) {
    bits_to_beat = plain_bits * (1 - kMinSavedShareOfLarge);
  }
  const double run_share = repetition.runs / values;

  // Sorted entries take what tells them apart, less what their order says.
  const double entry_bits = std::max(0.0, plain_bits - std::log2(repetition.distinct)) + 2;
  if (run_share * repetition.code_bits + entry_bits * repetition.distinct / values > bits_to_beat) {
    return std::nullopt;
  }
  const int64_t most = std::min(format::kMaxDictionaryEntries, count / 2);
  if (repetition.distinct > static_cast<double>(most)) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(auto dictionary, BuildDictionary(parts, most));
  if (!dictionary) return std::nullopt;
  std::vector<ValuesView> codes;
  for (const format::Values& part : dictionary->codes) codes.push_back(part.view());
  const ValuesView entries = dictionary->entries.view();
  const double table_bits =
      EstimateNumberBits(entries) * static_cast<double>(entries.count) + kTableOverheadBits;
  if (BitsPerValue(codes) + table_bits / values > bits_to_beat) return std::nullopt;
  return dictionary;
}

}  // namespace

arrow::Result<std::optional<Dictionary>> TryDictionary(Parts parts) {
  int64_t count = 0;
  for (const ValuesView& part : parts) count += part.count;
  if (count < 2) return std::nullopt;
  if (parts[0].type.is_bytes()) return TryForStrings(parts, count);
  if (parts[0].type.is_number()) return TryForNumbers(parts, count);
  return std::nullopt;
}

}  // namespace quire::encoding
