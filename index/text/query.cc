#include "index/text/query.h"

#include <algorithm>
#include <optional>
#include <span>

#include <arrow/util/small_vector.h>
#include <utf8proc.h>

#include "index/text/tokenizer.h"

namespace quire::index::text {
namespace {

using Kind = Query::Kind;
using Node = Query::Node;

enum class Symbol { kText, kPrefix, kAnd, kOr, kNot, kMinus, kOpen, kClose };

struct Lexeme {
  Symbol symbol;
  std::string_view text;
};

using Lexemes = arrow::internal::SmallVector<Lexeme, 8>;

bool ParenthesesBalance(std::string_view text, bool quotes) {
  int64_t depth = 0;
  bool quoted = false;
  for (const char c : text) {
    quoted ^= quotes && c == '"';
    if (!quoted) depth += (c == '(') - (c == ')');
    if (depth < 0) return false;
  }
  return depth == 0;
}

/// The length of the white space character that starts `text`, or 0.
size_t SpaceBytes(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return first <= ' ' ? 1 : 0;
  int32_t point = 0;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point);
  return size > 0 && utf8proc_category(point) == UTF8PROC_CATEGORY_ZS ? size : 0;
}

Symbol SymbolOf(std::string_view word) {
  if (word == "AND") return Symbol::kAnd;
  if (word == "OR") return Symbol::kOr;
  if (word == "NOT") return Symbol::kNot;
  return word.ends_with('*') ? Symbol::kPrefix : Symbol::kText;
}

void Lex(std::string_view text, Lexemes& lexemes) {
  const bool quotes = std::ranges::count(text, '"') % 2 == 0;
  const bool groups = ParenthesesBalance(text, quotes);
  const auto ends_word = [&](size_t at) {
    return at == text.size() || SpaceBytes(text.substr(at)) > 0 || (quotes && text[at] == '"') ||
           (groups && (text[at] == '(' || text[at] == ')'));
  };
  // Not `--force`, nor the dash in `"a"-b` or `a - b`.
  const auto excludes = [&](size_t at) {
    return text[at] == '-' && at + 1 < text.size() && text[at + 1] != '-' &&
           SpaceBytes(text.substr(at + 1)) == 0 &&
           (at == 0 || (text[at - 1] != '"' && text[at - 1] != ')'));
  };
  for (size_t at = 0; at < text.size();) {
    size_t end = at + 1;
    if (const size_t space = SpaceBytes(text.substr(at)); space > 0) {
      end = at + space;
    } else if (quotes && text[at] == '"') {
      end = text.find('"', end) + 1;
      lexemes.push_back({Symbol::kText, text.substr(at, end - at)});
    } else if (ends_word(at)) {
      lexemes.push_back({text[at] == '(' ? Symbol::kOpen : Symbol::kClose, {}});
    } else if (excludes(at)) {
      lexemes.push_back({Symbol::kMinus, {}});
    } else {
      while (!ends_word(end)) ++end;
      const std::string_view word = text.substr(at, end - at);
      const bool excluded = !lexemes.empty() && lexemes.back().symbol == Symbol::kMinus;
      lexemes.push_back({excluded && !word.ends_with('*') ? Symbol::kText : SymbolOf(word), word});
    }
    at = end;
  }
}

/// Turns operators that lack an operand into words.
void DemoteStrayOperators(Lexemes& lexemes) {
  for (size_t i = lexemes.size(); i-- > 0;) {
    Symbol& symbol = lexemes[i].symbol;
    if (symbol != Symbol::kAnd && symbol != Symbol::kOr && symbol != Symbol::kNot) continue;
    const Symbol next = i + 1 < lexemes.size() ? lexemes[i + 1].symbol : Symbol::kClose;
    const bool no_right = next == Symbol::kClose || next == Symbol::kAnd || next == Symbol::kOr;
    const bool no_left = i == 0 || lexemes[i - 1].symbol == Symbol::kOpen;
    if (no_right || (no_left && symbol != Symbol::kNot)) symbol = Symbol::kText;
  }
}

/// A part with no tokens, such as `&` or `()`, parses to nothing and is left out.
class Parser {
 public:
  explicit Parser(const Lexemes& lexemes) : lexemes_(lexemes.data(), lexemes.size()) {}

  arrow::Result<Query> Parse() {
    query_.root = Alternatives().value_or(Node{});
    ARROW_RETURN_NOT_OK(status_);
    return std::move(query_);
  }

 private:
  bool At(Symbol symbol) const { return at_ < lexemes_.size() && lexemes_[at_].symbol == symbol; }
  bool Accept(Symbol symbol) {
    const bool found = At(symbol);
    at_ += found ? 1 : 0;
    return found;
  }

  void Refuse(size_t limit, std::string_view what) {
    if (status_.ok()) status_ = arrow::Status::Invalid("a search may have at most ", limit, what);
    at_ = lexemes_.size();
  }

  /// Adds `next` to the `count` operands in `joined`. One by itself needs no node around it.
  static void Join(Kind kind, std::optional<Node> next, std::optional<Node>& joined, int& count) {
    if (!next) return;
    if (!joined) {
      joined = std::move(next);
    } else {
      if (count == 1) joined = Around(kind, std::move(*joined));
      joined->children.push_back(std::move(*next));
    }
    ++count;
  }

  static Node Around(Kind kind, Node child) {
    Node parent{kind};
    parent.children.reserve(2);
    parent.children.push_back(std::move(child));
    return parent;
  }

  std::optional<Node> Alternatives() {
    std::optional<Node> any;
    int alternatives = 0;
    do {
      std::optional<Node> all;
      int operands = 0;
      while (at_ < lexemes_.size() && !At(Symbol::kOr) && !At(Symbol::kClose)) {
        if (!Accept(Symbol::kAnd)) Join(Kind::kAnd, Operand(), all, operands);
      }
      Join(Kind::kOr, std::move(all), any, alternatives);
    } while (Accept(Symbol::kOr));
    return any;
  }

  std::optional<Node> Operand() {
    if (++depth_ > kMaxQueryNesting) Refuse(kMaxQueryNesting, " levels of nesting");
    std::optional<Node> node;
    if (Accept(Symbol::kNot) || Accept(Symbol::kMinus)) {
      ++exclusions_;
      node = Operand();
      --exclusions_;
      if (node) node = Around(Kind::kNot, std::move(*node));
    } else if (Accept(Symbol::kOpen)) {
      node = Alternatives();
      Accept(Symbol::kClose);
    } else if (At(Symbol::kText) || At(Symbol::kPrefix)) {
      node = Phrase(lexemes_[at_++]);
    }
    --depth_;
    return node;
  }

  std::optional<Node> Phrase(const Lexeme& lexeme) {
    thread_local Tokenizer tokenizer;
    arrow::internal::SmallVector<std::string, 4> tokens;
    tokenizer.Split(lexeme.text, [&](const Token& token) { tokens.emplace_back(token.text); });
    const bool has_prefix = lexeme.symbol == Symbol::kPrefix && !tokens.empty();
    tokens_ += tokens.size();
    prefixes_ += has_prefix ? 1 : 0;
    if (tokens_ > kMaxQueryTokens) Refuse(kMaxQueryTokens, " words");
    if (prefixes_ > kMaxQueryPrefixes) Refuse(kMaxQueryPrefixes, " prefixes");
    if (tokens.empty() || !status_.ok()) return std::nullopt;

    Node phrase{Kind::kPhrase};
    phrase.words.reserve(tokens.size());
    for (std::string& token : tokens) {
      const bool is_prefix = has_prefix && &token == &tokens.back();
      phrase.words.push_back(PlaceOf(std::move(token), is_prefix));
      Query::Word& word = query_.words[phrase.words.back()];
      word.in_phrase |= tokens.size() > 1;
      word.scored_uses += exclusions_ == 0 ? 1 : 0;
    }
    return phrase;
  }

  int PlaceOf(std::string text, bool is_prefix) {
    auto& words = query_.words;
    const auto found = std::ranges::find_if(words, [&](const Query::Word& word) {
      return word.is_prefix == is_prefix && word.text == text;
    });
    const auto place = static_cast<int>(found - words.begin());
    if (found == words.end()) words.push_back({std::move(text), is_prefix});
    return place;
  }

  std::span<const Lexeme> lexemes_;
  size_t at_ = 0;
  int depth_ = 0;
  int exclusions_ = 0;
  size_t tokens_ = 0;
  size_t prefixes_ = 0;
  Query query_;
  arrow::Status status_;
};

bool MatchesEmpty(const Node& node) {
  if (node.kind == Kind::kPhrase) return false;
  if (node.kind == Kind::kNot) return !MatchesEmpty(node.children[0]);
  return node.kind == Kind::kAnd ? std::ranges::all_of(node.children, MatchesEmpty)
                                 : std::ranges::any_of(node.children, MatchesEmpty);
}

}  // namespace

bool Query::MatchesEmptyText() const { return MatchesEmpty(root); }

arrow::Result<Query> ParseQuery(std::string_view text) {
  if (text.size() > kMaxQueryBytes) {
    return arrow::Status::Invalid("a search may have at most ", kMaxQueryBytes, " bytes");
  }
  Lexemes lexemes;
  Lex(text, lexemes);
  DemoteStrayOperators(lexemes);
  return Parser(lexemes).Parse();
}

}  // namespace quire::index::text
