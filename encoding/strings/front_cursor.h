#pragma once

#include <cstdint>

namespace quire::encoding::strings {

/// A count of bytes to drop goes on in the next byte after this one.
inline constexpr uint8_t kLongDrop = 0xfe;

/// Steps through front-coded text, in which each value is the number of bytes to drop from the end
/// of the one before, the bytes to add, and a terminator.
class FrontCursor {
 public:
  /// `terminators` holds the place of each in `text`.
  FrontCursor(const uint8_t* text, const uint32_t* terminators)
      : text_(text), terminators_(terminators) {}

  /// Moves to the next value, which must exist. False if it is damaged.
  bool Next() {
    const uint8_t* next = text_ + start_;
    const uint8_t* end = text_ + *terminators_;
    int64_t dropped = *next++;
    if (dropped == kLongDrop) [[unlikely]] {
      do {
        dropped += *next;
      } while (*next++ == kLongDrop);
    }
    kept = length() - dropped;
    added = next;
    added_bytes = end - next;
    start_ = *terminators_++ + 1;
    return (kept | added_bytes) >= 0;
  }

  int64_t length() const { return kept + added_bytes; }

  int64_t kept = 0;
  const uint8_t* added = nullptr;
  int64_t added_bytes = 0;

 private:
  const uint8_t* text_;
  const uint32_t* terminators_;
  int64_t start_ = 0;
};

}  // namespace quire::encoding::strings
