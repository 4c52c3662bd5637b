#include "index/sort/key.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "encoding/width.h"
#include "format/arrays.h"
#include "format/leaf.h"
#include "format/statistics.h"
#include "index/sort/cells.h"

namespace quire::index {
namespace {

using arrow::Type;

/// The first byte of each part of a key.
enum Marker : uint8_t { kNullFirst, kValue, kNullLast };
/// A string ends in a zero. Its own bytes 0 and 1 become this, followed by 1 or 2.
constexpr uint8_t kEscape = 1;
constexpr int64_t kNullRow = -1;
constexpr int kIntervalBytes = 16;

/// Whether any byte is 0 or 1.
bool NeedsEscapes(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  uint64_t found = 0;
  size_t i = 0;
  for (; i + 8 <= text.size(); i += 8) {
    const auto word = format::Load<uint64_t>(text.data() + i);
    found |= (word - 2 * kOnes) & ~word & kOnes << 7;
  }
  for (; i < text.size(); ++i) found |= static_cast<uint8_t>(text[i]) <= kEscape;
  return found != 0;
}

/// The bits of a float of `width` bytes as an unsigned number in SQL's order.
uint64_t OrderedFloat(uint64_t bits, int width) {
  const uint64_t sign = uint64_t{1} << (8 * width - 1);
  const uint64_t infinity = sign - 1 - encoding::LowBits(width == 2 ? 10 : width == 4 ? 23 : 52);
  const uint64_t magnitude = bits & (sign - 1);
  if (magnitude > infinity) return ~uint64_t{0};
  return (bits & sign) != 0 ? sign - magnitude : sign + magnitude;
}

/// A month counts as 30 days and a day as 24 hours.
format::Int128 IntervalNanoseconds(Type::type id, std::string_view bytes) {
  const char* value = std::to_address(bytes.begin());
  constexpr format::Int128 kDay = 86'400'000'000'000;
  const auto first = format::Load<int32_t>(value);
  const auto second = format::Load<int32_t>(value + 4);
  if (id == Type::INTERVAL_DAY_TIME) return first * kDay + format::Int128{second} * 1'000'000;
  return (format::Int128{first} * 30 + second) * kDay + format::Load<int64_t>(value + 8);
}

/// Writes a signed little-endian integer so that its bytes sort as it does.
void PutSigned(const char* value, size_t width, uint8_t* out) {
  std::reverse_copy(value, value + width, out);
  out[0] ^= 0x80;
}

/// One column's part of the keys of a batch.
class KeyPart {
 public:
  static arrow::Result<KeyPart> Make(const arrow::DataType& type, const arrow::ArrayData& array,
                                     SortColumn order) {
    KeyPart part(order, array.length);
    ARROW_RETURN_NOT_OK(part.Descend(type, array));
    return part;
  }

  /// Adds the size of this part to that of each key.
  arrow::Status AddSizes(std::span<int64_t> sizes) {
    if (width_ != kVaries) {
      for (size_t i = 0; i < rows_.size(); ++i) sizes[i] += rows_[i] == kNullRow ? 1 : 1 + width_;
      return {};
    }
    const Cells cells(*type_, *values_);
    for (size_t i = 0; i < rows_.size(); ++i) {
      ++sizes[i];
      if (rows_[i] == kNullRow) continue;
      const std::optional<std::string_view> text = cells.At(rows_[i]);
      if (!text) return OutOfBounds();
      sizes[i] += std::ssize(*text) + 1;
      if (!NeedsEscapes(*text)) continue;
      has_escapes_ = true;
      sizes[i] += std::ranges::count_if(*text, [](uint8_t byte) { return byte <= kEscape; });
    }
    return {};
  }

  /// Writes this part of each key at its place in `data`, and moves that place on.
  void Write(uint8_t* data, std::span<int64_t> places) const {
    const Cells cells(*type_, *values_);
    for (size_t i = 0; i < rows_.size(); ++i) {
      uint8_t* out = data + places[i]++;
      if (rows_[i] == kNullRow) {
        *out = order_.nulls_first ? kNullFirst : kNullLast;
        continue;
      }
      *out++ = kValue;
      const std::string_view value = *cells.At(rows_[i]);
      const int64_t size = width_ == kVaries ? PutString(value, out) : PutFixed(value, out);
      if (order_.descending) std::transform(out, out + size, out, std::bit_not<uint8_t>());
      places[i] += size;
    }
  }

 private:
  static constexpr int kVaries = -1;

  KeyPart(SortColumn order, int64_t rows) : order_(order), rows_(rows) {
    std::iota(rows_.begin(), rows_.end(), 0);
  }

  /// Follows `rows_` through dictionaries and runs to the array that holds the values.
  arrow::Status Descend(const arrow::DataType& type, const arrow::ArrayData& array) {
    if (type.id() == Type::EXTENSION) {
      return Descend(*static_cast<const arrow::ExtensionType&>(type).storage_type(), array);
    }
    if (type.id() == Type::NA || array.MayHaveNulls()) {
      for (int64_t& row : rows_) {
        if (row != kNullRow && (type.id() == Type::NA || !HasValue(array, row))) row = kNullRow;
      }
    }
    if (type.id() == Type::DICTIONARY) {
      const auto& dictionary = static_cast<const arrow::DictionaryType&>(type);
      return Follow(*dictionary.value_type(), *array.dictionary, [&](int64_t row) {
        return format::IntegerAt(*dictionary.index_type(), array, row);
      });
    }
    if (type.id() == Type::RUN_END_ENCODED) {
      return Follow(*type.field(1)->type(), *array.child_data[1],
                    [&](int64_t row) { return format::FindRun(array, row); });
    }
    type_ = &type;
    values_ = &array;
    stored_ = format::StoredType(type).kind;
    width_ = arrow::is_fixed_width(type.id()) ? (type.bit_width() + 7) / 8 : kVaries;
    if (IsLongInterval()) width_ = kIntervalBytes;
    return {};
  }

  template <typename Target>
  arrow::Status Follow(const arrow::DataType& type, const arrow::ArrayData& array,
                       const Target& target) {
    for (int64_t& row : rows_) {
      if (row == kNullRow) continue;
      row = target(row);
      if (row < 0 || row >= array.length) return OutOfBounds();
    }
    return Descend(type, array);
  }

  bool IsLongInterval() const {
    return type_->id() == Type::INTERVAL_DAY_TIME || type_->id() == Type::INTERVAL_MONTH_DAY_NANO;
  }

  int64_t PutString(std::string_view text, uint8_t* out) const {
    uint8_t* end = out;
    if (has_escapes_) {
      for (const uint8_t byte : text) {
        if (byte <= kEscape) *end++ = kEscape;
        *end++ = byte <= kEscape ? byte + 1 : byte;
      }
    } else {
      end = std::ranges::copy(format::AsBytes(text), out).out;
    }
    *end++ = 0;
    return end - out;
  }

  int64_t PutFixed(std::string_view value, uint8_t* out) const {
    const Type::type id = type_->id();
    if (stored_ != format::Physical::kBytes && width_ <= 8) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(value.data());
      uint64_t number = encoding::PatternAt(bytes, width_, 0);
      if (stored_ == format::Physical::kSigned) number ^= uint64_t{1} << (8 * width_ - 1);
      if (arrow::is_floating(id)) number = OrderedFloat(number, width_);
      encoding::SetPattern(out, width_, 0, __builtin_bswap64(number << (64 - 8 * width_)));
    } else if (IsLongInterval()) {
      const format::Int128 nanoseconds = IntervalNanoseconds(id, value);
      PutSigned(reinterpret_cast<const char*>(&nanoseconds), kIntervalBytes, out);
    } else if (arrow::is_decimal(id)) {
      PutSigned(value.data(), value.size(), out);
    } else {
      std::ranges::copy(format::AsBytes(value), out);
    }
    return width_;
  }

  SortColumn order_;
  /// For each row of the batch, its element in `values_`.
  std::vector<int64_t> rows_;
  const arrow::DataType* type_ = nullptr;
  const arrow::ArrayData* values_ = nullptr;
  format::Physical stored_ = format::Physical::kNone;
  /// The bytes of each value in the key.
  int width_ = 0;
  bool has_escapes_ = false;
};

}  // namespace

arrow::Status CheckSortColumns(const arrow::Schema& schema, std::span<const SortColumn> columns) {
  for (const SortColumn& column : columns) {
    if (column.column < 0 || column.column >= schema.num_fields()) {
      return arrow::Status::Invalid("cannot sort by column ", column.column, " of ",
                                    schema.num_fields());
    }
    const arrow::Field& field = *schema.field(column.column);
    if (arrow::is_nested(format::Unwrap(field.type())->id())) {
      return arrow::Status::TypeError("cannot sort by '", field.name(), "': it holds ",
                                      field.type()->ToString(), ", which is not a flat type");
    }
  }
  return {};
}

arrow::Result<format::Values> EncodeSortKeys(const arrow::RecordBatch& batch,
                                             std::span<const SortColumn> columns) {
  ARROW_RETURN_NOT_OK(CheckSortColumns(*batch.schema(), columns));
  const int64_t rows = batch.num_rows();
  std::vector<KeyPart> parts;
  std::vector<int64_t> places(rows + 1);
  for (const SortColumn& column : columns) {
    ARROW_ASSIGN_OR_RAISE(auto part, KeyPart::Make(*batch.schema()->field(column.column)->type(),
                                                   *batch.column_data()[column.column], column));
    ARROW_RETURN_NOT_OK(parts.emplace_back(std::move(part)).AddSizes(places));
  }
  std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
  if (places.back() > INT32_MAX) {
    return arrow::Status::CapacityError("the sort keys of ", rows, " rows pass 2 GiB");
  }
  format::Values keys{{format::Physical::kBytes}, rows};
  ARROW_ASSIGN_OR_RAISE(keys.offsets, format::Allocate((rows + 1) * 4));
  ARROW_ASSIGN_OR_RAISE(keys.data, format::Allocate(places.back()));
  std::ranges::copy(places, keys.offsets->mutable_data_as<int32_t>());
  for (const KeyPart& part : parts) part.Write(keys.data->mutable_data(), places);
  return keys;
}

}  // namespace quire::index
