#include "format/bitmap.h"

#include <roaring/roaring.hh>

namespace quire::format {

std::string SerializeBitmap(roaring::Roaring rows) {
  rows.runOptimize();
  std::string bytes(rows.getSizeInBytes(), '\0');
  rows.write(bytes.data());
  return bytes;
}

arrow::Result<roaring::Roaring> ParseBitmap(ByteSpan bytes, int64_t end_row) {
  auto* parsed =
      roaring::api::roaring_bitmap_portable_deserialize_safe(AsText(bytes).data(), bytes.size());
  if (parsed != nullptr) {
    roaring::Roaring rows(parsed);
    if (roaring::api::roaring_bitmap_internal_validate(&rows.roaring, nullptr) &&
        (rows.isEmpty() || rows.maximum() < end_row)) {
      return rows;
    }
  }
  return arrow::Status::Invalid("a bitmap of rows is damaged");
}

}  // namespace quire::format
