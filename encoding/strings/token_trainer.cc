// Tokens are learned in generations. Each splits a fresh sample, up to twice as large as the one
// before, by the tokens so far. The tokens that it used live on, and neighbours that came together
// several times become a new token. So the table grows as large as the data has use for.

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "encoding/numbers/tops.h"
#include "encoding/strings/pooled.h"
#include "encoding/strings/sampler.h"
#include "encoding/strings/token_encoder.h"
#include "format/parallel.h"

namespace quire::encoding::strings {
namespace {

/// Most have the least sample. They cost little, and leave only whole words and phrases that are
/// common, on which later tokens build.
constexpr int kGenerations = 32;
/// The last sample is this share of the input, up to the bound. All together are three times that.
constexpr int64_t kInputPerSampleByte = 20;
constexpr int64_t kMaxSampleBytes = 2 << 20;
/// Before each of the last few, which take most of the time, it gives up unless a gain of this
/// share from each that is left would be enough.
constexpr int kJudgedGenerations = 3;
constexpr double kGainOfGeneration = 0.1;
constexpr int64_t kMinSampleBytes = 4 << 10;
constexpr int64_t kPieceBytes = 1 << 10;
constexpr int64_t kTaskBytes = 64 << 10;

using Ids = std::vector<uint16_t>;
/// Two ids, the first in the high half.
using Pair = uint32_t;

class Trainer {
 public:
  explicit Trainer(std::span<const format::ValuesView> parts) : sampler_(parts) {
    for (int byte = 0; byte < 256; ++byte) bytes_.Add(std::string(1, static_cast<char>(byte)));
  }

  arrow::Result<std::optional<Vocabulary>> Run(double max_ratio) {
    const int64_t last_bytes =
        std::min(kMaxSampleBytes, sampler_.input_bytes() / kInputPerSampleByte);
    Vocabulary vocabulary{TokenParser(bytes_), {}};
    for (int halvings = kGenerations - 1; halvings >= -1; --halvings) {
      // The extra round only counts, which shows what is of use in the last generation.
      const int64_t size_bytes = std::max(kMinSampleBytes, last_bytes >> std::max(halvings, 0));
      ARROW_ASSIGN_OR_RAISE(const std::vector<Ids> sample, Split(vocabulary.parser, size_bytes));
      Candidates candidates = CountTokens(vocabulary.parser.tokens(), sample);
      if (halvings > 0 && halvings <= kJudgedGenerations &&
          Ratio(vocabulary.parser.tokens(), candidates.counts) >
              max_ratio * (1 + kGainOfGeneration * halvings)) {
        return std::nullopt;
      }
      if (halvings >= 0) AddPairs(sample, candidates);
      vocabulary = Choose(vocabulary.parser.tokens(), candidates);
    }
    return vocabulary;
  }

 private:
  /// The counts of the present tokens, and then those of `pairs`.
  struct Candidates {
    std::vector<uint32_t> counts;
    std::vector<Pair> pairs;
  };

  /// Appends text from one place, without the values that runs would absorb.
  void AppendPiece(uint64_t n, std::string& text) const {
    const auto [values, skip_bytes] = sampler_.Pick(n, kPieceBytes);
    for (int64_t i = 0; i < values.count; ++i) {
      std::string_view value = values.bytes(i);
      if (i > 0 && value == values.bytes(i - 1)) continue;
      if (i == 0 && skip_bytes > kPieceBytes) value.remove_prefix(skip_bytes);
      text += value.substr(0, kPieceBytes);
      if (value.size() <= kPieceBytes) text += kTerminator;
    }
  }

  arrow::Result<std::vector<Ids>> Split(const TokenParser& parser, int64_t size_bytes) {
    std::vector<Ids> sample((size_bytes + kTaskBytes - 1) / kTaskBytes);
    const int64_t pieces = size_bytes / kPieceBytes / std::ssize(sample);
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(sample), [&](int64_t task) {
      std::string text;
      for (int64_t i = 0; i < pieces; ++i) AppendPiece(next_piece_ + task * pieces + i, text);
      const size_t size = text.size();
      text.resize(size + format::kSlackBytes);
      const Pooled<uint16_t> ids(size);
      sample[task].assign(ids.data(), ids.data() + parser.Parse({text.data(), size}, ids.data()));
      return arrow::Status::OK();
    }));
    next_piece_ += pieces * std::ssize(sample);
    return sample;
  }

  static Candidates CountTokens(const TokenList& tokens, std::span<const Ids> sample) {
    Candidates candidates{std::vector<uint32_t>(tokens.size()), {}};
    for (const Ids& ids : sample) {
      for (const uint16_t id : ids) ++candidates.counts[id];
    }
    return candidates;
  }

  /// About the stored bytes for each byte of input, from how often each token was used.
  static double Ratio(const TokenList& tokens, std::span<const uint32_t> counts) {
    double used = 0;
    double input_bytes = 0;
    for (int id = 0; id < tokens.size(); ++id) {
      // A value counts for more than its terminator.
      const int64_t more = tokens[id].ends_with(kTerminator) ? Sampler::kValueOverheadBytes - 1 : 0;
      used += counts[id];
      input_bytes += static_cast<double>(counts[id] * (std::ssize(tokens[id]) + more));
    }
    return EstimateEntropy(counts) / 8 * used / input_bytes;
  }

  /// Groups the followers of each token, and counts within each group.
  static void AddPairs(std::span<const Ids> sample, Candidates& candidates) {
    const size_t tokens = candidates.counts.size();
    std::vector<uint32_t> starts(tokens + 1);
    std::inclusive_scan(candidates.counts.begin(), candidates.counts.end(), starts.begin() + 1);
    std::vector<uint32_t> ends = starts;
    Ids followers(starts.back());
    for (const Ids& ids : sample) {
      for (size_t i = 1; i < ids.size(); ++i) followers[ends[ids[i - 1]]++] = ids[i];
    }
    // In a large sample, many pairs come together twice by chance.
    const uint32_t enough = followers.size() > 30'000 ? 3 : 2;
    std::vector<uint32_t> times(tokens);
    for (size_t first = 0; first < tokens; ++first) {
      const std::span group(followers.data() + starts[first], followers.data() + ends[first]);
      for (const uint16_t second : group) ++times[second];
      for (const uint16_t second : group) {
        const uint32_t count = std::exchange(times[second], 0);
        if (count < enough) continue;
        candidates.counts.push_back(count);
        candidates.pairs.push_back(first << 16 | second);
      }
    }
  }

  Vocabulary Choose(const TokenList& tokens, const Candidates& candidates) const {
    TokenList chosen = bytes_;
    std::vector<uint32_t> counts(candidates.counts.begin(), candidates.counts.begin() + 256);
    for (const uint32_t i : MostUsedFirst(candidates.counts)) {
      if (candidates.counts[i] == 0 || chosen.size() == kMaxTokens) break;
      if (std::cmp_less(i, bytes_.size())) continue;
      if (std::cmp_less(i, tokens.size())) {
        chosen.Add(tokens[i]);
      } else {
        const Pair pair = candidates.pairs[i - tokens.size()];
        const std::string_view head = tokens[pair >> 16];
        const std::string_view tail = tokens[pair & 0xffff];
        if (head.ends_with(kTerminator) || head.size() + tail.size() > kMaxTokenBytes) continue;
        chosen.Add(head, tail);
      }
      counts.push_back(candidates.counts[i]);
    }
    return {TokenParser(std::move(chosen)), std::move(counts)};
  }

  Sampler sampler_;
  uint64_t next_piece_ = 0;
  /// The tokens that are always there.
  TokenList bytes_;
};

}  // namespace

std::vector<uint32_t> MostUsedFirst(std::span<const uint32_t> counts) {
  // Nearly all counts are small, so a counting sort places them, and the rest are compared.
  constexpr uint32_t kLarge = 255;
  const auto bucket = [&](uint32_t count) { return kLarge - std::min(count, kLarge); };
  std::array<uint32_t, kLarge + 2> next{};
  for (const uint32_t count : counts) ++next[bucket(count) + 1];
  std::inclusive_scan(next.begin(), next.end(), next.begin());
  std::vector<uint32_t> order(counts.size());
  for (uint32_t i = 0; i < counts.size(); ++i) order[next[bucket(counts[i])]++] = i;
  std::stable_sort(order.begin(), order.begin() + next[0],
                   [&](uint32_t a, uint32_t b) { return counts[a] > counts[b]; });
  return order;
}

arrow::Result<std::optional<Vocabulary>> LearnTokens(std::span<const format::ValuesView> parts,
                                                     double max_ratio) {
  return Trainer(parts).Run(max_ratio);
}

}  // namespace quire::encoding::strings
