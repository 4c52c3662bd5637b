#pragma once

#include <cstddef>
#include <cstdint>

#include "reader/expression/calendar.h"
#include "reader/expression/rowwise.h"

/// What the functions of dates share.
namespace quire::expr {

/// Casts a date or a timestamp to microseconds. It keeps a zone, which changes no result.
arrow::Status ExpectTimestamp(Call& call, size_t index);

/// The part that the first argument names.
arrow::Result<DatePart> ExpectDatePart(Call& call);
/// The same as a unit of time, so `day` for `dow`.
arrow::Result<DatePart> ExpectUnit(Call& call);

inline Outcome<int64_t> Narrow(Int128 value) {
  if (value != static_cast<int64_t>(value)) return kOverflow;
  return static_cast<int64_t>(value);
}

}  // namespace quire::expr
