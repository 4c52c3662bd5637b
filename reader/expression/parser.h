#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/status.h>

#include "reader/expression/lexer.h"
#include "reader/expression/syntax.h"

namespace quire::expr {

/// Recursive descent over tokens. The first error is kept and moves the parser to the end, where
/// every rule stops, so rules need not check one another: what they return is then a placeholder.
class Parser {
 public:
  Parser(std::string_view sql, std::vector<Token> tokens) : sql_(sql), tokens_(std::move(tokens)) {}

  StatementPtr Query();
  /// Takes only operators that bind tighter than `above`.
  NodePtr Expression(int above = 0);
  /// The first error, or one for tokens left over.
  arrow::Status Finish();

 private:
  using Type = std::shared_ptr<arrow::DataType>;
  using FromPtr = std::shared_ptr<const From>;

  /// Counts one level of recursion while it lives.
  class Level {
   public:
    explicit Level(Parser& parser);
    ~Level() { --parser_.depth_; }

   private:
    Parser& parser_;
  };

  // Tokens: parser.cc. `text` is a keyword in lower case, or a symbol.
  const Token& Peek(size_t ahead = 0) const;
  int Here() const { return Peek().position; }
  const Token& Advance();
  bool At(std::string_view text, size_t ahead = 0) const;
  bool AtOneOf(std::string_view words, size_t ahead = 0) const;
  bool AtName() const;
  bool AtQuery(size_t ahead = 0) const { return AtOneOf(" select with from values ", ahead); }
  bool Accept(std::string_view text);
  void Expect(std::string_view text);
  std::string Name();
  /// A name where keywords are allowed too.
  std::string Label();
  void Fail(arrow::Status error);
  void FailExpecting(std::string_view what);
  void FailTooDeep();
  void Unsupported(std::string_view what);
  /// Fails if the next word starts SQL that Quire lacks, which is among `words`.
  void RefuseAnyOf(std::string_view words);

  // Nodes: parser.cc.
  NodePtr Add(Node node);
  NodePtr Call(int position, std::string name, std::vector<NodePtr> args);
  NodePtr Cast(int position, NodePtr input, Type type, std::string name = "cast");
  NodePtr Literal(int position, std::shared_ptr<arrow::Scalar> value);
  NodePtr Text(int position, std::string text);

  // Operators: parse_operators.cc.
  int Precedence() const;
  NodePtr Prefixed();
  NodePtr Infix(NodePtr left, int precedence);
  NodePtr Is(const NodePtr& left);
  NodePtr Predicate(NodePtr left);
  NodePtr Postfix(NodePtr node);
  NodePtr Subscript(NodePtr list);

  // Operands: parse_operands.cc.
  NodePtr Primary();
  NodePtr Number(bool negative);
  NodePtr Keyword();
  NodePtr Case();
  NodePtr IntervalLiteral();
  NodePtr FunctionCall(std::vector<NodePtr> args);
  NodePtr SpecialCall();
  NodePtr Argument();
  std::vector<NodePtr> List(std::string_view close);
  Type DataType();
  Type DecimalType();

  // Statements: parse_statement.cc.
  void With(Statement& statement);
  void SelectList(Statement& statement);
  NodePtr Star();
  std::string Alias();
  std::vector<std::string> ColumnAliases();
  NodePtr ColumnName();
  FromPtr FromClause();
  FromPtr Joins(int& tables);
  FromPtr Table(int& tables);
  void GroupBy(Statement& statement);
  void OrderBy(Statement& statement);
  void Limits(Statement& statement);

  std::string_view sql_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
  arrow::Status error_;
};

}  // namespace quire::expr
