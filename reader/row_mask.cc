#include "reader/row_mask.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <memory>
#include <new>

#include <arrow/util/bit_util.h>
#include <roaring/bitset/bitset.h>
#include <roaring/roaring.hh>

#include "encoding/kernels.h"
#include "format/memory.h"

namespace quire::reader {
namespace {

uint64_t LowBits(int64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

void SetBits(uint64_t* words, int64_t begin, int64_t count, bool value) {
  arrow::bit_util::SetBitsTo(reinterpret_cast<uint8_t*>(words), begin, count, value);
}

}  // namespace

std::vector<uint64_t> MakeBits(int64_t count) {
  return std::vector<uint64_t>(WordsFor(count) + format::kSlackBytes / sizeof(uint64_t));
}

int64_t CountBits(const uint64_t* bits, int64_t begin, int64_t end) {
  int64_t count = 0;
  for (int64_t word = begin / 64; word < end / 64; ++word) count += std::popcount(bits[word]);
  if (end % 64 != 0) count += std::popcount(bits[end / 64] & LowBits(end % 64));
  if (begin % 64 != 0) count -= std::popcount(bits[begin / 64] & LowBits(begin % 64));
  return count;
}

RowMask::RowMask(int64_t first_row, int64_t rows)
    : first_row_(first_row), rows_(rows), words_(MakeBits(rows)) {
  SetBits(words(), 0, rows, true);
}

RowMask RowMask::Of(const roaring::Roaring& set, int64_t base, int64_t first_row, int64_t rows) {
  roaring::Roaring within;
  within.addRange(base + first_row, base + first_row + rows);
  within &= set;
  const roaring::Roaring shifted(roaring_bitmap_add_offset(&within.roaring, -(base + first_row)));
  namespace api = roaring::api;
  const std::unique_ptr<api::bitset_t, void (*)(api::bitset_t*)> bits(api::bitset_create(),
                                                                      api::bitset_free);
  if (!bits || !roaring_bitmap_to_bitset(&shifted.roaring, bits.get())) throw std::bad_alloc();
  RowMask mask(first_row, 0);
  mask.rows_ = rows;
  mask.words_ = MakeBits(rows);
  std::copy_n(bits->array, std::min<int64_t>(bits->arraysize, WordsFor(rows)), mask.words());
  return mask;
}

int64_t RowMask::CountIn(int64_t begin, int64_t end) const {
  return CountBits(words(), begin - first_row_, end - first_row_);
}

int64_t RowMask::Next(int64_t row) const {
  const int64_t bit = row - first_row_;
  if (bit >= rows_) return end_row();
  int64_t index = bit / 64;
  uint64_t word = words_[index] & ~LowBits(bit % 64);
  while (word == 0) {
    if (++index == WordsFor(rows_)) return end_row();
    word = words_[index];
  }
  return first_row_ + index * 64 + std::countr_zero(word);
}

std::vector<uint32_t> RowMask::Positions() const {
  std::vector<uint32_t> positions(Count() + format::kSlackBytes / sizeof(uint32_t));
  positions.resize(encoding::SetPositions(words(), rows_, positions.data()));
  return positions;
}

void RowMask::Drop(int64_t begin, int64_t end) {
  SetBits(words(), begin - first_row_, end - begin, false);
}

void RowMask::Keep(int64_t begin, int64_t count, const uint64_t* bits) {
  uint64_t* out = words() + (begin - first_row_) / 64;
  const int shift = static_cast<int>((begin - first_row_) % 64);
  const int64_t whole = shift == 0 ? count / 64 : 0;
  std::transform(out, out + whole, bits, out, std::bit_and());
  uint64_t carried = 0;
  for (int64_t i = whole; i < WordsFor(count); ++i) {
    const uint64_t dropped = ~bits[i] & LowBits(count - i * 64);
    out[i] &= ~(dropped << shift | carried);
    carried = dropped >> 1 >> (63 - shift);
  }
  out[WordsFor(count)] &= ~carried;
}

void RowMask::KeepAmongWanted(const uint64_t* bits) {
  std::vector<uint64_t> kept = MakeBits(rows_);
  encoding::ExpandBits(bits, words(), rows_, kept.data());
  Keep(first_row_, rows_, kept.data());
}

void RowMask::Drop(const RowMask& other) {
  std::transform(words(), words() + WordsFor(rows_), other.words(), words(),
                 [](uint64_t kept, uint64_t dropped) { return kept & ~dropped; });
}

}  // namespace quire::reader
