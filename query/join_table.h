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
  JoinTable(std::vector<Cells> keys, int64_t rows);

  /// For each of `rows` keys, the first row that has it, or `kNoRow`.
  arrow::Result<Vector<uint32_t>> Find(const std::vector<ArrayPtr>& keys, int64_t rows) const;
  /// The next row with the same key, or `kNoRow`.
  uint32_t Next(uint32_t row) const { return next_[row]; }
  /// Whether no key has two rows.
  bool unique() const { return unique_; }

 private:
  struct EntryMatches {
    std::shared_ptr<arrow::ArrayData> entries;
    Vector<uint32_t> first_rows;
  };

  /// Numbers one key column by its distance from the least, if the values lie close together.
  bool NumberDirectly(const Cells& key, Vector<uint32_t>& ids);
  arrow::Result<Vector<uint32_t>> FindValues(const std::vector<ArrayPtr>& keys, int64_t rows) const;
  /// Looks up a dictionary's entries once, for all the chunks that share them.
  arrow::Result<Vector<uint32_t>> FindCodes(const arrow::Array& key) const;

  /// Unset if keys are numbered directly.
  std::optional<KeyTable> table_;
  uint64_t least_key_ = 0;
  /// By the number of a key.
  Vector<uint32_t> first_rows_;
  Vector<uint32_t> next_;
  bool unique_ = true;

  mutable std::mutex mutex_;
  mutable std::deque<std::shared_ptr<const EntryMatches>> recent_;
};

}  // namespace quire::query
