#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

/// Stepping through UTF-8 by code point. Text that is not valid is never read out of bounds.
namespace quire::expr {

inline bool IsContinuation(char c) { return (static_cast<uint8_t>(c) & 0xC0) == 0x80; }

inline int64_t CountCharacters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, IsContinuation);
}

/// Where the character after the one at `at` starts.
inline size_t NextCharacter(std::string_view text, size_t at) {
  do ++at;
  while (at < text.size() && IsContinuation(text[at]));
  return at;
}

/// Where the character that holds byte `at` starts.
inline size_t CharacterStart(std::string_view text, size_t at) {
  while (at > 0 && at < text.size() && IsContinuation(text[at])) --at;
  return at;
}

/// The bytes in the first `count` characters, or in all of them.
inline size_t CharacterBytes(std::string_view text, int64_t count) {
  size_t at = 0;
  for (; count > 0 && at < text.size(); --count) at = NextCharacter(text, at);
  return at;
}

/// `text`, cut with an ellipsis if it is longer than `max_bytes`.
inline std::string Shorten(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  return std::string(text.substr(0, CharacterStart(text, max_bytes))) + "...";
}

}  // namespace quire::expr
