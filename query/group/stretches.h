#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "query/group/group_table.h"

namespace quire::query {

/// The groups of a chunk whose one key never falls, numbered with no table.
struct Ascent {
  /// Nothing unless the key is an integer without NULLs that never falls and has many values.
  static std::optional<Ascent> Of(const arrow::Array& key);

  /// The group of each row. The least and the greatest key, which other chunks may have too, take
  /// the last two numbers.
  Vector<uint32_t> ids;
  /// A row of each group.
  Vector<uint32_t> rows;
};

/// Tables that each have all the groups strictly between two keys, unless a hash table turns out
/// to have such a key too. Threads may share `Claim` and `Add`.
class Stretches {
 public:
  /// False if another stretch has claimed some of these keys.
  bool Claim(uint64_t low, uint64_t high);
  void Add(std::unique_ptr<GroupTable> table);

  bool empty() const { return tables_.empty(); }
  /// Whether any of the keys lies within a stretch.
  bool Cover(const Cells& keys) const;
  std::vector<std::unique_ptr<GroupTable>> Release() { return std::move(tables_); }

 private:
  /// Whether a stretch has keys above `low` and below `high`, or has it if they are the same.
  bool Overlap(uint64_t low, uint64_t high) const;

  std::mutex mutex_;
  /// The low end of each, by its high end.
  std::map<uint64_t, uint64_t> claims_;
  std::vector<std::unique_ptr<GroupTable>> tables_;
};

}  // namespace quire::query
