#include "format/leaf.h"

#include <algorithm>
#include <utility>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "format/shape.h"

namespace quire::format {
namespace {

constexpr int kMaxIntegerDigits = 18;

}  // namespace

arrow::Result<std::vector<Leaf>> LeavesOf(const arrow::Field& field) {
  ARROW_ASSIGN_OR_RAISE(ColumnShape column, ShapeOf(field));
  return std::move(column.leaves);
}

ValueType StoredType(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (arrow::is_union(id)) return {Physical::kSigned, 1};
  if (arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id))
    return {Physical::kBytes, 0};
  if (id == arrow::Type::BOOL) return {Physical::kUnsigned, 1};
  if (!arrow::is_fixed_width(id)) return {};

  const int32_t width = type.byte_width();
  if (arrow::is_decimal(id)) {
    if (static_cast<const arrow::DecimalType&>(type).precision() > kMaxIntegerDigits) {
      return {Physical::kBytes, width};
    }
    return {Physical::kSigned, std::min(width, 8)};
  }
  if (id == arrow::Type::FIXED_SIZE_BINARY || id == arrow::Type::INTERVAL_DAY_TIME ||
      id == arrow::Type::INTERVAL_MONTH_DAY_NANO) {
    return {Physical::kBytes, width};
  }
  if (arrow::is_unsigned_integer(id) || id == arrow::Type::HALF_FLOAT) {
    return {Physical::kUnsigned, width};
  }
  return {arrow::is_floating(id) ? Physical::kFloat : Physical::kSigned, width};
}

bool StoredInOrder(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  return id != arrow::Type::HALF_FLOAT && !arrow::is_interval(id) && !arrow::is_nested(id);
}

}  // namespace quire::format
