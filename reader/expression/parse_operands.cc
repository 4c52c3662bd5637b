// Literals, names, calls, types and the forms that start with a keyword.

#include <charconv>

#include <arrow/scalar.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "format/limits.h"
#include "reader/expression/coercion.h"
#include "reader/expression/numbers.h"
#include "reader/expression/parser.h"

namespace quire::expr {
namespace {

/// Null for a name that is no type, or one with parameters.
TypePtr TypeNamed(std::string_view name) {
  static const std::vector<std::pair<std::string_view, TypePtr>> kTypes = {
      {" boolean bool logical ", arrow::boolean()},
      {" tinyint int1 ", arrow::int8()},
      {" smallint int2 int16 short ", arrow::int16()},
      {" integer int int4 int32 signed ", arrow::int32()},
      {" bigint int8 int64 long ", arrow::int64()},
      {" hugeint int128 ", HugeInt()},
      {" utinyint uint8 ", arrow::uint8()},
      {" usmallint uint16 ", arrow::uint16()},
      {" uinteger uint32 ", arrow::uint32()},
      {" ubigint uint64 ", arrow::uint64()},
      {" float real float4 ", arrow::float32()},
      {" double float8 ", arrow::float64()},
      {" varchar text string char bpchar ", arrow::utf8()},
      {" blob bytea binary varbinary ", arrow::binary()},
      {" date ", arrow::date32()},
      {" time ", arrow::time64(arrow::TimeUnit::MICRO)},
      {" timestamp datetime timestamp_us ", Timestamp()},
      {" timestamptz ", TimestampTz()},
      {" timestamp_s ", arrow::timestamp(arrow::TimeUnit::SECOND)},
      {" timestamp_ms ", arrow::timestamp(arrow::TimeUnit::MILLI)},
      {" timestamp_ns ", arrow::timestamp(arrow::TimeUnit::NANO)},
      {" interval ", arrow::month_day_nano_interval()}};
  for (const auto& [names, type] : kTypes) {
    if (IsOneOf(name, names)) return type;
  }
  return nullptr;
}

/// An integer takes the first of INTEGER, BIGINT and HUGEINT that holds it, and a number with a
/// point is a decimal of its digits.
std::shared_ptr<arrow::Scalar> NumberValue(std::string_view text, bool negative) {
  const size_t point = text.find('.');
  const bool whole = point == std::string_view::npos;
  const int digits = static_cast<int>(text.size()) - (whole ? 0 : 1);
  if (digits > kMaxDigits || text.find('e') != std::string_view::npos) {
    const double value = ParseFloat<double>(text).value_or(0);
    return arrow::MakeScalar(negative ? -value : value);
  }
  const int scale = whole ? 0 : digits - static_cast<int>(point);
  const Int128 size = ParseExact(text, scale).value_or(0);
  const Int128 value = negative ? -size : size;
  if (whole && size <= INT32_MAX) return arrow::MakeScalar(static_cast<int32_t>(value));
  if (whole && value == static_cast<int64_t>(value)) {
    return arrow::MakeScalar(static_cast<int64_t>(value));
  }
  return std::make_shared<arrow::Decimal128Scalar>(
      arrow::Decimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)),
      whole ? HugeInt() : arrow::decimal128(digits, scale));
}

}  // namespace

NodePtr Parser::Primary() {
  const int position = Here();
  if (Peek().kind == TokenKind::kNumber) return Number(false);
  if (Peek().kind == TokenKind::kString) return Text(position, Advance().text);
  if (Peek().kind == TokenKind::kParameter) {
    return Add({NodeKind::kParameter, position, Advance().text});
  }
  if (Accept("(")) {
    if (AtQuery()) Unsupported("subqueries outside FROM and WITH");
    NodePtr inner = Expression();
    if (At(",")) Unsupported("row values");
    Expect(")");
    return inner;
  }
  if (At("array") && At("[", 1)) Advance();
  if (Accept("[")) return Call(position, "list_value", List("]"));
  if (At("{")) Unsupported("struct literals");
  if (NodePtr node = Peek().kind == TokenKind::kWord ? Keyword() : nullptr) return node;
  if (At("(", 1) && (AtName() || AtOneOf(" left right "))) return FunctionCall({});
  if (!AtName() && Peek().kind == TokenKind::kWord) {
    Fail(ErrorAt(sql_, position,
                 fmt::format("syntax error: expected an expression, not the keyword {0}. A column "
                             "of that name is written in double quotes: \"{0}\"",
                             Peek().text)));
  }
  if (!AtName()) FailExpecting("an expression");
  Node name{NodeKind::kName, position, "", {Label()}};
  while (At(".") && !At("(", 2) && !At("*", 1) && std::ssize(name.parts) < kMaxDepth) {
    Advance();
    name.parts.push_back(Label());
  }
  return Add(std::move(name));
}

NodePtr Parser::Number(bool negative) {
  const Token& token = Advance();
  return Literal(token.position, NumberValue(token.text, negative));
}

/// Null if the word starts no form of its own.
NodePtr Parser::Keyword() {
  const int position = Here();
  if (Accept("null")) return Literal(position, arrow::MakeNullScalar(arrow::null()));
  if (AtOneOf(" true false "))
    return Literal(position, arrow::MakeScalar(Advance().text == "true"));
  if (At("case")) return Case();
  if (At("(", 1) && AtOneOf(" cast try_cast extract position substring trim exists columns ")) {
    return SpecialCall();
  }
  const TokenKind next = Peek(1).kind;
  if (At("interval") && (next == TokenKind::kString || next == TokenKind::kNumber ||
                         next == TokenKind::kParameter || At("(", 1))) {
    return IntervalLiteral();
  }
  const bool zoned = At("timestamp") && AtOneOf(" with without ", 1);
  if (zoned || (next == TokenKind::kString && TypeNamed(Peek().text))) {
    Type type = DataType();
    if (Peek().kind != TokenKind::kString) FailExpecting("a string");
    return Cast(position, Text(position, Advance().text), std::move(type));
  }
  return nullptr;
}

NodePtr Parser::Case() {
  const int position = Advance().position;
  const NodePtr subject = At("when") ? nullptr : Expression();
  std::vector<NodePtr> args;
  do {
    Expect("when");
    const int at = Here();
    args.push_back(subject ? Call(at, "=", {subject, Expression()}) : Expression());
    Expect("then");
    args.push_back(Expression());
  } while (At("when"));
  args.push_back(Accept("else") ? Expression()
                                : Literal(position, arrow::MakeNullScalar(arrow::null())));
  Expect("end");
  return Call(position, "case", std::move(args));
}

NodePtr Parser::IntervalLiteral() {
  const int position = Advance().position;
  const bool text = Peek().kind == TokenKind::kString;
  NodePtr count = Primary();
  std::string unit = Peek().kind == TokenKind::kWord ? Peek().text : "";
  if (unit.ends_with('s')) unit.pop_back();
  if (!IsOneOf(unit, " year quarter month week day hour minute second millisecond microsecond ")) {
    if (!text) FailExpecting("a unit such as DAY");
    return Cast(position, std::move(count), arrow::month_day_nano_interval());
  }
  Advance();
  count = Cast(position, std::move(count), arrow::float64());
  if (!IsOneOf(unit, " second millisecond ")) {
    count = Cast(position, Call(position, "trunc", {count}),
                 IsOneOf(unit, " hour minute microsecond ") ? arrow::int64() : arrow::int32());
  }
  return Call(position, "to_" + unit + "s", {count});
}

/// `args` has the subject of `subject.name(...)`.
NodePtr Parser::FunctionCall(std::vector<NodePtr> args) {
  Node call{NodeKind::kCall, Here(), LowerAscii(Label()), {}, std::move(args)};
  Expect("(");
  call.distinct = Accept("distinct");
  if (!call.distinct) Accept("all");
  if (call.name == "count" && At(")", 1)) Accept("*");
  for (NodePtr& arg : List(")")) call.args.push_back(std::move(arg));
  if (call.name == "count" && call.args.empty()) call.name = "count_star";
  if (At("filter") && At("(", 1)) {
    next_ += 2;
    Accept("where");
    call.filter = Expression();
    Expect(")");
  }
  if (At("over")) Unsupported("window functions");
  if (At("within") && At("group", 1)) Unsupported("WITHIN GROUP");
  return Add(std::move(call));
}

/// The functions with keywords among their arguments.
NodePtr Parser::SpecialCall() {
  const int position = Here();
  if (At("exists")) Unsupported("subqueries outside FROM and WITH");
  RefuseAnyOf(" columns ");
  std::string name = Advance().text;
  Expect("(");
  std::vector<NodePtr> args;
  if (name.ends_with("cast")) {
    NodePtr input = Expression();
    Expect("as");
    Type type = DataType();
    Expect(")");
    return Cast(position, std::move(input), std::move(type), std::move(name));
  }
  if (name == "extract") {
    name = "date_part";
    args.push_back(
        Text(position, Peek().kind == TokenKind::kString ? Advance().text : LowerAscii(Label())));
    Expect("from");
    args.push_back(Expression());
  } else if (name == "position") {
    args.push_back(Postfix(Primary()));
    Expect("in");
    args.insert(args.begin(), Expression());
  } else if (name == "trim") {
    if (Accept("leading")) name = "ltrim";
    if (Accept("trailing")) name = "rtrim";
    Accept("both");
    if (!At("from")) args.push_back(Expression());
    if (Accept("from")) args.insert(args.begin(), Expression());
  } else {
    args.push_back(Expression());
    if (At("for")) args.push_back(Literal(position, arrow::MakeScalar(1)));
    if (Accept("from")) args.push_back(Expression());
    if (Accept("for")) args.push_back(Expression());
  }
  while (Accept(",")) args.push_back(Expression());
  Expect(")");
  return Add({NodeKind::kCall, position, std::move(name), {"main"}, std::move(args)});
}

NodePtr Parser::Argument() {
  const int position = Here();
  const bool worded = At("lambda") && At(":", 2);
  const bool bracketed = At("(") && At(")", 2) && At("->", 3);
  if (At(":=", 1)) Unsupported("named arguments");
  if (!worded && !bracketed && !(AtName() && At("->", 1))) return Expression();
  if (worded || bracketed) Advance();
  std::string variable = Name();
  if (bracketed) Advance();
  Advance();
  return Add({NodeKind::kLambda, position, std::move(variable), {}, {Expression()}});
}

std::vector<NodePtr> Parser::List(std::string_view close) {
  std::vector<NodePtr> items;
  while (!At(close)) {
    items.push_back(Argument());
    if (!Accept(",")) break;
  }
  RefuseAnyOf(" order for ");
  Expect(close);
  return items;
}

Parser::Type Parser::DataType() {
  if (Peek().kind != TokenKind::kWord) FailExpecting("a type");
  Type type = TypeNamed(Peek().text);
  if (AtOneOf(" decimal numeric dec ")) {
    type = DecimalType();
  } else if (!type) {
    Unsupported(fmt::format("the type {}", Peek().text));
    return arrow::null();
  } else if (Advance().text == "timestamp" && AtOneOf(" with without ")) {
    if (Advance().text == "with") type = TimestampTz();
    Expect("time");
    Expect("zone");
  }
  if (type->id() == arrow::Type::DOUBLE) Accept("precision");
  // A length means nothing to VARCHAR.
  if (type->id() == arrow::Type::STRING && At("(") && At(")", 2)) next_ += 3;
  for (int depth = 0; At("[") && At("]", 1); ++depth) {
    next_ += 2;
    type = arrow::list(type);
    if (depth == format::kMaxNesting) Unsupported("lists nested this deep");
  }
  return type;
}

Parser::Type Parser::DecimalType() {
  Advance();
  if (!Accept("(")) return arrow::decimal128(18, 3);
  const auto number = [&](int least, int most) {
    const std::string& text = Peek().text;
    int value = -1;
    const char* end = std::from_chars(text.data(), text.data() + text.size(), value).ptr;
    if (end != text.data() + text.size() || value < least || value > most) {
      FailExpecting(fmt::format("a number from {} to {}", least, most));
      return least;
    }
    Advance();
    return value;
  };
  const int precision = number(1, kMaxDigits);
  const int scale = Accept(",") ? number(0, precision) : 0;
  Expect(")");
  return arrow::decimal128(precision, scale);
}

}  // namespace quire::expr
