#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "encoding/width.h"
#include "format/bytes.h"

/// Bytes in a Huffman code of their own:
///
///     last symbol | length of each symbol's code | size of each strand | the codes
///
/// Decoding can start at any strand. So one symbol is found quickly, and several strands are
/// decoded side by side, which hides that each code must wait for the one before it.
namespace quire::encoding {

inline constexpr int kMaxCodeBits = 12;
inline constexpr int64_t kStrandSymbols = 512;
inline constexpr int kStrandsAtOnce = 8;

/// How often each symbol occurs.
using SymbolCounts = std::array<uint32_t, 256>;

SymbolCounts CountSymbols(format::ByteSpan symbols);

/// Appends `symbols`, unless they are all the same or would take more than `max_bytes`.
bool TryPutHuffman(format::ByteSpan symbols, int64_t max_bytes, std::string& out);

class HuffmanReader {
 public:
  /// Consumes the code of `count` symbols of `symbol_bits` each. Nothing if it is damaged.
  static std::optional<HuffmanReader> Open(format::ByteReader& bytes, int64_t count,
                                           int symbol_bits);

  int64_t strands() const { return strands_; }

  /// Writes at least the first `length` symbols of `strands[i]` to `out + i * kStrandSymbols`.
  /// It takes up to `kStrandsAtOnce`, and `out` has room for as many.
  void Decode(std::span<const int64_t> strands, int64_t length, uint8_t* out) const;

 private:
  HuffmanReader() = default;

  int64_t strands_ = 0;
  /// The bit at which each strand starts, and that after the last.
  Scratch starts_;
  format::ByteSpan codes_;
  /// For each value of the next `table_bits_` bits: the length of a code, and its symbol above it.
  Scratch table_;
  int table_bits_ = 0;
};

}  // namespace quire::encoding
