#pragma once

#include <cstdint>
#include <span>

#include <arrow/array/data.h>
#include <arrow/result.h>

#include "format/shape.h"
#include "writer/shredder_slots.h"

namespace quire::writer {

/// Collects the levels and stored values of one leaf for one blocklet.
class LeafBuilder {
 public:
  /// `leaf` must outlive the builder.
  explicit LeafBuilder(const format::Leaf& leaf) : leaf_(&leaf) {}

  arrow::Status Append(const format::Shape& shape, const arrow::ArrayData& array, Slots slots);
  int64_t size_bytes() const;
  /// Hands over what was appended, and starts again.
  arrow::Result<format::LeafData> Flush(int64_t rows);

 private:
  /// A buffer from `format::Allocate` that grows.
  class Bytes {
   public:
    /// Adds room for `count` items and returns it.
    template <typename T = uint8_t>
    arrow::Result<T*> Extend(int64_t count) {
      ARROW_RETURN_NOT_OK(Reserve(size_ + count * static_cast<int64_t>(sizeof(T))));
      T* room = reinterpret_cast<T*>(buffer_->mutable_data() + size_);
      size_ += count * static_cast<int64_t>(sizeof(T));
      return room;
    }
    void Shorten(int64_t size_bytes) { size_ -= size_bytes; }
    int64_t size() const { return size_; }
    arrow::Result<format::BufferPtr> Finish();

   private:
    arrow::Status Reserve(int64_t size_bytes);
    arrow::Status Move(int64_t capacity_bytes);

    format::BufferPtr buffer_;
    int64_t size_ = 0;
  };

  arrow::Status AppendNullable(const arrow::DataType& type, const arrow::ArrayData& array,
                               Slots& slots);
  arrow::Status AppendLevels(const Slots& slots);
  arrow::Status AppendValues(const arrow::DataType& type, const arrow::ArrayData& array,
                             std::span<const Run> runs);
  arrow::Status AppendFixed(const arrow::DataType& type, const arrow::ArrayData& array,
                            std::span<const Run> runs, int64_t count);
  template <typename Offset>
  arrow::Status AppendStrings(const arrow::ArrayData& array, std::span<const Run> runs,
                              int32_t* ends);
  arrow::Status AppendViews(const arrow::ArrayData& array, std::span<const Run> runs,
                            int32_t* ends);
  arrow::Result<uint8_t*> ExtendData(int64_t size_bytes);
  arrow::Result<int32_t*> ExtendOffsets(int64_t count);

  const format::Leaf* leaf_;
  int64_t slots_ = 0;
  int64_t values_ = 0;
  Bytes repetition_;
  /// One byte for each slot, or empty while every slot has a value.
  Bytes definition_;
  Bytes offsets_;
  Bytes data_;
};

}  // namespace quire::writer
