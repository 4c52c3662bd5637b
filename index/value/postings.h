#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "encoding/ordering.h"
#include "format/leaf.h"

namespace quire::index::value {

/// Byte strings are told apart by no more than this many bytes.
inline constexpr size_t kMaxKeyBytes = 256;

/// The rows from `begin` up to `end`.
struct RowSpan {
  uint32_t begin = 0;
  uint32_t end = 0;

  bool operator==(const RowSpan&) const = default;
};

/// A number's key (`format::KeyOf`) as eight bytes that sort as it does.
std::string NumberKey(uint64_t key);

/// The distinct values of a leaf in order, each with its rows, in memory. It points into the
/// values. Threads may share it.
class Postings {
 public:
  /// `values` stand for the values of each blocklet.
  static arrow::Result<Postings> Build(const format::Leaf& leaf,
                                       std::span<const format::LeafData> blocklets,
                                       std::span<const format::ValuesView> values);

  bool has_strings() const { return !strings_.empty(); }
  int64_t size() const { return std::ssize(first_ranks_) - 1; }
  uint64_t number(int64_t entry) const { return numbers_[FirstSpan(entry)]; }
  /// At most `kMaxKeyBytes` of the value.
  std::string_view string(int64_t entry) const { return strings_[FirstSpan(entry)]; }
  /// The fewest bytes that tell a string from the others, which may be one more than it has.
  size_t DistinctBytes(int64_t entry) const;

  /// At least as many as `Rows` gives.
  int64_t span_count(int64_t entry) const { return first_ranks_[entry + 1] - first_ranks_[entry]; }
  /// Replaces `out` with spans that ascend and do not touch.
  void Rows(int64_t entry, std::vector<RowSpan>& out) const;
  /// The rows that have a slot without a value.
  const std::vector<RowSpan>& null_rows() const { return null_rows_; }

 private:
  Postings() = default;

  uint32_t FirstSpan(int64_t entry) const { return order_->index(first_ranks_[entry]); }
  arrow::Result<encoding::Ordering> SortNumbers() const;

  /// The rows of each stretch of equal values, and its value as a number's key or a string.
  std::vector<RowSpan> spans_;
  std::vector<uint64_t> numbers_;
  std::vector<std::string_view> strings_;
  std::optional<encoding::Ordering> order_;
  /// Where in `order_` each entry starts, and then its size.
  std::vector<uint32_t> first_ranks_;
  std::vector<RowSpan> null_rows_;
};

}  // namespace quire::index::value
