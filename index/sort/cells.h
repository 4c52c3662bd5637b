#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include "format/bytes.h"

namespace quire::index {

/// For arrays that have passed `Validate`, which does not look at each offset.
inline arrow::Status OutOfBounds() {
  return arrow::Status::Invalid("an offset or dictionary index is out of bounds");
}

/// By the validity bitmap alone.
inline bool HasValue(const arrow::ArrayData& array, int64_t row) {
  return !array.MayHaveNulls() ||
         arrow::bit_util::GetBit(array.buffers[0]->data(), array.offset + row);
}

/// The bytes of each element of a flat array, which must outlive it. A boolean is one byte.
class Cells {
 public:
  static bool CanRead(arrow::Type::type id) {
    return id != arrow::Type::DICTIONARY &&
           (arrow::is_fixed_width(id) || arrow::is_base_binary_like(id) ||
            arrow::is_binary_view_like(id));
  }

  Cells(const arrow::DataType& type, const arrow::ArrayData& array) : array_(&array) {
    const arrow::Type::type id = type.id();
    if (id == arrow::Type::NA) return;
    if (id == arrow::Type::BOOL) {
      layout_ = Layout::kBits;
    } else if (arrow::is_fixed_width(id)) {
      width_ = type.byte_width();
    } else if (arrow::is_binary_view_like(id)) {
      layout_ = Layout::kViews;
      width_ = sizeof(arrow::BinaryViewType::c_type);
    } else {
      layout_ = arrow::is_binary_like(id) ? Layout::kOffsets : Layout::kLargeOffsets;
      width_ = layout_ == Layout::kOffsets ? 4 : 8;
      data_ = Bytes(2);
    }
    slots_ = array.GetValues<char>(1, array.offset * width_);
  }

  /// Where the element, or its offset or view, lies.
  const char* slot(int64_t row) const { return slots_ + row * width_; }
  /// Whether `bytes` from the start of `cell` on may be read.
  bool HasRoom(std::string_view cell, size_t bytes) const {
    return !data_.empty() &&
           static_cast<size_t>(data_.data() + data_.size() - cell.data()) >= bytes;
  }

  /// Nothing if its offsets lead outside the array.
  std::optional<std::string_view> At(int64_t row) const {
    const char* at = slot(row);
    switch (layout_) {
      case Layout::kOffsets:
        return Between(data_, format::Load<int32_t>(at), format::Load<int32_t>(at + 4));
      case Layout::kLargeOffsets:
        return Between(data_, format::Load<int64_t>(at), format::Load<int64_t>(at + 8));
      case Layout::kViews:
        return Viewed(*reinterpret_cast<const arrow::BinaryViewType::c_type*>(at));
      case Layout::kBits:
        return std::string_view("\0\1", 2).substr(
            arrow::bit_util::GetBit(reinterpret_cast<const uint8_t*>(at), array_->offset + row), 1);
      default:
        return std::string_view(at, width_);
    }
  }

 private:
  enum class Layout { kFixed, kBits, kOffsets, kLargeOffsets, kViews };

  static std::optional<std::string_view> Between(std::string_view data, uint64_t begin,
                                                 uint64_t end) {
    if (begin > end || end > data.size()) return std::nullopt;
    return std::string_view(data.data() + begin, end - begin);
  }

  std::string_view Bytes(uint64_t buffer) const {
    if (buffer >= array_->buffers.size() || !array_->buffers[buffer]) return {};
    return std::string_view(*array_->buffers[buffer]);
  }

  std::optional<std::string_view> Viewed(const arrow::BinaryViewType::c_type& view) const {
    if (view.size() < 0) return std::nullopt;
    if (view.is_inline())
      return format::AsText({view.inline_data(), static_cast<size_t>(view.size())});
    return Between(Bytes(uint64_t{2} + static_cast<uint32_t>(view.ref.buffer_index)),
                   view.ref.offset, int64_t{view.ref.offset} + view.size());
  }

  const arrow::ArrayData* array_;
  Layout layout_ = Layout::kFixed;
  int64_t width_ = 0;
  const char* slots_ = nullptr;
  std::string_view data_;
};

}  // namespace quire::index
