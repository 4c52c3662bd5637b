#pragma once

#include <cstdint>
#include <vector>

#include "index/text/cursor.h"

namespace quire::index::text {

struct Hit {
  int64_t row = 0;
  double score = 0;
};

/// The best hits so far: by score, and then by row.
class TopHits {
 public:
  /// Keeps up to `limit`, at least 1, of the hits that score above `floor`.
  explicit TopHits(int64_t limit, double floor = kNoFloor) : limit_(limit), floor_(floor) {}

  /// What a later row must beat.
  double floor() const { return floor_; }
  /// Among equal scores, rows must come in order.
  void Offer(Hit hit);
  /// Offers the matches in a row group that starts at `first_row`, skipping all that bounds allow.
  void Rank(Cursor& cursor, uint32_t group_rows, int64_t first_row);

  /// The best first.
  std::vector<Hit> Finish() &&;

 private:
  bool MayHoldHit(Cursor& cursor, Window window);

  int64_t limit_;
  double floor_;
  /// The worst on top.
  std::vector<Hit> heap_;
  std::vector<uint32_t> lengths_;
};

}  // namespace quire::index::text
