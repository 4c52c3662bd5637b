#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/convert/input.h"

namespace quire::convert {

std::vector<std::string> SampleNames();

/// `rows` rows of skewed sample data, made on all cores as they are read. They depend on `name`,
/// `rows` and `seed` alone.
arrow::Result<ReaderPtr> Generate(std::string_view name, int64_t rows, uint64_t seed);

}  // namespace quire::convert
