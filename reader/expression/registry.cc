#include "reader/expression/registry.h"

#include <unordered_map>

namespace quire::expr {
namespace {

/// Another name, and the function that it stands for.
constexpr std::string_view kAliases[][2] = {
    {"**", "pow"},
    {"^", "pow"},
    {"power", "pow"},
    {"mod", "%"},
    {"ceiling", "ceil"},
    {"if", "case"},
    {"ifnull", "coalesce"},
    {"lcase", "lower"},
    {"ucase", "upper"},
    {"len", "length"},
    {"char_length", "length"},
    {"character_length", "length"},
    {"array_length", "length"},
    {"substr", "substring"},
    {"instr", "strpos"},
    {"position", "strpos"},
    {"ord", "unicode"},
    {"^@", "starts_with"},
    {"prefix", "starts_with"},
    {"suffix", "ends_with"},
    {"like_escape", "~~"},
    {"not_like_escape", "!~~"},
    {"ilike_escape", "~~*"},
    {"not_ilike_escape", "!~~*"},
    {"split", "string_split"},
    {"str_split", "string_split"},
    {"string_to_array", "string_split"},
    {"regexp_split_to_array", "string_split_regex"},
    {"datepart", "date_part"},
    {"datetrunc", "date_trunc"},
    {"datediff", "date_diff"},
    {"date_add", "+"},
    {"dayofmonth", "day"},
    {"weekday", "dayofweek"},
    {"weekofyear", "week"},
    {"list_extract", "[]"},
    {"list_element", "[]"},
    {"array_extract", "[]"},
    {"struct_extract", "[]"},
    {"map_extract_value", "[]"},
    {"list_slice", "[:]"},
    {"array_slice", "[:]"},
    {"list_pack", "list_value"},
    {"list_has", "list_contains"},
    {"array_contains", "list_contains"},
    {"array_has", "list_contains"},
    {"list_indexof", "list_position"},
    {"array_position", "list_position"},
    {"list_cat", "list_concat"},
    {"array_concat", "list_concat"},
    {"array_filter", "list_filter"},
    {"list_apply", "list_transform"},
    {"array_transform", "list_transform"},
};

const auto& Registry() {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const Function*> by_name;
    for (const Functions table : {
             ArithmeticFunctions(),
             ComparisonFunctions(),
             ConditionalFunctions(),
             DateFunctions(),
             DatePartFunctions(),
             RegexFunctions(),
             ListFunctions(),
             MatchFunctions(),
             MathFunctions(),
             PatternFunctions(),
             StringFunctions(),
         }) {
      for (const Function& function : table) by_name[function.name] = &function;
    }
    for (const auto& [alias, name] : kAliases) by_name[alias] = by_name[name];
    return by_name;
  }();
  return kByName;
}

}  // namespace

const Function* FindFunction(std::string_view name) {
  const auto found = Registry().find(name);
  return found == Registry().end() ? nullptr : found->second;
}

std::vector<std::string_view> FunctionNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, function] : Registry()) names.push_back(name);
  return names;
}

}  // namespace quire::expr
