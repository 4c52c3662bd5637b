// Values of every type as DuckDB prints them.

#include <arrow/array/array_nested.h>
#include <fmt/format.h>

#include "reader/expression/cast.h"
#include "reader/expression/lexer.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/syntax.h"
#include "reader/expression/time_text.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Text = std::string_view;

std::string FormatBlob(Text bytes) {
  std::string text;
  for (const char c : bytes) {
    if (c >= ' ' && c <= '~' && c != '\\' && c != '\'' && c != '"') {
      text += c;
    } else {
      text += fmt::format("\\x{:02X}", static_cast<uint8_t>(c));
    }
  }
  return text;
}

void AppendQuoted(Text text, int64_t row, Output& out) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += c;
  }
  out.Append(row, quoted + "'");
}

/// The text of the values within lists, structs or maps.
class Members {
 public:
  static arrow::Result<Members> Of(const ArrayPtr& written) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, ToSqlType(written));
    ARROW_ASSIGN_OR_RAISE(ArrayPtr texts, ToText(values));
    return Members(std::move(texts), arrow::is_nested(values->type_id()));
  }

  void Append(int64_t member, int64_t row, Output& out) const {
    if (reader_.IsNull(member)) return out.Append(row, "NULL");
    const auto text = reader_.Get<Text>(member);
    const bool ambiguous = text.empty() || IsSpace(text.front()) || IsSpace(text.back()) ||
                           SameName(text, "null") ||
                           text.find_first_of("\"'(),:=[]{}") != Text::npos;
    ambiguous && !nested_ ? AppendQuoted(text, row, out) : out.Append(row, text);
  }

 private:
  Members(ArrayPtr texts, bool nested)
      : texts_(std::move(texts)), reader_(texts_), nested_(nested) {}

  ArrayPtr texts_;
  Reader reader_;
  bool nested_;
};

arrow::Result<ArrayPtr> NestedToText(const ArrayPtr& array) {
  const Type::type id = array->type_id();
  arrow::ArrayVector children;
  if (id == Type::STRUCT) {
    children = static_cast<const arrow::StructArray&>(*array).fields();
  } else if (id == Type::MAP) {
    const auto& maps = static_cast<const arrow::MapArray&>(*array);
    children = {maps.keys(), maps.items()};
  } else {
    children = {static_cast<const arrow::ListArray&>(*array).values()};
  }
  std::vector<Members> members;
  for (const ArrayPtr& child : children) {
    ARROW_ASSIGN_OR_RAISE(Members texts, Members::Of(child));
    members.push_back(std::move(texts));
  }
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::utf8(), array->length(), {&array, 1}));
  const Reader lists(array);
  for (int64_t row = 0; row < array->length() && out.ok(); ++row) {
    if (out.IsNull(row)) continue;
    out.Append(row, id == Type::LIST ? "[" : "{");
    const int count = id == Type::STRUCT ? array->num_fields() : lists.Size(row);
    for (int i = 0; i < count; ++i) {
      if (i > 0) out.Append(row, ", ");
      if (id == Type::STRUCT) {
        AppendQuoted(array->type()->field(i)->name(), row, out);
        out.Append(row, ": ");
        members[i].Append(row, row, out);
        continue;
      }
      members[0].Append(lists.Begin(row) + i, row, out);
      if (id == Type::LIST) continue;
      out.Append(row, "=");
      members[1].Append(lists.Begin(row) + i, row, out);
    }
    out.Append(row, id == Type::LIST ? "]" : "}");
  }
  return out.Finish();
}

}  // namespace

arrow::Result<ArrayPtr> ToText(const ArrayPtr& array) {
  const TypePtr& type = array->type();
  const auto each = [&](auto format) {
    return ForEachRow({array->length(), {array}}, arrow::utf8(), format);
  };
  switch (type->id()) {
    case Type::STRING:
      return array;
    case Type::NA:
    case Type::BOOL:
      return each([](bool value) { return Text(value ? "true" : "false"); });
    case Type::FLOAT:
      return each(FormatFloat<float>);
    case Type::DOUBLE:
      return each(FormatFloat<double>);
    case Type::BINARY:
      return each(FormatBlob);
    case Type::DATE32:
      return each([](int32_t days) { return FormatDate(days); });
    case Type::TIME64:
      return each(
          [tick = NanosPerTick(*type)](uint64_t ticks) { return FormatTime(ticks * tick); });
    case Type::TIMESTAMP:
      return each([tick = NanosPerTick(*type), zoned = IsZoned(type)](int64_t ticks) {
        const int64_t per_day = kNanosPerDay / tick;
        return fmt::format("{} {}{}", FormatDate(FloorDivide(ticks, per_day)),
                           FormatTime(FloorModulo(ticks, per_day) * tick), zoned ? "+00" : "");
      });
    case Type::INTERVAL_MONTH_DAY_NANO:
      return each([](Interval interval) { return FormatInterval(interval); });
    case Type::LIST:
    case Type::MAP:
    case Type::STRUCT:
      return NestedToText(array);
    default:
      if (!IsNumber(type)) return arrow::Status::Invalid("cannot print ", TypeName(type));
      return each([digits = Digits(type), scale = Scale(type)](Int128 value) {
        return FormatExact(value, digits, scale);
      });
  }
}

std::string LiteralText(const ArrayPtr& array, int64_t row) {
  const auto texts = ToText(array->Slice(row, 1));
  if (!texts.ok()) return TypeName(array->type());
  const Reader text(*texts);
  if (text.IsNull(0)) return "NULL";
  const bool bare = IsNumber(array->type()) || array->type_id() == Type::BOOL ||
                    arrow::is_nested(array->type_id());
  return bare ? std::string(text.Get<Text>(0)) : Quote(text.Get<Text>(0), '\'');
}

std::string Quote(std::string_view text, char mark) {
  std::string quoted(1, mark);
  for (const char c : text) quoted.append(c == mark ? 2 : 1, c);
  return quoted + mark;
}

}  // namespace quire::expr
