#include "index/text/postings_writer.h"

#include <algorithm>
#include <limits>

namespace quire::index::text {
namespace {

/// Gaps are smaller down to one row in 5, but a bitmap answers many times faster.
constexpr uint32_t kMaxRowsPerBitmapPosting = 12;

uint32_t CountRows(const Occurrences& stretch) {
  uint32_t rows = 1;
  for (size_t i = 1; i < stretch.packed.size(); ++i) {
    rows += ((stretch.packed[i] ^ stretch.packed[i - 1]) >> stretch.position_bits) != 0 ? 1 : 0;
  }
  return rows;
}

void PutPacked(std::span<const uint32_t> values, std::string& out) {
  const int width = PackedWidth(values);
  out.push_back(static_cast<char>(width));
  Pack(values, width, out);
}

}  // namespace

uint32_t PostingsWriter::Encode(std::span<const Occurrences> stretches) {
  for (std::string& section : sections_) section.clear();
  count_ = 0;
  next_row_ = 0;
  for (const Occurrences& stretch : stretches) count_ += CountRows(stretch);
  as_bitmap_ = count_ > kBlockRows && count_ * kMaxRowsPerBitmapPosting >= lengths_.size();
  if (count_ > kBlockRows) sections_[0].push_back(as_bitmap_ ? 1 : 0);
  if (as_bitmap_) sections_[0].append(size_t{BitmapWords(lengths_.size())} * 8, '\0');
  for (const Occurrences& stretch : stretches) AddStretch(stretch);
  FlushBlock();
  return count_;
}

void PostingsWriter::AddStretch(const Occurrences& stretch) {
  uint32_t size = size_;
  uint32_t used = starts_[size];
  if (positions_.size() < used + stretch.packed.size()) {
    positions_.resize(used + stretch.packed.size());
  }
  uint32_t* positions = positions_.data();
  const int bits = stretch.position_bits;
  uint32_t previous = ~stretch.packed[0];
  for (const uint32_t occurrence : stretch.packed) {
    const bool new_row = ((occurrence ^ previous) >> bits) != 0;
    if (size == kBlockRows && new_row) {
      size_ = size;
      FlushBlock();
      size = used = 0;
    }
    size += new_row ? 1 : 0;
    rows_[size - 1] = stretch.first_row + (occurrence >> bits);
    positions[used++] = new_row ? occurrence & ((1U << bits) - 1) : occurrence - previous - 1;
    starts_[size] = used;
    previous = occurrence;
  }
  size_ = size;
}

void PostingsWriter::FlushBlock() {
  WriteRows();
  WriteFrequencies();
  WritePositions();
  size_ = 0;
}

void PostingsWriter::WriteRows() {
  std::string& out = sections_[0];
  if (as_bitmap_) {
    auto* bitmap = reinterpret_cast<uint8_t*>(out.data()) + 1;
    for (const uint32_t row : std::span(rows_).first(size_)) bitmap[row / 8] |= 1 << (row % 8);
    return;
  }
  format::PutVarint(out, rows_[size_ - 1] - next_row_);
  std::array<uint32_t, kBlockRows> gaps;
  for (uint32_t i = 0; i < size_; ++i) {
    gaps[i] = rows_[i] - next_row_;
    next_row_ = rows_[i] + 1;
  }
  if (size_ > 1) PutPacked(std::span(gaps).first(size_ - 1), out);
}

void PostingsWriter::WriteFrequencies() {
  std::string& out = sections_[1];
  std::array<uint32_t, kBlockRows> repeats;
  for (uint32_t i = 0; i < size_; ++i) repeats[i] = starts_[i + 1] - starts_[i] - 1;
  PutPacked(std::span(repeats).first(size_), out);
  if (count_ <= kBlockRows) return;

  // Few rows are shorter than the shortest so far, or hold the term more than once.
  impacts_.clear();
  uint32_t shortest = std::numeric_limits<uint32_t>::max();
  for (uint32_t i = 0; i < size_; ++i) {
    const uint32_t length = lengths_[rows_[i]];
    if (repeats[i] > 0) AddImpact(impacts_, {repeats[i] + 1, length});
    shortest = std::min(shortest, length);
  }
  AddImpact(impacts_, {1, shortest});
  out.push_back(static_cast<char>(impacts_.size()));
  Impact previous;
  for (const Impact& impact : impacts_) {
    format::PutVarint(out, impact.frequency - previous.frequency);
    format::PutVarint(out, impact.length - previous.length);
    previous = impact;
  }
}

void PostingsWriter::WritePositions() {
  const std::span positions(positions_.data(), starts_[size_]);
  uint32_t least = positions[0];
  for (uint32_t i = 1; i < size_; ++i) least = std::min(least, positions[starts_[i]]);
  for (uint32_t i = 0; i < size_; ++i) positions[starts_[i]] -= least;
  const int width = std::max(PackedWidth(positions), positions.size() > size_ ? 1 : 0);
  std::string& out = sections_[2];
  format::PutVarint(out, least);
  if (positions.size() > 1) out.push_back(static_cast<char>(width));
  Pack(positions, width, out);
}

}  // namespace quire::index::text
