#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "index/text/postings.h"

namespace quire::index::text {

/// A term's occurrences in a stretch of rows, ascending. Each is its row, less `first_row`, above
/// its position in `position_bits` bits.
struct Occurrences {
  std::span<const uint32_t> packed;
  uint32_t first_row = 0;
  int position_bits = 0;
};

/// Encodes the sections of `postings.h`, for one term after another.
class PostingsWriter {
 public:
  /// `lengths` has an entry for each row of the row group, and must outlive the writer.
  explicit PostingsWriter(std::span<const uint32_t> lengths) : lengths_(lengths) {}

  /// `stretches` ascend and share no row. Returns the number of rows.
  uint32_t Encode(std::span<const Occurrences> stretches);
  /// The rows, frequencies and positions of the last term.
  const std::array<std::string, 3>& sections() const { return sections_; }

 private:
  void AddStretch(const Occurrences& stretch);
  void FlushBlock();
  void WriteRows();
  void WriteFrequencies();
  void WritePositions();

  std::span<const uint32_t> lengths_;
  std::array<std::string, 3> sections_;
  uint32_t count_ = 0;
  bool as_bitmap_ = false;
  uint32_t next_row_ = 0;

  // The block being filled.
  uint32_t size_ = 0;
  std::array<uint32_t, kBlockRows> rows_;
  /// Where each row's positions start, and then their end.
  std::array<uint32_t, kBlockRows + 1> starts_ = {};
  std::vector<uint32_t> positions_;
  std::vector<Impact> impacts_;
};

}  // namespace quire::index::text
