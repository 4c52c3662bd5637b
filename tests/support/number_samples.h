#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "format/values.h"

namespace quire::testing {

/// Every type in which numbers are stored.
std::vector<format::ValueType> NumberTypes();

/// The names of the kinds of data that `MakeNumbers` knows.
std::vector<std::string> NumberShapes();

format::Values MakeNumbers(format::ValueType type, const std::string& shape, int64_t count,
                           std::mt19937_64& random);

/// `KeyOf` for each value.
std::vector<uint64_t> KeysOf(const format::ValuesView& values);

/// A copy with exactly `kSlackBytes` after it, all set, so that kernels cannot count on zeros and
/// a sanitizer sees any overrun. Without `bytes`, it is room for an output.
std::vector<uint8_t> WithSlack(const void* bytes, size_t size_bytes);

}  // namespace quire::testing
