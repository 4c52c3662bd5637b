#include <algorithm>
#include <numeric>

#include <arrow/util/bitmap_ops.h>

#include "encoding/numbers/frame.h"
#include "encoding/numbers/frame_layout.h"

namespace quire::encoding {
namespace {

/// Unpacking everything beats finding single values once one in this many is wanted.
constexpr int64_t kDenseTakeRatio = 40;
constexpr size_t kTakeBatch = 64;

}  // namespace

arrow::Result<FrameReader> FrameReader::Open(format::ByteReader& bytes, int width, int64_t count) {
  FrameReader frame;
  frame.width_ = width;
  frame.scale_.base = GetPattern(bytes);
  const auto offset_byte = bytes.Get<uint8_t>();
  if ((offset_byte & kFrameFlag) != 0) frame.scale_.step = bytes.Varint();
  const auto low_byte = bytes.Get<uint8_t>();
  const int bits = offset_byte & ~kFrameFlag;
  const int low_bits = low_byte & ~kFrameFlag;
  if (bits > 8 * width || low_bits > bits || frame.scale_.step == 0) {
    return arrow::Status::Invalid("packed numbers have an impossible width or step");
  }
  frame.scale_.width = LaneWidth(bits);
  frame.low_bits_ = low_bits;
  frame.lows_ = {low_bits, frame.scale_.width, count};
  frame.highs_ = {bits - low_bits, frame.scale_.width, 0};
  if (low_bits < bits && !frame.OpenPatches(bytes)) {
    return arrow::Status::Invalid("the places of patches have an unknown form");
  }
  if ((low_byte & kFrameFlag) != 0) {
    frame.tops_ = TopReader::Open(bytes, frame.lows_);
    if (!frame.tops_) return arrow::Status::Invalid("the code of packed numbers is malformed");
    frame.lows_.bits -= frame.tops_->bits();
  }
  frame.low_bytes_ = bytes.Bytes(frame.lows_.size_bytes()).data();
  if (!bytes.ok()) return arrow::Status::Invalid("packed numbers are cut short");
  if (!frame.PlacesAreValid()) return arrow::Status::Invalid("a patch lies past the last number");
  return frame;
}

bool FrameReader::OpenPatches(format::ByteReader& bytes) {
  bias_ = bytes.Varint();
  const auto form = bytes.Get<uint8_t>();
  if (form == kPlacesAsBitmap) {
    bitmap_ = bytes.Bytes((lows_.count + 7) / 8).data();
    if (bytes.ok()) highs_.count = arrow::internal::CountSetBits(bitmap_, 0, lows_.count);
  } else {
    const format::ByteSpan counts = bytes.Bytes(PatchGroups(lows_.count));
    group_counts_ = counts.data();
    highs_.count = std::accumulate(counts.begin(), counts.end(), int64_t{0});
    places_ = bytes.Bytes(highs_.count).data();
  }
  high_bytes_ = bytes.Bytes(highs_.size_bytes()).data();
  return form <= kPlacesAsBitmap;
}

bool FrameReader::PlacesAreValid() const {
  const int64_t rest = lows_.count % kPatchGroupValues;
  if (places_ == nullptr || rest == 0) return true;
  const uint8_t* end = places_ + highs_.count;
  return std::all_of(end - group_counts_[lows_.count / kPatchGroupValues], end,
                     [&](uint8_t place) { return place < rest; });
}

template <typename T>
void FrameReader::ApplyListedPatches(int64_t count, T* offsets) {
  const T* highs = unpacked_highs_.as<T>();
  const uint8_t* places = places_;
  const uint64_t bias = bias_;
  const int low_bits = low_bits_;
  int64_t patch = patches_passed_;
  for (int64_t first = 0; first < count; first += kPatchGroupValues) {
    const int64_t end = patch + group_counts_[(passed_ + first) / kPatchGroupValues];
    for (; patch < end; ++patch) {
      offsets[first + places[patch]] += static_cast<T>((uint64_t{highs[patch]} << low_bits) - bias);
    }
  }
  patches_passed_ = patch;
}

int64_t FrameReader::NextOffsets(uint8_t* out, uint64_t add) {
  const Packing vector{lows_.bits, lows_.width, std::min(kVectorValues, lows_.count - passed_)};
  Unpack(low_bytes_ + passed_ / 8 * lows_.bits, vector, add + bias_, out);
  if (tops_) tops_->AddToVector(passed_, vector, out);
  if (highs_.count > 0) {
    if (passed_ == 0) {
      unpacked_highs_ = Scratch(highs_.count * highs_.width);
      Unpack(high_bytes_, highs_, 0, unpacked_highs_.data());
    }
    if (bitmap_ != nullptr) {
      patches_passed_ +=
          ApplyPatches(out, {low_bits_, vector.width, vector.count}, bias_, bitmap_ + passed_ / 8,
                       unpacked_highs_.data() + patches_passed_ * highs_.width);
    } else {
      VisitWidth(vector.width, [&]<typename T>(T) {
        ApplyListedPatches(vector.count, reinterpret_cast<T*>(out));
      });
    }
  }
  passed_ += vector.count;
  return vector.count;
}

int64_t FrameReader::NextValues(uint8_t* out) {
  if (scale_.width == width_ && scale_.step == 1) return NextOffsets(out, scale_.base);
  alignas(64) uint8_t offsets[kVectorValues * 8];
  const int64_t count = NextOffsets(offsets);
  FromOffsets(offsets, scale_, count, width_, out);
  return count;
}

void FrameReader::Decode(uint8_t* out) {
  while (passed_ < lows_.count) out += NextValues(out) * width_;
}

int64_t FrameReader::FindPatch(int64_t position) {
  if (bitmap_ != nullptr) {
    if ((bitmap_[position / 8] >> (position % 8) & 1) == 0) return -1;
    patches_passed_ += arrow::internal::CountSetBits(bitmap_, passed_, position - passed_);
    passed_ = position;
    return patches_passed_;
  }
  for (; passed_ + kPatchGroupValues <= position; passed_ += kPatchGroupValues) {
    patches_passed_ += group_counts_[passed_ / kPatchGroupValues];
  }
  const uint8_t* first = places_ + patches_passed_;
  const uint8_t* end = first + group_counts_[passed_ / kPatchGroupValues];
  const uint8_t* found = std::find(first, end, static_cast<uint8_t>(position));
  return found == end ? -1 : found - places_;
}

uint64_t FrameReader::PatchOrBias(int64_t position) {
  const int64_t patch = FindPatch(position);
  if (patch < 0) return bias_;
  uint64_t high = 0;
  UnpackAt(high_bytes_, highs_, {{static_cast<uint32_t>(patch)}}, &high);
  return high << low_bits_;
}

void FrameReader::Take(std::span<const uint32_t> positions, uint8_t* out) {
  if (std::ssize(positions) * kDenseTakeRatio > lows_.count ||
      (tops_ && tops_->AreMany(std::ssize(positions)))) {
    TakeByVectors(*this, width_, positions, out);
    return;
  }
  uint64_t lows[kTakeBatch];
  for (size_t first = 0; first < positions.size(); first += kTakeBatch) {
    const auto batch = positions.subspan(first, std::min(kTakeBatch, positions.size() - first));
    UnpackAt(low_bytes_, lows_, batch, lows);
    if (tops_) tops_->AddAt(batch, lows_.bits, lows);
    for (size_t i = 0; i < batch.size(); ++i) {
      const uint64_t offset = lows[i] + (highs_.count > 0 ? PatchOrBias(batch[i]) : bias_);
      SetPattern(out, width_, static_cast<int64_t>(first + i), scale_.base + scale_.step * offset);
    }
  }
}

void GatherPatterns(const uint8_t* values, int width, std::span<const uint32_t> positions,
                    int64_t first, uint8_t* out) {
  VisitWidth(width, [=]<typename T>(T) {
    for (size_t i = 0; i < positions.size(); ++i) {
      std::memcpy(out + i * sizeof(T), values + (positions[i] - first) * sizeof(T), sizeof(T));
    }
  });
}

}  // namespace quire::encoding
