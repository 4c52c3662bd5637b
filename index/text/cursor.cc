#include "index/text/cursor.h"

#include <algorithm>
#include <array>
#include <bit>

#include "encoding/kernels.h"

namespace quire::index::text {
namespace {

class SetCursor final : public Cursor {
 public:
  SetCursor(const RowSet& rows, double score) : rows_(rows), score_(score) {}

  int64_t cost() const override { return rows_.count(); }
  bool cost_is_exact() const override { return true; }
  const uint64_t* bitmap() const override { return rows_.words(); }

  void Collect(Window window, double floor, Rows& out) override {
    out.clear();
    if (score_ > floor) ListRows(rows_.words() + window.begin / 64, window, out);
  }
  void Mark(Window window, uint64_t* bits) override {
    OrWords(rows_.words() + window.begin / 64, window.words(), bits);
  }
  void Keep(Rows& rows) override {
    KeepIf(rows, [&](uint32_t row) { return rows_.Contains(row); });
  }

  double Bound(Window, std::optional<uint32_t>) override { return score_; }
  void AddScores(const Rows& rows, double* scores) override {
    for (size_t i = 0; i < rows.size(); ++i) scores[i] += score_;
  }

 private:
  const RowSet& rows_;
  double score_;
};

}  // namespace

int64_t CountSetBits(std::span<const uint64_t> words) {
  int64_t count = 0;
  for (const uint64_t word : words) count += std::popcount(word);
  return count;
}

void ListRows(const uint64_t* bits, Window window, Rows& out) {
  const int64_t count = CountSetBits({bits, window.words()});
  out.resize(count + format::kSlackBytes / sizeof(uint32_t));
  if (count > 0) encoding::SetPositions(bits, window.end - window.begin, out.data());
  out.resize(count);
  for (uint32_t& row : out) row += window.begin;
}

void AndBitmaps(std::span<const uint64_t* const> bitmaps, Window window,
                std::vector<uint64_t>& out) {
  const size_t words = window.words();
  GrowTo(out, words + format::kSlackBytes / 8);
  uint64_t* __restrict bits = out.data();
  std::copy_n(bitmaps[0] + window.begin / 64, words, bits);
  for (const uint64_t* bitmap : bitmaps.subspan(1)) {
    const uint64_t* __restrict others = bitmap + window.begin / 64;
    for (size_t i = 0; i < words; ++i) bits[i] &= others[i];
  }
}

void Cursor::Collect(Window window, double /*floor*/, Rows& out) {
  RowSet marked(window.end - window.begin);
  Mark(window, marked.words());
  ListRows(marked.words(), window, out);
}

void Cursor::Mark(Window window, uint64_t* bits) {
  Rows rows;
  for (uint32_t begin = window.begin; begin < window.end; begin += kWindowRows) {
    Collect({begin, std::min(window.end, begin + kWindowRows)}, kNoFloor, rows);
    MarkRows(rows, window.begin, bits);
  }
}

void Cursor::AddScoresOfMatches(const Rows& rows, double* scores) {
  Rows matches = rows;
  Keep(matches);
  if (matches.empty()) return;
  std::vector<double> added(matches.size());
  AddScores(matches, added.data());
  for (size_t i = 0, match = 0; match < matches.size(); ++i) {
    if (rows[i] == matches[match]) scores[i] += added[match++];
  }
}

void RowSet::Recount() { count_ = CountSetBits(words_); }

CursorPtr MakeSet(const RowSet& rows, double score) {
  return std::make_unique<SetCursor>(rows, score);
}

int64_t CountMatches(Cursor& cursor, Window window, uint32_t group_rows) {
  const uint32_t group_words = BitmapWords(group_rows);
  if (cursor.cost() == 0 || (cursor.cost_is_exact() && window.words() == group_words)) {
    return cursor.cost();
  }
  if (cursor.cost() < group_words / 4) {
    Rows rows;
    cursor.Collect(window, kNoFloor, rows);
    return std::ssize(rows);
  }
  int64_t count = 0;
  std::array<uint64_t, kWindowRows / 64> bits;
  for (uint32_t begin = window.begin; begin < window.end; begin += kWindowRows) {
    bits.fill(0);
    cursor.Mark({begin, std::min(window.end, begin + kWindowRows)}, bits.data());
    count += CountSetBits(bits);
  }
  return count;
}

void SelectMatches(Cursor& cursor, uint32_t first_row, uint32_t count, uint64_t* out) {
  const uint32_t shift = first_row % 64;
  const Window window{first_row - shift, BitmapWords(first_row + count) * 64};
  const uint32_t words = BitmapWords(count);
  if (shift == 0) {
    std::fill_n(out, words, 0);
    cursor.Mark(window, out);
  } else {
    RowSet marked(window.end - window.begin);
    cursor.Mark(window, marked.words());
    for (uint32_t i = 0; i < words; ++i) {
      out[i] = marked.words()[i] >> shift | marked.words()[i + 1] << (64 - shift);
    }
  }
  if (count % 64 != 0) out[words - 1] &= (uint64_t{1} << (count % 64)) - 1;
}

}  // namespace quire::index::text
