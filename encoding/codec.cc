#include "encoding/codec.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

#include "encoding/strings/pooled.h"

namespace quire::encoding {
namespace {

constexpr int kZstdLevel = 3;
/// Below this, a frame's own overhead eats the saving.
constexpr size_t kMinFrameBytes = 64;

ZSTD_CCtx* ZstdCompressor() {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  return context.get();
}

ZSTD_DCtx* ZstdDecompressor() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  return context.get();
}

/// The size of the frame written to `out`, or 0 on failure.
size_t WriteFrame(Codec codec, std::string_view text, char* out, size_t room_bytes) {
  if (codec == Codec::kLz4) return LZ4_compress_default(text.data(), out, text.size(), room_bytes);
  const size_t size =
      ZSTD_compressCCtx(ZstdCompressor(), out, room_bytes, text.data(), text.size(), kZstdLevel);
  return ZSTD_isError(size) ? 0 : size;
}

}  // namespace

Codec CompressFrame(Codec codec, format::ByteSpan bytes, std::string& out) {
  const std::string_view text = format::AsText(bytes);
  if (codec != Codec::kNone && text.size() >= kMinFrameBytes) {
    const size_t room_bytes =
        std::max<size_t>(ZSTD_compressBound(text.size()), LZ4_compressBound(text.size()));
    const strings::Pooled<char> frame(room_bytes);
    const size_t size = WriteFrame(codec, text, frame.data(), room_bytes);
    if (size > 0 && size < text.size() - text.size() / 10) {
      out.append(frame.data(), size);
      return codec;
    }
  }
  out += text;
  return Codec::kNone;
}

bool DecompressFrame(Codec codec, format::ByteSpan frame, int64_t size_bytes, uint8_t* out) {
  if (codec == Codec::kNone) {
    if (std::ssize(frame) != size_bytes) return false;
    std::ranges::copy(frame, out);
    return true;
  }
  if (codec == Codec::kLz4) {
    return frame.size() <= LZ4_MAX_INPUT_SIZE &&
           LZ4_decompress_safe(format::AsText(frame).data(), reinterpret_cast<char*>(out),
                               frame.size(), size_bytes) == size_bytes;
  }
  return ZSTD_decompressDCtx(ZstdDecompressor(), out, size_bytes, frame.data(), frame.size()) ==
         static_cast<size_t>(size_bytes);
}

}  // namespace quire::encoding
