#pragma once

#include <cstdint>
#include <memory>

#include "format/bytes.h"
#include "format/memory.h"

/// Numbers as bit patterns of 1, 2, 4 or 8 bytes. Arithmetic on patterns wraps, so one piece of
/// code serves signed and unsigned integers and the bits of floats.
namespace quire::encoding {

/// Calls `visit(T{})` with the unsigned type of `width` bytes.
template <typename Visitor>
decltype(auto) VisitWidth(int width, const Visitor& visit) {
  switch (width) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    default:
      return visit(uint64_t{});
  }
}

/// A word with its lowest `bits` bits set, for 0 to 64 bits.
inline uint64_t LowBits(int64_t bits) {
  return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1;
}

inline int64_t WordsFor(int64_t bits) { return (bits + 63) / 64; }

inline uint64_t PatternAt(const uint8_t* values, int width, int64_t index) {
  return VisitWidth(width, [&]<typename T>(T) -> uint64_t {
    return format::Load<T>(values + index * sizeof(T));
  });
}

inline void SetPattern(uint8_t* values, int width, int64_t index, uint64_t pattern) {
  VisitWidth(width,
             [&]<typename T>(T) { std::memcpy(values + index * sizeof(T), &pattern, sizeof(T)); });
}

inline int64_t SignExtend(uint64_t pattern, int width) {
  const int spare_bits = 64 - 8 * width;
  return static_cast<int64_t>(pattern << spare_bits) >> spare_bits;
}

/// Appends a pattern as the varint of its zigzag form, which is short on either side of zero.
inline void PutPattern(std::string& out, uint64_t pattern, int width) {
  format::PutVarint(out, format::Zigzag(SignExtend(pattern, width)));
}

inline uint64_t GetPattern(format::ByteReader& bytes) { return format::Unzigzag(bytes.Varint()); }

/// Uninitialised working memory for one page, followed by `kSlackBytes`.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(int64_t size_bytes)
      : bytes_(std::make_unique_for_overwrite<uint8_t[]>(size_bytes + format::kSlackBytes)) {}

  uint8_t* data() const { return bytes_.get(); }
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(bytes_.get());
  }

 private:
  std::unique_ptr<uint8_t[]> bytes_;
};

}  // namespace quire::encoding
