// Cells from Arrow arrays, and back.

#include <array>
#include <cstring>
#include <limits>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/util/binary_view_util.h>

#include "format/leaf.h"
#include "query/cell_layout.h"
#include "query/cells.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

using arrow::Type;
using format::Int128;

constexpr int64_t kFetchedRows = 128;

/// `readable_end` is where the buffer ends, if known: away from it, one load and a mask do for any
/// length.
[[gnu::always_inline]] inline void PackBytes(std::string_view bytes, const char* readable_end,
                                             uint64_t* cell) {
  alignas(32) static constexpr auto kMask = [] {
    std::array<uint8_t, 32> mask = {};
    std::fill_n(mask.begin(), 16, 0xFF);
    return mask;
  }();
  const size_t size = bytes.size();
  if (size > kInlineBytes) {
    const char* data = bytes.data();
    std::memcpy(cell, static_cast<const void*>(&data), 8);
    cell[1] = size | kPointerTag;
    return;
  }
  std::array<uint64_t, 2> words = {};
  if (readable_end != nullptr && readable_end - bytes.data() >= 16) {
    std::array<uint64_t, 2> mask;
    std::memcpy(words.data(), bytes.data(), 16);
    std::memcpy(mask.data(), &kMask[16 - size], 16);
    words = {words[0] & mask[0], words[1] & mask[1]};
  } else if (size != 0) {
    std::memcpy(words.data(), bytes.data(), size);
  }
  cell[0] = words[0];
  cell[1] = words[1] | uint64_t{size} << 56;
}

/// Whether `Fill` reads arrays of this type as they are.
bool IsReadable(const TypePtr& type) {
  return arrow::is_base_binary_like(type->id()) || arrow::is_binary_view_like(type->id()) ||
         expr::SqlType(type)->Equals(*type) || IsNarrowDecimal(type);
}

}  // namespace

template <typename RowOf>
void Cells::Fill(const arrow::ArrayData& values, int64_t rows, const RowOf& row_of) {
  words_.resize(rows * width_);
  if (values.length == 0 || values.type->id() == Type::NA) {
    for (int64_t i = 0; i < rows; ++i) SetNull(i);
    return;
  }
  uint64_t* __restrict out = words_.data();
  const auto fill_bytes = [&](const auto* offsets) {
    const char* data = values.buffers[2] ? values.buffers[2]->data_as<char>() : nullptr;
    const char* end = data + offsets[values.length];
    for (int64_t first = 0; first < rows; first += kFetchedRows) {
      const int64_t last = std::min(rows, first + kFetchedRows);
      // A loop of its own, so that the cache misses in a large dictionary overlap.
      for (int64_t i = first; values.length > rows && i < last; ++i)
        __builtin_prefetch(data + offsets[row_of(i)]);
      for (int64_t i = first; i < last; ++i) {
        const int64_t row = row_of(i);
        PackBytes({data + offsets[row], data + offsets[row + 1]}, end, out + 2 * i);
      }
    }
  };
  const Type::type id = values.type->id();
  if (arrow::is_binary_like(id)) {
    fill_bytes(values.GetValues<int32_t>(1));
  } else if (arrow::is_large_binary_like(id)) {
    fill_bytes(values.GetValues<int64_t>(1));
  } else if (arrow::is_binary_view_like(id)) {
    const auto* views = values.GetValues<arrow::BinaryViewType::c_type>(1);
    for (int64_t i = 0; i < rows; ++i) {
      const auto bytes =
          values.IsNull(row_of(i))
              ? std::string_view()
              : arrow::util::FromBinaryView(views[row_of(i)], values.buffers.data() + 2);
      PackBytes(bytes, nullptr, out + 2 * i);
    }
  } else if (id == Type::BOOL) {
    const uint8_t* bits = values.buffers[1]->data();
    for (int64_t i = 0; i < rows; ++i) {
      out[i] = arrow::bit_util::GetBit(bits, values.offset + row_of(i)) ? 1 : 0;
    }
  } else if (form_ == Form::kNumber && id == Type::DECIMAL128) {
    const auto* words = values.GetValues<int64_t>(1, 2 * values.offset);
    for (int64_t i = 0; i < rows; ++i) out[i] = format::KeyOf(words[2 * int64_t{row_of(i)}]);
  } else if (form_ == Form::kNumber) {
    format::VisitNumber(format::StoredType(*values.type), [&]<typename T>(T) {
      const T* numbers = values.GetValues<T>(1);
      for (int64_t i = 0; i < rows; ++i) out[i] = format::KeyOf(numbers[row_of(i)]);
    });
  } else {
    const size_t width = values.type->byte_width();
    const char* data = values.GetValues<char>(1, values.offset * width);
    for (int64_t i = 0; i < rows; ++i) {
      const char* value = data + row_of(i) * width;
      uint64_t* cell = out + 2 * i;
      if (form_ == Form::kBytes) {
        PackBytes({value, width}, nullptr, cell);
        continue;
      }
      std::memcpy(cell, value, 16);
      if (form_ == Form::kDecimal) cell[0] = std::exchange(cell[1], cell[0]) ^ format::kSignBit;
    }
  }
}

void Cells::SetNull(int64_t row) {
  if (nulls_.empty()) nulls_.assign(rows(), 0);
  nulls_[row] = 1;
  words_[row * width_] = 0;
  words_[row * width_ + width_ - 1] = 0;
}

arrow::Result<Cells> Cells::Make(const ArrayPtr& array) {
  const int64_t rows = array->length();
  if (const arrow::ArrayData* entries = EntriesOf(*array); entries && IsReadable(entries->type)) {
    return Make(arrow::MakeArray(array->data()->dictionary), CodesOf(*array));
  }
  ArrayPtr values = array;
  if (!IsReadable(array->type())) {
    ARROW_ASSIGN_OR_RAISE(values, expr::ToSqlType(array));
  }
  Cells cells(values->type());
  cells.owners_.push_back(values);
  cells.Fill(*values->data(), rows, [](int64_t row) { return row; });
  Validity(*values).ForEach<false>(0, rows, [&](int64_t row) { cells.SetNull(row); });
  return cells;
}

arrow::Result<std::vector<Cells>> Cells::Make(const std::vector<ArrayPtr>& arrays) {
  std::vector<Cells> columns;
  for (const ArrayPtr& array : arrays) {
    ARROW_ASSIGN_OR_RAISE(Cells cells, Make(array));
    columns.push_back(std::move(cells));
  }
  return columns;
}

arrow::Result<Cells> Cells::Make(const ArrayPtr& array, Positions positions) {
  if (!IsReadable(array->type())) {
    ARROW_ASSIGN_OR_RAISE(const auto taken, Take(array, positions));
    return Make(taken);
  }
  // Few values are made into cells once each.
  if (array->length() * 4 < std::ssize(positions) && std::ranges::max(positions) != kNoRow) {
    ARROW_ASSIGN_OR_RAISE(const Cells all, Make(array));
    return all.Pick(positions);
  }
  const arrow::ArrayData& values = *array->data();
  Cells cells(values.type);
  cells.owners_.push_back(array);
  cells.Fill(values, std::ssize(positions),
             [&](int64_t i) -> int64_t { return positions[i] == kNoRow ? 0 : positions[i]; });
  const bool has_nulls = array->null_count() != 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] == kNoRow || (has_nulls && values.IsNull(positions[i]))) cells.SetNull(i);
  }
  return cells;
}

arrow::Result<std::vector<format::BufferPtr>> Cells::ToBytes() const {
  const int64_t count = rows();
  int64_t size = 0;
  for (int64_t row = 0; row < count; ++row) size += std::ssize(bytes(row));
  if (size > std::numeric_limits<int32_t>::max()) {
    return arrow::Status::CapacityError("the keys of ", count, " rows take more than 2 GiB");
  }
  ARROW_ASSIGN_OR_RAISE(auto offsets, format::Allocate((count + 1) * 4));
  ARROW_ASSIGN_OR_RAISE(auto data, format::Allocate(size));
  auto* ends = offsets->mutable_data_as<int32_t>();
  uint8_t* out = data->mutable_data();
  ends[0] = 0;
  for (int64_t row = 0; row < count; ++row) {
    const std::string_view value = bytes(row);
    if (value.size() > kInlineBytes) {
      std::memcpy(out + ends[row], value.data(), value.size());
    } else {
      std::memcpy(out + ends[row], value.data(), 16);
    }
    ends[row + 1] = ends[row] + static_cast<int32_t>(value.size());
  }
  return std::vector{std::move(offsets), std::move(data)};
}

arrow::Result<format::BufferPtr> Cells::ToFixedWidth() const {
  const int64_t count = rows();
  const bool is_bool = type_->id() == Type::BOOL;
  const int64_t width = type_->byte_width();
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(is_bool ? (count + 7) / 8 : count * width));
  uint8_t* out = buffer->mutable_data();
  if (is_bool) {
    std::memset(out, 0, buffer->size());
    for (int64_t row = 0; row < count; ++row) out[row / 8] |= words_[row] << (row % 8);
  } else if (form_ == Form::kNumber && type_->id() == Type::DECIMAL128) {
    std::ranges::transform(words_, buffer->mutable_data_as<Int128>(), format::FromKey<int64_t>);
  } else if (form_ == Form::kNumber) {
    format::VisitNumber(format::StoredType(*type_), [&]<typename T>(T) {
      std::ranges::transform(words_, buffer->mutable_data_as<T>(), format::FromKey<T>);
    });
  } else if (form_ == Form::kBytes) {
    std::memset(out, 0, buffer->size());
    for (int64_t row = 0; row < count; ++row) std::ranges::copy(bytes(row), out + row * width);
  } else {
    auto* words = buffer->mutable_data_as<uint64_t>();
    std::ranges::copy(words_, words);
    for (int64_t row = 0; form_ == Form::kDecimal && row < count; ++row, words += 2) {
      words[0] = std::exchange(words[1], words[0] ^ format::kSignBit);
    }
  }
  return buffer;
}

arrow::Result<ArrayPtr> Cells::ToArray(Positions positions) const {
  const auto count = std::ssize(positions);
  if (type_->id() == Type::NA) return arrow::MakeArrayOfNull(type_, count);
  const Cells picked = Pick(positions);
  std::vector<format::BufferPtr> buffers(1);
  if (arrow::is_binary_like(type_->id())) {
    ARROW_ASSIGN_OR_RAISE(buffers, picked.ToBytes());
  } else {
    ARROW_ASSIGN_OR_RAISE(buffers[0], picked.ToFixedWidth());
  }
  return MakeFlat(type_, count, std::move(buffers), picked.nulls_);
}

}  // namespace quire::query
