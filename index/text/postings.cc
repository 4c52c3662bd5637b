#include "index/text/postings.h"

#include <array>
#include <bit>

#include <arrow/buffer.h>

#include "encoding/kernels.h"
#include "format/flat.h"

namespace quire::index::text {
namespace {

/// Gaps between rows are narrow enough that a block's sum cannot wrap.
constexpr int kMaxGapWidth = 24;
constexpr uint32_t kTreeFanOut = 4;

/// Reads `count` packed values of `block.width` bits.
bool ReadPacked(format::ByteReader& in, uint64_t count, int max_width, PackedBlock& block) {
  block.data = in.Bytes(PackedBytes(count, block.width)).data();
  return in.ok() && block.width <= max_width;
}

/// The position of the set bit that has `rank` set bits below it.
int SelectBit(uint64_t word, uint32_t rank) {
  for (; rank > 0; --rank) word &= word - 1;
  return std::countr_zero(word);
}

}  // namespace

void AddImpact(std::vector<Impact>& best, Impact impact) {
  auto at = best.begin();
  while (at != best.end() && at->frequency < impact.frequency) ++at;
  if (at != best.end() && at->length <= impact.length) return;
  auto beaten = at;
  while (beaten != best.begin() && (beaten - 1)->length >= impact.length) --beaten;
  if (at != best.end() && at->frequency == impact.frequency) ++at;
  best.insert(best.erase(beaten, at), impact);
}

int64_t BlockList::held_bytes() const {
  return (owner_ ? owner_->size() : 0) + static_cast<int64_t>(blocks_.size() * sizeof(PackedBlock));
}

arrow::Result<std::shared_ptr<const RowList>> RowList::Parse(format::BufferPtr owner,
                                                             format::ByteReader& in, uint32_t count,
                                                             uint32_t group_rows) {
  auto list = std::make_shared<RowList>(std::move(owner), count);
  const uint8_t form = count > kBlockRows ? in.Get<uint8_t>() : 0;
  list->blocks_.reserve(BlockCount(count));
  if (form == 0 ? list->ParseGaps(in, group_rows)
                : form == 1 && list->ParseBitmap(in, group_rows)) {
    return list;
  }
  return format::Damaged("a term's rows are out of order or out of range");
}

bool RowList::ParseGaps(format::ByteReader& in, uint32_t group_rows) {
  std::array<uint32_t, kScratchRows> rows;
  for (uint32_t block = 0; block < BlockCount(count_); ++block) {
    const uint32_t first = FirstPossibleRow(block);
    const uint64_t span = in.Varint();
    if (span >= group_rows - first) return false;
    const uint32_t gaps = RowsIn(block) - 1;
    blocks_.emplace_back();
    PackedBlock& packed = blocks_.back();
    packed.base = first + span;
    packed.width = gaps > 0 ? in.Get<uint8_t>() : 0;
    if (!ReadPacked(in, gaps, kMaxGapWidth, packed)) return false;
    if (gaps > 0 && Decode(block, rows.data())[gaps - 1] >= packed.base) return false;
  }
  return true;
}

bool RowList::ParseBitmap(format::ByteReader& in, uint32_t group_rows) {
  const format::ByteSpan bytes = in.Bytes(uint64_t{BitmapWords(group_rows)} * 8);
  if (!in.ok()) return false;
  bitmap_.reserve(bytes.size() / 8 + format::kSlackBytes / 8);
  bitmap_.resize(bytes.size() / 8);
  std::memcpy(bitmap_.data(), bytes.data(), bytes.size());
  owner_ = nullptr;
  ranks_.resize(bitmap_.size());
  uint32_t rank = 0;
  for (uint32_t word = 0; word < bitmap_.size(); ++word) {
    ranks_[word] = rank;
    rank += std::popcount(bitmap_[word]);
    // A word can end two blocks only if the second is the short last one.
    while (blocks_.size() < BlockCount(count_)) {
      const uint32_t wanted = blocks_.size() * kBlockRows + RowsIn(blocks_.size());
      if (wanted > rank) break;
      blocks_.push_back({nullptr, word * 64 + SelectBit(bitmap_[word], wanted - 1 - ranks_[word])});
    }
  }
  return rank == count_ && blocks_.back().base < group_rows;
}

uint32_t* RowList::Decode(uint32_t block, uint32_t* scratch) const {
  const PackedBlock& packed = blocks_[block];
  const uint32_t count = RowsIn(block);
  if (bitmap_.empty()) {
    UnpackAscending(packed.data, packed.width, count - 1, FirstPossibleRow(block), scratch);
    scratch[count - 1] = packed.base;
    return scratch;
  }
  const uint32_t word = FirstPossibleRow(block) / 64;
  encoding::SetPositions(&bitmap_[word], packed.base + 1 - word * 64, scratch);
  uint32_t* rows = scratch + (block * kBlockRows - ranks_[word]);
  for (uint32_t i = 0; i < kBlockRows; ++i) rows[i] += word * 64;
  return rows;
}

arrow::Result<std::shared_ptr<const FrequencyList>> FrequencyList::Parse(format::BufferPtr owner,
                                                                         format::ByteReader& in,
                                                                         uint32_t count) {
  auto list = std::make_shared<FrequencyList>(std::move(owner), count);
  list->blocks_.resize(BlockCount(count));
  for (uint32_t block = 0; block < BlockCount(count); ++block) {
    if (!list->ParseBlock(in, block))
      return format::Damaged("a term's frequencies are out of range");
  }
  list->AddUpperLevels();
  return list;
}

bool FrequencyList::ParseBlock(format::ByteReader& in, uint32_t block) {
  const uint32_t count = RowsIn(block);
  PackedBlock& packed = blocks_[block];
  packed.width = in.Get<uint8_t>();
  if (!ReadPacked(in, count, kMaxPackedWidth, packed)) return false;
  int64_t sum = count;
  if (packed.width > 0) {
    for (uint32_t i = 0; i < count; ++i) sum += packed[i];
  }
  packed.base = sum;

  if (count_ <= kBlockRows) {
    impacts_.push_back({1U << packed.width, 1});
  } else {
    const uint8_t pairs = in.Get<uint8_t>();
    if (pairs == 0) return false;
    Impact impact;
    for (int i = 0; i < pairs; ++i) {
      impact.frequency += in.Varint();
      impact.length += in.Varint();
      if (impact.frequency == 0) return false;
      impacts_.push_back(impact);
    }
  }
  node_starts_.push_back(impacts_.size());
  return in.ok() && sum <= kMaxTokens;
}

void FrequencyList::AddUpperLevels() {
  std::vector<Impact> best;
  for (size_t begin = 0, end = blocks_.size(); end - begin > 1;) {
    for (size_t node = begin; node < end; node += kTreeFanOut) {
      best.clear();
      const uint32_t stop = node_starts_[std::min(end, node + kTreeFanOut)];
      for (uint32_t i = node_starts_[node]; i < stop; ++i) AddImpact(best, impacts_[i]);
      for (const Impact& impact : best) impacts_.push_back(impact);
      node_starts_.push_back(impacts_.size());
    }
    begin = end;
    end = node_starts_.size() - 1;
  }
}

std::span<const Impact> FrequencyList::Impacts(uint32_t first, uint32_t last) const {
  size_t level = 0;
  for (size_t nodes = blocks_.size(); last - first > 1; nodes = (nodes - 1) / kTreeFanOut + 1) {
    level += nodes;
    first /= kTreeFanOut;
    last /= kTreeFanOut;
  }
  return {impacts_.data() + node_starts_[level + first],
          impacts_.data() + node_starts_[level + last + 1]};
}

arrow::Result<std::shared_ptr<const PositionList>> PositionList::Parse(
    format::BufferPtr owner, format::ByteReader& in, const FrequencyList& frequencies) {
  auto list = std::make_shared<PositionList>(std::move(owner), frequencies.count());
  list->blocks_.resize(frequencies.blocks().size());
  for (uint32_t block = 0; block < list->blocks_.size(); ++block) {
    const uint32_t count = frequencies.blocks()[block].base;
    PackedBlock& packed = list->blocks_[block];
    packed.base = in.Varint();
    packed.width = count > 1 ? in.Get<uint8_t>() : 0;
    // Repeats take at least a bit each, so a few bytes cannot stand for billions of positions.
    const bool free_repeats = packed.width == 0 && count > list->RowsIn(block);
    if (!ReadPacked(in, count, kMaxPackedWidth, packed) || free_repeats) {
      return format::Damaged("a term's positions do not fit its frequencies");
    }
  }
  const uint32_t first = list->blocks_[0].base;
  const auto is_first = [&](const PackedBlock& gaps) {
    return gaps.width == 0 && gaps.base == first;
  };
  if (std::ranges::all_of(list->blocks(), is_first)) list->only_position_ = first;
  return list;
}

arrow::Result<Postings> ParsePostings(const format::BufferPtr& owner, format::ByteSpan bytes,
                                      uint32_t count, uint32_t group_rows, Detail detail) {
  format::ByteReader in(bytes);
  Postings postings;
  ARROW_ASSIGN_OR_RAISE(postings.rows, RowList::Parse(owner, in, count, group_rows));
  if (detail == Detail::kRows) return postings;
  ARROW_ASSIGN_OR_RAISE(postings.frequencies, FrequencyList::Parse(owner, in, count));
  if (detail == Detail::kFrequencies) return postings;
  ARROW_ASSIGN_OR_RAISE(postings.positions, PositionList::Parse(owner, in, *postings.frequencies));
  return postings;
}

}  // namespace quire::index::text
