#pragma once

#include <bit>
#include <cstdint>

/// What the writer and the reader of frames agree on.
namespace quire::encoding {

/// Listed patches are counted by groups of this many values, so a place takes one byte.
inline constexpr int64_t kPatchGroupValues = 256;
/// In the byte of the offset bits: a step follows. In that of the low bits: their tops are coded.
inline constexpr uint8_t kFrameFlag = 0x80;
/// The byte before the places of patches.
enum PlacesForm : uint8_t { kPlacesAsList, kPlacesAsBitmap };

inline int BitWidth(uint64_t value) { return static_cast<int>(std::bit_width(value)); }

inline int64_t PatchGroups(int64_t count) {
  return (count + kPatchGroupValues - 1) / kPatchGroupValues;
}

/// The bytes of the narrowest lane that holds `bits`.
inline int LaneWidth(int bits) { return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8; }

}  // namespace quire::encoding
