#include "query/bounds.h"

#include <cstring>
#include <optional>
#include <string>

#include <arrow/type.h>

#include "format/leaf.h"
#include "query/cells.h"

namespace quire::query {
namespace {

using Statistics = std::span<const format::Statistics>;

std::optional<std::string> BytesBound(const format::Statistics& statistics, bool upper,
                                      bool exact) {
  std::string bound = upper ? statistics.max_bytes : statistics.min_bytes;
  if (bound.size() < format::kMaxBoundBytes) return bound;
  if (exact) return std::nullopt;
  if (!upper) return bound;
  // The least string above all that start with what was kept.
  bound.erase(bound.find_last_not_of('\xFF') + 1);
  if (bound.empty()) return std::nullopt;
  bound.back() = static_cast<char>(static_cast<uint8_t>(bound.back()) + 1);
  return bound;
}

arrow::Result<ArrayPtr> BytesBounds(const TypePtr& type, Statistics statistics, bool upper,
                                    bool exact, const Vector<uint8_t>& nulls) {
  std::string data;
  std::vector<int32_t> offsets = {0};
  for (const format::Statistics& one : statistics) {
    const auto bound = BytesBound(one, upper, exact);
    if (!bound) return nullptr;
    data += *bound;
    offsets.push_back(static_cast<int32_t>(data.size()));
  }
  return MakeFlat(
      type, std::ssize(statistics),
      {arrow::Buffer::FromVector(std::move(offsets)), arrow::Buffer::FromString(std::move(data))},
      nulls);
}

}  // namespace

bool StoredAsInSql(const TypePtr& type) {
  const TypePtr plain = format::Unwrap(type);
  const TypePtr sql_type = expr::SqlType(type);
  if (!format::StoredType(*plain).is_number()) return false;
  if (!arrow::is_decimal(plain->id())) return sql_type->Equals(*plain);
  const auto& decimal = static_cast<const arrow::DecimalType&>(*plain);
  return sql_type->Equals(arrow::Decimal128Type(decimal.precision(), decimal.scale()));
}

arrow::Result<ArrayPtr> BoundValues(const TypePtr& type, Statistics statistics, bool upper,
                                    bool exact) {
  const TypePtr plain = format::Unwrap(type);
  const TypePtr sql_type = expr::SqlType(type);
  if (plain->num_fields() != 0 || !format::StoredInOrder(*plain)) return nullptr;
  const auto rows = std::ssize(statistics);
  Vector<uint8_t> nulls;
  Vector<uint64_t> keys;
  for (const format::Statistics& one : statistics) {
    nulls.push_back(one.values == 0 ? 1 : 0);
    keys.push_back(upper ? one.max_key : one.min_key);
  }
  if (arrow::is_binary_like(sql_type->id())) {
    return BytesBounds(sql_type, statistics, upper, exact, nulls);
  }
  if (!StoredAsInSql(type)) return nullptr;
  return Cells::FromKeys(sql_type, std::move(keys), std::move(nulls)).ToArray(Range(0, rows));
}

}  // namespace quire::query
