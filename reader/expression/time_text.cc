#include "reader/expression/time_text.h"

#include <cstdlib>

#include <fmt/format.h>

#include "reader/expression/lexer.h"
#include "reader/expression/syntax.h"

namespace quire::expr {
namespace {

constexpr int64_t kNanosPerMinute = 60 * kNanosPerSecond;
constexpr int64_t kNanosPerHour = 60 * kNanosPerMinute;

/// Reads text from the left. A failure is remembered, and later results are then meaningless.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(TrimSpaces(text)) {}

  bool more() const { return ok_ && !text_.empty(); }
  bool finished() const { return ok_ && text_.empty(); }
  char Peek() const { return text_.empty() ? '\0' : text_[0]; }
  void Require(bool condition) { ok_ = ok_ && condition; }
  void SkipSpaces() { text_ = TrimSpaces(text_); }

  bool Accept(std::string_view word) {
    if (!SameName(text_.substr(0, word.size()), word)) return false;
    text_.remove_prefix(word.size());
    return true;
  }

  int64_t Number(int min_digits, int max_digits, int64_t most = INT64_MAX) {
    int64_t value = 0;
    int digits = 0;
    for (; digits < max_digits && IsDigit(Peek()); ++digits) value = value * 10 + Digit();
    Require(digits >= min_digits && value <= most);
    return value;
  }

  /// Billionths, if a point comes next.
  int64_t Fraction() {
    if (!Accept(".")) return 0;
    int64_t value = 0;
    for (int64_t worth = kNanosPerSecond / 10; IsDigit(Peek()); worth /= 10)
      value += worth * Digit();
    return value;
  }

  std::string_view Letters() {
    size_t size = 0;
    while (size < text_.size() && IsLetter(text_[size])) ++size;
    const std::string_view word = text_.substr(0, size);
    text_.remove_prefix(size);
    return word;
  }

  /// `MM[:SS[.fraction]]` in nanoseconds.
  int64_t MinutesAndSeconds() {
    const int64_t nanos = Number(1, 2, 59) * kNanosPerMinute;
    if (!Accept(":")) return nanos;
    const int64_t seconds = Number(1, 2, 59);
    return nanos + seconds * kNanosPerSecond + Fraction();
  }

  int64_t TimeOfDay() {
    const int64_t hours = Number(1, 2);
    Require(Accept(":"));
    const int64_t nanos = hours * kNanosPerHour + MinutesAndSeconds();
    Require(nanos <= kNanosPerDay);
    return nanos;
  }

  /// In seconds; 0 if there is none.
  int64_t Offset() {
    if (Accept("z") || Accept(" utc")) return 0;
    const bool west = Accept("-");
    if (!west && !Accept("+")) return 0;
    int64_t seconds = Number(2, 2) * 3600;
    if (Accept(":") || IsDigit(Peek())) seconds += Number(2, 2) * 60;
    if (Accept(":")) seconds += Number(2, 2);
    return west ? -seconds : seconds;
  }

  int64_t Days(int64_t year, int64_t month, int64_t day) {
    Require(month >= 1 && month <= 12 && day >= 1 &&
            day <= DaysInMonth(year, static_cast<int>(month)));
    return ok_ ? ToDays({year, static_cast<int>(month), static_cast<int>(day)}) : 0;
  }

 private:
  int Digit() {
    const int digit = text_[0] - '0';
    text_.remove_prefix(1);
    return digit;
  }

  std::string_view text_;
  bool ok_ = true;
};

/// The parts of an interval being read, in billionths.
struct IntervalSum {
  Int128 months = 0;
  Int128 days = 0;
  Int128 nanos = 0;

  /// A fraction of a month or a week goes on to days, and one of a day or a week to the time.
  void Add(Int128 billionths, DatePart unit) {
    const Interval length = LengthOf(unit);
    const Int128 all_months = billionths * length.months;
    Int128 all_days = billionths * length.days;
    if (unit == DatePart::kMonth || unit == DatePart::kQuarter) {
      all_days = all_months % kNanosPerSecond * kDaysPerMonth;
    }
    months += all_months / kNanosPerSecond;
    days += all_days / kNanosPerSecond;
    const Int128 time = billionths / kNanosPerSecond * length.nanos +
                        billionths % kNanosPerSecond * length.nanos / kNanosPerSecond +
                        (length.days != 0 ? all_days % kNanosPerSecond * 86'400 : 0);
    nanos += time / kNanosPerMicro * kNanosPerMicro;
  }
};

/// The fields that `strptime` has read.
struct Fields {
  int64_t year = 1900;
  int64_t month = 1;
  int64_t day = 1;
  int64_t hour = 0;
  int64_t micros = 0;
};

void ReadField(Cursor& in, char specifier, Fields& fields) {
  switch (specifier) {
    case 'Y':
      fields.year = in.Number(1, 4);
      return;
    case 'y':
      fields.year = 1969 + (in.Number(1, 2) + 31) % 100;
      return;
    case 'm':
      fields.month = in.Number(1, 2);
      return;
    case 'b':
    case 'B':
      for (fields.month = 12; fields.month > 0; --fields.month) {
        const std::string_view name = MonthName(static_cast<int>(fields.month));
        if (in.Accept(specifier == 'b' ? name.substr(0, 3) : name)) return;
      }
      return;
    case 'a':
    case 'A':
      return in.Require(!in.Letters().empty());
    case 'd':
      fields.day = in.Number(1, 2);
      return;
    case 'H':
    case 'I':
      fields.hour = in.Number(1, 2, specifier == 'H' ? 23 : 12);
      return;
    case 'p':
      fields.hour %= 12;
      if (in.Accept("am")) return;
      fields.hour += 12;
      return in.Require(in.Accept("pm"));
    case 'M':
    case 'S':
      fields.micros += in.Number(1, 2, 59) * (specifier == 'M' ? 60 : 1) * kMicrosPerSecond;
      return;
    case 'f':
    case 'g':
      for (int64_t worth = 100'000; worth >= (specifier == 'f' ? 1 : 1000); worth /= 10) {
        fields.micros += in.Number(worth == 100'000 ? 1 : 0, 1) * worth;
      }
      return;
    case 'z':
      fields.micros -= in.Offset() * kMicrosPerSecond;
      return;
    default:
      return in.Require(specifier == '%' && in.Accept("%"));
  }
}

std::optional<std::string> FormatField(int64_t micros, char specifier, bool padded) {
  const int64_t days = DayOf(micros);
  const int64_t time = FloorModulo(micros, kMicrosPerDay);
  const CivilDate date = ToCivil(days);
  const int64_t thursday = days - DaysSinceMonday(days) + 3;
  const auto number = [&](int64_t value, int digits) {
    return fmt::format("{:0{}}", value, padded && value >= 0 ? digits : 1);
  };
  // clang-format off
  switch (specifier) {
    case 'Y': return number(date.year, 4);
    case 'y': return number(std::abs(date.year) % 100, 2);
    case 'G': return number(ToCivil(thursday).year, 4);
    case 'm': return number(date.month, 2);
    case 'B': return std::string(MonthName(date.month));
    case 'b': case 'h': return std::string(MonthName(date.month).substr(0, 3));
    case 'V': return number(DaysSinceNewYear(thursday) / 7 + 1, 2);
    case 'U': return number((DaysSinceNewYear(days) + 7 - DaysSinceMonday(days + 1)) / 7, 2);
    case 'W': return number((DaysSinceNewYear(days) + 7 - DaysSinceMonday(days)) / 7, 2);
    case 'd': return number(date.day, 2);
    case 'j': return number(DaysSinceNewYear(days) + 1, 3);
    case 'A': return std::string(DayName(days));
    case 'a': return std::string(DayName(days).substr(0, 3));
    case 'w': return number(DaysSinceMonday(days + 1), 1);
    case 'u': return number(DaysSinceMonday(days) + 1, 1);
    case 'H': return number(time / kMicrosPerHour, 2);
    case 'I': return number((time / kMicrosPerHour + 11) % 12 + 1, 2);
    case 'p': return time < 12 * kMicrosPerHour ? "AM" : "PM";
    case 'M': return number(time / kMicrosPerMinute % 60, 2);
    case 'S': return number(time / kMicrosPerSecond % 60, 2);
    case 'g': return number(time % kMicrosPerSecond / 1000, 3);
    case 'f': return number(time % kMicrosPerSecond, 6);
    case 'z': return "+00";
    case 'c': return FormatWithPattern(micros, "%x %X");
    case 'x': return FormatWithPattern(micros, "%Y-%m-%d");
    case 'X': case 'T': return FormatWithPattern(micros, "%H:%M:%S");
    case '%': return "%";
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace

std::optional<DateTime> ParseDateTime(std::string_view text) {
  Cursor in(text);
  const int64_t sign = in.Accept("-") ? -1 : 1;
  int64_t year = sign * in.Number(2, 7);
  const std::string separator(1, in.Peek());
  in.Require((IsOneOf(separator, " - / \\ ") || separator == " ") && in.Accept(separator));
  const int64_t month = in.Number(1, 2);
  in.Require(in.Accept(separator));
  const int64_t day = in.Number(1, 2);
  if (in.Accept(" (bc)")) year = 1 - year;
  DateTime value{in.Days(year, month, day)};
  if (in.Accept("t") || in.Accept(" ")) {
    in.SkipSpaces();
    value.nanos = in.TimeOfDay();
    value.offset_seconds = in.Offset();
  }
  if (!in.finished()) return std::nullopt;
  return value;
}

std::optional<int64_t> ParseTime(std::string_view text) {
  Cursor in(text);
  const int64_t nanos = in.TimeOfDay();
  in.Offset();
  if (in.finished()) return nanos;
  const std::optional<DateTime> dated = ParseDateTime(text);
  if (!dated) return std::nullopt;
  return dated->nanos;
}

std::optional<Interval> ParseInterval(std::string_view text) {
  Cursor in(text);
  IntervalSum sum;
  in.Accept("@");
  do {
    in.SkipSpaces();
    const int sign = in.Accept("-") ? -1 : 1;
    const Int128 count = in.Number(1, 18);
    if (in.Accept(":")) {
      const int64_t rest = in.MinutesAndSeconds() / kNanosPerMicro * kNanosPerMicro;
      sum.nanos += sign * (count * kNanosPerHour + rest);
    } else {
      const Int128 billionths = sign * (count * kNanosPerSecond + in.Fraction());
      in.SkipSpaces();
      const std::optional<DatePart> unit = DatePartNamed(in.Letters());
      if (!unit || *unit > DatePart::kMicrosecond) return std::nullopt;
      sum.Add(billionths, *unit);
    }
    if (!MakeInterval(sum.months, sum.days, sum.nanos)) return std::nullopt;
    in.SkipSpaces();
  } while (in.more() && !IsLetter(in.Peek()));
  const int sign = in.Accept("ago") ? -1 : 1;
  if (!in.finished()) return std::nullopt;
  return MakeInterval(sign * sum.months, sign * sum.days, sign * sum.nanos);
}

std::string FormatDate(int64_t days) {
  const CivilDate date = ToCivil(days);
  return fmt::format("{:04}-{:02}-{:02}{}", date.year > 0 ? date.year : 1 - date.year, date.month,
                     date.day, date.year > 0 ? "" : " (BC)");
}

std::string FormatTime(uint64_t nanos) {
  const uint64_t seconds = nanos / kNanosPerSecond;
  std::string text = fmt::format("{:02}:{:02}:{:02}.{:09}", seconds / 3600, seconds / 60 % 60,
                                 seconds % 60, nanos % kNanosPerSecond);
  text.resize(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::string FormatInterval(const Interval& interval) {
  std::string text;
  const auto add = [&](int64_t count, std::string_view unit) {
    if (count != 0) text += fmt::format("{} {}{} ", count, unit, std::abs(count) == 1 ? "" : "s");
  };
  add(interval.months / 12, "year");
  add(interval.months % 12, "month");
  add(interval.days, "day");
  const auto nanos = static_cast<uint64_t>(interval.nanos);
  if (interval.nanos < 0) return text + "-" + FormatTime(-nanos);
  if (nanos != 0 || text.empty()) return text + FormatTime(nanos);
  text.pop_back();
  return text;
}

std::optional<std::string> FormatWithPattern(int64_t micros, std::string_view pattern) {
  std::string text;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      text += pattern[i];
      continue;
    }
    const bool padded = !pattern.substr(i).starts_with("%-");
    i += padded ? 1 : 2;
    const auto field = FormatField(micros, i < pattern.size() ? pattern[i] : '\0', padded);
    if (!field) return std::nullopt;
    text += *field;
  }
  return text;
}

bool CanParseWithPattern(std::string_view pattern) {
  for (size_t at = pattern.find('%'); at != std::string_view::npos;
       at = pattern.find('%', at + 1)) {
    at += pattern.substr(at).starts_with("%-") ? 2 : 1;
    if (pattern.find_first_of("YymbBaAdHIpMSfgz%", at) != at) return false;
  }
  return true;
}

std::optional<int64_t> ParseWithPattern(std::string_view text, std::string_view pattern) {
  Cursor in(text);
  Fields fields;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (IsSpace(pattern[i])) {
      in.SkipSpaces();
    } else if (pattern[i] != '%') {
      in.Require(in.Accept(pattern.substr(i, 1)));
    } else {
      i += pattern.substr(i).starts_with("%-") ? 2 : 1;
      ReadField(in, i < pattern.size() ? pattern[i] : '\0', fields);
    }
  }
  const int64_t days = in.Days(fields.year, fields.month, fields.day);
  if (!in.finished()) return std::nullopt;
  return days * kMicrosPerDay + fields.hour * kMicrosPerHour + fields.micros;
}

}  // namespace quire::expr
