#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <arrow/result.h>

#include "format/shape.h"

/// An element of any type as one byte string, equal exactly when the elements are equal bit for
/// bit. Arrow dictionaries and runs are rebuilt from these, and dictionary entries are stored so.
/// For each leaf in turn, and for each of the element's slots in it:
///
///     u8 definition | the value, if there is one | u8 next repetition or 0, if the leaf repeats
///
/// A byte string has a varint length before it.
namespace quire::format {

struct KeyHash : std::hash<std::string_view> {
  using is_transparent = void;
};
using KeyNumbers = std::unordered_map<std::string, int32_t, KeyHash, std::equal_to<>>;

/// Reads the keys of a shape's elements in order. Its arguments must outlive it.
class KeyReader {
 public:
  /// `data` holds the shape's leaves. Slots whose definition level is below `exists` are skipped.
  KeyReader(const ColumnShape& column, const Shape& shape, std::span<const LeafData> data,
            uint8_t exists);

  /// Replaces `key` with that of the next element. False if a leaf has run out.
  bool Next(std::string& key);

 private:
  struct Cursor {
    const Leaf* leaf;
    const LeafData* data;
    int64_t slot = 0;
    int64_t value = 0;

    uint8_t definition() const;
  };
  bool AppendElement(Cursor& cursor, std::string& key) const;

  const Shape& shape_;
  uint8_t exists_;
  std::vector<Cursor> cursors_;
};

/// Replaces `key` with that of value `index`, for a shape that is one leaf.
void ValueKey(const Leaf& leaf, const ValuesView& values, int64_t index, std::string& key);

/// Whether `key` is that of a null element.
inline bool IsNullKey(const Shape& shape, std::string_view key) {
  return static_cast<uint8_t>(key[0]) <= shape.null_level;
}

/// The leaves of the elements that have these keys, which may be damaged.
arrow::Result<std::vector<LeafData>> LeavesFromKeys(const ColumnShape& column, const Shape& shape,
                                                    std::span<const std::string_view> keys);

/// Element `index` of unsigned `codes`.
inline uint32_t CodeAt(const Values& codes, int64_t index) {
  if (codes.type.width == 1) return codes.data->data()[index];
  if (codes.type.width == 2) return codes.data->data_as<uint16_t>()[index];
  return codes.data->data_as<uint32_t>()[index];
}

}  // namespace quire::format
