#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <arrow/result.h>
#include <arrow/util/small_vector.h>

#include "format/bytes.h"
#include "index/text/kernels.h"

/// Where one term occurs in one row group: three sections, each in blocks of 128 rows.
///
///     rows         [0]  (last row, width, packed gaps)...    or    1, a bitmap of the row group
///     frequencies  (width, packed frequencies - 1, [impacts])...
///     positions    (least first position, width, packed gaps)...
///
/// Brackets mark what only lists of several blocks have. Parsing checks everything, so that the
/// loops of a search need not. The lists are immutable: threads may share them.
namespace quire::index::text {

inline constexpr uint32_t kBlockRows = 128;
/// The tokens of one leaf in one row group, which keeps positions and their sums within 32 bits.
inline constexpr int64_t kMaxTokens = (int64_t{1} << 31) - 1;

inline uint32_t BlockCount(uint32_t rows) { return (rows + kBlockRows - 1) / kBlockRows; }
inline uint32_t BitmapWords(uint32_t rows) { return (rows + 63) / 64; }

/// Most terms are rare and most queries short, and allocating would take much of their time.
template <typename T, size_t kInline = 1>
using Few = arrow::internal::SmallVector<T, kInline>;

struct PackedBlock {
  const uint8_t* data = nullptr;
  /// Rows: the last one. Frequencies: their sum. Positions: the least first one.
  uint32_t base = 0;
  uint8_t width = 0;

  uint32_t operator[](uint32_t index) const { return PackedAt(data, width, index); }
};

/// A term's frequency in a row, and that row's length.
struct Impact {
  uint32_t frequency = 0;
  uint32_t length = 0;
};

/// Keeps in `best` the impacts that no other beats in both respects, by ascending frequency.
void AddImpact(std::vector<Impact>& best, Impact impact);

/// What the three sections have in common.
class BlockList {
 public:
  uint32_t count() const { return count_; }
  std::span<const PackedBlock> blocks() const { return {blocks_.data(), blocks_.size()}; }
  uint32_t RowsIn(uint32_t block) const {
    return std::min(kBlockRows, count_ - block * kBlockRows);
  }

 protected:
  BlockList(format::BufferPtr owner, uint32_t count) : owner_(std::move(owner)), count_(count) {}
  int64_t held_bytes() const;

  format::BufferPtr owner_;
  uint32_t count_;
  Few<PackedBlock> blocks_;
};

class RowList : public BlockList {
 public:
  /// What `Decode` may write.
  static constexpr size_t kScratchRows = 3 * kBlockRows;

  /// `in` reads from `owner`. `count` is from 1 to `group_rows`.
  static arrow::Result<std::shared_ptr<const RowList>> Parse(format::BufferPtr owner,
                                                             format::ByteReader& in, uint32_t count,
                                                             uint32_t group_rows);
  RowList(format::BufferPtr owner, uint32_t count) : BlockList(std::move(owner), count) {}

  /// Empty unless the list is stored as a bitmap.
  std::span<const uint64_t> bitmap() const { return bitmap_; }
  /// How many bits are set before each word of the bitmap.
  std::span<const uint32_t> ranks() const { return ranks_; }

  uint32_t FirstPossibleRow(uint32_t block) const {
    return block == 0 ? 0 : blocks_[block - 1].base + 1;
  }
  /// Returns where in `scratch` the block's rows are.
  uint32_t* Decode(uint32_t block, uint32_t* scratch) const;

  int64_t size_bytes() const { return held_bytes() + std::ssize(bitmap_) * 12; }

 private:
  bool ParseGaps(format::ByteReader& in, uint32_t group_rows);
  bool ParseBitmap(format::ByteReader& in, uint32_t group_rows);

  std::vector<uint64_t> bitmap_;
  std::vector<uint32_t> ranks_;
};

class FrequencyList : public BlockList {
 public:
  static arrow::Result<std::shared_ptr<const FrequencyList>> Parse(format::BufferPtr owner,
                                                                   format::ByteReader& in,
                                                                   uint32_t count);
  FrequencyList(format::BufferPtr owner, uint32_t count) : BlockList(std::move(owner), count) {}

  /// The frequency in the term's `ordinal`th row.
  uint32_t operator[](uint32_t ordinal) const {
    return blocks_[ordinal / kBlockRows][ordinal % kBlockRows] + 1;
  }

  /// A few impacts, one of which is as good as that of any row from block `first` to block `last`.
  std::span<const Impact> Impacts(uint32_t first, uint32_t last) const;

  int64_t size_bytes() const {
    return held_bytes() + std::ssize(impacts_) * 8 + std::ssize(node_starts_) * 4;
  }

 private:
  bool ParseBlock(format::ByteReader& in, uint32_t block);
  void AddUpperLevels();

  /// A tree, level after level: the blocks, then a node for every 4 nodes of the level below.
  Few<uint32_t, 2> node_starts_ = {0};
  Few<Impact> impacts_;
};

class PositionList : public BlockList {
 public:
  static arrow::Result<std::shared_ptr<const PositionList>> Parse(format::BufferPtr owner,
                                                                  format::ByteReader& in,
                                                                  const FrequencyList& frequencies);
  PositionList(format::BufferPtr owner, uint32_t count) : BlockList(std::move(owner), count) {}

  /// Set if the term occurs once in each of its rows, and always there.
  std::optional<uint32_t> only_position() const { return only_position_; }

  int64_t size_bytes() const { return held_bytes(); }

 private:
  std::optional<uint32_t> only_position_;
};

/// How much of a term's postings to read. Each includes those before it.
enum class Detail { kRows, kFrequencies, kPositions };

/// The sections that were not asked for are null.
struct Postings {
  std::shared_ptr<const RowList> rows;
  std::shared_ptr<const FrequencyList> frequencies;
  std::shared_ptr<const PositionList> positions;
};

/// Parses sections that lie one after another in `bytes`, a part of `owner`.
arrow::Result<Postings> ParsePostings(const format::BufferPtr& owner, format::ByteSpan bytes,
                                      uint32_t count, uint32_t group_rows, Detail detail);

}  // namespace quire::index::text
