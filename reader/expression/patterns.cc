// LIKE, ILIKE, and the tests for a prefix, a suffix or a substring.

#include "reader/expression/patterns.h"

#include <algorithm>
#include <cstring>

#include "encoding/strings/kernels.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/utf8.h"

namespace quire::expr {
namespace {

using Text = std::string_view;

constexpr size_t kNone = Text::npos;
constexpr Failure kBadEscape{"ESCAPE must be one character that does not end the pattern"};
/// Shorter needles hit too often for a search through all the rows at once to pay.
constexpr size_t kMinNeedleBytes = 2;

/// Up to here, `memmem` takes longer to prepare than a plain search takes.
constexpr size_t kShortTextBytes = 128;

/// `Find` with SIMD, which reads ahead and so leaves the last bytes to the plain search.
size_t FindInBulk(Text text, Text needle, size_t from) {
  if (text.size() - from > format::kSlackBytes + needle.size()) {
    const Text bulk = text.substr(from, text.size() - from - format::kSlackBytes);
    const size_t at = encoding::strings::FindSubstring(bulk, needle);
    if (at < bulk.size()) return from + at;
    from += bulk.size() - needle.size();
  }
  return Find(text, needle, from);
}

arrow::Result<ExprPtr> FinishWithPattern(Call& call, Pattern pattern) {
  return Finish(call, arrow::boolean(), std::make_shared<PatternKernel>(std::move(pattern)));
}

arrow::Result<ExprPtr> BindLike(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  if (call.name.starts_with('!')) {
    ARROW_ASSIGN_OR_RAISE(ExprPtr like, MakeCall(call.name.substr(1), call.args));
    return MakeNot(std::move(like));
  }
  if (call.name.ends_with('*')) {
    call.name = "~~";
    for (ExprPtr& arg : call.args) {
      ARROW_ASSIGN_OR_RAISE(arg, MakeCall("lower", {arg}));
    }
  }
  if (std::ranges::any_of(call.args, IsNullLiteral)) return MakeNull(arrow::boolean());
  if (call.args.size() == 3) call.name = "like_escape";
  if (IsLiteral(call.args[1]) && IsLiteral(call.args.back())) {
    auto pattern =
        Pattern::Parse(TextOf(*call.args[1]), call.args.size() == 3 ? TextOf(*call.args[2]) : "");
    if (!pattern) return arrow::Status::Invalid(kBadEscape.problem);
    return FinishWithPattern(call, std::move(*pattern));
  }
  call.name = "like_escape";
  call.args.resize(3, MakeText(""));
  return Rowwise(call, arrow::boolean(), [](Text text, Text spelt, Text escape) -> Outcome<bool> {
    const std::optional<Pattern> pattern = Pattern::Parse(spelt, escape);
    if (!pattern) return kBadEscape;
    return pattern->Matches(text);
  });
}

template <bool kOpenStart, bool kOpenEnd>
arrow::Result<ExprPtr> BindContains(Call& call) {
  if (call.name == "contains" && IdOf(call.args[0]) == arrow::Type::LIST) {
    return MakeCall("list_contains", call.args);
  }
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  if (IsLiteral(call.args[1]) && !IsNullLiteral(call.args[1])) {
    return FinishWithPattern(call, Pattern::Around(TextOf(*call.args[1]), kOpenStart, kOpenEnd));
  }
  return Rowwise(call, arrow::boolean(), [](Text text, Text part) {
    return !kOpenStart ? text.starts_with(part)
           : !kOpenEnd ? text.ends_with(part)
                       : Find(text, part) != kNone;
  });
}

constexpr Function kPatternFunctions[] = {
    {"~~", 2, 3, BindLike},
    {"!~~", 2, 3, BindLike},
    {"~~*", 2, 3, BindLike},
    {"!~~*", 2, 3, BindLike},
    {"starts_with", 2, 2, BindContains<false, true>},
    {"ends_with", 2, 2, BindContains<true, false>},
    {"contains", 2, 2, BindContains<true, true>},
};

}  // namespace

Text AllBytes(const ArrayPtr& strings) {
  const auto* offsets = strings->data()->GetValues<int32_t>(1);
  return {strings->data()->GetValues<char>(2, offsets[0]),
          static_cast<size_t>(offsets[strings->length()] - offsets[0])};
}

size_t Find(Text text, Text needle, size_t from) {
  if (needle.size() + from > text.size()) return kNone;
  if (needle.empty() || text.size() - from <= kShortTextBytes) return text.find(needle, from);
  const void* at = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  return at == nullptr ? kNone : static_cast<const char*>(at) - text.data();
}

std::optional<Pattern> Pattern::Parse(Text text, Text escape) {
  if (CountCharacters(escape) > 1) return std::nullopt;
  Pattern pattern;
  for (size_t i = 0; i < text.size(); ++i) {
    Part& part = pattern.parts_.back();
    const bool escaped = !escape.empty() && text.substr(i).starts_with(escape);
    if (escaped) i += escape.size();
    if (i == text.size()) return std::nullopt;
    if (text[i] == '%' && !escaped) {
      const bool repeated =
          pattern.parts_.size() > 1 && part[0].literal.empty() && part[0].any_characters == 0;
      if (!repeated) pattern.parts_.emplace_back(1);
    } else if (text[i] == '_' && !escaped) {
      ++part.back().any_characters;
    } else {
      if (part.back().any_characters > 0) part.emplace_back();
      part.back().literal += text[i];
    }
  }
  return pattern;
}

Pattern Pattern::Around(Text literal, bool open_start, bool open_end) {
  Pattern pattern;
  if (open_start) pattern.parts_.emplace_back(1);
  pattern.parts_.back()[0].literal = literal;
  if (open_end && !(open_start && literal.empty())) pattern.parts_.emplace_back(1);
  return pattern;
}

size_t Pattern::MatchAt(const Part& part, Text text, size_t at) {
  for (const Piece& piece : part) {
    if (!text.substr(at).starts_with(piece.literal)) return kNone;
    at += piece.literal.size();
    for (int64_t i = 0; i < piece.any_characters; ++i) {
      if (at == text.size()) return kNone;
      at = NextCharacter(text, at);
    }
  }
  return at;
}

size_t Pattern::FindEnd(const Part& part, Text text, size_t from) {
  for (size_t at = Find(text, part[0].literal, from); at != kNone;
       at = Find(text, part[0].literal, NextCharacter(text, at))) {
    if (const size_t end = MatchAt(part, text, at); end != kNone) return end;
  }
  return kNone;
}

bool Pattern::EndsWith(const Part& part, Text text, size_t from) {
  text.remove_prefix(from);
  for (auto piece = part.rbegin(); piece != part.rend(); ++piece) {
    for (int64_t i = 0; i < piece->any_characters; ++i) {
      if (text.empty()) return false;
      text = text.substr(0, CharacterStart(text, text.size() - 1));
    }
    if (!text.ends_with(piece->literal)) return false;
    text.remove_suffix(piece->literal.size());
  }
  return true;
}

bool Pattern::Matches(Text text) const {
  size_t at = MatchAt(parts_[0], text, 0);
  if (parts_.size() == 1) return at == text.size();
  // The earliest match of each part leaves the most room for the next.
  for (size_t i = 1; at != kNone && i + 1 < parts_.size(); ++i) at = FindEnd(parts_[i], text, at);
  return at != kNone && EndsWith(parts_.back(), text, at);
}

Pattern::Shape Pattern::shape() const {
  if (std::ranges::any_of(parts_, [](const Part& part) { return part[0].any_characters > 0; })) {
    return Shape::kOther;
  }
  if (parts_.size() == 1) return Shape::kWhole;
  if (!parts_.back()[0].literal.empty()) return Shape::kOther;
  if (parts_.size() == 2) return Shape::kPrefix;
  return parts_.size() == 3 && prefix().empty() ? Shape::kSubstring : Shape::kOther;
}

Text Pattern::longest() const {
  Text longest;
  for (const Part& part : parts_) {
    for (const Piece& piece : part) {
      if (piece.literal.size() > longest.size()) longest = piece.literal;
    }
  }
  return longest;
}

arrow::Result<ArrayPtr> PatternKernel::Run(const Arguments& args) const {
  const Text needle = pattern_.longest();
  const Pattern::Shape shape = pattern_.shape();
  if (needle.size() < kMinNeedleBytes || needle.size() == pattern_.prefix().size()) {
    return ForEachRow(args, arrow::boolean(), [this](Text text) { return pattern_.Matches(text); });
  }
  // The rows lie end to end, so one search skips all those without the needle.
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::boolean(), args.rows, args.arrays));
  const Reader rows(args.arrays[0]);

  const auto end_of = [&](int64_t row) -> size_t {
    return rows.Begin(row) + rows.Size(row) - rows.Begin(0);
  };
  const Text all = AllBytes(args.arrays[0]);
  int64_t row = 0;
  for (size_t at = FindInBulk(all, needle, 0); at != kNone;
       at = FindInBulk(all, needle, end_of(row))) {
    while (end_of(row) <= at) ++row;
    out.Set(row, at + needle.size() <= end_of(row) && (shape == Pattern::Shape::kSubstring ||
                                                       pattern_.Matches(rows.Get<Text>(row))));
  }
  return out.Finish();
}

Functions PatternFunctions() { return kPatternFunctions; }

}  // namespace quire::expr
