#include "writer/table/widen.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

namespace quire::writer {
namespace {

using arrow::Type;
using TypePtr = std::shared_ptr<arrow::DataType>;

template <typename T>
const T& As(const TypePtr& type) {
  return static_cast<const T&>(*type);
}

TypePtr WidenType(const TypePtr& table, const TypePtr& incoming);

TypePtr Wider(const TypePtr& a, const TypePtr& b) {
  return b->bit_width() > a->bit_width() ? b : a;
}

TypePtr WidenIntegers(const TypePtr& a, const TypePtr& b) {
  const bool a_signed = arrow::is_signed_integer(a->id());
  if (a_signed == arrow::is_signed_integer(b->id())) return Wider(a, b);
  const int unsigned_bits = (a_signed ? b : a)->bit_width();
  if (unsigned_bits == 64) return nullptr;
  return Wider(a_signed ? a : b, unsigned_bits == 8    ? arrow::int16()
                                 : unsigned_bits == 16 ? arrow::int32()
                                                       : arrow::int64());
}

/// The narrowest float that holds every value of a number type; null for 64-bit integers.
TypePtr AsFloat(const TypePtr& type) {
  if (arrow::is_floating(type->id())) return type;
  if (type->bit_width() == 64) return nullptr;
  return type->bit_width() == 32 ? arrow::float64() : arrow::float32();
}

TypePtr WidenNumbers(const TypePtr& a, const TypePtr& b) {
  if (arrow::is_integer(a->id()) && arrow::is_integer(b->id())) return WidenIntegers(a, b);
  const TypePtr first = AsFloat(a);
  const TypePtr second = AsFloat(b);
  return first && second ? Wider(first, second) : nullptr;
}

TypePtr WidenDecimals(const TypePtr& table, const TypePtr& incoming) {
  const auto& a = As<arrow::DecimalType>(table);
  const auto& b = As<arrow::DecimalType>(incoming);
  const int64_t scale = std::max(a.scale(), b.scale());
  const int64_t precision =
      scale + std::max(int64_t{a.precision()} - a.scale(), int64_t{b.precision()} - b.scale());
  if (precision == a.precision() && scale == a.scale()) return table;
  if (precision > arrow::Decimal256Type::kMaxPrecision) return nullptr;
  return precision > arrow::Decimal128Type::kMaxPrecision
             ? arrow::decimal256(static_cast<int>(precision), static_cast<int>(scale))
             : arrow::decimal128(static_cast<int>(precision), static_cast<int>(scale));
}

TypePtr WidenTimestamps(const arrow::TimestampType& table, const arrow::TimestampType& incoming) {
  // A zone only says how to show an instant, but a time without one is no instant.
  if (table.timezone().empty() != incoming.timezone().empty()) return nullptr;
  return arrow::timestamp(std::max(table.unit(), incoming.unit()), table.timezone());
}

template <typename T>
TypePtr Finer(const TypePtr& a, const TypePtr& b) {
  return As<T>(b).unit() > As<T>(a).unit() ? b : a;
}

TypePtr WidenStructs(const arrow::StructType& table, const arrow::StructType& incoming) {
  arrow::FieldVector fields;
  for (const auto& field : table.fields()) {
    const auto matches = incoming.GetAllFieldsByName(field->name());
    if (matches.size() > 1 || table.GetFieldIndex(field->name()) < 0) return nullptr;
    fields.push_back(matches.empty() ? field->WithNullable(true) : Widen(field, *matches[0]));
    if (!fields.back()) return nullptr;
  }
  for (const auto& field : incoming.fields()) {
    if (table.GetFieldIndex(field->name()) < 0) fields.push_back(field->WithNullable(true));
  }
  return arrow::struct_(fields);
}

TypePtr WidenMaps(const arrow::MapType& table, const arrow::MapType& incoming) {
  const auto key = Widen(table.key_field(), *incoming.key_field());
  const auto item = Widen(table.item_field(), *incoming.item_field());
  if (!key || !item) return nullptr;
  return std::make_shared<arrow::MapType>(key, item, table.keys_sorted() && incoming.keys_sorted());
}

TypePtr WidenLists(const TypePtr& table, const TypePtr& incoming) {
  const auto element = Widen(table->field(0), *incoming->field(0));
  if (!element) return nullptr;
  if (table->id() == Type::LIST) return arrow::list(element);
  if (table->id() == Type::LARGE_LIST) return arrow::large_list(element);
  if (table->id() == Type::LIST_VIEW) return arrow::list_view(element);
  if (table->id() == Type::LARGE_LIST_VIEW) return arrow::large_list_view(element);
  const int size = As<arrow::FixedSizeListType>(table).list_size();
  const bool same_size = incoming->id() == Type::FIXED_SIZE_LIST &&
                         As<arrow::FixedSizeListType>(incoming).list_size() == size;
  return same_size ? arrow::fixed_size_list(element, size) : nullptr;
}

TypePtr WidenDictionary(const arrow::DictionaryType& table, const TypePtr& incoming) {
  const TypePtr values = WidenType(table.value_type(), incoming);
  // Plain values may be of any number.
  const TypePtr indices =
      WidenIntegers(table.index_type(), incoming->id() == Type::DICTIONARY
                                            ? As<arrow::DictionaryType>(incoming).index_type()
                                            : arrow::int32());
  if (!values || !indices) return nullptr;
  return arrow::dictionary(indices, values, table.ordered());
}

bool IsText(Type::type id) { return arrow::is_string(id) || id == Type::STRING_VIEW; }
bool IsBinary(Type::type id) { return arrow::is_binary(id) || id == Type::BINARY_VIEW; }
bool IsNumber(Type::type id) { return arrow::is_integer(id) || arrow::is_floating(id); }
bool IsList(Type::type id) { return arrow::is_list(id) || arrow::is_list_view(id); }

TypePtr WidenType(const TypePtr& table, const TypePtr& incoming) {
  const Type::type a = table->id();
  const Type::type b = incoming->id();
  if (b == Type::NA || table->Equals(*incoming)) return table;
  if (a == Type::NA) return incoming;
  if (a == Type::DICTIONARY) return WidenDictionary(As<arrow::DictionaryType>(table), incoming);
  if (b == Type::DICTIONARY) {
    return WidenType(table, As<arrow::DictionaryType>(incoming).value_type());
  }
  if (IsNumber(a) && IsNumber(b)) return WidenNumbers(table, incoming);
  if ((IsText(a) && IsText(b)) || (IsBinary(a) && IsBinary(b))) return table;
  if (arrow::is_decimal(a) && arrow::is_decimal(b)) return WidenDecimals(table, incoming);
  if (arrow::is_time(a) && arrow::is_time(b)) return Finer<arrow::TimeType>(table, incoming);
  if (IsList(a) && IsList(b)) return WidenLists(table, incoming);
  if (a != b) return nullptr;
  switch (a) {
    case Type::TIMESTAMP:
      return WidenTimestamps(As<arrow::TimestampType>(table), As<arrow::TimestampType>(incoming));
    case Type::DURATION:
      return Finer<arrow::DurationType>(table, incoming);
    case Type::STRUCT:
      return WidenStructs(As<arrow::StructType>(table), As<arrow::StructType>(incoming));
    case Type::MAP:
      return WidenMaps(As<arrow::MapType>(table), As<arrow::MapType>(incoming));
    default:
      return nullptr;
  }
}

}  // namespace

std::shared_ptr<arrow::Field> Widen(const std::shared_ptr<arrow::Field>& table,
                                    const arrow::Field& incoming) {
  const TypePtr type = WidenType(table->type(), incoming.type());
  if (!type) return nullptr;
  const bool nullable = table->nullable() || incoming.nullable();
  if (nullable == table->nullable() && type->Equals(*table->type())) return table;
  return table->WithType(type)->WithNullable(nullable);
}

}  // namespace quire::writer
