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
  /// Keeps up to `limit`, at least 1. With `one_column`, all of a row's words have one length.
  TopHits(int64_t limit, bool one_column) : limit_(limit), one_column_(one_column) {}
  /// An empty one, for rows that come after all of these and so must beat them.
  TopHits ForLaterRows() const;
  /// Among equal scores, rows must come in order.
  void Offer(Hit hit);
  /// Offers the matches in part of a row group that starts at `first_row`, skipping all that
  /// bounds allow.
  void Rank(Cursor& cursor, Window part, uint32_t group_rows, int64_t first_row);

  bool MayHoldHit(Cursor& cursor, Window window);

  /// The best first.
  std::vector<Hit> Finish() &&;

 private:
  int64_t limit_;
  bool one_column_;
  /// What a later row must beat.
  double floor_ = kNoFloor;
  /// Once it is full, a heap with the worst on top.
  std::vector<Hit> heap_;
  std::vector<uint32_t> lengths_;
  Rows rows_;
  std::vector<double> scores_;
};

}  // namespace quire::index::text
