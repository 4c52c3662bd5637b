#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "format/bytes.h"

/// The inner loops of the text index. Unlike a page's numbers, postings are packed one after
/// another, lowest bit first, so that one load fetches any of them.
namespace quire::index::text {

/// Lowers the ASCII letters in `64 * words` bytes, and sets a bit for each byte that is an ASCII
/// letter or digit or is not ASCII. Returns whether there are any of the last kind.
bool FoldAscii(uint8_t* text, size_t words, uint64_t* bits);

inline constexpr int kMaxPackedWidth = 31;

inline uint64_t PackedBytes(uint64_t count, int width) { return (count * width + 7) / 8; }

/// The fewest bits that hold each of `values`.
int PackedWidth(std::span<const uint32_t> values);
void Pack(std::span<const uint32_t> values, int width, std::string& out);

/// Reads up to 8 bytes past the value.
inline uint32_t PackedAt(const uint8_t* packed, int width, uint64_t index) {
  const uint64_t bit = index * width;
  return (format::Load<uint64_t>(packed + bit / 8) >> (bit % 8)) & ((1U << width) - 1);
}

/// Treats packed values as gaps: `out[i]` is `first + i` plus values 0 to `i`. Works in groups of
/// 8, so it may write that far, and reads up to `kSlackBytes` past the values.
void UnpackAscending(const uint8_t* packed, int width, int count, uint32_t first, uint32_t* out);

/// An occurrence is a row above 32 bits of position. These kernels use so many more after a list.
inline constexpr size_t kOccurrenceSlack = 8;

/// The positions of a block of rows, or of a stretch of it.
struct BlockPositions {
  /// For each row of the block, how many positions come before its own; and then all.
  const uint32_t* starts;
  /// From position `first` on: how far the gaps before each, each plus one, add up.
  const uint32_t* sums;
  uint32_t first;
  /// Added to every position.
  uint32_t base;
};

/// Writes the occurrences in `rows`, which have those `slots` in the block, and returns how many.
size_t SpreadOccurrences(std::span<const uint32_t> rows, const uint8_t* slots,
                         const BlockPositions& block, uint64_t* out);

/// Writes those in both lists, which ascend, and returns how many. Overwrites the lists' slack.
/// Even if they are out of order, it writes no more than both have with their slack.
size_t IntersectOccurrences(std::span<uint64_t> a, std::span<uint64_t> b, uint64_t* out);

}  // namespace quire::index::text
