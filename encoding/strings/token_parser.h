#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "encoding/strings/token_list.h"

namespace quire::encoding::strings {

/// A prefix on the way to some token, with the longest token that the prefix starts with.
struct TokenSlot {
  uint16_t fingerprint;
  uint16_t token;
};

/// Splits text into tokens, taking the longest at each point. Immutable: threads may share it.
class TokenParser {
 public:
  /// Token `b` is the single byte `b`. The longer ones follow, the most used first: where two
  /// collide in the hash table, the later is never found.
  explicit TokenParser(TokenList tokens);

  const TokenList& tokens() const { return tokens_; }

  /// Writes the ids that spell `text` and returns their number. `ids` has room for an id for each
  /// byte, and `kSlackBytes` after `text` can be read.
  int64_t Parse(std::string_view text, uint16_t* ids) const;

 private:
  /// A prefix of `token` that was no token itself when it took its slot.
  struct Waypoint {
    uint32_t slot;
    uint16_t token;
  };
  /// By the length of the prefix.
  using Waypoints = std::array<std::vector<Waypoint>, kMaxTokenBytes>;

  void Insert(uint16_t id, Waypoints& waypoints);
  void Resolve(const Waypoint& waypoint, int length);

  TokenList tokens_;
  int slot_shift_ = 0;
  std::vector<TokenSlot> slots_;
};

}  // namespace quire::encoding::strings
