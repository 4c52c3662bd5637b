#include <algorithm>

#include "index/text/word_cursor.h"

namespace quire::index::text {
namespace {

/// Keeps those of `kept` that are also in `others`. Both ascend.
void Intersect(std::vector<uint64_t>& kept, std::span<const uint64_t> others) {
  size_t size = 0;
  for (size_t a = 0, b = 0; a < kept.size() && b < others.size();) {
    const uint64_t left = kept[a];
    const uint64_t right = others[b];
    kept[size] = left;
    size += left == right ? 1 : 0;
    a += left <= right ? 1 : 0;
    b += right <= left ? 1 : 0;
  }
  kept.resize(size);
}

/// A phrase is no more frequent than any of its words, so each word, scored with the phrase's
/// weight, bounds it. That rules most rows out before their positions are read.
class PhraseCursor final : public Cursor {
 public:
  PhraseCursor(std::span<const Postings* const> words, const Scoring& scoring) : scoring_(scoring) {
    for (size_t i = 0; i < words.size(); ++i) {
      words_.push_back({std::make_unique<WordCursor>(*words[i], scoring),
                        static_cast<uint32_t>(words.size() - 1 - i)});
    }
    std::ranges::sort(words_, {}, [](const Word& word) { return word.cursor->cost(); });
  }

  int64_t cost() const override { return words_[0].cursor->cost(); }

  void Collect(Window window, double floor, Rows& out) override {
    words_[0].cursor->Collect(window, floor, out);
    for (const Word& word : std::span(words_).subspan(1)) word.cursor->KeepAbove(out, floor);
    FindOccurrences(out);
  }

  void Keep(Rows& rows) override {
    for (const Word& word : words_) word.cursor->Keep(rows);
    FindOccurrences(rows);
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
    if (rows != found_rows_) {
      Rows copy = rows;
      FindOccurrences(copy);
    }
    size_t at = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const size_t first = at;
      while (at < found_.size() && found_[at] >> 32 == rows[i]) ++at;
      scores[i] += scoring_.bm25.Score(at - first, (*scoring_.lengths)[rows[i]]);
    }
  }

 private:
  struct Word {
    std::unique_ptr<WordCursor> cursor;
    /// How far the phrase's last word is after it.
    uint32_t shift;
  };

  /// Sets `found_` to where the phrase ends in `rows`, and drops the rows without it.
  void FindOccurrences(Rows& rows) {
    words_[0].cursor->ListOccurrences(rows, words_[0].shift, found_);
    for (size_t i = 1; i < words_.size() && !rows.empty(); ++i) {
      words_[i].cursor->ListOccurrences(rows, words_[i].shift, others_);
      Intersect(found_, others_);
      rows.resize(found_.size());
      std::ranges::transform(found_, rows.begin(), [](uint64_t place) { return place >> 32; });
      rows.erase(std::ranges::unique(rows).begin(), rows.end());
    }
    found_rows_ = rows;
  }

  Scoring scoring_;
  /// The rarest first.
  std::vector<Word> words_;
  std::vector<uint64_t> found_;
  Rows found_rows_;
  std::vector<uint64_t> others_;
};

}  // namespace

CursorPtr MakePhrase(std::span<const Postings* const> words, const Scoring& scoring) {
  return std::make_unique<PhraseCursor>(words, scoring);
}

}  // namespace quire::index::text
