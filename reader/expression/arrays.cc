#include "reader/expression/arrays.h"

#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/kernels.h"
#include "encoding/width.h"
#include "format/limits.h"
#include "format/values.h"
#include "reader/expression/calendar.h"

namespace quire::expr {
namespace {

using arrow::Type;

constexpr int kViewBytes = 16;

const TypePtr& StorageOf(const arrow::DataType& type) {
  return static_cast<const arrow::ExtensionType&>(type).storage_type();
}

/// Arrow's `take` lacks views and run ends.
bool ArrowCanTake(const arrow::DataType& type) {
  if (type.id() == Type::EXTENSION) return ArrowCanTake(*StorageOf(type));
  return !arrow::is_binary_view_like(type.id()) && type.id() != Type::RUN_END_ENCODED &&
         std::ranges::all_of(type.fields(),
                             [](auto& field) { return ArrowCanTake(*field->type()); });
}

/// Moves the views as plain bytes, and shares what they point to.
arrow::Result<ArrayPtr> TakeViews(const arrow::ArrayData& array, const ArrayPtr& positions) {
  const auto views = arrow::ArrayData::Make(arrow::fixed_size_binary(kViewBytes), array.length,
                                            {array.buffers[0], array.buffers[1]},
                                            array.GetNullCount(), array.offset);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr taken, Take(arrow::MakeArray(views), positions));
  const auto data = taken->data()->Copy();
  data->type = array.type;
  data->buffers.insert(data->buffers.end(), array.buffers.begin() + 2, array.buffers.end());
  return arrow::MakeArray(data);
}

/// A position under a NULL may be anything, so each is held below `count`.
template <typename T, typename Index>
void GatherNumbers(const T* values, int64_t count, std::span<const Index> positions,
                   T* __restrict out) {
  constexpr size_t kAhead = 32;
  constexpr int64_t kCachedBytes = 256 << 10;
  const auto at = [&, last = static_cast<size_t>(count - 1)](size_t i) {
    return values + std::min<size_t>(positions[i], last);
  };
  size_t i = 0;
  for (; count * int64_t{sizeof(T)} > kCachedBytes && i + kAhead < positions.size(); ++i) {
    __builtin_prefetch(at(i + kAhead));
    out[i] = *at(i);
  }
#pragma GCC unroll 4
  for (; i < positions.size(); ++i) out[i] = *at(i);
}

template <typename Index>
void GatherBits(const arrow::ArrayData& booleans, std::span<const Index> positions, uint64_t* out) {
  std::vector<uint8_t> values(booleans.length);
  for (int64_t i = 0; i < booleans.length; ++i) {
    values[i] = arrow::bit_util::GetBit(booleans.buffers[1]->data(), booleans.offset + i) ? 1 : 0;
  }
  std::vector<uint8_t> taken(positions.size() + format::kSlackBytes);
  GatherNumbers(values.data(), booleans.length, positions, taken.data());
  encoding::BytesToBits(taken.data(), 1, std::ssize(positions), out);
}

/// Whether `TakeNumbers` takes this many of them.
bool IsPlainNumbers(const arrow::Array& array, int64_t count) {
  if (array.length() == 0 || array.null_count() != 0) return false;
  if (array.type_id() == Type::BOOL) return array.length() <= count;
  const int width = array.type()->byte_width();
  return arrow::is_fixed_width(array.type_id()) && array.type_id() != Type::FIXED_SIZE_BINARY &&
         width > 0 && width <= 8;
}

/// Several times as fast as Arrow's for booleans, and where the values are beyond the cache.
arrow::Result<ArrayPtr> TakeNumbers(const arrow::ArrayData& array,
                                    const arrow::ArrayData& positions) {
  const int bits = array.type->bit_width();
  ARROW_ASSIGN_OR_RAISE(const auto buffer,
                        format::Allocate(arrow::bit_util::BytesForBits(positions.length * bits)));
  encoding::VisitWidth(positions.type->byte_width(), [&]<typename Index>(Index) {
    const std::span at(positions.GetValues<Index>(1), positions.length);
    if (bits == 1) return GatherBits(array, at, buffer->mutable_data_as<uint64_t>());
    encoding::VisitWidth(bits / 8, [&]<typename T>(T) {
      GatherNumbers(array.GetValues<T>(1), array.length, at, buffer->mutable_data_as<T>());
    });
  });
  const int64_t nulls = positions.GetNullCount();
  format::BufferPtr validity;
  if (nulls > 0) {
    ARROW_ASSIGN_OR_RAISE(validity,
                          arrow::internal::CopyBitmap(format::Pool(), positions.buffers[0]->data(),
                                                      positions.offset, positions.length));
  }
  const auto taken =
      arrow::ArrayData::Make(array.type, positions.length, {validity, buffer}, nulls);
  taken->dictionary = array.dictionary;
  return arrow::MakeArray(taken);
}

arrow::Result<ArrayPtr> TakeStructs(const arrow::StructArray& structs, const ArrayPtr& positions) {
  const auto rows =
      arrow::ArrayData::Make(arrow::struct_({}), structs.length(), {structs.null_bitmap()},
                             structs.null_count(), structs.offset());
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr present, Take(arrow::MakeArray(rows), positions));
  const auto taken = present->data()->Copy();
  taken->type = structs.type();
  for (const ArrayPtr& field : structs.fields()) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Take(field, positions));
    taken->child_data.push_back(values->data());
  }
  return arrow::MakeArray(taken);
}

arrow::Result<ArrayPtr> TakeOneByOne(const ArrayPtr& array, const ArrayPtr& positions) {
  std::unique_ptr<arrow::ArrayBuilder> builder;
  ARROW_RETURN_NOT_OK(arrow::MakeBuilderExactIndex(format::Pool(), array->type(), &builder));
  const arrow::ArraySpan values(*array->data());
  const Reader at(positions);
  for (int64_t i = 0; i < positions->length(); ++i) {
    ARROW_RETURN_NOT_OK(at.IsNull(i) ? builder->AppendNull()
                                     : builder->AppendArraySlice(
                                           values, static_cast<int64_t>(at.Get<Int128>(i)), 1));
  }
  return builder->Finish();
}

}  // namespace

arrow::Result<ArrayPtr> Take(const ArrayPtr& array, const ArrayPtr& positions) {
  if (IsPlainNumbers(*array, positions->length()))
    return TakeNumbers(*array->data(), *positions->data());
  if (ArrowCanTake(*array->type())) {
    arrow::compute::ExecContext context(format::Pool());
    return arrow::compute::Take(*array, *positions, arrow::compute::TakeOptions::NoBoundsCheck(),
                                &context);
  }
  if (arrow::is_binary_view_like(array->type_id())) return TakeViews(*array->data(), positions);
  if (array->type_id() == Type::STRUCT)
    return TakeStructs(static_cast<const arrow::StructArray&>(*array), positions);
  if (array->type_id() != Type::EXTENSION) return TakeOneByOne(array, positions);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr taken,
                        Take(Relabel(array, StorageOf(*array->type())), positions));
  return Relabel(taken, array->type());
}

arrow::Result<ArrayPtr> Take(const ArrayPtr& array, std::span<const uint32_t> positions) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr wrapped, PositionArray(positions));
  return Take(array, wrapped);
}

arrow::Result<ArrayPtr> PositionArray(std::span<const uint32_t> values) {
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(values.size_bytes()));
  std::ranges::copy(values, buffer->mutable_data_as<uint32_t>());
  return arrow::MakeArray(
      arrow::ArrayData::Make(arrow::int32(), std::ssize(values), {nullptr, std::move(buffer)}, 0));
}

arrow::Result<ArrayPtr> Broadcast(const ArrayPtr& array, int64_t rows) {
  if (array->length() == rows) return array;
  return Take(array, std::vector<uint32_t>(rows));
}

arrow::Result<ArrayPtr> Concatenate(const std::vector<ArrayPtr>& arrays) {
  if (arrays.size() == 1) return arrays[0];
  return arrow::Concatenate(arrays, format::Pool());
}

ArrayPtr Relabel(const ArrayPtr& array, TypePtr type) {
  const auto data = array->data()->Copy();
  data->type = std::move(type);
  return arrow::MakeArray(data);
}

arrow::Status CheckElementCount(int64_t count) {
  if (count <= format::kMaxSlots) return arrow::Status::OK();
  return arrow::Status::CapacityError("the lists of one batch have more than the limit of ",
                                      format::kMaxSlots, " elements");
}

arrow::Result<ArrayPtr> MakeLists(const ArrayPtr& lengths, const ArrayPtr& elements) {
  const int64_t rows = lengths->length();
  ARROW_ASSIGN_OR_RAISE(auto offsets, format::Allocate((rows + 1) * sizeof(int32_t)));
  ARROW_ASSIGN_OR_RAISE(auto validity, format::Allocate(arrow::bit_util::BytesForBits(rows)));
  std::memset(validity->mutable_data(), 0, validity->size());
  auto* ends = offsets->mutable_data_as<int32_t>();
  const Reader length(lengths);
  ends[0] = 0;
  for (int64_t row = 0; row < rows; ++row) {
    arrow::bit_util::SetBitTo(validity->mutable_data(), row, !length.IsNull(row));
    ends[row + 1] = ends[row] + (length.IsNull(row) ? 0 : length.Get<int32_t>(row));
  }
  return arrow::MakeArray(arrow::ArrayData::Make(arrow::list(elements->type()), rows,
                                                 {std::move(validity), std::move(offsets)},
                                                 {elements->data()}, lengths->null_count()));
}

Reader::Reader(const ArrayPtr& array) {
  const arrow::ArrayData& data = *array->data();
  const Type::type id = data.type->id();
  if (id == Type::NA) {
    static constexpr uint8_t kNull = 0;
    validity_ = &kNull;
    return;
  }
  if (data.MayHaveNulls()) validity_ = data.GetValues<uint8_t>(0, 0);
  offset_ = data.offset;
  row_mask_ = data.length == 1 ? 0 : -1;
  if (arrow::is_binary_like(id) || id == Type::LIST || id == Type::MAP) {
    offsets_ = data.GetValues<int32_t>(1, 0);
    if (arrow::is_binary_like(id)) data_ = data.GetValues<uint8_t>(2, 0);
  } else if (!arrow::is_nested(id)) {
    data_ = data.GetValues<uint8_t>(1, 0);
    width_ = data.type->bit_width() / 8;
    signed_ = !arrow::is_unsigned_integer(id);
    own_key_ = !arrow::is_floating(id) && id != Type::INTERVAL_MONTH_DAY_NANO;
  }
}

Int128 Reader::ComputeKey(int64_t row) const {
  if (width_ == sizeof(float)) return format::KeyOf(Load<float>(row));
  if (width_ == sizeof(double)) return format::KeyOf(Load<double>(row));
  // DuckDB carries whole days and months upwards, then compares part by part.
  const auto interval = Load<Interval>(row);
  const int64_t days = interval.days + interval.nanos / kNanosPerDay;
  const Int128 months = interval.months + days / kDaysPerMonth;
  return (months * 2 * kDaysPerMonth + days % kDaysPerMonth) * 2 * kNanosPerDay +
         interval.nanos % kNanosPerDay;
}

arrow::Result<Output> Output::Make(TypePtr type, int64_t rows, std::span<const ArrayPtr> inputs) {
  const bool strings = arrow::is_binary_like(type->id());
  Output out;
  out.rows_ = rows;
  out.width_ = strings ? sizeof(int32_t) : type->bit_width() / 8;
  out.type_ = std::move(type);
  const int64_t bitmap_bytes = arrow::bit_util::RoundUpToMultipleOf64(rows) / 8;
  const int64_t data_bytes = out.width_ == 0 ? bitmap_bytes : (rows + strings) * out.width_;
  ARROW_ASSIGN_OR_RAISE(out.buffers_.emplace_back(), format::Allocate(bitmap_bytes));
  ARROW_ASSIGN_OR_RAISE(out.buffers_.emplace_back(), format::Allocate(data_bytes));
  if (strings) {
    ARROW_ASSIGN_OR_RAISE(out.buffers_.emplace_back(), format::Allocate(16 * rows));
  }
  out.validity_ = out.buffers_[0]->mutable_data();
  out.data_ = out.buffers_[1]->mutable_data();

  std::memset(out.validity_, 0xFF, bitmap_bytes);
  bool nulls = false;
  for (const ArrayPtr& input : inputs) {
    if (input->null_count() == 0) continue;
    nulls = true;
    if (input->null_count() == input->length()) {
      std::memset(out.validity_, 0, bitmap_bytes);
    } else {
      arrow::internal::BitmapAnd(out.validity_, 0, input->null_bitmap_data(), input->offset(), rows,
                                 0, out.validity_);
    }
  }
  if (nulls || out.width_ == 0) std::memset(out.data_, 0, data_bytes);
  return out;
}

void Output::SetNull(int64_t row) {
  arrow::bit_util::ClearBit(validity_, row);
  if (buffers_.size() == 2) std::memset(data_ + row * width_, 0, width_);
}

void Output::StartStrings(int64_t row) {
  auto* offsets = reinterpret_cast<int32_t*>(data_);
  while (started_strings_ <= row) offsets[started_strings_++] = static_cast<int32_t>(text_bytes_);
}

arrow::Status Output::GrowText(int64_t size_bytes) {
  if (size_bytes > format::kMaxDecodedBytes) {
    return arrow::Status::CapacityError("the strings of one batch take more than the limit of ",
                                        format::kMaxDecodedBytes, " bytes");
  }
  ARROW_ASSIGN_OR_RAISE(auto grown,
                        format::Allocate(std::min(2 * size_bytes, format::kMaxDecodedBytes)));
  std::memcpy(grown->mutable_data(), buffers_[2]->data(), text_bytes_);
  buffers_[2] = std::move(grown);
  return arrow::Status::OK();
}

void Output::Append(int64_t row, std::string_view text) {
  StartStrings(row);
  const int64_t end = text_bytes_ + std::ssize(text);
  if (end > buffers_[2]->size() && ok()) status_ = GrowText(end);
  if (text.empty() || !ok()) return;
  std::memcpy(buffers_[2]->mutable_data() + text_bytes_, text.data(), text.size());
  text_bytes_ = end;
}

arrow::Result<ArrayPtr> Output::Finish() {
  ARROW_RETURN_NOT_OK(status_);
  if (buffers_.size() == 3) {
    StartStrings(rows_);
    buffers_[2] = arrow::SliceBuffer(buffers_[2], 0, text_bytes_);
  }
  const int64_t nulls = rows_ - arrow::internal::CountSetBits(validity_, 0, rows_);
  if (nulls == 0) buffers_[0] = nullptr;
  return arrow::MakeArray(arrow::ArrayData::Make(type_, rows_, std::move(buffers_), nulls));
}

}  // namespace quire::expr
