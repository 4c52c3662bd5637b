#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "index/text/cursor.h"

namespace quire::index::text {

/// The rows of one term. A row's ordinal is its place among them.
class WordCursor final : public Cursor {
 public:
  WordCursor(const Postings& postings, const Scoring& scoring);

  int64_t cost() const override { return rows_.count(); }
  bool cost_is_exact() const override { return true; }
  const uint64_t* bitmap() const override {
    return rows_.bitmap().empty() ? nullptr : rows_.bitmap().data();
  }
  void Collect(Window window, double floor, Rows& out) override;
  void Mark(Window window, uint64_t* bits) override;
  void Keep(Rows& rows) override;
  double Bound(Window window, std::optional<uint32_t> length) override;
  void AddPeakLengths(Window window, std::vector<uint32_t>& lengths) override;
  void AddScores(const Rows& rows, double* scores) override;
  void AddScoresOfMatches(const Rows& rows, double* scores) override { AddScores(rows, scores); }

  /// Drops the rows that do not match, or score `floor` or less.
  void KeepAbove(Rows& rows, double floor);
  /// The occurrences in `rows`, ascending, with `shift` added to each position. They lie at the
  /// start of `room`, and have slack.
  std::span<uint64_t> ListOccurrences(std::span<const uint32_t> rows, uint32_t shift,
                                      std::vector<uint64_t>& room);

 private:
  static constexpr uint32_t kNoBlock = ~uint32_t{0};

  /// The first block that ends at `row` or later, or the number of blocks.
  uint32_t Seek(uint32_t row);
  /// The block's rows, padded to `kBlockRows` with a value above any row.
  const uint32_t* Decode(uint32_t block);
  /// Calls `visit(rows, first_ordinal)` with the rows in `window` of each block that is `wanted`.
  template <typename Wanted, typename Visit>
  void ForEachBlock(Window window, Wanted wanted, Visit visit);
  /// Calls `visit(i, matches, ordinal)` for `rows[i]` in order, leaving out some that do not match.
  template <typename Visit>
  void Locate(std::span<const uint32_t> rows, Visit visit);
  /// Adds the occurrences in `rows`, which have those `slots` in a block, after the first `size`.
  size_t AddOccurrences(uint32_t block, std::span<const uint32_t> rows, const uint8_t* slots,
                        uint32_t shift, std::vector<uint64_t>& room, size_t size);
  std::span<const Impact> ImpactsIn(Window window);

  const Postings& postings_;
  const RowList& rows_;
  Scoring scoring_;
  uint32_t last_sought_ = 0;
  uint32_t decoded_block_ = kNoBlock;
  const uint32_t* decoded_ = nullptr;
  std::array<uint32_t, RowList::kScratchRows> scratch_;
  /// Where each row's positions start within one block, and then their end.
  uint32_t starts_block_ = kNoBlock;
  std::array<uint32_t, kBlockRows + 1> starts_;
  std::vector<uint32_t> sums_;
};

}  // namespace quire::index::text
