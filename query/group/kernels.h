#pragma once

#include <cstdint>

#include "format/values.h"

/// The SIMD loops of grouping. They read and write nothing past their arrays.
namespace quire::query {

/// Adds `(digits[i] - base) * stride` to `slots[i]`, modulo 2^32. If `lanes` is not 0 but a power
/// of two, `slots[i]` starts out as `i % lanes`.
void AddDigits(const format::ValuesView& digits, uint32_t base, uint32_t stride, int lanes,
               uint32_t* slots);

/// Sets `changes[i]` to 1 where value `i` has other bits than the one before, and leaves the rest.
void MarkChanges(const format::ValuesView& values, uint8_t* changes);

}  // namespace quire::query
