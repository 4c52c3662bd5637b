#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "format/memory.h"

/// Little-endian numbers and LEB128 varints, to and from bytes.
namespace quire::format {

static_assert(std::endian::native == std::endian::little, "Quire needs a little-endian CPU");

template <typename T>
T Load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <typename T>
void Put(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

inline void PutVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

/// Maps numbers near zero, on either side, to small ones.
inline uint64_t Zigzag(uint64_t signed_bits) {
  return signed_bits << 1 ^ (0 - (signed_bits >> 63));
}
inline uint64_t Unzigzag(uint64_t zigzag) { return zigzag >> 1 ^ (0 - (zigzag & 1)); }

/// Reads bytes that may be damaged. Reading past the end gives zeros or an empty span and clears
/// `ok()`, so a parser checks once, before it trusts what it read.
class ByteReader {
 public:
  explicit ByteReader(ByteSpan bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  ByteSpan rest() const { return rest_; }

  ByteSpan Bytes(uint64_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_ = rest_.last(0);
      return rest_;
    }
    const ByteSpan bytes = rest_.first(size);
    rest_ = rest_.subspan(size);
    return bytes;
  }

  template <typename T>
  T Get() {
    const ByteSpan bytes = Bytes(sizeof(T));
    return bytes.empty() ? T{} : Load<T>(bytes.data());
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = Get<uint8_t>();
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    ok_ = false;
    return 0;
  }

 private:
  ByteSpan rest_;
  bool ok_ = true;
};

}  // namespace quire::format
