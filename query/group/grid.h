#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "query/cells.h"

namespace quire::query {

/// Numbers groups with no hashing. Each key is a digit, a dictionary code or an integer's distance
/// from a base, and together they are the position of a slot in a plain array.
class Grid {
 public:
  /// What one key's digit can be.
  struct Axis {
    TypePtr type;
    /// For codes; null for integers.
    std::shared_ptr<arrow::ArrayData> entries;
    /// The key (`format::KeyOf`) of digit 0.
    uint64_t base = 0;
    /// The digit after these is NULL.
    uint64_t values = 0;
    bool nullable = false;
    /// An earlier key with the very same codes, whose digit then stands for both; or -1.
    int leader = -1;

    uint64_t digits() const { return leader >= 0 ? 1 : values + (nullable ? 1 : 0); }
  };

  /// The smallest grid that holds these keys; nothing if it would have over `max_slots`.
  static std::optional<Grid> For(const std::vector<ArrayPtr>& keys, int64_t max_slots);

  int64_t slots() const { return cells_ * lanes_; }
  /// Whether no two slots have the same keys.
  bool has_distinct_slots() const {
    return lanes_ == 1 &&
           std::ranges::none_of(axes_, [](const Axis& axis) { return axis.entries != nullptr; });
  }
  bool Contains(const Grid& other) const;
  /// Adds room for the integers of `earlier` and some beyond, if that stays within `max_slots`.
  void Widen(const Grid& earlier, int64_t max_slots);

  /// The slot of each row, whose keys the grid must hold.
  Vector<uint32_t> Locate(const std::vector<ArrayPtr>& keys) const;
  /// The keys of slots. Several slots may have the same.
  arrow::Result<std::vector<Cells>> KeysOf(Positions slots) const;

 private:
  static std::optional<Grid> Make(std::vector<Axis> axes, int64_t max_slots);

  std::vector<Axis> axes_;
  int64_t cells_ = 1;
  /// With few groups, neighbouring rows use different slots, so that no update waits for the last.
  int lanes_ = 1;
};

}  // namespace quire::query
