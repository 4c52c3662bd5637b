#pragma once

#include <cstdint>
#include <vector>

namespace roaring {
class Roaring;
}

namespace quire::reader {

inline int64_t WordsFor(int64_t bits) { return (bits + 63) / 64; }

/// A zeroed bitmap with the slack that kernels need.
std::vector<uint64_t> MakeBits(int64_t count);
int64_t CountBits(const uint64_t* bits, int64_t begin, int64_t end);

/// Which rows of a stretch of a row group are still wanted: what filters, search and deletes all
/// narrow. Rows are numbered in the row group.
class RowMask {
 public:
  /// All of them.
  RowMask(int64_t first_row, int64_t rows);
  /// Those that `set` holds, where it numbers the row group's first row as `base`.
  static RowMask Of(const roaring::Roaring& set, int64_t base, int64_t first_row, int64_t rows);

  int64_t first_row() const { return first_row_; }
  int64_t end_row() const { return first_row_ + rows_; }
  int64_t rows() const { return rows_; }
  /// Bit 0 is `first_row`. Bits past the end are clear, and `kSlackBytes` follow.
  const uint64_t* words() const { return words_.data(); }
  uint64_t* words() { return words_.data(); }

  int64_t Count() const { return CountIn(first_row_, end_row()); }
  int64_t CountIn(int64_t begin, int64_t end) const;
  /// The first wanted row from `row` on, or `end_row`.
  int64_t Next(int64_t row) const;
  /// The wanted rows, counted from `first_row`.
  std::vector<uint32_t> Positions() const;

  void Drop(int64_t begin, int64_t end);
  /// Of the `count` rows from `begin` on, keeps those whose bit is set.
  void Keep(int64_t begin, int64_t count, const uint64_t* bits);
  /// The same, with one bit for each row that is wanted now.
  void KeepAmongWanted(const uint64_t* bits);
  /// `other` covers the same rows.
  void Drop(const RowMask& other);

 private:
  int64_t first_row_;
  int64_t rows_;
  std::vector<uint64_t> words_;
};

}  // namespace quire::reader
