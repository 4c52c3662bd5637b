#pragma once

#include <cstdint>
#include <string>

#include "format/memory.h"

/// General compression of the bytes of one page.
namespace quire::encoding {

enum class Codec : uint8_t { kNone, kLz4, kZstd };

/// Appends `bytes` compressed by `codec`, or as they are if that saves little. Returns which.
Codec CompressFrame(Codec codec, format::ByteSpan bytes, std::string& out);

/// Whether `frame` held exactly `size_bytes`, which are now in `out`.
bool DecompressFrame(Codec codec, format::ByteSpan frame, int64_t size_bytes, uint8_t* out);

}  // namespace quire::encoding
