#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tools/convert/input.h"
#include "tools/convert/text/calendar.h"
#include "tools/convert/text/numbers.h"

namespace quire::convert {

/// How the numbers and dates of a column are written.
struct Spelling {
  char decimal_mark = '.';
  /// Whether the values so far have shown that the other mark sets thousands apart.
  bool has_proven_groups = false;
  DateOrder date_order = DateOrder::kUnknown;
  /// Whether a float may be the nearest one to a number with more digits than it holds.
  bool may_round = true;
  /// Whether the type was chosen from a sample. A value is then refused unless the same type and
  /// spelling would have been chosen with it.
  bool is_guess = false;
  /// Whether dates and times got their type for being ISO 8601 and all of one form, as in JSON.
  bool is_uniform_iso = false;
};

/// Whether reading it as a number would lose what makes it a code: `007`, a telephone's
/// `+15550100`, an address such as `10.200.100.254`, or hex digits such as `12e345`.
bool IsCode(const Number& number);

/// What all the numbers of a column have in common.
class NumberProfile {
 public:
  void Add(const Number& number);
  void Merge(const NumberProfile& other);

  /// The plainest type that changes none of them: int64, uint64, double or a decimal. Null if
  /// there is none.
  TypePtr Type() const;
  /// Whether they are integers that all fit `type`, an integer type.
  bool FitInteger(const arrow::DataType& type) const;
  /// Whether a mark or a separator occurs, so that the choice of the decimal mark matters.
  bool has_marks() const { return has_marks_; }
  bool has_fractions() const { return scale_ > 0; }
  bool has_groups() const { return has_groups_; }
  /// Whether one such as `1.234,5` or `1.234.567` shows which mark sets thousands apart.
  bool has_proven_groups() const { return has_proven_groups_; }
  /// Failing that, the first one such as `1.234` whose separator may be a decimal mark, or empty.
  std::string DoubtfulGroups(char separator) const;

 private:
  void AddGroups(const Number& number);
  __int128 min_ = 0, max_ = 0;
  int64_t whole_digits_ = 0, scale_ = 0;
  bool are_integers_ = true, fit_double_ = true, are_finite_ = true;
  bool has_marks_ = false, has_groups_ = false, has_proven_groups_ = false;
  /// The digits of that first one, or 0.
  int32_t doubtful_ = 0;
};

HWY_INLINE void NumberProfile::Add(const Number& number) {
  has_marks_ |= number.has_mark || number.has_groups;
  if (number.has_groups) AddGroups(Number(number));
  are_finite_ &= number.is_finite;
  whole_digits_ = std::max(whole_digits_, number.digits - number.scale);
  scale_ = std::max(scale_, number.scale);
  if (fit_double_ && !FitsDouble(number)) fit_double_ = false;
  are_integers_ &= number.is_integer();
  if (!are_integers_ || number.digits > kMaxDecimalDigits) return;
  const __int128 value = number.signed_mantissa();
  if (value < min_) min_ = value;
  if (value > max_) max_ = value;
}

/// What all the dates and times of a column have in common.
class MomentProfile {
 public:
  void Add(const Moment& moment);
  void Merge(const MomentProfile& other);

  /// A date, a time or a timestamp, in microseconds unless that would lose digits. Null if no
  /// type holds them all.
  TypePtr Type() const;
  /// The one order in which all of them are dates, if there is only one.
  DateOrder ProvenOrder() const;
  /// Whether both orders give dates, and not the same ones.
  bool is_ambiguous() const { return Has(kOrderMatters) && !Has(kNotDayFirst | kNotMonthFirst); }
  bool has_short_years() const { return Has(kShortYear); }
  /// The coarsest that loses no digit.
  arrow::TimeUnit::type unit() const;
  /// Whether they are ISO 8601 and all of one form, so that a type hides no difference.
  bool are_uniform_iso() const;

 private:
  enum Trait : uint32_t {
    kDateAlone = 1 << 0,
    kTimeAlone = 1 << 1,
    kLocal = 1 << 2,
    kZoned = 1 << 3,
    kSubMicrosecond = 1 << 4,
    kBeyondNanoseconds = 1 << 5,
    kNotDayFirst = 1 << 6,
    kNotMonthFirst = 1 << 7,
    kOrderMatters = 1 << 8,
    kShortYear = 1 << 9,
    kNotIso = 1 << 10,
    kSubSecond = 1 << 11,
    kSubMillisecond = 1 << 12,
  };
  bool Has(uint32_t traits) const { return (traits_ & traits) != 0; }

  /// Those of any value.
  uint32_t traits_ = 0;
};

/// Which types hold every text of a column. Profiles of its parts merge into that of the whole.
struct ScalarProfile {
  enum Reading : uint8_t { kBool = 1, kPoint = 2, kComma = 4, kMoment = 8, kAny = 15 };

  void Add(std::string_view text) {
    ++count;
    if (readings != 0) Narrow(text);
  }
  void Merge(const ScalarProfile& other);
  bool Allows(Reading reading) const { return count > 0 && (readings & reading) != 0; }

  int64_t count = 0;
  /// Those under which every text so far is a value.
  uint8_t readings = kAny;
  /// With a decimal point and with a decimal comma. Plain integers are in both.
  NumberProfile point, comma;
  MomentProfile moments;
  /// For messages: the first text that has two readings.
  std::string doubtful;

 private:
  void Narrow(std::string_view text);
  void NarrowNumber(std::string_view text);
};

/// The type by which text is parsed for a column that a table has as `known`: that type, unless
/// the values need larger integers or finer times. Either profile may be null.
TypePtr KnownOrWider(const TypePtr& known, const NumberProfile* numbers,
                     const MomentProfile* moments);

/// Whether a column that held only `text` would get a type other than string.
bool LooksTyped(std::string_view text);

std::string_view TrimSpaces(std::string_view text);

}  // namespace quire::convert
