#include "tools/convert/cells.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iterator>
#include <ranges>

#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/binary_view_util.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>
#include <fmt/compile.h>

#include "format/bytes.h"
#include "tools/convert/text/calendar.h"
#include "tools/convert/text/digits.h"
#include "tools/convert/text/json_tape.h"

namespace quire::convert {
namespace {

using arrow::ArrayData;
using arrow::Type;

/// Adds the validity bitmap, and room for text, to `spell(row, out)`, which returns the kind.
template <typename Spell>
CellReader Spelled(const ArrayData& array, Spell spell) {
  const uint8_t* validity = array.buffers[0] ? array.buffers[0]->data() : nullptr;
  return [validity, offset = array.offset, spell = std::move(spell), out = std::string()](
             int64_t row, char*) mutable {
    if (validity && !arrow::bit_util::GetBit(validity, offset + row)) return Cell{};
    out.clear();
    const Cell::Kind kind = spell(row, out);
    return Cell{kind, out};
  };
}

/// The same for short values: `write(row, out)` gives the end of its text. Among floats, JSON
/// lacks `NaN` and `Infinity`.
template <bool kIsFloat = false, typename Write>
CellReader Written(const ArrayData& array, Cell::Kind kind, Write write) {
  const uint8_t* validity = array.buffers[0] ? array.buffers[0]->data() : nullptr;
  return [=, offset = array.offset](int64_t row, char* room) mutable {
    if (validity && !arrow::bit_util::GetBit(validity, offset + row)) return Cell{};
    const std::string_view text(room, write(row, room));
    return Cell{kIsFloat && text.back() > '9' ? Cell::kFormatted : kind, text};
  };
}

/// The bytes of one row of a fixed-width array.
const uint8_t* ValueAt(const ArrayData& array, int width, int64_t row) {
  return array.GetValues<uint8_t>(1, (array.offset + row) * width);
}

/// Reads buffer `index` as signed integers of `width` bytes, or as unsigned ones if `!is_signed`.
struct Integers {
  Integers(const ArrayData& array, int index, int width, bool is_signed = true)
      : values(array.GetValues<uint8_t>(index, array.offset * width)),
        width(width),
        is_signed(is_signed) {}
  Integers(const ArrayData& array, const arrow::DataType& type)
      : Integers(array, 1, type.byte_width(), !arrow::is_unsigned_integer(type.id())) {}

  int64_t operator()(int64_t row) const {
    const uint8_t* value = values + row * width;
    if (width == 8) return format::Load<int64_t>(value);
    const uint64_t bits = width == 4   ? format::Load<uint32_t>(value)
                          : width == 2 ? format::Load<uint16_t>(value)
                                       : *value;
    const int spare = is_signed ? 64 - 8 * width : 0;
    return static_cast<int64_t>(bits << spare) >> spare;
  }

  const uint8_t* values;
  int width;
  bool is_signed;
};

CellReader IntegerCells(const ArrayData& array, const arrow::DataType& type) {
  return Written(array, Cell::kLiteral, [values = Integers(array, type)](int64_t row, char* out) {
    const int64_t value = values(row);
    const bool negative = values.is_signed && value < 0;
    *out = '-';
    return WriteInteger(negative ? -static_cast<uint64_t>(value) : value, out + negative);
  });
}

/// The shortest text that reads back as the same float, and not as an integer.
template <typename T>
char* WriteFloat(T value, char* out) {
  if (!std::isfinite(value)) {
    const std::string_view name = std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return std::ranges::copy(name, out).out;
  }
  std::array<char, 32> text;
  char* const end =
      std::copy(text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}"), value), out);
  const bool is_marked = std::any_of(out, end, [](char c) { return c == '.' || c == 'e'; });
  return is_marked ? end : std::copy_n(".0", 2, end);
}

/// Prices and measurements mostly have few digits, and a decimal of up to 15 that gives the same
/// double is its shortest text.
char* WriteDouble(double value, char* out) {
  constexpr int64_t kMillion = 1'000'000;
  const double size = std::abs(value);
  if (!(size >= 1e-4 && size < 1e9)) return WriteFloat(value, out);
  const auto millionths = static_cast<int64_t>((size * 2 * kMillion + 1) / 2);
  if (static_cast<double>(millionths) / kMillion != size) return WriteFloat(value, out);
  *out = '-';
  out = WriteInteger(millionths / kMillion, out + (value < 0));
  *out++ = '.';
  const uint64_t digits = EightDigits(millionths % kMillion) >> 16;
  WriteDigits(digits, out);
  return out + 8 - std::countl_zero(digits | 1) / 8;
}

CellReader FloatCells(const ArrayData& array, int width) {
  return Written<true>(array, Cell::kLiteral, [&array, width](int64_t row, char* out) {
    const uint8_t* value = ValueAt(array, width, row);
    if (width == 8) return WriteDouble(format::Load<double>(value), out);
    return WriteFloat(
        width == 4 ? format::Load<float>(value) : arrow::util::Float16::FromBytes(value).ToFloat(),
        out);
  });
}

CellReader DecimalCells(const ArrayData& array, const arrow::DecimalType& type) {
  return Spelled(array, [&array, &type](int64_t row, std::string& out) {
    const int width = type.byte_width(), scale = type.scale();
    const uint8_t* value = ValueAt(array, width, row);
    uint8_t wide[32];
    std::fill(std::copy_n(value, width, wide), std::end(wide), value[width - 1] & 0x80 ? 0xff : 0);
    const arrow::Decimal256 number(wide);
    const auto low = static_cast<int64_t>(number.low_bits());
    out = number == low ? fmt::format_int(low).str() : number.ToIntegerString();
    if (scale < 0 || scale > arrow::Decimal256Type::kMaxPrecision) {
      out += fmt::format("e{}", -int64_t{scale});
    } else if (scale > 0) {
      const int sign = out[0] == '-';
      out.insert(sign, std::max<int>(scale + 1 + sign - static_cast<int>(out.size()), 0), '0');
      out.insert(out.size() - scale, 1, '.');
    }
    return Cell::kLiteral;
  });
}

/// ISO 8601. A timestamp with a time zone is written in UTC.
CellReader TimeCells(const ArrayData& array, const arrow::DataType& type) {
  const Type::type id = type.id();
  const int64_t ticks = id == Type::DATE32 ? 0 : TicksPerSecond(type);
  const bool zoned =
      id == Type::TIMESTAMP && !static_cast<const arrow::TimestampType&>(type).timezone().empty();
  return Written(array, Cell::kFormatted,
                 [=, values = Integers(array, type), stamps = TimestampWriter(ticks)](
                     int64_t row, char* out) mutable {
                   const int64_t value = values(row);
                   if (id == Type::DATE32) return WriteDate(value, out);
                   if (id == Type::DATE64 && value % (kSecondsPerDay * ticks) == 0) {
                     return WriteDate(value / (kSecondsPerDay * ticks), out);
                   }
                   if (id != Type::TIMESTAMP && id != Type::DATE64)
                     return WriteTime(value, ticks, out);
                   out = stamps.Write(value, out);
                   if (zoned) *out++ = 'Z';
                   return out;
                 });
}

/// ISO 8601, each part with its own sign: `P1M2DT00:00:03`.
CellReader IntervalCells(const ArrayData& array, const arrow::DataType& type) {
  return Written(array, Cell::kFormatted, [&array, &type](int64_t row, char* out) {
    const uint8_t* value = ValueAt(array, type.byte_width(), row);
    const auto first = format::Load<int32_t>(value);
    if (type.id() == Type::INTERVAL_MONTHS) return fmt::format_to(out, "P{}M", first);
    const auto second = format::Load<int32_t>(value + 4);
    if (type.id() == Type::INTERVAL_DAY_TIME)
      return WriteTime(second, 1'000, fmt::format_to(out, "P{}DT", first));
    return WriteTime(format::Load<int64_t>(value + 8), kNanosPerSecond,
                     fmt::format_to(out, "P{}M{}DT", first, second));
  });
}

/// The stored bytes of any string or binary array, as text.
CellReader ByteCells(const ArrayData& array, const arrow::DataType& type) {
  const auto make = [&array](auto bytes_at) -> CellReader {
    const uint8_t* validity = array.buffers[0] ? array.buffers[0]->data() : nullptr;
    return [validity, offset = array.offset, bytes_at](int64_t row, char*) {
      if (validity && !arrow::bit_util::GetBit(validity, offset + row)) return Cell{};
      return Cell{Cell::kText, bytes_at(row)};
    };
  };
  if (type.id() == Type::FIXED_SIZE_BINARY) {
    return make([&array, width = type.byte_width()](int64_t row) {
      return format::AsText({ValueAt(array, width, row), static_cast<size_t>(width)});
    });
  }
  if (arrow::is_binary_view_like(type.id())) {
    return make([&array](int64_t row) {
      return arrow::util::FromBinaryView(array.GetValues<arrow::BinaryViewType::c_type>(1)[row],
                                         array.buffers.data() + 2);
    });
  }
  return make([offsets = Integers(array, 1, arrow::offset_bit_width(type.id()) / 8),
               bytes = array.GetValues<char>(2, 0)](int64_t row) {
    return std::string_view(bytes + offsets(row), offsets(row + 1) - offsets(row));
  });
}

/// Bytes as hex digits: after `0x`, or in the groups of a UUID.
CellReader HexCells(const ArrayData& array, const arrow::DataType& type, bool as_uuid) {
  return Spelled(array, [bytes = ByteCells(array, type), as_uuid](int64_t row, std::string& out) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    if (!as_uuid) out = "0x";
    for (const char byte : bytes(row).text) out += {kDigits[byte >> 4 & 15], kDigits[byte & 15]};
    if (as_uuid) {
      for (const int place : {8, 13, 18, 23}) out.insert(place, 1, '-');
    }
    return Cell::kFormatted;
  });
}

/// JSON text is written as the value that it spells, or as a string if it spells none.
CellReader JsonCells(CellReader texts) {
  return [texts = std::move(texts), tape = std::make_shared<JsonTape>(), out = std::string()](
             int64_t row, char*) mutable {
    const Cell cell = texts(row);
    if (cell.kind == Cell::kNull || !tape->ParseValue(cell.text).ok()) return cell;
    out.clear();
    AppendJson(tape->root(), out);
    return Cell{Cell::kJson, out};
  };
}

/// A key as JSON needs it: a string.
void AppendKey(const Cell& key, std::string& out) {
  AppendJsonString(key.text, out);
  out += ':';
}

/// Lists of every layout, and maps.
CellReader ListCells(const ArrayData& array, const arrow::DataType& type) {
  const Type::type id = type.id();
  const int width = id == Type::LARGE_LIST || id == Type::LARGE_LIST_VIEW ? 8 : 4;
  const auto range_at = [&array, &type, id, width](int64_t row) -> std::pair<int64_t, int64_t> {
    if (id == Type::FIXED_SIZE_LIST) {
      const int64_t size = static_cast<const arrow::FixedSizeListType&>(type).list_size();
      return {(array.offset + row) * size, (array.offset + row + 1) * size};
    }
    const Integers offsets(array, 1, width);
    return {offsets(row), arrow::is_list_view(id) ? offsets(row) + Integers(array, 2, width)(row)
                                                  : offsets(row + 1)};
  };
  const ArrayData& child = *array.child_data[0];
  const bool is_map = id == Type::MAP;
  return Spelled(array, [range_at, is_map, shift = is_map ? child.offset : 0,
                         keys = is_map ? CellsOf(*child.child_data[0]) : CellReader(),
                         items = CellsOf(is_map ? *child.child_data[1] : child)](int64_t row,
                                                                                 std::string& out) {
    out += is_map ? '{' : '[';
    const auto [begin, end] = range_at(row);
    for (int64_t item = begin; item < end; ++item) {
      if (item > begin) out += ',';
      if (is_map) AppendKey(keys(item + shift), out);
      AppendJson(items(item + shift), out);
    }
    out += is_map ? '}' : ']';
    return Cell::kJson;
  });
}

std::vector<CellReader> ChildCells(const ArrayData& array) {
  std::vector<CellReader> children;
  children.reserve(array.child_data.size());
  for (const auto& child : array.child_data) children.push_back(CellsOf(*child));
  return children;
}

CellReader StructCells(const ArrayData& array, const arrow::DataType& type) {
  std::vector<std::string> keys;
  for (const auto& field : type.fields()) {
    keys.emplace_back(keys.empty() ? "" : ",");
    AppendKey({Cell::kText, field->name()}, keys.back());
  }
  return Spelled(array, [offset = array.offset, keys = std::move(keys), fields = ChildCells(array)](
                            int64_t row, std::string& out) {
    out += '{';
    for (size_t i = 0; i < keys.size(); ++i) {
      out += keys[i];
      AppendJson(fields[i](offset + row), out);
    }
    out += '}';
    return Cell::kJson;
  });
}

CellReader UnionCells(const ArrayData& array, const arrow::UnionType& type) {
  return [&array, &type, children = ChildCells(array)](int64_t row, char* room) {
    const CellReader& child = children[type.child_ids()[array.GetValues<uint8_t>(1)[row]]];
    return child(
        type.id() == Type::DENSE_UNION ? array.GetValues<int32_t>(2)[row] : array.offset + row,
        room);
  };
}

CellReader DictionaryCells(const ArrayData& array, const arrow::DictionaryType& type) {
  return [&array, codes = Integers(array, *type.index_type()),
          entries = CellsOf(*array.dictionary)](int64_t row, char* room) {
    return array.IsNull(row) ? Cell{} : entries(codes(row), room);
  };
}

CellReader RunCells(const ArrayData& array) {
  return [ends = Integers(*array.child_data[0], *array.child_data[0]->type), &array,
          values = CellsOf(*array.child_data[1])](int64_t row, char* room) {
    const auto runs = std::views::iota(int64_t{0}, array.child_data[0]->length);
    return values(*std::ranges::upper_bound(runs, array.offset + row, {}, ends), room);
  };
}

/// `type` is that of `array`, or the storage type of its extension.
CellReader CellsAs(const ArrayData& array, const arrow::DataType& type) {
  const Type::type id = type.id();
  if (arrow::is_integer(id)) return IntegerCells(array, type);
  if (arrow::is_floating(id)) return FloatCells(array, type.byte_width());
  if (arrow::is_decimal(id))
    return DecimalCells(array, static_cast<const arrow::DecimalType&>(type));
  if (arrow::is_temporal(id) || id == Type::DURATION) return TimeCells(array, type);
  if (arrow::is_interval(id)) return IntervalCells(array, type);
  if (arrow::is_string(id) || id == Type::STRING_VIEW) return ByteCells(array, type);
  if (arrow::is_list_like(id) || arrow::is_list_view(id)) return ListCells(array, type);
  if (arrow::is_union(id)) return UnionCells(array, static_cast<const arrow::UnionType&>(type));
  switch (id) {
    case Type::NA:
      return [](int64_t, char*) { return Cell{}; };
    case Type::BOOL:
      return Spelled(array, [&array](int64_t row, std::string& out) {
        out = arrow::bit_util::GetBit(array.buffers[1]->data(), array.offset + row) ? "true"
                                                                                    : "false";
        return Cell::kLiteral;
      });
    case Type::STRUCT:
      return StructCells(array, type);
    case Type::DICTIONARY:
      return DictionaryCells(array, static_cast<const arrow::DictionaryType&>(type));
    case Type::RUN_END_ENCODED:
      return RunCells(array);
    case Type::EXTENSION: {
      const auto& extension = static_cast<const arrow::ExtensionType&>(type);
      const arrow::DataType& storage = *extension.storage_type();
      if (extension.extension_name() == "arrow.uuid") return HexCells(array, storage, true);
      if (extension.extension_name() == "arrow.json") return JsonCells(CellsAs(array, storage));
      return CellsAs(array, storage);
    }
    default:
      return HexCells(array, type, false);
  }
}

}  // namespace

CellReader CellsOf(const ArrayData& array) { return CellsAs(array, *array.type); }

}  // namespace quire::convert
