#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <string_view>

#include <arrow/buffer_builder.h>

#include "format/memory.h"

namespace quire::convert {

/// A growing buffer from Quire's pool. Throws `std::bad_alloc`.
class Bytes {
 public:
  explicit Bytes(int64_t capacity_bytes = 0) : builder_(format::Pool()) { Room(capacity_bytes); }

  /// Where to write that many bytes, and up to `format::kSlackBytes` more, before `Advance`.
  char* Room(int64_t size_bytes) {
    size_bytes += format::kSlackBytes;
    if (size() + size_bytes > builder_.capacity()) [[unlikely]]
      Grow(size_bytes);
    return builder_.mutable_data_as<char>() + size();
  }
  void Advance(int64_t size_bytes) { builder_.UnsafeAdvance(size_bytes); }

  void Append(std::string_view text) {
    std::copy_n(text.data(), text.size(), Room(std::ssize(text)));
    Advance(std::ssize(text));
  }
  template <typename T>
  void Put(T value) {
    Append({reinterpret_cast<const char*>(&value), sizeof(T)});
  }

  int64_t size() const { return builder_.length(); }
  std::string_view text() const { return {builder_.data_as<char>(), static_cast<size_t>(size())}; }
  void Clear() { builder_.Rewind(0); }
  arrow::Result<format::BufferPtr> Finish() { return builder_.Finish(/*shrink_to_fit=*/false); }

 private:
  [[gnu::noinline]] void Grow(int64_t more_bytes) {
    if (!builder_.Reserve(more_bytes).ok()) throw std::bad_alloc();
  }

  arrow::BufferBuilder builder_;
};

}  // namespace quire::convert
