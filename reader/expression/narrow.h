#pragma once

#include <arrow/result.h>

#include "reader/expression/types.h"

/// A decimal of up to 18 digits is stored in 64 bits, and can be computed on in them. Its array may
/// therefore come as a `decimal64` wherever it may come as a dictionary.
namespace quire::expr {

inline constexpr int kNarrowDigits = 18;

/// `decimal64` for a `decimal128` that fits one and is a `SqlType`; any other type itself.
TypePtr NarrowType(const TypePtr& type);

/// The same values in the `NarrowType` of their `SqlType`. Free if they already are.
arrow::Result<ArrayPtr> ToNarrowType(const ArrayPtr& array);

/// The `decimal128` of `type` with the digits of 64-bit numbers.
arrow::Result<ArrayPtr> WidenDecimals(const arrow::Array& narrow, TypePtr type);

}  // namespace quire::expr
