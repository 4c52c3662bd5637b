// Regular expressions, in RE2's syntax as in DuckDB.

#include <algorithm>
#include <array>

#include <re2/re2.h>

#include "format/limits.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/text.h"
#include "reader/expression/utf8.h"

namespace quire::expr {
namespace {

using Text = std::string_view;

constexpr int kMaxGroup = 9;
constexpr Failure kMalformed{"a malformed regular expression"};
constexpr Failure kNoGroup{"a group that is not from 0 to 9"};

/// The second argument of a call, compiled: once if it is constant, else whenever it changes.
class Regex {
 public:
  /// The letters of the options are argument `options_at`, if the call has that many.
  static arrow::Result<Regex> Bind(const Call& call, size_t options_at) {
    Regex regex;
    regex.options_.set_log_errors(false);
    if (options_at < call.args.size()) {
      ARROW_RETURN_NOT_OK(ExpectConstant(call, options_at, "options"));
      for (const char letter : TextOf(*call.args[options_at])) {
        ARROW_RETURN_NOT_OK(regex.Set(letter, call.name == "regexp_replace"));
      }
    }
    const ExprPtr& pattern = call.args[1];
    if (IsLiteral(pattern) && !IsNullLiteral(pattern) && regex.For(TextOf(*pattern)) == nullptr) {
      return arrow::Status::Invalid(kMalformed.problem, ": ", regex.compiled_->error());
    }
    return regex;
  }

  /// Null if it is malformed.
  const RE2* For(Text pattern) {
    if (!compiled_ || compiled_->pattern() != pattern) {
      compiled_ = std::make_shared<RE2>(pattern, options_);
    }
    return compiled_->ok() ? compiled_.get() : nullptr;
  }

  bool global() const { return global_; }

 private:
  arrow::Status Set(char letter, bool replacing) {
    if (letter == 'c' || letter == 'i') {
      options_.set_case_sensitive(letter == 'c');
    } else if (letter == 'l') {
      options_.set_literal(true);
    } else if (Text("smnp").find(letter) != Text::npos) {
      options_.set_dot_nl(letter == 's');
    } else if (letter == 'g' && replacing) {
      global_ = true;
    } else if (letter != ' ') {
      return arrow::Status::Invalid("the options are c, i, l, m, n, p, s and, to replace, g");
    }
    return arrow::Status::OK();
  }

  RE2::Options options_;
  bool global_ = false;
  std::shared_ptr<const RE2> compiled_;
};

using Groups = std::array<Text, kMaxGroup + 1>;

bool Search(const RE2& regex, Text text, size_t from, int last_group, Groups& groups) {
  return regex.Match(text, from, text.size(), RE2::UNANCHORED, groups.data(), last_group + 1);
}

arrow::Result<ExprPtr> BindMatches(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  ARROW_ASSIGN_OR_RAISE(Regex regex, Regex::Bind(call, 2));
  const bool whole = call.name == "regexp_full_match";
  // Plain text is quicker to find, and the scan can do it without decoding.
  if (call.args.size() == 2 && IsLiteral(call.args[1]) && !IsNullLiteral(call.args[1]) &&
      TextOf(*call.args[1]).find_first_of("\\^$.|?*+()[]{}") == Text::npos) {
    return MakeCall(whole ? "=" : "contains", call.args);
  }
  return Rowwise(call, arrow::boolean(),
                 [regex, whole](Text text, Text pattern) mutable -> Outcome<bool> {
                   const RE2* compiled = regex.For(pattern);
                   if (compiled == nullptr) return kMalformed;
                   return compiled->Match(text, 0, text.size(),
                                          whole ? RE2::ANCHOR_BOTH : RE2::UNANCHORED, nullptr, 0);
                 });
}

arrow::Result<ExprPtr> BindReplace(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  ARROW_ASSIGN_OR_RAISE(Regex regex, Regex::Bind(call, 3));
  return Rowwise(
      call, arrow::utf8(),
      [regex](Text text, Text pattern, Text rewrite) mutable -> Outcome<std::string> {
        const RE2* compiled = regex.For(pattern);
        if (compiled == nullptr) return kMalformed;
        // The most that all the matches, or all the references to groups, could write.
        if (Int128{std::ssize(text) + 1} * std::ssize(rewrite) > 4 * format::kMaxDecodedBytes) {
          return Failure{"a result that could be too long"};
        }
        std::string result(text);
        regex.global() ? void(RE2::GlobalReplace(&result, *compiled, rewrite))
                       : void(RE2::Replace(&result, *compiled, rewrite));
        return result;
      });
}

/// Gives the call its group, which is 0 if it names none.
arrow::Result<Regex> BindWithGroup(Call& call) {
  if (call.args.size() == 2) call.args.push_back(MakeInteger(0));
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8(), arrow::utf8(), arrow::int32(), arrow::utf8()}));
  ARROW_RETURN_NOT_OK(ExpectConstant(call, 2, "group"));
  const auto group = Reader(call.args[2]->array).Get<int32_t>(0);
  if (group < 0 || group > kMaxGroup) return arrow::Status::Invalid(kNoGroup.problem);
  return Regex::Bind(call, 3);
}

arrow::Result<ExprPtr> BindExtract(Call& call) {
  ARROW_ASSIGN_OR_RAISE(Regex regex, BindWithGroup(call));
  return Rowwise(call, arrow::utf8(),
                 [regex](Text text, Text pattern, int32_t group) mutable -> Outcome<Text> {
                   const RE2* compiled = regex.For(pattern);
                   if (compiled == nullptr) return kMalformed;
                   Groups groups;
                   return Search(*compiled, text, 0, group, groups) ? groups[group] : Text();
                 });
}

/// A list for each row from `cut(regex, text, pieces)`, for a constant pattern.
template <typename Cut>
arrow::Result<ExprPtr> FinishCutting(Call& call, Regex regex, Cut cut) {
  ARROW_RETURN_NOT_OK(ExpectConstant(call, 1, "pattern"));
  const RE2* compiled = regex.For(TextOf(*call.args[1]));
  return Finish(call, arrow::list(arrow::utf8()), {.can_fail = false},
                [owner = std::move(regex), compiled, cut](const Arguments& args) {
                  const Reader texts(args.arrays[0]);
                  return SplitRows(args.rows, args.arrays[0],
                                   [&](int64_t row, std::vector<Text>& out) {
                                     cut(*compiled, texts.Get<Text>(row), out);
                                   });
                });
}

arrow::Result<ExprPtr> BindExtractAll(Call& call) {
  ARROW_ASSIGN_OR_RAISE(Regex regex, BindWithGroup(call));
  const auto group = Reader(call.args[2]->array).Get<int32_t>(0);
  return FinishCutting(
      call, std::move(regex), [group](const RE2& compiled, Text text, std::vector<Text>& out) {
        Groups groups;
        for (size_t from = 0; from <= text.size() && Search(compiled, text, from, group, groups);) {
          out.push_back(groups[group]);
          const size_t end = groups[0].data() + groups[0].size() - text.data();
          from = end == from ? NextCharacter(text, end) : end;
        }
      });
}

arrow::Result<ExprPtr> BindRegexSplit(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  ARROW_ASSIGN_OR_RAISE(Regex regex, Regex::Bind(call, 2));
  return FinishCutting(call, std::move(regex),
                       [](const RE2& compiled, Text text, std::vector<Text>& out) {
                         Groups groups;
                         while (!text.empty() && Search(compiled, text, 0, 0, groups)) {
                           size_t at = groups[0].data() - text.data();
                           if (at == 0 && groups[0].empty()) at = NextCharacter(text, 0);
                           if (at == text.size()) break;
                           out.push_back(text.substr(0, at));
                           text.remove_prefix(at + groups[0].size());
                         }
                         out.push_back(text);
                       });
}

constexpr Function kRegexFunctions[] = {
    {"regexp_extract", 2, 4, BindExtract},    {"regexp_extract_all", 2, 4, BindExtractAll},
    {"regexp_full_match", 2, 3, BindMatches}, {"regexp_matches", 2, 3, BindMatches},
    {"regexp_replace", 3, 4, BindReplace},    {"string_split_regex", 2, 3, BindRegexSplit},
};

}  // namespace

Functions RegexFunctions() { return kRegexFunctions; }

}  // namespace quire::expr
