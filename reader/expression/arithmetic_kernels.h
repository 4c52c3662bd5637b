#pragma once

#include <cstdint>

#include "reader/expression/compare.h"

/// SIMD loops over every row, NULL or not. They read and write nothing past their arrays.
namespace quire::expr {

/// `op` is `+`, `-` or `*`. Returns false if some result may have overflowed, or lies further from
/// zero than `most`.
bool ComputeIntegers(char op, Numbers left, Numbers right, int64_t rows, int64_t most,
                     int64_t* out);
/// `op` may also be `/`.
void ComputeDoubles(char op, Numbers left, Numbers right, int64_t rows, double* out);
/// Each value over `divisor`. Returns false if some value has more digits than a double.
bool DivideAsDoubles(const int64_t* values, double divisor, int64_t rows, double* out);
/// Returns false if some value is negative.
bool SquareRoots(const double* values, int64_t rows, double* out);

}  // namespace quire::expr
