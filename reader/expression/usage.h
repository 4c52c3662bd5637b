#pragma once

#include <map>
#include <vector>

#include "reader/expression/expression.h"

/// How much of a nested value is used, so that the rest is not read.
///
/// A usage is the value's type, with Arrow's null type in place of each child that is not used,
/// and with `IsLooseText` types for text within it that may stay codes. An array serves a usage if
/// it has at least those children; a list and a struct then keep their lengths and NULLs.
namespace quire::expr {

/// By the number of each column.
using Usages = std::map<int, TypePtr>;

/// Adds what computing `expr` takes from its columns, if `usage` of its value is wanted.
void AddUsages(const Expr& expr, const TypePtr& usage, Usages& columns);
/// Adds a usage of one column.
void AddUsage(int column, const TypePtr& usage, Usages& columns);

/// The usage of a list whose elements have this one, which may be the null type.
TypePtr UsageOfList(const TypePtr& list, const TypePtr& elements);

/// A column's type with no dictionary below its top. Rows from anywhere may meet in one array, and
/// might then have more entries than its indices can name.
TypePtr TypeInQueries(const TypePtr& written);

/// Whether it is a struct, list or map, whose children can be used one by one.
bool HasParts(const arrow::DataType& type);
/// Whether it is one of two dictionary types, known by their addresses, that stand for text or
/// bytes in any form.
bool IsLooseText(const TypePtr& usage);

/// A struct, list or map like `type`, with other children.
TypePtr WithFields(const arrow::DataType& type, arrow::FieldVector fields);

}  // namespace quire::expr
