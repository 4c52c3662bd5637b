// Functions of strings. Positions and lengths count code points.

#include "reader/expression/text.h"

#include <algorithm>
#include <array>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <utf8proc.h>

#include "format/bytes.h"
#include "format/limits.h"
#include "reader/expression/lexer.h"
#include "reader/expression/nodes.h"
#include "reader/expression/patterns.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/utf8.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Text = std::string_view;
using Built = Outcome<std::string>;

constexpr Failure kTooLong{"a string past the limit of 1 GiB"};

/// The code point that `text` starts with; -1 if it is empty or not valid.
int32_t FirstCodePoint(Text text) {
  int32_t point = -1;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point);
  return point;
}

std::string Encode(int32_t point) {
  std::array<uint8_t, 4> bytes{};
  return {reinterpret_cast<char*>(bytes.data()),
          static_cast<size_t>(utf8proc_encode_char(point, bytes.data()))};
}

Text CharacterAt(Text text, size_t at) { return text.substr(at, NextCharacter(text, at) - at); }

bool IsAscii(Text text) {
  uint8_t seen = 0;
  for (const char byte : text) seen |= static_cast<uint8_t>(byte);
  return seen < 0x80;
}

/// Changes the case of the 26 letters from `first` on.
void FlipAsciiCase(Text text, char first, uint8_t* __restrict out) {
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    out[at] = byte ^ (static_cast<uint8_t>(byte - first) < 26 ? 0x20 : 0);
  }
}

arrow::Result<ArrayPtr> ChangeCase(const Arguments& args) {
  const bool upper = args.call->name == "upper";
  const char first = upper ? 'a' : 'A';
  const ArrayPtr& input = args.arrays[0];
  if (const Text all = AllBytes(input); IsAscii(all)) {
    const int32_t start = Reader(input).Begin(0);
    const auto data = input->data()->Copy();
    ARROW_ASSIGN_OR_RAISE(data->buffers[2], format::Allocate(start + std::ssize(all)));
    std::memset(data->buffers[2]->mutable_data(), 0, start);
    FlipAsciiCase(all, first, data->buffers[2]->mutable_data() + start);
    return arrow::MakeArray(data);
  }
  return ForEachRow(args, arrow::utf8(), [=, result = std::string()](Text text) mutable {
    if (IsAscii(text)) {
      result.resize(text.size());
      FlipAsciiCase(text, first, reinterpret_cast<uint8_t*>(result.data()));
      return Text(result);
    }
    result.clear();
    for (size_t at = 0; at < text.size(); at = NextCharacter(text, at)) {
      const int32_t point = FirstCodePoint(text.substr(at));
      result += point < 0 ? std::string(CharacterAt(text, at))
                          : Encode(upper ? utf8proc_toupper(point) : utf8proc_tolower(point));
    }
    return Text(result);
  });
}

arrow::Result<ExprPtr> BindChangeCase(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  return Finish(call, arrow::utf8(), {.can_fail = false}, ChangeCase);
}

/// Characters `begin` up to `end`, from 0.
Text Characters(Text text, int64_t begin, int64_t end) {
  text.remove_prefix(CharacterBytes(text, begin));
  return end - begin >= std::ssize(text) ? text : text.substr(0, CharacterBytes(text, end - begin));
}

/// `start` counts from 1, or back from -1. A negative `count` reaches backwards.
Text Substring(Text text, int64_t start, int64_t count) {
  constexpr int64_t kFar = int64_t{1} << 40;
  start = std::clamp(start, -kFar, kFar);
  count = std::clamp(count, -kFar, kFar);
  const int64_t from = start < 0 ? CountCharacters(text) + start : start - 1;
  return Characters(text, std::max<int64_t>(std::min(from, from + count), 0),
                    std::max<int64_t>({from, from + count, 0}));
}

arrow::Result<ExprPtr> BindSubstring(Call& call) {
  call.args.resize(3, MakeInteger(UINT32_MAX));
  return Simple<Substring>(call);
}

Text Left(Text text, int64_t count) {
  return text.substr(0, CharacterBytes(text, count < 0 ? CountCharacters(text) + count : count));
}

Text Right(Text text, int64_t count) {
  return text.substr(CharacterBytes(
      text, count < 0 ? -std::max(count, -INT64_MAX) : CountCharacters(text) - count));
}

int64_t Position(Text text, Text part) {
  const size_t at = Find(text, part);
  return at == Text::npos ? 0 : CountCharacters(text.substr(0, at)) + 1;
}

Built Replace(Text text, Text old_part, Text new_part) {
  std::string result;
  size_t from = 0;
  for (size_t at = 0; !old_part.empty() && (at = Find(text, old_part, from)) != Text::npos;
       from = at + old_part.size()) {
    result.append(text.substr(from, at - from)).append(new_part);
    if (std::ssize(result) > format::kMaxDecodedBytes) return kTooLong;
  }
  return std::move(result.append(text.substr(from)));
}

Built Repeat(Text text, int64_t count) {
  if (Int128{count} * std::ssize(text) > format::kMaxDecodedBytes) return kTooLong;
  std::string result;
  for (; count > 0 && !text.empty(); --count) result += text;
  return result;
}

/// By what a reader sees as one character, so that accents stay on their letters.
std::string Reverse(Text text) {
  if (IsAscii(text)) return {text.rbegin(), text.rend()};
  std::string result(text.size(), '\0');
  int32_t state = 0;
  size_t start = 0;
  for (size_t at = 0, next = 0; at < text.size(); at = next) {
    next = NextCharacter(text, at);
    const int32_t before = FirstCodePoint(text.substr(at));
    const int32_t after = FirstCodePoint(text.substr(next));
    if (before >= 0 && after >= 0 && !utf8proc_grapheme_break_stateful(before, after, &state))
      continue;
    text.copy(&result[text.size() - next], next - start, start);
    start = next;
  }
  return result;
}

template <bool kLeft>
Built Pad(Text text, int32_t length, Text fill) {
  text = text.substr(0, CharacterBytes(text, length));
  const int64_t missing = length - CountCharacters(text);
  if (missing <= 0) return std::string(text);
  const int64_t each = CountCharacters(fill);
  if (each == 0) return Failure{"nothing to pad with"};
  Built padding = Repeat(fill, missing / each);
  padding.value += Left(fill, missing % each);
  padding.value.insert(kLeft ? padding.value.size() : 0, text);
  return padding;
}

arrow::Result<ExprPtr> BindTrim(Call& call) {
  // Unicode's space separators.
  call.args.resize(2, MakeText(" \u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008"
                               "\u2009\u200A\u202F\u205F\u3000"));
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  return Rowwise(call, arrow::utf8(), [side = call.name[0]](Text text, Text unwanted) {
    while (side != 'r' && !text.empty() && unwanted.find(CharacterAt(text, 0)) != Text::npos) {
      text.remove_prefix(NextCharacter(text, 0));
    }
    while (side != 'l' && !text.empty()) {
      const size_t last = CharacterStart(text, text.size() - 1);
      if (unwanted.find(text.substr(last)) == Text::npos) break;
      text = text.substr(0, last);
    }
    return text;
  });
}

/// Calls `more(piece)` until it returns false. An empty separator lies between all characters.
template <typename Visitor>
void Split(Text text, Text separator, Visitor more) {
  while (true) {
    const size_t at = separator.empty() ? NextCharacter(text, 0) : Find(text, separator);
    if (!more(text.substr(0, at)) || at >= text.size()) return;
    text.remove_prefix(at + separator.size());
  }
}

Text SplitPart(Text text, Text separator, int64_t number) {
  if (number < 0) {
    ++number;
    Split(text, separator, [&](Text) { return ++number, true; });
  }
  Text found;
  if (number <= 0) return found;
  Split(text, separator, [&](Text piece) {
    if (--number == 0) found = piece;
    return number > 0;
  });
  return found;
}

arrow::Result<ExprPtr> BindSplit(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  return Finish(call, arrow::list(arrow::utf8()), {.can_fail = false}, [](const Arguments& args) {
    const Reader texts(args.arrays[0]);
    const Reader separators(args.arrays[1]);
    return SplitRows(args.rows, args.arrays[0], [&](int64_t row, std::vector<Text>& pieces) {
      if (separators.IsNull(row)) return pieces.push_back(texts.Get<Text>(row));
      Split(texts.Get<Text>(row), separators.Get<Text>(row),
            [&](Text piece) { return pieces.push_back(piece), true; });
    });
  });
}

/// `||` is NULL with any NULL. `concat` skips NULLs, as `concat_ws` does after its separator.
arrow::Result<ArrayPtr> JoinText(const Arguments& args) {
  const size_t first = args.call->name == "concat_ws" ? 1 : 0;
  const auto null_with = std::span(args.arrays).first(args.call->name == "||" ? 2 : first);
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(args.call->type, args.rows, null_with));
  const std::vector<Reader> parts(args.arrays.begin(), args.arrays.end());
  for (int64_t row = 0; row < args.rows && out.ok(); ++row) {
    bool separate = false;
    for (size_t i = first; i < parts.size() && !out.IsNull(row); ++i) {
      if (parts[i].IsNull(row)) continue;
      if (separate) out.Append(row, parts[0].Get<Text>(row));
      out.Append(row, parts[i].Get<Text>(row));
      separate = first > 0;
    }
  }
  return out.Finish();
}

arrow::Result<ArrayPtr> JoinList(const Arguments& args) {
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::utf8(), args.rows, args.arrays));
  const Reader lists(args.arrays[0]);
  const Reader separators(args.arrays[1]);
  const Reader parts(static_cast<const arrow::ListArray&>(*args.arrays[0]).values());
  for (int64_t row = 0; row < args.rows && out.ok(); ++row) {
    if (out.IsNull(row)) continue;
    bool any = false;
    for (int64_t i = lists.Begin(row), end = i + lists.Size(row); i < end; ++i) {
      if (parts.IsNull(i)) continue;
      if (any) out.Append(row, separators.Get<Text>(row));
      out.Append(row, parts.Get<Text>(i));
      any = true;
    }
    if (!any && lists.Size(row) > 0) out.SetNull(row);
  }
  return out.Finish();
}

arrow::Result<ExprPtr> BindJoinList(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::list(arrow::utf8()), arrow::utf8()}));
  return Finish(call, arrow::utf8(), {.can_fail = false}, JoinList);
}

arrow::Result<ExprPtr> BindByteLength(Call& call) {
  if (IdOf(call.args[0]) != Type::BINARY) ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  return Rowwise(call, arrow::int64(), [](Text bytes) -> int64_t { return std::ssize(bytes); });
}

int32_t Ascii(Text text) { return std::max(FirstCodePoint(text), 0); }

Built Character(int32_t point) {
  if (!utf8proc_codepoint_valid(point)) return Failure{"no such character"};
  return Encode(point);
}

constexpr Function kStringFunctions[] = {
    {"array_to_string", 2, 2, BindJoinList},
    {"ascii", 1, 1, Simple<Ascii>},
    {"chr", 1, 1, Simple<Character>},
    {"concat", 1, kAnyNumber, BindJoinText},
    {"concat_ws", 2, kAnyNumber, BindJoinText},
    {"left", 2, 2, Simple<Left>},
    {"lower", 1, 1, BindChangeCase},
    {"lpad", 3, 3, Simple<Pad<true>>},
    {"ltrim", 1, 2, BindTrim},
    {"octet_length", 1, 1, BindByteLength},
    {"repeat", 2, 2, Simple<Repeat>},
    {"replace", 3, 3, Simple<Replace>},
    {"reverse", 1, 1, Simple<Reverse>},
    {"right", 2, 2, Simple<Right>},
    {"rpad", 3, 3, Simple<Pad<false>>},
    {"rtrim", 1, 2, BindTrim},
    {"split_part", 3, 3, Simple<SplitPart>},
    {"string_split", 2, 2, BindSplit},
    {"strlen", 1, 1, BindByteLength},
    {"strpos", 2, 2, Simple<Position>},
    {"substring", 2, 3, BindSubstring},
    {"trim", 1, 2, BindTrim},
    {"unicode", 1, 1, Simple<FirstCodePoint>},
    {"upper", 1, 1, BindChangeCase},
};

}  // namespace

std::pair<int64_t, int64_t> SliceOf(int64_t size, int64_t first, int64_t last) {
  const int64_t begin = std::clamp<int64_t>(first < 0 ? size + first : first - 1, 0, size);
  return {begin, std::clamp(last < 0 ? size + last + 1 : last, begin, size)};
}

Text SliceText(Text text, int64_t first, int64_t last) {
  const auto [begin, end] = SliceOf(CountCharacters(text), first, last);
  return Characters(text, begin, end);
}

arrow::Result<ExprPtr> BindJoinText(Call& call) {
  const bool bytes =
      call.name == "||" && IdOf(call.args[0]) == Type::BINARY && IdOf(call.args[1]) == Type::BINARY;
  const TypePtr type = bytes ? arrow::binary() : arrow::utf8();
  for (ExprPtr& arg : call.args) {
    ARROW_ASSIGN_OR_RAISE(arg, MakeCast(arg, type));
  }
  return Finish(call, type, {.can_fail = false}, JoinText);
}

arrow::Result<ExprPtr> BindTextLength(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  return Finish(call, arrow::int64(), {.can_fail = false}, [](const Arguments& args) {
    return ForEachRow(args, arrow::int64(), [ascii = IsAscii(AllBytes(args.arrays[0]))](Text text) {
      return ascii ? static_cast<int64_t>(text.size()) : CountCharacters(text);
    });
  });
}

arrow::Result<ArrayPtr> SplitRows(int64_t rows, const ArrayPtr& texts,
                                  const std::function<void(int64_t, std::vector<Text>&)>& split) {
  ARROW_ASSIGN_OR_RAISE(Output lengths, Output::Make(arrow::int32(), rows, {&texts, 1}));
  std::vector<Text> pieces;
  for (int64_t row = 0; row < rows; ++row) {
    const size_t before = pieces.size();
    if (!lengths.IsNull(row)) split(row, pieces);
    ARROW_RETURN_NOT_OK(CheckElementCount(std::ssize(pieces)));
    lengths.Set(row, static_cast<int32_t>(pieces.size() - before));
  }
  ARROW_ASSIGN_OR_RAISE(Output strings, Output::Make(arrow::utf8(), std::ssize(pieces)));
  for (int64_t i = 0; i < std::ssize(pieces); ++i) strings.Set(i, pieces[i]);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr sizes, lengths.Finish());
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements, strings.Finish());
  return MakeLists(sizes, elements);
}

Functions StringFunctions() { return kStringFunctions; }

}  // namespace quire::expr
