#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/expression/function.h"

namespace quire::expr {

/// A LIKE pattern, taken apart.
class Pattern {
 public:
  /// Nothing if `escape` has more than one character, or `text` ends with it.
  static std::optional<Pattern> Parse(std::string_view text, std::string_view escape);
  /// `literal`, with or without a `%` on each side.
  static Pattern Around(std::string_view literal, bool open_start, bool open_end);

  bool Matches(std::string_view text) const;

  enum class Shape { kWhole, kPrefix, kSubstring, kOther };
  /// Any but `kOther` says all about the pattern together with `longest()`.
  Shape shape() const;
  /// What every match starts with.
  std::string_view prefix() const { return parts_[0].front().literal; }
  /// The longest text that every match contains.
  std::string_view longest() const;

 private:
  /// Text, and then as many characters as there were `_`.
  struct Piece {
    std::string literal;
    int64_t any_characters = 0;
  };
  /// What lies between two `%`, or one and an end. Never empty.
  using Part = std::vector<Piece>;

  /// Where a match of `part` at `at` ends, or npos.
  static size_t MatchAt(const Part& part, std::string_view text, size_t at);
  static size_t FindEnd(const Part& part, std::string_view text, size_t from);
  static bool EndsWith(const Part& part, std::string_view text, size_t from);

  std::vector<Part> parts_{{{}}};
};

/// Tests its first argument against a constant pattern.
class PatternKernel : public Kernel {
 public:
  explicit PatternKernel(Pattern pattern)
      : Kernel({.can_fail = false}), pattern_(std::move(pattern)) {}

  const Pattern& pattern() const { return pattern_; }
  arrow::Result<ArrayPtr> Run(const Arguments& args) const override;

 private:
  Pattern pattern_;
};

/// The bytes of all rows of an array of strings, which lie end to end.
std::string_view AllBytes(const ArrayPtr& strings);

/// Where `needle` first occurs from `from` on, or npos. Linear in both.
size_t Find(std::string_view text, std::string_view needle, size_t from = 0);

}  // namespace quire::expr
