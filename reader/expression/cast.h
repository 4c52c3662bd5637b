#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "reader/expression/expression.h"

namespace quire::expr {

/// Like `MakeCast`, but a value that does not convert becomes NULL.
arrow::Result<ExprPtr> MakeTryCast(ExprPtr input, const TypePtr& type);

/// UUIDs are computed on as their bytes, but read and printed in their usual form.
bool IsUuid(const TypePtr& written);
arrow::Result<ExprPtr> MakeUuid(ExprPtr text);

/// CAST to VARCHAR of an array of a `SqlType`.
arrow::Result<ArrayPtr> ToText(const ArrayPtr& array);

/// A value as a query would spell it, for messages and plans.
std::string LiteralText(const ArrayPtr& array, int64_t row);

/// `text` between `mark`s, which are doubled within it.
std::string Quote(std::string_view text, char mark);

}  // namespace quire::expr
