#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

namespace quire::expr {

enum class TokenKind { kEnd, kWord, kQuotedName, kString, kNumber, kParameter, kSymbol };

struct Token {
  TokenKind kind = TokenKind::kEnd;
  int position = 0;
  /// Without quotes or escapes. A word is in lower case: the query has its spelling.
  std::string text;
};

/// The tokens of `sql`, without comments, and then one `kEnd`.
arrow::Result<std::vector<Token>> Tokenize(std::string_view sql);

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }
inline bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
inline bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
inline char LowerAscii(char c) { return IsLetter(c) ? static_cast<char>(c | 0x20) : c; }
std::string LowerAscii(std::string_view text);

/// Whether `word` is among `words`, each of which has a space on either side.
bool IsOneOf(std::string_view word, std::string_view words);

/// Whether a word in lower case needs quotes to be a name.
bool IsReserved(std::string_view word);

}  // namespace quire::expr
