#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "index/text/postings_writer.h"
#include "index/text/query.h"
#include "index/text/texts.h"

namespace quire::index::text {

/// A few megabytes of text, inverted by one thread in its cache: the terms in order, each with its
/// occurrences.
struct Run {
  uint32_t first_row = 0;
  int position_bits = 0;
  /// Followed by 8 bytes that can be read.
  std::vector<char> text;
  format::BufferPtr occurrences;
  /// Where each term starts in those two, and then their ends.
  std::vector<size_t> text_starts = {0};
  std::vector<uint32_t> occurrence_starts = {0};

  uint32_t num_terms() const { return text_starts.size() - 1; }
  std::string_view term(uint32_t i) const {
    return {text.data() + text_starts[i], text_starts[i + 1] - text_starts[i]};
  }
  Occurrences OccurrencesOf(uint32_t i) const;
};

/// A quick test by first byte and length, which passes every token that a query can need.
class TermFilter {
 public:
  /// Passes everything if `query` is null.
  explicit TermFilter(const Query* query);

  bool Passes(std::string_view token) const {
    return (sizes_[static_cast<uint8_t>(token[0])] & SizeBit(token)) != 0;
  }

 private:
  static uint64_t SizeBit(std::string_view token) {
    return uint64_t{1} << std::min<size_t>(token.size(), 63);
  }

  std::array<uint64_t, 256> sizes_;
};

/// Inverts rows `begin` to `end` of `texts`, whose row 0 is `first_row` of the row group, and
/// writes their `lengths` by row of the row group.
arrow::Result<std::vector<Run>> MakeRuns(const Texts& texts, int64_t begin, int64_t end,
                                         int64_t first_row, const TermFilter& filter,
                                         std::span<uint32_t> lengths);

/// The places in `terms` in ascending order of their bytes, and equal ones in order of place. Each
/// term is followed by 8 bytes that can be read.
std::vector<uint32_t> SortedOrder(std::span<const std::string_view> terms);

}  // namespace quire::index::text
