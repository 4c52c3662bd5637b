#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <type_traits>

#include <arrow/buffer.h>

#include "format/memory.h"

/// Values as they are stored, with Arrow's logical types taken off.
namespace quire::format {

enum class Physical : uint8_t { kNone, kSigned, kUnsigned, kFloat, kBytes };

struct ValueType {
  Physical kind = Physical::kNone;
  /// Bytes in each value: 1, 2, 4 or 8 for integers, 4 or 8 for floats. For `kBytes`, the length
  /// of every value, or 0 where it varies.
  int32_t width = 0;

  bool is_bytes() const { return kind == Physical::kBytes; }
  bool is_number() const { return kind != Physical::kNone && kind != Physical::kBytes; }
  bool operator==(const ValueType&) const = default;
};

/// Values with no nulls among them, not owned.
struct ValuesView {
  ValueType type;
  int64_t count = 0;
  const uint8_t* data = nullptr;
  /// For `kBytes`, fixed-width too: `count + 1` positions in `data`. The first need not be 0.
  const int32_t* offsets = nullptr;

  template <typename T>
  std::span<const T> numbers() const {
    return {reinterpret_cast<const T*>(data), static_cast<size_t>(count)};
  }
  std::string_view bytes(int64_t i) const {
    return {reinterpret_cast<const char*>(data) + offsets[i],
            static_cast<size_t>(offsets[i + 1] - offsets[i])};
  }
  int64_t size_bytes() const {
    return offsets != nullptr ? offsets[count] - offsets[0] : count * type.width;
  }
  ValuesView Slice(int64_t start, int64_t length) const {
    if (offsets != nullptr) return {type, length, data, offsets + start};
    return {type, length, data + start * type.width, nullptr};
  }
};

/// The same, owned. `data` is followed by `kSlackBytes` that can be read.
struct Values {
  ValueType type;
  int64_t count = 0;
  BufferPtr data;
  BufferPtr offsets;

  ValuesView view() const {
    return {type, count, data ? data->data() : nullptr,
            offsets ? offsets->data_as<int32_t>() : nullptr};
  }
};

/// The type of the codes of a dictionary with `entries` values.
inline ValueType CodeType(int64_t entries) {
  return {Physical::kUnsigned, entries <= 1 << 8 ? 1 : entries <= 1 << 16 ? 2 : 4};
}

/// Calls `visit(T{})` with the C++ type of a number type.
template <typename Visitor>
decltype(auto) VisitNumber(ValueType type, Visitor&& visit) {
  if (type.kind == Physical::kFloat) return type.width == 4 ? visit(float{}) : visit(double{});
  const bool is_signed = type.kind == Physical::kSigned;
  switch (type.width) {
    case 1:
      return is_signed ? visit(int8_t{}) : visit(uint8_t{});
    case 2:
      return is_signed ? visit(int16_t{}) : visit(uint16_t{});
    case 4:
      return is_signed ? visit(int32_t{}) : visit(uint32_t{});
    default:
      return is_signed ? visit(int64_t{}) : visit(uint64_t{});
  }
}

inline constexpr uint64_t kSignBit = uint64_t{1} << 63;
inline constexpr uint64_t kNanKey = std::numeric_limits<uint64_t>::max();

/// A number's key: keys compare as SQL compares the numbers, whatever their width. So -0.0 and
/// 0.0 share a key, and every NaN has the greatest.
template <typename T>
uint64_t KeyOf(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return kNanKey;
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<uint64_t>(static_cast<int64_t>(value)) ^ kSignBit;
  } else {
    return value;
  }
}

/// The number of type `T` that has `key`.
template <typename T>
T FromKey(uint64_t key) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::bit_cast<double>((key & kSignBit) != 0 ? key ^ kSignBit : ~key));
  } else {
    return static_cast<T>(std::is_signed_v<T> ? key ^ kSignBit : key);
  }
}

}  // namespace quire::format
