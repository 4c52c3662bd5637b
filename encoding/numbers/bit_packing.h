#pragma once

#include <cstdint>
#include <span>
#include <string>

/// Unsigned integers in `bits` bits each, with no padding but that of the last byte.
///
/// A full vector of 1,024 values is dealt out to lanes of `width` bytes that together span 128
/// bytes: value `i` goes to lane `i % lanes`. Each lane packs its own values from the lowest bit
/// up, and the lanes' words are stored side by side, so registers of any size unpack it with
/// shifts alone. The values after the last full vector follow one another in one stream of bits.
namespace quire::encoding {

inline constexpr int64_t kVectorValues = 1024;

struct Packing {
  int bits = 0;
  /// The bytes in a lane, and in each unpacked value.
  int width = 1;
  int64_t count = 0;

  int64_t size_bytes() const { return (count * bits + 7) / 8; }
};

/// Appends the low bits of each value.
void Pack(const uint8_t* values, const Packing& packing, std::string& out);
/// Writes each value plus `add`. Reads up to `kSlackBytes` after `packed`.
void Unpack(const uint8_t* packed, const Packing& packing, uint64_t add, uint8_t* out);
/// Writes the values at `positions`. In one loop, their cache misses overlap.
void UnpackAt(const uint8_t* packed, Packing packing, std::span<const uint32_t> positions,
              uint64_t* out);

// Patches let values in the window from `bias` up to `bias + 2^bits` take `bits` bits, and keep
// the higher bits of other values apart. Inputs and outputs are followed by `kSlackBytes`.

/// Subtracts `bias` from the values in the window. For the others, sets their bit in `patched` and
/// appends what `packing` drops to `highs`. Returns how many those are.
int64_t SplitPatches(uint8_t* values, const Packing& packing, uint64_t bias, uint64_t* patched,
                     uint8_t* highs);
/// The reverse, for values to which `bias` has been added. Returns how many `highs` it used.
int64_t ApplyPatches(uint8_t* values, const Packing& packing, uint64_t bias, const uint8_t* patched,
                     const uint8_t* highs);

}  // namespace quire::encoding
