#pragma once

#include <cstdint>

#include "format/memory.h"

namespace quire::format {

/// XXH3, 64 bits, seed 0.
uint64_t Checksum(ByteSpan bytes);

}  // namespace quire::format
