#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "format/values.h"
#include "reader/expression/expression.h"

namespace quire::expr {

/// Negative, zero or positive as a row of one array sorts before, with or after a row of another.
/// NULL equals NULL and sorts last.
using Comparator = std::function<int(int64_t left_row, int64_t right_row)>;

/// For arrays of one `SqlType`, as `Reader` takes them. Keeps them alive.
arrow::Result<Comparator> MakeComparator(const ArrayPtr& left, const ArrayPtr& right);

/// Numbers in memory: one for each row or, if `constant`, one for all.
struct Numbers {
  const uint8_t* data = nullptr;
  bool constant = false;
};

/// Those of an array of a fixed width, as `Reader` takes it.
Numbers AsNumbers(const ArrayPtr& array);

/// Sets bit `i` of `out` to whether `left < right` or, unless `less`, `left = right` in row `i`, as
/// SQL compares numbers. Writes whole words, and reads nothing past the inputs.
void CompareNumbers(format::ValueType type, bool less, Numbers left, Numbers right, int64_t rows,
                    uint64_t* out);

}  // namespace quire::expr
