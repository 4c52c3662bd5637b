#include "reader/expression/types.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_run_end.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "format/leaf.h"
#include "reader/expression/calendar.h"
#include "reader/expression/narrow.h"
#include "reader/expression/rowwise.h"

namespace quire::expr {
namespace {

using arrow::Type;

arrow::Result<ArrayPtr> DecodeRuns(const arrow::RunEndEncodedArray& runs) {
  const Reader ends(runs.run_ends());
  std::vector<uint32_t> positions(runs.length());
  auto run = static_cast<uint32_t>(runs.FindPhysicalOffset());
  for (int64_t row = 0; row < runs.length(); ++row) {
    if (ends.Get<Int128>(run) <= runs.offset() + row) ++run;
    positions[row] = run;
  }
  return Take(runs.values(), positions);
}

template <typename Lists>
arrow::Result<ArrayPtr> ToList(const arrow::Array& array) {
  const auto& lists = static_cast<const Lists&>(array);
  ARROW_ASSIGN_OR_RAISE(Output lengths, Output::Make(arrow::int32(), lists.length()));
  std::vector<uint32_t> positions;
  for (int64_t row = 0; row < lists.length(); ++row) {
    const auto length = static_cast<int32_t>(lists.IsNull(row) ? 0 : lists.value_length(row));
    lists.IsNull(row) ? lengths.SetNull(row) : lengths.Set(row, length);
    for (int32_t i = 0; i < length; ++i) positions.push_back(lists.value_offset(row) + i);
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements, Take(lists.values(), positions));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr sizes, lengths.Finish());
  return MakeLists(sizes, elements);
}

/// Shares the elements, even those of NULL lists.
arrow::Result<ArrayPtr> FromFixedSize(const arrow::FixedSizeListArray& lists, TypePtr type) {
  const auto data = lists.data()->Copy();
  const int64_t rows = data->offset + data->length;
  ARROW_RETURN_NOT_OK(CheckElementCount(rows * lists.value_length()));
  ARROW_ASSIGN_OR_RAISE(data->buffers.emplace_back(), format::Allocate((rows + 1) * 4));
  auto* offsets = data->buffers[1]->mutable_data_as<int32_t>();
  for (int32_t row = 0, size = lists.value_length(); row <= rows; ++row) offsets[row] = row * size;
  data->type = std::move(type);
  return arrow::MakeArray(data);
}

/// Whole days of a duration too long for 64 bits of nanoseconds go to the days.
Interval DurationInterval(Int128 nanos) {
  if (const auto interval = MakeInterval(0, 0, nanos)) return *interval;
  const Int128 days = std::clamp<Int128>(nanos / kNanosPerDay, INT32_MIN, INT32_MAX);
  return {0, static_cast<int32_t>(days), static_cast<int64_t>(nanos % kNanosPerDay)};
}

arrow::Result<ArrayPtr> ConvertTime(const ArrayPtr& array, const TypePtr& type) {
  const Arguments args{array->length(), {array}};
  switch (array->type_id()) {
    case Type::DATE64:
      return ForEachRow(args, type, [](int64_t millis) {
        const int64_t days = FloorDivide(millis, kMicrosPerDay / 1000);
        return static_cast<int32_t>(std::clamp<int64_t>(days, INT32_MIN, INT32_MAX));
      });
    case Type::TIME32:
      return ForEachRow(args, type,
                        [micros = NanosPerTick(*array->type()) / kNanosPerMicro](int32_t ticks) {
                          return ticks * micros;
                        });
    case Type::DURATION:
      return ForEachRow(args, type, [nanos = NanosPerTick(*array->type())](int64_t ticks) {
        return DurationInterval(Int128{ticks} * nanos);
      });
    case Type::INTERVAL_MONTHS:
      return ForEachRow(args, type, [](int32_t months) { return Interval{months}; });
    default:
      return ForEachRow(args, type, [](arrow::DayTimeIntervalType::DayMilliseconds value) {
        return Interval{0, value.days, int64_t{value.milliseconds} * 1'000'000};
      });
  }
}

}  // namespace

const TypePtr& HugeInt() {
  static const TypePtr kType = std::make_shared<arrow::Decimal128Type>(kMaxDigits, 0);
  return kType;
}

TypePtr SqlType(const TypePtr& wrapped) {
  TypePtr type = format::Unwrap(wrapped);
  switch (type->id()) {
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL128:
    case Type::DECIMAL256: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      // Arrow also allows scales that are negative or above the precision.
      const int scale = std::max(decimal.scale(), 0);
      const int64_t digits =
          std::max<int64_t>(int64_t{decimal.precision()} + scale - decimal.scale(), scale);
      if (digits > kMaxDigits) return arrow::float64();
      if (type->id() == Type::DECIMAL128 && digits == decimal.precision()) return type;
      return arrow::decimal128(static_cast<int>(digits), scale);
    }
    case Type::DATE64:
      return arrow::date32();
    case Type::TIME32:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case Type::DURATION:
    case Type::INTERVAL_MONTHS:
    case Type::INTERVAL_DAY_TIME:
      return arrow::month_day_nano_interval();
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::LIST_VIEW:
    case Type::LARGE_LIST_VIEW:
    case Type::FIXED_SIZE_LIST:
      return arrow::list(type->field(0)->type());
    default:
      return type;
  }
}

arrow::Result<ArrayPtr> ToSqlType(const ArrayPtr& array) {
  const TypePtr type = SqlType(array->type());
  if (type == array->type()) return array;
  if (array->type_id() == Type::DECIMAL64 && NarrowType(type)->Equals(*array->type())) {
    return WidenDecimals(*array, type);
  }
  switch (array->type_id()) {
    case Type::DICTIONARY: {
      const auto& codes = static_cast<const arrow::DictionaryArray&>(*array);
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values,
                            Take(arrow::MakeArray(array->data()->dictionary), codes.indices()));
      return ToSqlType(values);
    }
    case Type::RUN_END_ENCODED: {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values,
                            DecodeRuns(static_cast<const arrow::RunEndEncodedArray&>(*array)));
      return ToSqlType(values);
    }
    case Type::EXTENSION:
      return ToSqlType(static_cast<const arrow::ExtensionArray&>(*array).storage());
    case Type::LIST:
      return Relabel(array, type);
    case Type::LARGE_LIST:
      return ToList<arrow::LargeListArray>(*array);
    case Type::LIST_VIEW:
      return ToList<arrow::ListViewArray>(*array);
    case Type::LARGE_LIST_VIEW:
      return ToList<arrow::LargeListViewArray>(*array);
    case Type::FIXED_SIZE_LIST:
      return FromFixedSize(static_cast<const arrow::FixedSizeListArray&>(*array), type);
    case Type::DATE64:
    case Type::TIME32:
    case Type::DURATION:
    case Type::INTERVAL_MONTHS:
    case Type::INTERVAL_DAY_TIME:
      return ConvertTime(array, type);
    default: {
      arrow::compute::ExecContext context(format::Pool());
      return arrow::compute::Cast(*array, type, arrow::compute::CastOptions::Unsafe(), &context);
    }
  }
}

std::string TypeName(const TypePtr& written) {
  const TypePtr type = SqlType(written);
  if (type == HugeInt()) return "HUGEINT";
  std::vector<std::string> fields;
  // clang-format off
  switch (type->id()) {
    case Type::NA: return "NULL";
    case Type::BOOL: return "BOOLEAN";
    case Type::INT8: return "TINYINT";
    case Type::INT16: return "SMALLINT";
    case Type::INT32: return "INTEGER";
    case Type::INT64: return "BIGINT";
    case Type::UINT8: return "UTINYINT";
    case Type::UINT16: return "USMALLINT";
    case Type::UINT32: return "UINTEGER";
    case Type::UINT64: return "UBIGINT";
    case Type::FLOAT: return "FLOAT";
    case Type::DOUBLE: return "DOUBLE";
    case Type::STRING: return "VARCHAR";
    case Type::BINARY: return "BLOB";
    case Type::DATE32: return "DATE";
    case Type::TIME64: return NanosPerTick(*type) == 1 ? "TIME_NS" : "TIME";
    case Type::INTERVAL_MONTH_DAY_NANO: return "INTERVAL";
    case Type::DECIMAL128: return fmt::format("DECIMAL({},{})", Digits(type), Scale(type));
    case Type::LIST: return TypeName(type->field(0)->type()) + "[]";
    // clang-format on
    case Type::TIMESTAMP: {
      static constexpr const char* kUnits[] = {"_S", "_MS", "", "_NS"};
      return fmt::format("TIMESTAMP{}{}",
                         kUnits[static_cast<const arrow::TimestampType&>(*type).unit()],
                         IsZoned(type) ? " WITH TIME ZONE" : "");
    }
    case Type::MAP:
      for (const auto& part : type->field(0)->type()->fields()) {
        fields.push_back(TypeName(part->type()));
      }
      return fmt::format("MAP({})", fmt::join(fields, ", "));
    default:
      for (const auto& field : type->fields()) {
        fields.push_back(field->name() + " " + TypeName(field->type()));
      }
      return fmt::format("{}({})", type->id() == Type::STRUCT ? "STRUCT" : "UNION",
                         fmt::join(fields, ", "));
  }
}

}  // namespace quire::expr
