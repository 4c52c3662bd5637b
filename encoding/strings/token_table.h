#pragma once

#include <optional>
#include <string>

#include "encoding/strings/token_code.h"
#include "encoding/strings/token_list.h"
#include "format/memory.h"

namespace quire::encoding::strings {

/// What the token pages of a chunk share.
struct TokenTable {
  /// Nothing if `bytes` are damaged. `kSlackBytes` after them can be read.
  static std::optional<TokenTable> Parse(format::ByteSpan bytes);
  std::string Serialize() const;

  /// Without terminators. Never empty.
  TokenList list;
  TokenCode code;
};

}  // namespace quire::encoding::strings
