#include <arrow/extension/json.h>
#include <arrow/type.h>
#include <arrow/util/string.h>

#include "tools/convert/cells.h"
#include "tools/convert/text/builder.h"

namespace quire::convert {

TypePtr JsonType() {
  static const TypePtr type = arrow::extension::json();
  return type;
}

arrow::Result<TypePtr> ParseType(std::string_view name) {
  using arrow::TimeUnit;
  std::string wanted = arrow::internal::AsciiToLower(name);
  std::erase(wanted, ' ');
  std::vector<std::pair<std::string, TypePtr>> known = {
      {"text", arrow::utf8()},
      {"varchar", arrow::utf8()},
      {"int", arrow::int64()},
      {"bigint", arrow::int64()},
      {"float32", arrow::float32()},
      {"float64", arrow::float64()},
      {"float", arrow::float64()},
      {"boolean", arrow::boolean()},
      {"date", arrow::date32()},
      {"json", JsonType()},
      {"time", arrow::time64(TimeUnit::MICRO)},
      {"timestamp", arrow::timestamp(TimeUnit::MICRO)},
      {"timestamptz", arrow::timestamp(TimeUnit::MICRO, "UTC")}};
  for (const TypePtr& type : arrow::IntTypes()) known.emplace_back(type->ToString(), type);
  for (const TypePtr& type : {arrow::utf8(), arrow::binary(), arrow::boolean(), arrow::float64()}) {
    known.emplace_back(type->ToString(), type);
  }
  for (const TimeUnit::type unit : TimeUnit::values()) {
    const std::string plain = arrow::timestamp(unit)->ToString();
    known.emplace_back(plain, arrow::timestamp(unit));
    known.emplace_back("timestamptz" + plain.substr(plain.find('[')),
                       arrow::timestamp(unit, "UTC"));
  }
  for (const auto& [spelling, type] : known) {
    if (spelling == wanted) return type;
  }
  for (int precision = 1; precision <= kMaxDecimalDigits; ++precision) {
    for (int scale = 0; scale <= precision; ++scale) {
      const std::string spelling =
          "decimal(" + std::to_string(precision) + "," + std::to_string(scale) + ")";
      if (spelling == wanted) return arrow::decimal128(precision, scale);
    }
  }
  return arrow::Status::Invalid(
      Quoted(name),
      " is not one of string, bool, int8 to int64, uint8 to uint64, float32, double, "
      "decimal(P,S), date, time, timestamp, timestamptz, timestamp[ns], binary, json");
}

}  // namespace quire::convert
