#pragma once

#include <cstdint>
#include <span>

#include "reader/row_mask.h"

namespace quire::reader {

/// The rows of a row group to read: a range, a mask or a list. It owns neither mask nor list.
/// A range and a mask start and end where pages do.
class Selection {
 public:
  Selection(int64_t first_row, int64_t end_row) : first_row_(first_row), end_row_(end_row) {}
  explicit Selection(const RowMask& mask)
      : first_row_(mask.first_row()), end_row_(mask.end_row()), mask_(&mask) {}
  /// `rows` ascend, and there is at least one.
  explicit Selection(std::span<const uint32_t> rows)
      : first_row_(rows.front()), end_row_(int64_t{rows.back()} + 1), list_(rows) {}

  int64_t first_row() const { return first_row_; }
  int64_t end_row() const { return end_row_; }

  bool is_list() const { return !list_.empty(); }

  /// The first selected row from `row` on, or `end_row`.
  int64_t Next(int64_t row) const;
  int64_t CountIn(int64_t begin, int64_t end) const;
  /// Sets bit `i` of `out` to whether row `begin + i` is selected.
  void BitsIn(int64_t begin, int64_t end, uint64_t* out) const;
  /// Those of a list's rows.
  std::span<const uint32_t> ListIn(int64_t begin, int64_t end) const;

 private:
  int64_t first_row_;
  int64_t end_row_;
  const RowMask* mask_ = nullptr;
  std::span<const uint32_t> list_;
};

}  // namespace quire::reader
