#include "reader/expression/lexer.h"

#include <algorithm>
#include <array>

#include <arrow/util/utf8.h>
#include <fmt/format.h>

#include "reader/expression/syntax.h"

namespace quire::expr {
namespace {

// Longest first.
constexpr auto kLongSymbols = std::to_array<std::string_view>(
    {"!~~*", "!~~", "~~*", "->>", "~~", "!~", "<=", ">=", "<>", "!=",
     "==",   "||",  "::",  ":=",  "//", "**", "<<", ">>", "->", "^@"});

bool StartsWord(char c) { return IsLetter(c) || c == '_' || static_cast<uint8_t>(c) >= 0x80; }

class Lexer {
 public:
  explicit Lexer(std::string_view sql) : sql_(sql) {}

  arrow::Result<Token> Next() {
    ARROW_RETURN_NOT_OK(SkipBlanks());
    start_ = at_;
    const char c = Peek();
    if (at_ == sql_.size()) return Make(TokenKind::kEnd, "");
    if (c == '\'') return Quoted(TokenKind::kString, false);
    if (c == '"') return Quoted(TokenKind::kQuotedName, false);
    if (LowerAscii(c) == 'e' && Peek(1) == '\'') {
      ++at_;
      return Quoted(TokenKind::kString, true);
    }
    if (IsDigit(c) || (c == '.' && IsDigit(Peek(1)))) return Number();
    if (StartsWord(c)) return Make(TokenKind::kWord, LowerAscii(Word()));
    if (c == '?' || c == '$') return Parameter();
    const auto* symbol = std::ranges::find_if(
        kLongSymbols, [&](std::string_view s) { return sql_.substr(at_).starts_with(s); });
    at_ += symbol == kLongSymbols.end() ? 1 : symbol->size();
    return Make(TokenKind::kSymbol, std::string(sql_.substr(start_, at_ - start_)));
  }

 private:
  char Peek(size_t ahead = 0) const { return at_ + ahead < sql_.size() ? sql_[at_ + ahead] : '\0'; }
  Token Make(TokenKind kind, std::string text) const {
    return {kind, static_cast<int>(start_), std::move(text)};
  }
  arrow::Status Error(std::string_view message) const {
    return ErrorAt(sql_, static_cast<int>(start_), message);
  }

  arrow::Status SkipBlanks() {
    while (true) {
      if (IsSpace(Peek())) {
        ++at_;
      } else if (Peek() == '-' && Peek(1) == '-') {
        at_ = std::min(sql_.find_first_of("\r\n", at_), sql_.size());
      } else if (Peek() == '/' && Peek(1) == '*') {
        ARROW_RETURN_NOT_OK(SkipComment());
      } else {
        return arrow::Status::OK();
      }
    }
  }

  arrow::Status SkipComment() {
    start_ = at_;
    int open = 0;
    do {
      if (at_ >= sql_.size()) return Error("this comment is never closed");
      const int change = (sql_.substr(at_, 2) == "/*") - (sql_.substr(at_, 2) == "*/");
      open += change;
      at_ += change != 0 ? 2 : 1;
    } while (open > 0);
    return arrow::Status::OK();
  }

  std::string_view Word() {
    const size_t from = at_;
    while (StartsWord(Peek()) || IsDigit(Peek()) || Peek() == '$') ++at_;
    return sql_.substr(from, at_ - from);
  }

  arrow::Result<Token> Quoted(TokenKind kind, bool backslashes) {
    const char quote = sql_[at_++];
    std::string text;
    while (at_ < sql_.size()) {
      char c = sql_[at_++];
      if (c == quote) {
        if (Peek() != quote) return Make(kind, std::move(text));
        ++at_;
      } else if (backslashes && c == '\\' && at_ < sql_.size()) {
        c = sql_[at_++];
        if (IsDigit(c) || c == 'x' || LowerAscii(c) == 'u') {
          return UnsupportedAt(sql_, static_cast<int>(at_ - 2), "numeric escapes in strings");
        }
        const size_t known = std::string_view("bfnrt").find(c);
        if (known != std::string_view::npos) c = "\b\f\n\r\t"[known];
      }
      text += c;
    }
    return Error("this quote is never closed");
  }

  void Digits(std::string& text) {
    while (IsDigit(Peek())) {
      text += sql_[at_++];
      if (Peek() == '_' && IsDigit(Peek(1))) ++at_;
    }
  }

  Token Number() {
    std::string text;
    Digits(text);
    if (Peek() == '.') {
      text += sql_[at_++];
      Digits(text);
    }
    const size_t marks = Peek(1) == '+' || Peek(1) == '-' ? 2 : 1;
    if (LowerAscii(Peek()) == 'e' && IsDigit(Peek(marks))) {
      text += LowerAscii(sql_.substr(at_, marks));
      at_ += marks;
      Digits(text);
    }
    return Make(TokenKind::kNumber, std::move(text));
  }

  arrow::Result<Token> Parameter() {
    std::string name;
    if (sql_[at_++] == '?') {
      Digits(name);
      if (name.empty()) name = fmt::to_string(++unnamed_parameters_);
    } else {
      if (Peek() == '$') return UnsupportedAt(sql_, static_cast<int>(start_), "dollar quotes");
      name = Word();
      if (name.empty()) return Error("expected the name of a parameter after $");
    }
    return Make(TokenKind::kParameter, std::move(name));
  }

  std::string_view sql_;
  size_t start_ = 0;
  size_t at_ = 0;
  int unnamed_parameters_ = 0;
};

}  // namespace

arrow::Result<std::vector<Token>> Tokenize(std::string_view sql) {
  if (std::ssize(sql) > kMaxQueryBytes) {
    return arrow::Status::Invalid("the query has ", sql.size(), " bytes; the limit is ",
                                  kMaxQueryBytes);
  }
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(sql)) return arrow::Status::Invalid("the query is not UTF-8");
  Lexer lexer(sql);
  std::vector<Token> tokens;
  do {
    if (std::ssize(tokens) > kMaxTokens) {
      return ErrorAt(sql, tokens.back().position,
                     fmt::format("the query is longer than the limit of {} tokens", kMaxTokens));
    }
    ARROW_ASSIGN_OR_RAISE(tokens.emplace_back(), lexer.Next());
  } while (tokens.back().kind != TokenKind::kEnd);
  return tokens;
}

std::string LowerAscii(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = LowerAscii(c);
  return lower;
}

bool IsOneOf(std::string_view word, std::string_view words) {
  if (word.empty() || word.find(' ') != std::string_view::npos) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    if (words[at - 1] == ' ' && words[at + word.size()] == ' ') return true;
  }
  return false;
}

bool IsReserved(std::string_view word) {
  return IsOneOf(word,
                 " all and anti any as asc asof between by case cast collate cross desc distinct "
                 "else end except false fetch from full glob group having ilike in inner intersect "
                 "into is isnull join lateral left like limit natural not notnull null offset on "
                 "or order outer pivot positional qualify right select semi similar some "
                 "tablesample then true union unpivot using when where window with ");
}

}  // namespace quire::expr
