#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <arrow/result.h>

#include "encoding/numbers/bit_packing.h"
#include "encoding/numbers/frame_plan.h"
#include "encoding/numbers/lanes.h"
#include "encoding/numbers/tops.h"
#include "encoding/width.h"
#include "format/bytes.h"

/// A frame holds values as `base + step * offset`, with the offsets bit packed and patched:
///
///     base | offset bits | [step] | low bits | [bias | places of patches | highs] | [tops] | lows
///
/// Most encodings of numbers end in one. spec/numbers.md gives the bytes.
namespace quire::encoding {

void WriteFrame(const Profile& profile, const FramePlan& plan, std::string& out);
/// Plans and writes at least one value.
void WriteFrame(const format::ValuesView& values, std::string& out);

/// Reads a frame once, from front to back: either by vectors or by `Take`.
class FrameReader {
 public:
  /// Consumes the frame of `count` values, each `width` bytes wide, at the front of `bytes`.
  static arrow::Result<FrameReader> Open(format::ByteReader& bytes, int width, int64_t count);

  const Scale& scale() const { return scale_; }
  bool has_coded_tops() const { return tops_.has_value(); }
  uint64_t max_offset() const { return LowBits(low_bits_ + highs_.bits); }

  /// Writes the offsets of the next vector, each plus `add`, and returns how many there are.
  int64_t NextOffsets(uint8_t* out, uint64_t add = 0);
  /// The same for its values.
  int64_t NextValues(uint8_t* out);
  void Decode(uint8_t* out);
  void Take(std::span<const uint32_t> positions, uint8_t* out);

 private:
  FrameReader() = default;

  bool OpenPatches(format::ByteReader& bytes);
  bool PlacesAreValid() const;
  template <typename T>
  void ApplyListedPatches(int64_t count, T* offsets);
  /// Which patch, if any, belongs to the value at `position`. Positions must not descend.
  int64_t FindPatch(int64_t position);
  /// What the offset at `position` has besides its low bits.
  uint64_t PatchOrBias(int64_t position);

  int width_ = 0;
  Scale scale_;
  int low_bits_ = 0;
  std::optional<TopReader> tops_;
  /// The lows without their tops.
  Packing lows_;
  Packing highs_;
  uint64_t bias_ = 0;
  const uint8_t* low_bytes_ = nullptr;
  const uint8_t* high_bytes_ = nullptr;
  /// The places of patches: a bitmap, or else a count for each group and a byte for each patch.
  const uint8_t* bitmap_ = nullptr;
  const uint8_t* group_counts_ = nullptr;
  const uint8_t* places_ = nullptr;

  Scratch unpacked_highs_;
  /// The values passed so far, and the patches among them.
  int64_t passed_ = 0;
  int64_t patches_passed_ = 0;
};

/// Copies the values at `positions`, less `first`.
void GatherPatterns(const uint8_t* values, int width, std::span<const uint32_t> positions,
                    int64_t first, uint8_t* out);

/// `Take` for a reader whose `NextValues` writes one vector after another.
template <typename Reader>
void TakeByVectors(Reader& reader, int width, std::span<const uint32_t> positions, uint8_t* out) {
  alignas(64) uint8_t vector[kVectorValues * 8];
  for (int64_t first = 0; !positions.empty(); first += kVectorValues) {
    reader.NextValues(vector);
    const size_t here =
        std::ranges::lower_bound(positions, first + kVectorValues) - positions.begin();
    GatherPatterns(vector, width, positions.first(here), first, out);
    positions = positions.subspan(here);
    out += here * width;
  }
}

}  // namespace quire::encoding
