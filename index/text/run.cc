#include "index/text/run.h"

#include <algorithm>
#include <bit>

#include <arrow/buffer.h>
#include <hwy/contrib/sort/vqsort.h>
#include <xxhash.h>

#include "index/text/tokenizer.h"

namespace quire::index::text {
namespace {

/// The first 8 bytes, padded with zeros, which no token holds.
uint64_t HeadOf(std::string_view term) {
  const uint64_t mask = term.size() < 8 ? (uint64_t{1} << (8 * term.size())) - 1 : ~uint64_t{0};
  return format::Load<uint64_t>(term.data()) & mask;
}

/// Numbers distinct terms in order of arrival.
class Vocabulary {
 public:
  Vocabulary() : slots_(size_t{1} << (64 - shift_)) {}

  uint32_t size() const { return starts_.size() - 1; }
  size_t size_bytes() const { return text_.size(); }
  std::string_view term(uint32_t id) const {
    return {text_.data() + starts_[id], starts_[id + 1] - starts_[id]};
  }
  /// Makes the terms fit for `SortedOrder`. Nothing may be added afterwards.
  void Pad() { text_.append(8, '\0'); }

  uint32_t IdOf(std::string_view token) {
    const uint64_t head = HeadOf(token);
    const uint32_t hash = token.size() < 8 ? (head * 0x9e3779b97f4a7c15) >> 32
                                           : XXH3_64bits(token.data(), token.size());
    for (size_t at = SlotOf(hash);; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.head == head && (token.size() < 8 || term(slot.id) == token)) return slot.id;
      if (slot.head == 0) return Add(token, slots_[at] = {head, hash, size()});
    }
  }

 private:
  struct Slot {
    uint64_t head = 0;
    uint32_t hash = 0;
    uint32_t id = 0;
  };

  size_t SlotOf(uint32_t hash) const { return (uint64_t{hash} << 32) >> shift_; }

  uint32_t Add(std::string_view token, Slot slot) {
    text_.append(token);
    starts_.push_back(text_.size());
    if (size_t{size()} * 2 > slots_.size()) Grow();
    return slot.id;
  }

  void Grow() {
    shift_ -= 2;
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 4));
    for (const Slot& slot : old) {
      if (slot.head == 0) continue;
      size_t at = SlotOf(slot.hash);
      while (slots_[at].head != 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  int shift_ = 64 - 7;
  std::vector<Slot> slots_;
  std::string text_;
  /// Id 0 is the empty term.
  std::vector<size_t> starts_ = {0, 0};
};

constexpr uint32_t kNullTerm = 0;
/// A position that no term holds: the one between two strings, or that of a token filtered out.
constexpr uint32_t kHole = ~uint32_t{0};

/// Rows as the ids of their tokens, until row and position no longer fit 32 bits together.
class RunBuilder {
 public:
  RunBuilder(uint32_t first_row, size_t expected_tokens) : first_row_(first_row) {
    ids_.reserve(expected_tokens);
  }

  /// Returns the row's length, or nothing if the row must start another run.
  std::optional<int64_t> TryAdd(const Texts& texts, int64_t row, const TermFilter& filter) {
    const size_t start = ids_.size();
    if (texts.is_null[row]) ids_.push_back(kNullTerm);
    int64_t length = 0;
    for (const std::string_view text : texts.row(row)) {
      if (ids_.size() > start) ids_.push_back(kHole);
      const size_t before = ids_.size();
      tokenizer_.Split(text, [&](const Token& token) {
        ids_.push_back(filter.Passes(token.text) ? vocabulary_.IdOf(token.text) : kHole);
      });
      length += static_cast<int64_t>(ids_.size() - before);
    }
    const int bits = std::max<int>(position_bits_, std::bit_width(ids_.size() - start));
    if (!row_ends_.empty() && bits + std::bit_width(row_ends_.size()) > 32) {
      ids_.resize(start);
      return std::nullopt;
    }
    position_bits_ = bits;
    row_ends_.push_back(ids_.size());
    return length;
  }

  arrow::Result<Run> Finish() {
    if (std::ssize(ids_) > kMaxTokens) {
      return arrow::Status::CapacityError("a row has more than ", kMaxTokens, " words");
    }
    // Holes count under the last entry.
    std::vector<uint32_t> next(vocabulary_.size() + 1);
    for (const uint32_t id : ids_) ++next[std::min(id, vocabulary_.size())];
    Run run = ListTerms(next);
    ARROW_ASSIGN_OR_RAISE(run.occurrences,
                          format::Allocate(int64_t{run.occurrence_starts.back()} * 4));
    auto* occurrences = run.occurrences->mutable_data_as<uint32_t>();
    size_t at = 0;
    for (uint32_t row = 0; row < row_ends_.size(); ++row) {
      uint32_t occurrence = row << position_bits_;
      for (const size_t end = row_ends_[row]; at < end; ++at, ++occurrence) {
        if (ids_[at] != kHole) occurrences[next[ids_[at]]++] = occurrence;
      }
    }
    return run;
  }

 private:
  /// Sorts the terms that occur, and turns the count of each into where its occurrences start.
  Run ListTerms(std::vector<uint32_t>& counts) {
    vocabulary_.Pad();
    std::vector<std::string_view> terms(vocabulary_.size());
    for (uint32_t id = 0; id < terms.size(); ++id) terms[id] = vocabulary_.term(id);
    Run run{first_row_, position_bits_};
    run.text.reserve(vocabulary_.size_bytes());
    run.text_starts.reserve(terms.size() + 1);
    run.occurrence_starts.reserve(terms.size() + 1);
    for (const uint32_t id : SortedOrder(terms)) {
      if (counts[id] == 0) continue;
      run.text.insert(run.text.end(), terms[id].begin(), terms[id].end());
      run.text_starts.push_back(run.text.size());
      const uint32_t start = run.occurrence_starts.back();
      run.occurrence_starts.push_back(start + std::exchange(counts[id], start));
    }
    run.text.resize(run.text.size() + 8);
    return run;
  }

  uint32_t first_row_;
  int position_bits_ = 0;
  Tokenizer tokenizer_;
  Vocabulary vocabulary_;
  std::vector<uint32_t> ids_;
  std::vector<size_t> row_ends_;
};

}  // namespace

Occurrences Run::OccurrencesOf(uint32_t i) const {
  const auto* all = occurrences->data_as<uint32_t>();
  return {{all + occurrence_starts[i], all + occurrence_starts[i + 1]}, first_row, position_bits};
}

TermFilter::TermFilter(const Query* query) {
  sizes_.fill(query == nullptr ? ~uint64_t{0} : 0);
  if (query == nullptr) return;
  for (const Query::Word& word : query->words) {
    const uint64_t bit = SizeBit(word.text);
    sizes_[static_cast<uint8_t>(word.text[0])] |= word.is_prefix ? ~(bit - 1) : bit;
  }
}

arrow::Result<std::vector<Run>> MakeRuns(const Texts& texts, int64_t begin, int64_t end,
                                         int64_t first_row, const TermFilter& filter,
                                         std::span<uint32_t> lengths) {
  std::vector<Run> runs;
  for (int64_t row = begin; row < end;) {
    RunBuilder builder(first_row + row, (end - row) * 8);
    for (; row < end; ++row) {
      const std::optional<int64_t> length = builder.TryAdd(texts, row, filter);
      if (!length) break;
      lengths[first_row + row] = *length;
    }
    ARROW_ASSIGN_OR_RAISE(runs.emplace_back(), builder.Finish());
  }
  return runs;
}

std::vector<uint32_t> SortedOrder(std::span<const std::string_view> terms) {
  std::vector<hwy::uint128_t> keys(terms.size());
  for (size_t i = 0; i < terms.size(); ++i) keys[i] = {i, __builtin_bswap64(HeadOf(terms[i]))};
  hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());
  std::vector<uint32_t> order(terms.size());
  for (size_t begin = 0, end = 0; begin < keys.size(); begin = end) {
    for (; end < keys.size() && keys[end].hi == keys[begin].hi; ++end) order[end] = keys[end].lo;
    const bool may_differ = end - begin > 1 && (keys[begin].hi & 0xff) != 0;
    if (!may_differ) continue;
    std::sort(order.data() + begin, order.data() + end, [&](uint32_t a, uint32_t b) {
      const int sign = terms[a].compare(terms[b]);
      return sign != 0 ? sign < 0 : a < b;
    });
  }
  return order;
}

}  // namespace quire::index::text
