#pragma once

#include <cstdint>

#include "format/values.h"

/// The SIMD loops of grouping. They read and write nothing past their arrays.
namespace quire::query {

/// Adds `(digits[i] - base) * stride` to `slots[i]`, modulo 2^32. If `lanes` is not 0 but a power
/// of two, `slots[i]` starts out as `i % lanes`.
void AddDigits(const format::ValuesView& digits, uint32_t base, uint32_t stride, int lanes,
               uint32_t* slots);

/// Sets bit `i` of `changes` where value `i` has other bits than the one before, and leaves the
/// rest.
void MarkChanges(const format::ValuesView& values, uint64_t* changes);

/// At least the greatest of 64-bit integers, each complemented if it is negative.
uint64_t MagnitudeBits(const format::ValuesView& integers);

}  // namespace quire::query
