#include "tools/convert/mmdb/shape.h"

#include <bit>
#include <utility>

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/util/decimal.h>

#include "format/limits.h"
#include "tools/convert/cells.h"

namespace quire::convert::mmdb {
namespace {

using arrow::Status;

/// Keys that are data, and differ from record to record, would make a column each.
constexpr int64_t kMaxFields = 2000;

template <typename... Types>
constexpr uint32_t Bits(Types... types) {
  return ((1U << types) | ...);
}

constexpr uint32_t kSmallUnsigned = Bits(MMDB_DATA_TYPE_UINT16, MMDB_DATA_TYPE_UINT32);
constexpr uint32_t kSmallIntegers = kSmallUnsigned | Bits(MMDB_DATA_TYPE_INT32);

std::string_view TextOf(const MMDB_entry_data_s& data) {
  return {data.utf8_string, data.data_size};
}

/// The number as a `T`, which can hold it.
template <typename T>
T NumberOf(const MMDB_entry_data_s& data) {
  switch (data.type) {
    case MMDB_DATA_TYPE_UINT16:
      return static_cast<T>(data.uint16);
    case MMDB_DATA_TYPE_UINT32:
      return static_cast<T>(data.uint32);
    case MMDB_DATA_TYPE_INT32:
      return static_cast<T>(data.int32);
    case MMDB_DATA_TYPE_UINT64:
      return static_cast<T>(data.uint64);
    case MMDB_DATA_TYPE_FLOAT:
      return static_cast<T>(data.float_value);
    case MMDB_DATA_TYPE_DOUBLE:
      return static_cast<T>(data.double_value);
    default:
      return static_cast<T>(std::bit_cast<unsigned __int128>(data.uint128));
  }
}

template <typename Builder>
Status AppendNumber(const MMDB_entry_data_s& data, arrow::ArrayBuilder& builder) {
  return static_cast<Builder&>(builder).Append(NumberOf<typename Builder::value_type>(data));
}

arrow::Decimal256 DecimalOf(const MMDB_entry_data_s& data) {
  const auto bits = NumberOf<unsigned __int128>(data);
  const uint64_t sign = data.type == MMDB_DATA_TYPE_INT32 && data.int32 < 0 ? UINT64_MAX : 0;
  return arrow::Decimal256(
      std::array{static_cast<uint64_t>(bits), static_cast<uint64_t>(bits >> 64), sign, sign});
}

Status AppendScalar(const MMDB_entry_data_s& data, arrow::ArrayBuilder& builder) {
  switch (builder.type()->id()) {
    case arrow::Type::BOOL:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(data.boolean);
    case arrow::Type::UINT16:
      return AppendNumber<arrow::UInt16Builder>(data, builder);
    case arrow::Type::UINT32:
      return AppendNumber<arrow::UInt32Builder>(data, builder);
    case arrow::Type::UINT64:
      return AppendNumber<arrow::UInt64Builder>(data, builder);
    case arrow::Type::INT32:
      return AppendNumber<arrow::Int32Builder>(data, builder);
    case arrow::Type::INT64:
      return AppendNumber<arrow::Int64Builder>(data, builder);
    case arrow::Type::FLOAT:
      return AppendNumber<arrow::FloatBuilder>(data, builder);
    case arrow::Type::DOUBLE:
      return AppendNumber<arrow::DoubleBuilder>(data, builder);
    case arrow::Type::DECIMAL128:
    case arrow::Type::DECIMAL256:
      // The narrower takes the low half.
      return static_cast<arrow::FixedSizeBinaryBuilder&>(builder).Append(
          DecimalOf(data).native_endian_bytes());
    default:
      return static_cast<arrow::BinaryBuilder&>(builder).Append(TextOf(data));
  }
}

}  // namespace

Shape& Shape::Child(std::string_view key, int64_t& fields) {
  auto found = child_numbers_.find(key);
  if (found == child_numbers_.end()) {
    ++fields;
    found = child_numbers_.emplace(key, children_.size()).first;
    children_.emplace_back(key, std::make_unique<Shape>());
    children_.back().second->path_ =
        path_ + (path_.empty() || key.empty() ? "" : ".") + found->first;
  }
  return *children_[found->second].second;
}

Status Shape::Widen(Cursor& value, int64_t& fields, int depth) {
  if (value == nullptr || value->entry_data.type > MMDB_DATA_TYPE_FLOAT) {
    return Status::Invalid("a record is damaged");
  }
  if (fields > kMaxFields || depth > format::kMaxNesting) {
    return Status::Invalid("its records have more than ", kMaxFields, " different keys or ",
                           format::kMaxNesting, " levels, at ", Quoted(path_));
  }
  const MMDB_entry_data_s& data = std::exchange(value, value->next)->entry_data;
  types_ |= Bits(data.type);
  needs_39_digits_ |= data.type == MMDB_DATA_TYPE_UINT128 && !DecimalOf(data).FitsInPrecision(38);
  if (data.type != MMDB_DATA_TYPE_MAP && data.type != MMDB_DATA_TYPE_ARRAY) return Status::OK();
  for (uint32_t i = 0; i < data.data_size; ++i) {
    std::string_view key;
    if (data.type == MMDB_DATA_TYPE_MAP) {
      if (value == nullptr || value->entry_data.type != MMDB_DATA_TYPE_UTF8_STRING) {
        return Status::Invalid("a record has a key that is not text, at ", Quoted(path_));
      }
      key = TextOf(std::exchange(value, value->next)->entry_data);
    }
    ARROW_RETURN_NOT_OK(Child(key, fields).Widen(value, fields, depth + 1));
  }
  return Status::OK();
}

arrow::Result<std::shared_ptr<arrow::DataType>> Shape::Type() const {
  if (types_ == Bits(MMDB_DATA_TYPE_MAP) || types_ == Bits(MMDB_DATA_TYPE_ARRAY)) {
    arrow::FieldVector fields;
    for (const auto& [key, child] : children_) {
      ARROW_ASSIGN_OR_RAISE(auto type, child->Type());
      fields.push_back(arrow::field(key, std::move(type)));
    }
    if (types_ == Bits(MMDB_DATA_TYPE_MAP)) return arrow::struct_(fields);
    return arrow::list(fields.empty() ? arrow::null() : fields[0]->type());
  }
  // Each type, with all that it holds exactly.
  const std::pair<std::shared_ptr<arrow::DataType>, uint32_t> choices[] = {
      {arrow::null(), 0},
      {arrow::boolean(), Bits(MMDB_DATA_TYPE_BOOLEAN)},
      {arrow::utf8(), Bits(MMDB_DATA_TYPE_UTF8_STRING)},
      {arrow::binary(), Bits(MMDB_DATA_TYPE_UTF8_STRING, MMDB_DATA_TYPE_BYTES)},
      {arrow::uint16(), Bits(MMDB_DATA_TYPE_UINT16)},
      {arrow::uint32(), kSmallUnsigned},
      {arrow::uint64(), kSmallUnsigned | Bits(MMDB_DATA_TYPE_UINT64)},
      {arrow::int32(), Bits(MMDB_DATA_TYPE_UINT16, MMDB_DATA_TYPE_INT32)},
      {arrow::int64(), kSmallIntegers},
      {needs_39_digits_ ? arrow::decimal256(39, 0) : arrow::decimal128(38, 0),
       kSmallIntegers | Bits(MMDB_DATA_TYPE_UINT64, MMDB_DATA_TYPE_UINT128)},
      {arrow::float32(), Bits(MMDB_DATA_TYPE_FLOAT)},
      {arrow::float64(), kSmallIntegers | Bits(MMDB_DATA_TYPE_FLOAT, MMDB_DATA_TYPE_DOUBLE)},
  };
  for (const auto& [type, holds] : choices) {
    if ((types_ & ~holds) == 0) return type;
  }
  return Status::TypeError(path_.empty() ? "its records" : "the values of " + Quoted(path_),
                           " are of several kinds, which no one type holds");
}

Status Shape::AppendMap(Cursor& value, uint32_t size, arrow::ArrayBuilder& builder) const {
  ARROW_RETURN_NOT_OK(static_cast<arrow::StructBuilder&>(builder).Append());
  for (uint32_t i = 0; i < size; ++i) {
    const std::string_view key = TextOf(std::exchange(value, value->next)->entry_data);
    const auto found = child_numbers_.find(key);
    if (found == child_numbers_.end()) return Status::IOError("it changed while it was being read");
    const Shape& shape = *children_[found->second].second;
    arrow::ArrayBuilder& child = *builder.child(found->second);
    if (child.length() == builder.length()) {
      return Status::Invalid("a record has the key ", Quoted(shape.path_), " twice");
    }
    ARROW_RETURN_NOT_OK(shape.Append(value, child));
  }
  for (int i = 0; i < builder.num_children(); ++i) {
    arrow::ArrayBuilder& child = *builder.child(i);
    if (child.length() < builder.length()) ARROW_RETURN_NOT_OK(child.AppendNull());
  }
  return Status::OK();
}

Status Shape::Append(Cursor& value, arrow::ArrayBuilder& builder) const {
  const MMDB_entry_data_s& data = std::exchange(value, value->next)->entry_data;
  if (data.type == MMDB_DATA_TYPE_MAP) return AppendMap(value, data.data_size, builder);
  if (data.type != MMDB_DATA_TYPE_ARRAY) return AppendScalar(data, builder);
  auto& list = static_cast<arrow::ListBuilder&>(builder);
  ARROW_RETURN_NOT_OK(list.Append());
  for (uint32_t i = 0; i < data.data_size; ++i) {
    ARROW_RETURN_NOT_OK(children_[0].second->Append(value, *list.value_builder()));
  }
  return Status::OK();
}

}  // namespace quire::convert::mmdb
