#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "query/key_table.h"

namespace quire::query {

/// The rows of one side of a join, by their keys. A key with a NULL in it matches nothing, and with
/// no key columns everything matches. Threads may share it.
class JoinTable {
 public:
  /// The keys that have a match, by position, and the first match of each.
  struct Found {
    /// For each of `count` keys, its first match, or `kNoRow`.
    Vector<uint32_t> Spread(int64_t count) &&;

    Vector<uint32_t> rows;
    Vector<uint32_t> matches;
  };

  /// `keys` are in their `NarrowType`.
  static arrow::Result<std::shared_ptr<const JoinTable>> Make(const std::vector<ArrayPtr>& keys,
                                                              int64_t rows);

  arrow::Result<Found> Find(const std::vector<ArrayPtr>& keys, int64_t rows) const;
  /// The row of a match: the same number, if the table is `unique`.
  uint32_t Row(uint32_t match) const { return unique() ? match : rows_[match] & ~kLast; }
  /// The next match of the same key, or `kNoRow`.
  uint32_t Next(uint32_t match) const {
    return unique() || (rows_[match] & kLast) != 0 ? kNoRow : match + 1;
  }
  /// Whether no key has two rows.
  bool unique() const { return rows_.empty(); }

 private:
  static constexpr uint32_t kLast = uint32_t{1} << 31;

  /// Which of 32 consecutive numbers are keys, and how many keys are less.
  struct Ranks {
    uint32_t present;
    uint32_t before;
  };

  struct EntryMatches {
    std::shared_ptr<arrow::ArrayData> entries;
    Vector<uint32_t> first_matches;
  };

  /// Numbers the keys by their ranks; false unless they are integers that lie close together.
  bool Rank(const arrow::Array& key);
  arrow::Status Hash(const std::vector<ArrayPtr>& keys, int64_t rows);
  /// With ranks in place of matches.
  Found RanksOf(const arrow::Array& key) const;
  /// `ids` numbers the key of each row from 0 up to `keys`, or is `kNoRow`.
  void Arrange(Positions ids, uint32_t keys);
  arrow::Result<Found> FindValues(const std::vector<ArrayPtr>& keys, int64_t rows) const;
  /// Looks up a dictionary's entries once, for all the chunks that share them.
  arrow::Result<Found> FindCodes(const arrow::Array& key) const;

  /// Unset if keys are numbered by their rank.
  std::optional<KeyTable> table_;
  uint64_t least_key_ = 0;
  Vector<Ranks> ranks_;
  /// By the number of a key; empty if that is the match itself.
  Vector<uint32_t> first_matches_;
  /// The rows of one key after another, the last of each with `kLast`. Empty if no key has two.
  Vector<uint32_t> rows_;

  mutable std::mutex mutex_;
  mutable std::deque<std::shared_ptr<const EntryMatches>> recent_;
};

}  // namespace quire::query
