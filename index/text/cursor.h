#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "index/text/bm25.h"
#include "index/text/postings.h"
#include "index/text/text_index.h"

namespace quire::index::text {

/// Rows of a row group, ascending.
using Rows = std::vector<uint32_t>;

/// Whole words of a bitmap of the row group: both ends are multiples of 64.
struct Window {
  uint32_t begin = 0;
  uint32_t end = 0;

  uint32_t words() const { return (end - begin) / 64; }
};

inline constexpr uint32_t kWindowRows = 1 << 16;
/// Below every score.
inline constexpr double kNoFloor = -1;

/// Like `std::erase_if` with the opposite test, and with no branch to mispredict.
template <typename Test>
void KeepIf(Rows& rows, Test test) {
  size_t kept = 0;
  for (const uint32_t row : rows) {
    rows[kept] = row;
    kept += test(row) ? 1 : 0;
  }
  rows.resize(kept);
}

inline void MarkRows(std::span<const uint32_t> rows, uint32_t first_row, uint64_t* bits) {
  for (const uint32_t row : rows) bits[(row - first_row) / 64] |= uint64_t{1} << (row % 64);
}

inline void OrWords(const uint64_t* __restrict words, size_t count, uint64_t* __restrict out) {
  for (size_t i = 0; i < count; ++i) out[i] |= words[i];
}

/// Replaces `out` with the rows of `window` whose bits are set. `bits` has slack.
void ListRows(const uint64_t* bits, Window window, Rows& out);
/// Sets `out` to the bits of `window` that all `bitmaps` of the row group have, with slack.
void AndBitmaps(std::span<const uint64_t* const> bitmaps, Window window,
                std::vector<uint64_t>& out);
int64_t CountSetBits(std::span<const uint64_t> words);

/// For scratch space, which is not worth clearing or shrinking.
template <typename T>
void GrowTo(std::vector<T>& room, size_t size) {
  if (room.size() < size) room.resize(size);
}

/// The rows of one row group that match part of a query. It works on a batch of rows at a time, in
/// any order, though ascending is quickest. One thread uses it at a time.
class Cursor {
 public:
  virtual ~Cursor() = default;

  /// At least the number of rows that match.
  virtual int64_t cost() const = 0;
  virtual bool cost_is_exact() const { return false; }
  /// The matches in the whole row group, if they are at hand in this form.
  virtual const uint64_t* bitmap() const { return nullptr; }

  // A cursor overrides one or both of the next two; each is written in terms of the other.

  /// Replaces `out` with the matches in `window`. May leave out those that score `floor` or less.
  virtual void Collect(Window window, double floor, Rows& out);
  /// Sets the bits of the matches in `window`, whose first row is bit 0, and leaves the others.
  virtual void Mark(Window window, uint64_t* bits);
  /// Drops the rows that do not match.
  virtual void Keep(Rows& rows) = 0;

  /// No match in `window` scores more. With a `length`, no match of that length does, and the
  /// result is negative if there can be none.
  virtual double Bound(Window window, std::optional<uint32_t> length) = 0;
  /// Adds the lengths at which `Bound` can peak.
  virtual void AddPeakLengths(Window /*window*/, std::vector<uint32_t>& /*lengths*/) {}

  /// Adds each row's score to `scores`. Every row matches.
  virtual void AddScores(const Rows& rows, double* scores) = 0;
  /// The same where some rows do not match; they get nothing.
  virtual void AddScoresOfMatches(const Rows& rows, double* scores);
};

using CursorPtr = std::unique_ptr<Cursor>;

/// Some rows of a row group.
class RowSet {
 public:
  /// None of `rows`.
  explicit RowSet(uint32_t rows) : words_(BitmapWords(rows) + format::kSlackBytes / 8) {}

  uint64_t* words() { return words_.data(); }
  const uint64_t* words() const { return words_.data(); }
  bool Contains(uint32_t row) const { return ((words_[row / 64] >> (row % 64)) & 1) != 0; }
  void Add(uint32_t row) { words_[row / 64] |= uint64_t{1} << (row % 64); }

  /// Call it after the last change.
  void Recount();
  int64_t count() const { return count_; }

 private:
  std::vector<uint64_t> words_;
  int64_t count_ = 0;
};

/// How a word or phrase scores. Without `lengths`, only the methods that ignore scores may be used.
struct Scoring {
  Bm25 bm25;
  const Lengths* lengths = nullptr;
};

// What these refer to must outlive them.

CursorPtr MakeWord(const Postings& postings, const Scoring& scoring);
/// Of two words or more.
CursorPtr MakePhrase(std::span<const Postings* const> words, const Scoring& scoring);
/// Each of `rows` scores `score`.
CursorPtr MakeSet(const RowSet& rows, double score);
/// Of one cursor or more.
CursorPtr MakeAnd(std::vector<CursorPtr> children, uint32_t group_rows);
/// Of any number.
CursorPtr MakeOr(std::vector<CursorPtr> children);
/// The other rows of a row group. They score 0.
CursorPtr MakeNot(CursorPtr child, uint32_t group_rows);

CursorPtr MakeAnd(CursorPtr a, CursorPtr b, uint32_t group_rows);
CursorPtr MakeOr(CursorPtr a, CursorPtr b);

inline Window WholeGroup(uint32_t group_rows) { return {0, BitmapWords(group_rows) * 64}; }

int64_t CountMatches(Cursor& cursor, Window window, uint32_t group_rows);

/// Sets bit `i` of `out` to whether row `first_row + i` matches, and clears the rest of the last
/// word.
void SelectMatches(Cursor& cursor, uint32_t first_row, uint32_t count, uint64_t* out);

}  // namespace quire::index::text
