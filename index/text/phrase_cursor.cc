#include <algorithm>

#include "index/text/word_cursor.h"

namespace quire::index::text {
namespace {

/// The rows whose positions are compared at once, so that those stay in the processor's cache.
constexpr size_t kPhraseBatchRows = 512;

/// A phrase is no more frequent than any of its words, so each word, scored with the phrase's
/// weight, bounds it. That rules most rows out before their positions are read.
class PhraseCursor final : public Cursor {
 public:
  /// If `always_adjacent`, a row with all the words has the phrase, once.
  PhraseCursor(std::span<const Postings* const> words, const Scoring& scoring, bool always_adjacent)
      : scoring_(scoring), always_adjacent_(always_adjacent) {
    words_.reserve(words.size());
    for (size_t i = 0; i < words.size(); ++i) {
      words_.push_back({std::make_unique<WordCursor>(*words[i], scoring),
                        static_cast<uint32_t>(words.size() - 1 - i)});
    }
    std::ranges::sort(words_, {}, [](const Word& word) { return word.cursor->cost(); });
    if (std::ranges::all_of(words_, [](const Word& word) { return word.cursor->bitmap(); })) {
      for (const Word& word : words_) bitmaps_.push_back(word.cursor->bitmap());
    }
  }

  int64_t cost() const override { return words_[0].cursor->cost(); }

  void Collect(Window window, double floor, Rows& out) override {
    if (floor < 0 && !bitmaps_.empty()) {
      AndBitmaps(bitmaps_, window, bits_);
      ListRows(bits_.data(), window, out);
    } else {
      words_[0].cursor->Collect(window, floor, out);
      for (const Word& word : std::span(words_).subspan(1)) word.cursor->KeepAbove(out, floor);
    }
    KeepPhrases(out);
  }

  void Mark(Window window, uint64_t* bits) override {
    if (bitmaps_.empty() || !always_adjacent_) return Cursor::Mark(window, bits);
    AndBitmaps(bitmaps_, window, bits_);
    OrWords(bits_.data(), window.words(), bits);
  }

  void Keep(Rows& rows) override {
    for (const Word& word : words_) word.cursor->Keep(rows);
    KeepPhrases(rows);
  }

  double Bound(Window window, std::optional<uint32_t> length) override {
    double bound = HUGE_VAL;
    for (const Word& word : words_) bound = std::min(bound, word.cursor->Bound(window, length));
    return bound;
  }

  void AddPeakLengths(Window window, std::vector<uint32_t>& lengths) override {
    for (const Word& word : words_) word.cursor->AddPeakLengths(window, lengths);
  }

  void AddScores(const Rows& rows, double* scores) override {
    if (always_adjacent_) return words_[0].cursor->AddScores(rows, scores);
    if (!std::ranges::includes(found_rows_, rows)) FindPhrases(rows);
    for (size_t i = 0, at = 0; i < rows.size() && at < found_rows_.size(); ++at) {
      if (found_rows_[at] != rows[i]) continue;
      scores[i++] +=
          scoring_.bm25.Score(totals_[at + 1] - totals_[at], (*scoring_.lengths)[found_rows_[at]]);
    }
  }

 private:
  struct Word {
    std::unique_ptr<WordCursor> cursor;
    /// How far the phrase's last word is after it.
    uint32_t shift;
  };

  /// Of rows that have all the words.
  void KeepPhrases(Rows& rows) {
    if (always_adjacent_ || rows.empty()) return;
    FindPhrases(rows);
    rows = found_rows_;
  }

  /// Sets `found_rows_` and `totals_`.
  void FindPhrases(std::span<const uint32_t> rows) {
    found_rows_.resize(rows.size());
    totals_.resize(rows.size() + 1);
    size_t found = 0;
    uint32_t total = 0;
    int64_t last_row = -1;
    for (size_t first = 0; first < rows.size(); first += kPhraseBatchRows) {
      const size_t count = std::min(kPhraseBatchRows, rows.size() - first);
      for (const uint64_t place : PhraseEnds(rows.subspan(first, count))) {
        const auto row = static_cast<int64_t>(place >> 32);
        found += row > last_row ? 1 : 0;
        last_row = std::max(last_row, row);
        found_rows_[found - 1] = last_row;
        totals_[found] = ++total;
      }
    }
    found_rows_.resize(found);
  }

  std::span<uint64_t> PhraseEnds(std::span<const uint32_t> rows) {
    std::span<uint64_t> ends = words_[0].cursor->ListOccurrences(rows, words_[0].shift, ends_);
    for (size_t i = 1; i < words_.size() && !ends.empty(); ++i) {
      const auto others = words_[i].cursor->ListOccurrences(rows, words_[i].shift, others_);
      GrowTo(shared_, ends.size() + others.size() + 2 * kOccurrenceSlack);
      const size_t count = IntersectOccurrences(ends, others, shared_.data());
      std::swap(ends_, shared_);
      ends = {ends_.data(), count};
    }
    return ends;
  }

  Scoring scoring_;
  bool always_adjacent_;
  /// The rarest first.
  std::vector<Word> words_;
  /// Of all the words, or empty.
  std::vector<const uint64_t*> bitmaps_;
  /// The rows with the phrase among those last looked at, and how often it occurs before each.
  Rows found_rows_;
  std::vector<uint32_t> totals_;

  std::vector<uint64_t> bits_;
  std::vector<uint64_t> ends_;
  std::vector<uint64_t> others_;
  std::vector<uint64_t> shared_;
};

}  // namespace

CursorPtr MakePhrase(std::span<const Postings* const> words, const Scoring& scoring) {
  // In text made from templates, such as logs, many words have one position in all their rows.
  const std::optional<uint32_t> first = words[0]->positions->only_position();
  bool always_adjacent = first.has_value();
  for (size_t i = 1; first && i < words.size(); ++i) {
    always_adjacent &= words[i]->positions->only_position() == *first + i;
  }
  return std::make_unique<PhraseCursor>(words, scoring, always_adjacent);
}

}  // namespace quire::index::text
