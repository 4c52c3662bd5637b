#include "writer/shredder_leaf.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/kernels.h"
#include "format/bytes.h"
#include "format/limits.h"

namespace quire::writer {
namespace {

using arrow::Status;

int64_t TotalLength(std::span<const Run> runs) {
  int64_t total = 0;
  for (const Run& run : runs) total += run.length;
  return total;
}

/// Whether Arrow's values are already the stored numbers.
bool IsPlainNumber(const arrow::DataType& type, format::ValueType stored) {
  return stored.is_number() && type.bit_width() == stored.width * 8;
}

/// Keeps the low 8 bytes of each wide decimal; false if that would change one.
bool NarrowDecimals(const uint8_t* in, int width, int64_t count, uint8_t* out) {
  int64_t lost = 0;
  for (int64_t i = 0; i < count; ++i, in += width) {
    const auto low = format::Load<int64_t>(in);
    for (int word = 8; word < width; word += 8) {
      lost |= format::Load<int64_t>(in + word) ^ (low >> 63);
    }
    std::memcpy(out + i * 8, &low, 8);
  }
  return lost == 0;
}

void OrderDecimals(const uint8_t* in, int width, int64_t count, uint8_t* out) {
  for (int64_t i = 0; i < count; ++i, in += width, out += width) {
    for (int word = 0; word < width; word += 8) {
      const uint64_t swapped = __builtin_bswap64(format::Load<uint64_t>(in + width - 8 - word));
      std::memcpy(out + word, &swapped, 8);
    }
    out[0] ^= 0x80;
  }
}

}  // namespace

Status LeafBuilder::Bytes::Move(int64_t capacity_bytes) {
  ARROW_ASSIGN_OR_RAISE(format::BufferPtr moved, format::Allocate(capacity_bytes));
  if (size_ > 0) std::memcpy(moved->mutable_data(), buffer_->data(), size_);
  buffer_ = std::move(moved);
  return Status::OK();
}

Status LeafBuilder::Bytes::Reserve(int64_t size_bytes) {
  if (buffer_ && size_bytes <= buffer_->size()) return Status::OK();
  return Move(std::max(size_bytes, 2 * size_));
}

arrow::Result<format::BufferPtr> LeafBuilder::Bytes::Finish() {
  // The writer bounds its memory by sizes, so spare room must stay small.
  if (!buffer_ || buffer_->size() > size_ + size_ / 4) ARROW_RETURN_NOT_OK(Move(size_));
  return arrow::SliceMutableBuffer(std::exchange(buffer_, nullptr), 0, std::exchange(size_, 0));
}

Status LeafBuilder::Append(const format::Shape& shape, const arrow::ArrayData& array, Slots slots) {
  if (slots.count > format::kMaxSlots - slots_) {
    return Status::CapacityError("more than ", format::kMaxSlots, " values in one blocklet");
  }
  // Nulls take their full width when they are read back.
  if (leaf_->stored.is_bytes() &&
      (slots_ + slots.count) * leaf_->stored.width > format::kMaxDecodedBytes) {
    return ExtendData(format::kMaxDecodedBytes + 1).status();
  }
  if (array.MayHaveNulls() && slots.definition.empty() && slots.runs.size() == 1) {
    ARROW_RETURN_NOT_OK(AppendNullable(*shape.type, array, slots));
  } else {
    DropNulls(shape, array, slots);
    ARROW_RETURN_NOT_OK(AppendValues(*shape.type, array, slots.runs));
  }
  return AppendLevels(slots);
}

/// The usual case of nulls, a whole array with a bitmap, without a step for each element.
Status LeafBuilder::AppendNullable(const arrow::DataType& type, const arrow::ArrayData& array,
                                   Slots& slots) {
  const Run all = slots.runs[0];
  ARROW_ASSIGN_OR_RAISE(auto valid, format::Allocate(arrow::bit_util::BytesForBits(all.length)));
  arrow::internal::CopyBitmap(array.buffers[0]->data(), array.offset + all.start, all.length,
                              valid->mutable_data(), 0);
  const auto* bits = valid->data_as<uint64_t>();
  slots.definition.resize(all.length + format::kSlackBytes);
  encoding::BitsToBytes(bits, all.length, slots.definition.data());
  slots.definition.resize(all.length);
  if (const uint8_t null_level = leaf_->max_definition - 1; null_level > 0) {
    for (uint8_t& level : slots.definition) level += null_level;
  }

  if (IsPlainNumber(type, leaf_->stored)) {
    const int width = leaf_->stored.width;
    ARROW_ASSIGN_OR_RAISE(uint8_t* out, ExtendData(all.length * width));
    std::memcpy(out, array.buffers[1]->data() + (array.offset + all.start) * width,
                all.length * width);
    const int64_t kept = encoding::Compress(out, width, bits, all.length, out);
    data_.Shorten((all.length - kept) * width);
    values_ += kept;
    return Status::OK();
  }
  std::vector<Run> runs;
  arrow::internal::VisitSetBitRunsVoid(valid->data(), 0, all.length, [&](int64_t at, int64_t n) {
    runs.push_back({all.start + at, n});
  });
  return AppendValues(type, array, runs);
}

Status LeafBuilder::AppendLevels(const Slots& slots) {
  slots_ += slots.count;
  if (leaf_->max_repetition > 0) {
    ARROW_ASSIGN_OR_RAISE(uint8_t* out, repetition_.Extend(slots.count));
    std::ranges::copy(slots.repetition, out);
  }
  if (values_ == slots_) return Status::OK();
  const uint8_t defined = leaf_->max_definition;
  const int64_t missing = slots_ - definition_.size();
  ARROW_ASSIGN_OR_RAISE(uint8_t* out, definition_.Extend(missing));
  out = std::fill_n(out, missing - std::ssize(slots.definition), defined);
  std::ranges::transform(slots.definition, out,
                         [defined](uint8_t level) { return std::min(level, defined); });
  return Status::OK();
}

arrow::Result<uint8_t*> LeafBuilder::ExtendData(int64_t size_bytes) {
  if (size_bytes < 0) return Status::Invalid("offsets do not ascend");
  if (size_bytes > format::kMaxDecodedBytes - data_.size()) {
    return Status::CapacityError("more than ", format::kMaxDecodedBytes, " bytes in one blocklet");
  }
  return data_.Extend(size_bytes);
}

arrow::Result<int32_t*> LeafBuilder::ExtendOffsets(int64_t count) {
  if (offsets_.size() > 0) return offsets_.Extend<int32_t>(count);
  ARROW_ASSIGN_OR_RAISE(int32_t* offsets, offsets_.Extend<int32_t>(count + 1));
  offsets[0] = 0;
  return offsets + 1;
}

Status LeafBuilder::AppendValues(const arrow::DataType& type, const arrow::ArrayData& array,
                                 std::span<const Run> runs) {
  const int64_t count = TotalLength(runs);
  values_ += count;
  if (count == 0 || leaf_->stored.kind == format::Physical::kNone) return Status::OK();
  if (leaf_->stored.is_number()) return AppendFixed(type, array, runs, count);

  ARROW_ASSIGN_OR_RAISE(int32_t* ends, ExtendOffsets(count));
  if (arrow::is_binary_like(type.id())) return AppendStrings<int32_t>(array, runs, ends);
  if (arrow::is_large_binary_like(type.id())) return AppendStrings<int64_t>(array, runs, ends);
  if (arrow::is_binary_view_like(type.id())) return AppendViews(array, runs, ends);
  for (int64_t i = 0; i < count; ++i) {
    ends[i] = static_cast<int32_t>(data_.size() + (i + 1) * leaf_->stored.width);
  }
  return AppendFixed(type, array, runs, count);
}

Status LeafBuilder::AppendFixed(const arrow::DataType& type, const arrow::ArrayData& array,
                                std::span<const Run> runs, int64_t count) {
  const int stored_width = leaf_->stored.width;
  if (stored_width == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(uint8_t* out, ExtendData(count * stored_width));
  const uint8_t* in = array.buffers[1]->data();
  const int width = type.id() == arrow::Type::BOOL ? 0 : type.byte_width();
  const bool is_wide_decimal = arrow::is_decimal(type.id()) && width > 8;
  for (const Run& run : runs) {
    const int64_t start = array.offset + run.start;
    if (width == 0) {
      for (int64_t i = 0; i < run.length; ++i) out[i] = arrow::bit_util::GetBit(in, start + i);
    } else if (!is_wide_decimal) {
      std::memcpy(out, in + start * width, run.length * width);
    } else if (leaf_->stored.is_bytes()) {
      OrderDecimals(in + start * width, width, run.length, out);
    } else if (!NarrowDecimals(in + start * width, width, run.length, out)) {
      return Status::Invalid("a value has more digits than ", type.ToString(), " allows");
    }
    out += run.length * stored_width;
  }
  return Status::OK();
}

template <typename Offset>
Status LeafBuilder::AppendStrings(const arrow::ArrayData& array, std::span<const Run> runs,
                                  int32_t* ends) {
  const Offset* offsets = array.GetValues<Offset>(1);
  int64_t size_bytes = 0;
  for (const Run& run : runs) size_bytes += offsets[run.start + run.length] - offsets[run.start];
  int64_t end = data_.size();
  ARROW_ASSIGN_OR_RAISE(uint8_t* out, ExtendData(size_bytes));
  const uint8_t* in = array.GetValues<uint8_t>(2, 0);
  for (const Run& run : runs) {
    const Offset* first = offsets + run.start;
    const auto shift = static_cast<Offset>(end - *first);
    bool descends = false;
    for (int64_t i = 0; i < run.length; ++i) {
      descends |= first[i + 1] < first[i];
      ends[i] = static_cast<int32_t>(static_cast<uint32_t>(first[i + 1]) + shift);
    }
    const int64_t length = first[run.length] - *first;
    size_bytes -= length;
    if (descends || size_bytes < 0) return Status::Invalid("offsets do not ascend");
    out = std::copy_n(in + *first, length, out);
    ends += run.length;
    end += length;
  }
  return Status::OK();
}

Status LeafBuilder::AppendViews(const arrow::ArrayData& array, std::span<const Run> runs,
                                int32_t* ends) {
  using View = arrow::BinaryViewType::c_type;
  const View* views = array.GetValues<View>(1);
  int64_t end = data_.size();
  for (const Run& run : runs) {
    for (const View& view : std::span(views + run.start, run.length)) {
      end += static_cast<uint32_t>(view.size());
      *ends++ = static_cast<int32_t>(end);
    }
  }
  ARROW_ASSIGN_OR_RAISE(uint8_t* out, ExtendData(end - data_.size()));
  for (const Run& run : runs) {
    for (const View& view : std::span(views + run.start, run.length)) {
      if (view.is_inline()) {
        std::memcpy(out, view.inline_data(), arrow::BinaryViewType::kInlineSize);
      } else {
        std::memcpy(out, array.buffers[2 + view.ref.buffer_index]->data() + view.ref.offset,
                    view.size());
      }
      out += view.size();
    }
  }
  return Status::OK();
}

int64_t LeafBuilder::size_bytes() const {
  return repetition_.size() + definition_.size() + offsets_.size() + data_.size();
}

arrow::Result<format::LeafData> LeafBuilder::Flush(int64_t rows) {
  format::LeafData out{.rows = rows,
                       .slots = std::exchange(slots_, 0),
                       .values = {leaf_->stored, std::exchange(values_, 0)}};
  ARROW_ASSIGN_OR_RAISE(out.values.data, data_.Finish());
  if (leaf_->stored.is_bytes()) {
    ARROW_RETURN_NOT_OK(ExtendOffsets(0));
    ARROW_ASSIGN_OR_RAISE(out.values.offsets, offsets_.Finish());
  }
  if (leaf_->max_repetition > 0) {
    ARROW_ASSIGN_OR_RAISE(out.repetition, repetition_.Finish());
  }
  if (out.values.count == out.slots) return out;
  ARROW_ASSIGN_OR_RAISE(out.definition, definition_.Finish());
  if (leaf_->is_flat()) {
    ARROW_ASSIGN_OR_RAISE(auto bits, format::Allocate(arrow::bit_util::BytesForBits(out.slots)));
    encoding::BytesToBits(out.definition->data(), 1, out.slots, bits->mutable_data_as<uint64_t>());
    out.definition = std::move(bits);
  }
  return out;
}

}  // namespace quire::writer
