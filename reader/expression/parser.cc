#include "reader/expression/parser.h"

#include <algorithm>

#include <arrow/scalar.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

#include "reader/expression/utf8.h"

namespace quire::expr {

arrow::Result<StatementPtr> ParseStatement(std::string_view sql) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(sql));
  while (tokens.size() > 1 && tokens.end()[-2].kind == TokenKind::kSymbol &&
         tokens.end()[-2].text == ";") {
    tokens.erase(tokens.end() - 2);
  }
  Parser parser(sql, std::move(tokens));
  StatementPtr statement = parser.Query();
  ARROW_RETURN_NOT_OK(parser.Finish());
  return statement;
}

arrow::Result<NodePtr> ParseExpression(std::string_view sql) {
  ARROW_ASSIGN_OR_RAISE(auto tokens, Tokenize(sql));
  Parser parser(sql, std::move(tokens));
  NodePtr node = parser.Expression();
  ARROW_RETURN_NOT_OK(parser.Finish());
  return node;
}

Parser::Level::Level(Parser& parser) : parser_(parser) {
  if (++parser.depth_ > kMaxDepth) parser.FailTooDeep();
}

arrow::Status Parser::Finish() {
  if (At(";")) Unsupported("several statements at once");
  if (Peek().kind != TokenKind::kEnd) FailExpecting("the end");
  return error_;
}

const Token& Parser::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& Parser::Advance() {
  const Token& token = Peek();
  if (token.kind != TokenKind::kEnd) ++next_;
  return token;
}

bool Parser::At(std::string_view text, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.kind == TokenKind::kWord || token.kind == TokenKind::kSymbol) && token.text == text;
}

bool Parser::AtOneOf(std::string_view words, size_t ahead) const {
  const Token& token = Peek(ahead);
  return At(token.text, ahead) && IsOneOf(token.text, words);
}

bool Parser::AtName() const {
  return Peek().kind == TokenKind::kQuotedName ||
         (Peek().kind == TokenKind::kWord && !IsReserved(Peek().text));
}

bool Parser::Accept(std::string_view text) {
  if (!At(text)) return false;
  Advance();
  return true;
}

void Parser::Expect(std::string_view text) {
  if (!Accept(text)) FailExpecting(fmt::format("\"{}\"", arrow::internal::AsciiToUpper(text)));
}

std::string Parser::Name() {
  if (!AtName()) FailExpecting("a name");
  return Label();
}

std::string Parser::Label() {
  if (Peek().kind == TokenKind::kQuotedName) return Advance().text;
  if (Peek().kind != TokenKind::kWord) FailExpecting("a name");
  const Token& word = Advance();
  return std::string(sql_.substr(word.position, word.text.size()));
}

void Parser::Fail(arrow::Status error) {
  if (error_.ok()) error_ = std::move(error);
  next_ = tokens_.size() - 1;
}

void Parser::FailExpecting(std::string_view what) {
  if (!error_.ok()) return;
  if (Peek().kind == TokenKind::kEnd) {
    return Fail(ErrorAt(sql_, Here(), fmt::format("syntax error: expected {} at the end", what)));
  }
  Fail(
      ErrorAt(sql_, Here(),
              fmt::format("syntax error: expected {}, not \"{}\". If this is SQL that Quire lacks, "
                          "DuckDB can run it on the same file",
                          what, Shorten(Peek().text, 40))));
}

void Parser::FailTooDeep() {
  if (!error_.ok()) return;
  Fail(ErrorAt(sql_, Here(),
               fmt::format("the query is nested deeper than the limit of {} levels", kMaxDepth)));
}

void Parser::Unsupported(std::string_view what) {
  if (error_.ok()) Fail(UnsupportedAt(sql_, Here(), what));
}

void Parser::RefuseAnyOf(std::string_view words) {
  if (AtOneOf(words)) Unsupported(arrow::internal::AsciiToUpper(Peek().text) + " here");
}

NodePtr Parser::Add(Node node) {
  const auto count = [&](const NodePtr& child) {
    node.size += child->size;
    node.depth = std::max(node.depth, child->depth + 1);
  };
  std::ranges::for_each(node.args, count);
  if (node.filter) count(node.filter);
  if (node.depth > kMaxDepth) FailTooDeep();
  if (node.size > kMaxNodes && error_.ok()) {
    Fail(ErrorAt(sql_, node.position,
                 fmt::format("the expression is larger than the limit of {} terms", kMaxNodes)));
  }
  if (!error_.ok()) return std::make_shared<Node>();
  return std::make_shared<Node>(std::move(node));
}

NodePtr Parser::Call(int position, std::string name, std::vector<NodePtr> args) {
  return Add({NodeKind::kCall, position, std::move(name), {}, std::move(args)});
}

NodePtr Parser::Cast(int position, NodePtr input, Type type, std::string name) {
  return Add(
      {NodeKind::kCast, position, std::move(name), {}, {std::move(input)}, {}, std::move(type)});
}

NodePtr Parser::Literal(int position, std::shared_ptr<arrow::Scalar> value) {
  return Add({.position = position, .value = std::move(value)});
}

NodePtr Parser::Text(int position, std::string text) {
  return Literal(position, arrow::MakeScalar(std::move(text)));
}

}  // namespace quire::expr
