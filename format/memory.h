#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

namespace quire::format {

using ByteSpan = std::span<const uint8_t>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// Kernels move whole vectors, so they may read or overwrite this many bytes past the end of a
/// buffer from `Allocate`. Buffers that users pass in have no such room.
inline constexpr int64_t kSlackBytes = 64;

/// The pool for everything that Quire allocates in bulk.
arrow::MemoryPool* Pool();

/// `size_bytes` of uninitialised memory, aligned to 64 bytes and followed by `kSlackBytes`.
arrow::Result<BufferPtr> Allocate(int64_t size_bytes);

inline ByteSpan AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view AsText(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace quire::format
