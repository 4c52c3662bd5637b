#pragma once

#include <cstdint>
#include <vector>

#include "query/cells.h"

namespace quire::query {

/// Rows of keys with their hashes, which are the same in every process.
struct Keys {
  Keys(std::vector<Cells> key_columns, int64_t rows);

  int64_t rows() const { return std::ssize(hashes); }
  Keys Pick(Positions positions) const;

  std::vector<Cells> columns;
  Vector<uint64_t> hashes;
};

/// Rows arranged by the hash of their keys.
struct Partitioning {
  Partitioning(const Keys& keys, int partitions);
  /// By the partition that is given for each row.
  Partitioning(Positions partition_of_row, int partitions);

  /// Which of `partitions` takes a hash. Tables use its low half and this its high half.
  static uint32_t Of(uint64_t hash, int partitions) { return (hash >> 32) * partitions >> 32; }
  /// Which of `processes` takes a hash. It is mixed again, since each of them goes on to use `Of`.
  static uint32_t Across(uint64_t hash, int processes) {
    return Of((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9, processes);
  }

  /// The rows of partition `p` ascend from `rows[starts[p]]` up to `rows[starts[p + 1]]`.
  Vector<uint32_t> rows;
  std::vector<uint32_t> starts;
};

/// Numbers distinct keys from 0, with NULL equal to NULL. Threads may share it only for `Find`.
class KeyTable {
 public:
  /// The most keys that one table holds.
  static constexpr int64_t kMaxKeys = int64_t{1} << 30;

  explicit KeyTable(const std::vector<TypePtr>& types);
  /// Keys that are known to differ, only to be read.
  explicit KeyTable(std::vector<Cells> distinct);

  int64_t size() const { return size_; }
  int64_t size_bytes() const;
  /// The keys, by number.
  const std::vector<Cells>& columns() const { return columns_; }

  /// Makes room for about this many keys, which spares it growing step by step.
  void Expect(int64_t keys);
  /// Sets `ids[row]` to the number of the key in each row from `begin` up to `end`.
  void Insert(const Keys& keys, int64_t begin, int64_t end, uint32_t* ids);
  /// The same for every row, with `kNoRow` for keys that were never inserted.
  void Find(const Keys& keys, uint32_t* ids) const;

 private:
  struct Slot {
    uint32_t hash;
    uint32_t id;
  };

  void Reserve(int64_t keys);
  void InsertBlock(const Keys& keys, int64_t begin, int64_t end, uint32_t* ids);
  template <typename Visitor>
  void ForEachMismatch(const Keys& keys, int64_t begin, Positions ids, const Visitor& visit) const;
  /// The slot that holds this very key, or the empty one where it belongs.
  size_t FindSlot(const Keys& keys, int64_t row) const;

  std::vector<Cells> columns_;
  Vector<Slot> slots_;
  int64_t size_ = 0;
};

}  // namespace quire::query
