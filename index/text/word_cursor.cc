#include "index/text/word_cursor.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace quire::index::text {
namespace {

/// The first of a block's `kBlockRows` rows that is not below `row`, or else the last.
uint32_t LowerBound(const uint32_t* rows, uint32_t row) {
  uint32_t slot = 0;
#pragma GCC unroll 8
  for (uint32_t step = kBlockRows / 2; step > 0; step /= 2) {
    slot += step & -static_cast<uint32_t>(rows[slot + step - 1] < row);
  }
  return slot;
}

}  // namespace

WordCursor::WordCursor(const Postings& postings, const Scoring& scoring)
    : postings_(postings), rows_(*postings.rows), scoring_(scoring) {}

uint32_t WordCursor::Seek(uint32_t row) {
  const auto blocks = rows_.blocks();
  if (!rows_.bitmap().empty()) {
    if (row > blocks.back().base) return blocks.size();
    const uint64_t before = rows_.bitmap()[row / 64] & ((uint64_t{1} << row % 64) - 1);
    return (rows_.ranks()[row / 64] + std::popcount(before)) / kBlockRows;
  }
  // Gallops from the last answer, which is usually this one or just before it.
  size_t low = row >= rows_.FirstPossibleRow(last_sought_) ? last_sought_ : 0;
  size_t step = 1;
  for (; low + step <= blocks.size() && blocks[low + step - 1].base < row; step *= 2) low += step;
  const auto rest = blocks.subspan(low, std::min(step - 1, blocks.size() - low));
  return last_sought_ =
             low + (std::ranges::lower_bound(rest, row, {}, &PackedBlock::base) - rest.begin());
}

const uint32_t* WordCursor::Decode(uint32_t block) {
  if (block != decoded_block_) {
    uint32_t* rows = rows_.Decode(block, scratch_.data());
    std::fill(rows + rows_.RowsIn(block), rows + kBlockRows, std::numeric_limits<uint32_t>::max());
    decoded_ = rows;
    decoded_block_ = block;
  }
  return decoded_;
}

template <typename Wanted, typename Visit>
void WordCursor::ForEachBlock(Window window, Wanted wanted, Visit visit) {
  const auto blocks = rows_.blocks();
  for (uint32_t block = Seek(window.begin);
       block < blocks.size() && rows_.FirstPossibleRow(block) < window.end; ++block) {
    if (!wanted(block)) continue;
    const uint32_t* rows = Decode(block);
    const uint32_t begin = rows[0] >= window.begin ? 0 : LowerBound(rows, window.begin);
    const uint32_t end =
        blocks[block].base < window.end ? rows_.RowsIn(block) : LowerBound(rows, window.end);
    visit(std::span(rows + begin, rows + end), block * kBlockRows + begin);
  }
}

template <typename Visit>
void WordCursor::Locate(std::span<const uint32_t> rows, Visit visit) {
  const size_t count = rows.size();
  if (!rows_.bitmap().empty()) {
    const uint64_t* bitmap = rows_.bitmap().data();
    const uint32_t* ranks = rows_.ranks().data();
    for (size_t i = 0; i < count; ++i) {
      const uint32_t row = rows[i];
      const uint64_t up_to_row = bitmap[row / 64] << (63 - row % 64);
      visit(i, (up_to_row >> 63) != 0, ranks[row / 64] + std::popcount(up_to_row) - 1);
    }
    return;
  }
  for (size_t i = 0; i < count;) {
    const uint32_t block = Seek(rows[i]);
    if (block == rows_.blocks().size()) return;
    const uint32_t* decoded = Decode(block);
    // When the rows are the term's own, nothing need be searched for.
    const uint32_t size = rows_.RowsIn(block);
    for (uint32_t slot = LowerBound(decoded, rows[i]);
         slot < size && i < count && decoded[slot] == rows[i]; ++slot, ++i) {
      visit(i, true, block * kBlockRows + slot);
    }
    for (const uint32_t last = rows_.blocks()[block].base; i < count && rows[i] <= last; ++i) {
      const uint32_t slot = LowerBound(decoded, rows[i]);
      visit(i, decoded[slot] == rows[i], block * kBlockRows + slot);
    }
  }
}

void WordCursor::Collect(Window window, double floor, Rows& out) {
  out.clear();
  if (floor <= 0) {
    ForEachBlock(
        window, [](uint32_t) { return true; },
        [&](auto rows, uint32_t) { out.insert(out.end(), rows.begin(), rows.end()); });
    return;
  }
  const FrequencyList& frequencies = *postings_.frequencies;
  const Lengths& lengths = *scoring_.lengths;
  const Bm25 bm25 = scoring_.bm25;
  const double limit = bm25.NormLimit(floor);
  ForEachBlock(
      window, [&](uint32_t block) { return bm25.Best(frequencies.Impacts(block, block)) > floor; },
      [&](std::span<const uint32_t> rows, uint32_t ordinal) {
        const PackedBlock repeats = frequencies.blocks()[ordinal / kBlockRows];
        std::array<uint32_t, kBlockRows> kept;
        size_t count = 0;
        uint32_t slot = ordinal % kBlockRows;
        for (const uint32_t row : rows) {
          kept[count] = row;
          count += bm25.Norm(lengths[row]) < limit * (repeats[slot++] + 1) ? 1 : 0;
        }
        out.insert(out.end(), kept.begin(), kept.begin() + count);
      });
}

void WordCursor::Mark(Window window, uint64_t* bits) {
  if (!rows_.bitmap().empty()) {
    OrWords(rows_.bitmap().data() + window.begin / 64, window.words(), bits);
    return;
  }
  ForEachBlock(
      window, [](uint32_t) { return true; },
      [&](auto rows, uint32_t) { MarkRows(rows, window.begin, bits); });
}

void WordCursor::Keep(Rows& rows) {
  size_t kept = 0;
  Locate(rows, [&](size_t i, bool matches, uint32_t) {
    rows[kept] = rows[i];
    kept += matches ? 1 : 0;
  });
  rows.resize(kept);
}

void WordCursor::KeepAbove(Rows& rows, double floor) {
  if (floor < 0) return Keep(rows);
  size_t kept = 0;
  Locate(rows, [&](size_t i, bool matches, uint32_t ordinal) {
    if (!matches) return;
    const uint32_t row = rows[kept] = rows[i];
    const uint32_t frequency = (*postings_.frequencies)[ordinal];
    kept += scoring_.bm25.Score(frequency, (*scoring_.lengths)[row]) > floor ? 1 : 0;
  });
  rows.resize(kept);
}

std::span<const Impact> WordCursor::ImpactsIn(Window window) {
  const uint32_t blocks = rows_.blocks().size();
  const uint32_t first = Seek(window.begin);
  if (first == blocks) return {};
  const uint32_t last = std::min(Seek(window.end - 1), blocks - 1);
  last_sought_ = first;
  return postings_.frequencies->Impacts(first, last);
}

double WordCursor::Bound(Window window, std::optional<uint32_t> length) {
  const std::span<const Impact> impacts = ImpactsIn(window);
  if (!length) return scoring_.bm25.Best(impacts);
  uint32_t frequency = 0;
  for (const Impact& impact : impacts) {
    if (impact.length <= *length) frequency = std::max(frequency, impact.frequency);
  }
  return frequency == 0 ? kNoFloor : scoring_.bm25.Score(frequency, *length);
}

void WordCursor::AddPeakLengths(Window window, std::vector<uint32_t>& lengths) {
  for (const Impact& impact : ImpactsIn(window)) lengths.push_back(impact.length);
}

void WordCursor::AddScores(const Rows& rows, double* scores) {
  const FrequencyList& frequencies = *postings_.frequencies;
  const Lengths& lengths = *scoring_.lengths;
  const Bm25 bm25 = scoring_.bm25;
  Locate(rows, [&](size_t i, bool matches, uint32_t ordinal) {
    if (matches) scores[i] += bm25.Score(frequencies[ordinal], lengths[rows[i]]);
  });
}

size_t WordCursor::AddOccurrences(uint32_t block, std::span<const uint32_t> rows,
                                  const uint8_t* slots, uint32_t shift, std::vector<uint64_t>& room,
                                  size_t size) {
  const PackedBlock& repeats = postings_.frequencies->blocks()[block];
  const PackedBlock gaps = postings_.positions->blocks()[block];
  const uint32_t base = gaps.base + shift;
  if (repeats.width == 0) {
    GrowTo(room, size + rows.size() + kOccurrenceSlack);
    uint64_t* out = room.data() + size;
    for (size_t i = 0; i < rows.size(); ++i)
      out[i] = uint64_t{rows[i]} << 32 | (base + gaps[slots[i]]);
    return size + rows.size();
  }
  if (std::exchange(starts_block_, block) != block) {
    starts_[0] = 0;
    UnpackAscending(repeats.data, repeats.width, rows_.RowsIn(block), 1, &starts_[1]);
  }
  // Eight packed values take whole bytes.
  const uint32_t first = starts_[slots[0]] / 8 * 8;
  const uint32_t count = starts_[slots[rows.size() - 1] + 1] - first;
  GrowTo(sums_, size_t{count} + 1 + 2 * kOccurrenceSlack);
  GrowTo(room, size + count + kOccurrenceSlack);
  UnpackAscending(gaps.data + size_t{first} / 8 * gaps.width, gaps.width, count, 1, &sums_[1]);
  return size +
         SpreadOccurrences(rows, slots, {starts_.data(), sums_.data(), first, base}, &room[size]);
}

std::span<uint64_t> WordCursor::ListOccurrences(std::span<const uint32_t> rows, uint32_t shift,
                                                std::vector<uint64_t>& room) {
  GrowTo(room, kOccurrenceSlack);
  size_t size = 0;
  uint32_t block = 0;
  std::array<uint32_t, kBlockRows> of_block;
  std::array<uint8_t, kBlockRows> slots;
  size_t count = 0;
  const auto flush = [&] {
    if (count == 0) return;
    size = AddOccurrences(block, {of_block.data(), count}, slots.data(), shift, room, size);
    count = 0;
  };
  Locate(rows, [&](size_t i, bool matches, uint32_t ordinal) __attribute__((always_inline)) {
    if (!matches) return;
    if (ordinal / kBlockRows != block) {
      flush();
      block = ordinal / kBlockRows;
    }
    of_block[count] = rows[i];
    slots[count++] = ordinal % kBlockRows;
  });
  flush();
  return {room.data(), size};
}

CursorPtr MakeWord(const Postings& postings, const Scoring& scoring) {
  return std::make_unique<WordCursor>(postings, scoring);
}

}  // namespace quire::index::text
