#pragma once

#include <cstdint>

#include "format/statistics.h"
#include "format/values.h"

/// SIMD loops over decoded values and bitmaps. Inputs and outputs are followed by `kSlackBytes`
/// that may be read and, for outputs, overwritten. Bitmaps start at bit 0 of their first word, and
/// bits past `count` are ignored.
namespace quire::encoding {

/// The count and bounds of numbers or byte strings, and the sum of integers.
format::Statistics Summarize(const format::ValuesView& values);

/// Writes the positions of the set bits, ascending, and returns how many there are.
int64_t SetPositions(const uint64_t* bits, int64_t count, uint32_t* out);

/// Copies those of `count` values, `width` bytes each (1, 2, 4 or 8), whose bit is set. Returns how
/// many. `out` may be `values`.
int64_t Compress(const uint8_t* values, int width, const uint64_t* bits, int64_t count,
                 uint8_t* out);

/// The reverse: fills `count` slots, with the next of `values` where the bit is set and else zero.
void Expand(const uint8_t* values, int width, const uint64_t* bits, int64_t count, uint8_t* out);

/// `Compress` and `Expand` for values that are themselves bits. Both clear the rest of the last
/// word that they write.
int64_t CompressBits(const uint64_t* values, const uint64_t* bits, int64_t count, uint64_t* out);
void ExpandBits(const uint64_t* values, const uint64_t* bits, int64_t count, uint64_t* out);

/// Sets bit `i` to whether `bytes[i] == wanted`, and clears the rest of the last word.
void BytesToBits(const uint8_t* bytes, uint8_t wanted, int64_t count, uint64_t* out);
/// Writes 0 or 1 for each bit.
void BitsToBytes(const uint64_t* bits, int64_t count, uint8_t* out);

}  // namespace quire::encoding
