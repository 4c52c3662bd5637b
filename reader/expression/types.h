#pragma once

#include <memory>
#include <string>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

/// SQL's types, as the Arrow types that DuckDB exports them as.
namespace quire::expr {

using TypePtr = std::shared_ptr<arrow::DataType>;
using ArrayPtr = std::shared_ptr<arrow::Array>;

/// The one type in which SQL computes on values of `type`: no dictionary, run ends or extension;
/// `utf8`, `binary` and `list` for their large, view and fixed-size forms; `float` for half floats;
/// `decimal128` (`double` past 38 digits); `date32`; `time64`; month-day-nano intervals for all
/// intervals and durations. Timestamps keep their unit and zone, and children their types.
TypePtr SqlType(const TypePtr& type);

/// The same values in `SqlType(array->type())`. Free if they already are.
arrow::Result<ArrayPtr> ToSqlType(const ArrayPtr& array);

/// DuckDB's 128-bit integer, the type of a sum of integers. Arrow has none, so it is one particular
/// instance of `decimal128(38, 0)`, known by its address.
const TypePtr& HugeInt();

/// Such as `BIGINT` or `VARCHAR[]`.
std::string TypeName(const TypePtr& type);

}  // namespace quire::expr
