#pragma once

#include <cstdint>

namespace quire::reader {

/// Clears bit `i` of `bits` unless `levels[i]` is from `least` to `most`. `kSlackBytes` after
/// `levels` can be read.
void KeepLevels(const uint8_t* levels, uint8_t least, uint8_t most, int64_t count, uint64_t* bits);

}  // namespace quire::reader
