#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "encoding/numbers/bit_packing.h"
#include "encoding/numbers/huffman.h"

/// The highest few bits of packed integers, their *tops*, in a Huffman code. That is where skew
/// shows: the bits below are about as often 0 as 1, and stay packed. Narrow tops are joined with
/// their neighbours into one symbol, which decodes faster and can take less than a bit for each.
namespace quire::encoding {

inline constexpr int kMaxTopBits = 8;
/// Fewer values never make up for the table.
inline constexpr int64_t kMinCodedValues = 256;

/// How tops are made into symbols.
struct TopShape {
  int bits = 0;
  /// Neighbours are joined in pairs this many times over.
  int joins = 0;

  /// With as many joins as `count` values make up for, in a longer table.
  static TopShape For(int bits, int64_t count);
  int symbol_bits() const { return bits << joins; }
  int64_t Symbols(int64_t count) const { return (count + (1 << joins) - 1) >> joins; }
  /// About what a top of `entropy` bits takes, with its share of a table of `symbols`.
  double CodedBits(double entropy, int symbols, int64_t count) const;
  /// The bits that each of `count` values of `value_bits` must save, to be worth the decoding.
  double Effort(int value_bits, int64_t count) const;
};

/// The entropy of what a sample was drawn from, in which symbols occurred `counts` times.
double EstimateEntropy(std::span<const uint32_t> counts);

/// Appends the tops of `values` and returns their bits, if with the packed rest and the effort they
/// come to less than `cost_to_beat` for each value. Else it returns 0.
int TryPutTops(const uint8_t* values, const Packing& packing, double cost_to_beat,
               std::string& out);

class TopReader {
 public:
  /// Consumes the tops of integers that would be packed as `packing`. Nothing if they are damaged.
  static std::optional<TopReader> Open(format::ByteReader& bytes, const Packing& packing);

  int bits() const { return shape_.bits; }
  /// Whether finding so many single tops takes longer than decoding all.
  bool AreMany(int64_t positions) const { return positions > codes_.strands(); }

  /// Adds its tops to the vector that starts at value `first`, above its `rest`. Vectors must come
  /// in order, from the first on.
  void AddToVector(int64_t first, const Packing& rest, uint8_t* vector);
  /// The same for the values at `positions`.
  void AddAt(std::span<const uint32_t> positions, int rest_bits, uint64_t* values);

 private:
  TopReader(TopShape shape, HuffmanReader codes);

  TopShape shape_;
  HuffmanReader codes_;
  /// The strands that were decoded last.
  Scratch symbols_;
};

}  // namespace quire::encoding
