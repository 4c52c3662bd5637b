#pragma once

#include <cstdint>
#include <string>

#include <arrow/result.h>

#include "format/memory.h"

namespace roaring {
class Roaring;
}

/// Sets of rows in Roaring's portable format.
namespace quire::format {

std::string SerializeBitmap(roaring::Roaring rows);

/// Returns Invalid for damaged bytes, or a row from `end_row` on.
arrow::Result<roaring::Roaring> ParseBitmap(ByteSpan bytes, int64_t end_row);

}  // namespace quire::format
