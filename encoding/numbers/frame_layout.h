#pragma once

#include <cstdint>

/// What the writer and the reader of frames agree on.
namespace quire::encoding {

/// Listed patches are counted by groups of this many values, so a place takes one byte.
inline constexpr int64_t kPatchGroupValues = 256;
/// In the byte of the offset bits: a step follows. In that of the low bits: places are a bitmap.
inline constexpr uint8_t kFrameFlag = 0x80;

inline int64_t PatchGroups(int64_t count) {
  return (count + kPatchGroupValues - 1) / kPatchGroupValues;
}

/// The bytes of the narrowest lane that holds `bits`.
inline int LaneWidth(int bits) { return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8; }

}  // namespace quire::encoding
