// The names that DuckDB gives to result columns, which are its way of printing a syntax tree.

#include <algorithm>

#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

#include "reader/expression/cast.h"
#include "reader/expression/lexer.h"
#include "reader/expression/syntax.h"

namespace quire::expr {
namespace {

using arrow::internal::AsciiToUpper;

std::string Print(const Node& node);

std::string PrintName(const std::string& name) {
  const bool plain = !name.empty() && !IsDigit(name[0]) && std::ranges::all_of(name, [](char c) {
    return IsLetter(c) || IsDigit(c) || c == '_';
  });
  const std::string word = LowerAscii(name);
  const bool keyword =
      IsReserved(word) ||
      IsOneOf(word,
              " year month day hour minute second week quarter decade century millennium years "
              "months days hours minutes seconds millisecond microsecond nullif position replace "
              "substring trim time timestamp interval name value key text type level data label "
              "language location method owner source first last version error index comment ");
  return plain && !keyword ? name : Quote(name, '"');
}

std::string PrintAll(const Node& node, std::string_view separator, size_t first = 0) {
  std::string text;
  for (size_t i = first; i < node.args.size(); ++i) {
    if (i > first) text += separator;
    text += Print(*node.args[i]);
  }
  return text;
}

std::string PrintCase(const Node& node) {
  std::string text = "CASE ";
  for (size_t i = 0; i + 1 < node.args.size(); i += 2) {
    text += fmt::format(" WHEN ({}) THEN ({})", Print(*node.args[i]), Print(*node.args[i + 1]));
  }
  return fmt::format("{} ELSE {} END", text, Print(*node.args.back()));
}

std::string PrintNot(const Node& inner) {
  static constexpr std::string_view kOpposites[][2] = {{"=", "!="},     {"!=", "="}, {"<", ">="},
                                                       {">=", "<"},     {">", "<="}, {"<=", ">"},
                                                       {"in", "not in"}};
  for (const auto& [name, opposite] : kOpposites) {
    if (inner.kind == NodeKind::kCall && inner.name == name) {
      Node changed = inner;
      changed.name = opposite;
      return Print(changed);
    }
  }
  return fmt::format("(NOT {})", Print(inner));
}

std::string PrintFunction(const Node& node) {
  const std::string& name = node.name;
  if (name == "coalesce" || name == "ifnull") {
    return fmt::format("COALESCE({})", PrintAll(node, ", "));
  }
  const bool from_syntax = !node.parts.empty() || name == "list_value" || name.ends_with("_escape");
  return fmt::format("{}{}({}{}){}", from_syntax ? "main." : "", PrintName(name),
                     node.distinct ? "DISTINCT " : "", PrintAll(node, ", "),
                     node.filter ? fmt::format(" FILTER (WHERE {})", Print(*node.filter)) : "");
}

std::string PrintCall(const Node& node) {
  const std::string& name = node.name;
  const size_t count = node.args.size();
  const auto arg = [&](size_t i) { return Print(*node.args[i]); };
  if (count == 0 || name.empty()) return PrintFunction(node);
  if (name == "case" || (name == "if" && count == 3)) return PrintCase(node);
  if (name == "not") return PrintNot(*node.args[0]);
  if (name == "[]" || name == "[:]") return fmt::format("{}[{}]", arg(0), PrintAll(node, ":", 1));
  if (name == "between") return fmt::format("({} BETWEEN {})", arg(0), PrintAll(node, " AND ", 1));
  if (name == "in" || name == "not in") {
    return fmt::format("({} {} ({}))", arg(0), AsciiToUpper(name), PrintAll(node, ", ", 1));
  }
  const bool worded = name == "and" || name == "or" || name.starts_with("is ");
  if (!worded && IsLetter(name[0])) return PrintFunction(node);
  if (count > 1) return fmt::format("({})", PrintAll(node, " " + AsciiToUpper(name) + " "));
  return worded ? fmt::format("({} {})", arg(0), AsciiToUpper(name))
                : fmt::format("{}({})", name, arg(0));
}

std::string PrintType(const TypePtr& type) {
  std::string name = TypeName(type);
  if (const size_t comma = name.find(','); comma != std::string::npos) {
    return name.insert(comma + 1, " ");
  }
  const bool keyword =
      IsOneOf(name, " BOOLEAN SMALLINT INTEGER BIGINT FLOAT VARCHAR TIME TIMESTAMP INTERVAL ");
  return keyword || name.ends_with(']') ? name : Quote(name, '"');
}

std::string PrintLiteral(const arrow::Scalar& value) {
  const auto array = arrow::MakeArrayFromScalar(value, 1);
  std::string text = array.ok() ? LiteralText(*array, 0) : "?";
  if (value.type->id() != arrow::Type::BOOL) return text;
  return fmt::format("CAST('{}' AS BOOLEAN)", text[0]);
}

std::string Print(const Node& node) {
  switch (node.kind) {
    case NodeKind::kLiteral:
      return PrintLiteral(*node.value);
    case NodeKind::kName: {
      std::string text;
      for (const std::string& part : node.parts)
        text += (text.empty() ? "" : ".") + PrintName(part);
      return text;
    }
    case NodeKind::kStar:
      return "*";
    case NodeKind::kParameter:
      return "$" + node.name;
    case NodeKind::kCall:
      return PrintCall(node);
    case NodeKind::kCast:
      return fmt::format("{}({} AS {})", AsciiToUpper(node.name), Print(*node.args[0]),
                         PrintType(node.type));
    case NodeKind::kField:
      return fmt::format("({}).{}", Print(*node.args[0]), PrintName(node.name));
    case NodeKind::kLambda:
      return fmt::format("({} -> {})", PrintName(node.name), Print(*node.args[0]));
  }
  return "";
}

}  // namespace

std::string DefaultName(const Node& node) {
  return node.kind == NodeKind::kName ? node.parts.back() : Print(node);
}

int64_t AsOrdinal(const Node& node) {
  if (node.kind != NodeKind::kLiteral) return -1;
  // A negative number is as far out of range as zero.
  if (node.value->type->id() == arrow::Type::INT32) {
    return std::max(0, static_cast<const arrow::Int32Scalar&>(*node.value).value);
  }
  if (node.value->type->id() == arrow::Type::INT64) {
    return std::max<int64_t>(0, static_cast<const arrow::Int64Scalar&>(*node.value).value);
  }
  return -1;
}

}  // namespace quire::expr
