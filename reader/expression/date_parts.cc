// Reading the parts of dates, times and intervals.

#include <algorithm>

#include "reader/expression/dates.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/time_text.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Text = std::string_view;

/// Centuries and millennia start with a year 1, and there is none numbered 0.
int64_t Ordinal(int64_t year, int64_t length) {
  return year > 0 ? (year - 1) / length + 1 : year / length - 1;
}

int64_t PartOfDay(DatePart part, int64_t days) {
  // An ISO week belongs to the year of its Thursday.
  const int64_t thursday = days - DaysSinceMonday(days) + 3;
  // clang-format off
  switch (part) {
    case DatePart::kMillennium: return Ordinal(ToCivil(days).year, 1000);
    case DatePart::kCentury: return Ordinal(ToCivil(days).year, 100);
    case DatePart::kDecade: return ToCivil(days).year / 10;
    case DatePart::kYear: return ToCivil(days).year;
    case DatePart::kQuarter: return (ToCivil(days).month + 2) / 3;
    case DatePart::kMonth: return ToCivil(days).month;
    case DatePart::kWeek: return DaysSinceNewYear(thursday) / 7 + 1;
    case DatePart::kDay: return ToCivil(days).day;
    case DatePart::kDayOfWeek: return DaysSinceMonday(days + 1);
    case DatePart::kIsoDayOfWeek: return DaysSinceMonday(days) + 1;
    case DatePart::kDayOfYear: return DaysSinceNewYear(days) + 1;
    case DatePart::kIsoYear: return ToCivil(thursday).year;
    // clang-format on
    default: {
      const int64_t year = ToCivil(thursday).year;
      return year * 100 + (year > 0 ? 1 : -1) * PartOfDay(DatePart::kWeek, days);
    }
  }
}

bool IsPartOfTime(DatePart part) {
  return part >= DatePart::kHour && part <= DatePart::kMicrosecond;
}

int64_t PartOfTime(DatePart part, int64_t micros) {
  // clang-format off
  switch (part) {
    case DatePart::kHour: return micros / kMicrosPerHour;
    case DatePart::kMinute: return micros % kMicrosPerHour / kMicrosPerMinute;
    case DatePart::kSecond: return micros % kMicrosPerMinute / kMicrosPerSecond;
    case DatePart::kMillisecond: return micros % kMicrosPerMinute / 1000;
    default: return micros % kMicrosPerMinute;
  }
  // clang-format on
}

int64_t PartOfInterval(DatePart part, Interval interval) {
  if (IsPartOfTime(part)) return PartOfTime(part, interval.micros());
  if (part == DatePart::kDay) return interval.days;
  if (part == DatePart::kMonth) return interval.months % 12;
  if (part == DatePart::kQuarter) return interval.months % 12 / 3 + 1;
  return interval.months / LengthOf(part).months;
}

double Seconds(int64_t micros) { return static_cast<double>(micros) / kMicrosPerSecond; }

/// A whole year has 365.25 days.
double IntervalSeconds(Interval interval) {
  const int64_t years = interval.months / 12;
  const int64_t days = years * 365 + interval.months % 12 * kDaysPerMonth + interval.days;
  return static_cast<double>(days * 86'400 + years * 21'600) + Seconds(interval.micros());
}

/// `call` has one argument.
arrow::Result<ExprPtr> BindPart(Call& call, DatePart part) {
  const Type::type id = IdOf(call.args[0]);
  if (id == Type::INTERVAL_MONTH_DAY_NANO) {
    if (part == DatePart::kEpoch) return Rowwise(call, arrow::float64(), IntervalSeconds);
    if (part > DatePart::kMicrosecond || part == DatePart::kWeek) return WrongTypes(call);
    return Rowwise(call, arrow::int64(), [part](Interval x) { return PartOfInterval(part, x); });
  }
  if (id == Type::TIME64) {
    if (!IsPartOfTime(part) && part != DatePart::kEpoch) return WrongTypes(call);
    ARROW_RETURN_NOT_OK(Expect(call, {arrow::time64(arrow::TimeUnit::MICRO)}));
  } else {
    ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 0));
  }
  if (part == DatePart::kEpoch) return Rowwise(call, arrow::float64(), Seconds, 0);
  if (IsPartOfTime(part)) {
    return Rowwise(call, arrow::int64(), [part, dated = id != Type::TIME64](int64_t micros) {
      return PartOfTime(part, dated ? FloorModulo(micros, kMicrosPerDay) : micros);
    });
  }
  const bool rises = part <= DatePart::kYear || part == DatePart::kIsoYear;
  // Neighbouring rows are often of one day.
  return Rowwise(
      call, arrow::int64(),
      [part, day = INT64_MIN, value = int64_t{0}](int64_t micros) mutable {
        if (DayOf(micros) != day) value = PartOfDay(part, day = DayOf(micros));
        return value;
      },
      rises ? 0 : -1);
}

arrow::Result<ExprPtr> BindNamedPart(Call& call) {
  return BindPart(call, *DatePartNamed(call.name));
}

/// Becomes the function of that part, so that both spellings are equal.
arrow::Result<ExprPtr> BindDatePart(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const DatePart part, ExpectDatePart(call));
  return MakeCall(NameOf(part), {call.args[1]});
}

arrow::Result<ExprPtr> BindEpochIn(Call& call) {
  const TypePtr type = SqlType(call.args[0]->type);
  if (call.name == "epoch_ms" && IsInteger(type)) {
    ARROW_RETURN_NOT_OK(Expect(call, {arrow::int64()}));
    return Rowwise(call, Timestamp(), [](int64_t millis) { return Narrow(Int128{millis} * 1000); });
  }
  if (call.name == "epoch_ns" && type->id() == Type::TIMESTAMP && NanosPerTick(*type) == 1) {
    return Rowwise(call, arrow::int64(), [](int64_t nanos) { return nanos; }, 0);
  }
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 0));
  const char unit = call.name[std::size("epoch")];
  return Rowwise(
      call, arrow::int64(),
      [unit](int64_t micros) {
        return Narrow(unit == 'm'   ? RoundDivide(micros, 1000)
                      : unit == 'u' ? micros
                                    : Int128{micros} * kNanosPerMicro);
      },
      0);
}

arrow::Result<ExprPtr> BindName(Call& call) {
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 0));
  return Rowwise(call, arrow::utf8(), [of_day = call.name == "dayname"](int64_t micros) {
    return of_day ? DayName(DayOf(micros)) : MonthName(ToCivil(DayOf(micros)).month);
  });
}

arrow::Result<ExprPtr> BindLastDay(Call& call) {
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 0));
  return Rowwise(
      call, arrow::date32(),
      [](int64_t micros) {
        return static_cast<int32_t>(MonthStart(MonthNumber(DayOf(micros)) + 1) - 1);
      },
      0);
}

/// The boundaries of `part` that lie between two times; but whole weeks.
Outcome<int64_t> Difference(DatePart part, int64_t from, int64_t to) {
  const Interval length = LengthOf(part);
  const auto count = [&](int64_t micros) -> Int128 {
    if (part <= DatePart::kYear) return ToCivil(DayOf(micros)).year / (length.months / 12);
    if (length.months > 0) return FloorDivide<int64_t>(MonthNumber(DayOf(micros)), length.months);
    return length.days > 0 ? DayOf(micros) : FloorDivide(micros, length.micros());
  };
  return Narrow((count(to) - count(from)) / std::max(length.days, 1));
}

arrow::Result<ExprPtr> BindDateDiff(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const DatePart part, ExpectUnit(call));
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 1));
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 2));
  return Rowwise(call, arrow::int64(),
                 [part](Text, int64_t from, int64_t to) { return Difference(part, from, to); });
}

arrow::Result<ExprPtr> BindStrftime(Call& call) {
  if (IdOf(call.args[0]) == Type::STRING && IdOf(call.args[1]) != Type::STRING) {
    std::swap(call.args[0], call.args[1]);
  }
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 0));
  ARROW_RETURN_NOT_OK(Expect(call, {nullptr, arrow::utf8()}));
  ARROW_RETURN_NOT_OK(ExpectConstant(call, 1, "format"));
  if (!FormatWithPattern(0, TextOf(*call.args[1]))) {
    return arrow::Status::NotImplemented("a specifier in this format");
  }
  return Rowwise(call, arrow::utf8(), FormatWithPattern);
}

constexpr Function kDatePartFunctions[] = {
    {"century", 1, 1, BindNamedPart},     {"date_diff", 3, 3, BindDateDiff},
    {"date_part", 2, 2, BindDatePart},    {"day", 1, 1, BindNamedPart},
    {"dayname", 1, 1, BindName},          {"dayofweek", 1, 1, BindNamedPart},
    {"dayofyear", 1, 1, BindNamedPart},   {"decade", 1, 1, BindNamedPart},
    {"epoch", 1, 1, BindNamedPart},       {"epoch_ms", 1, 1, BindEpochIn},
    {"epoch_ns", 1, 1, BindEpochIn},      {"epoch_us", 1, 1, BindEpochIn},
    {"hour", 1, 1, BindNamedPart},        {"isodow", 1, 1, BindNamedPart},
    {"isoyear", 1, 1, BindNamedPart},     {"last_day", 1, 1, BindLastDay},
    {"microsecond", 1, 1, BindNamedPart}, {"millennium", 1, 1, BindNamedPart},
    {"millisecond", 1, 1, BindNamedPart}, {"minute", 1, 1, BindNamedPart},
    {"month", 1, 1, BindNamedPart},       {"monthname", 1, 1, BindName},
    {"quarter", 1, 1, BindNamedPart},     {"second", 1, 1, BindNamedPart},
    {"strftime", 2, 2, BindStrftime},     {"week", 1, 1, BindNamedPart},
    {"year", 1, 1, BindNamedPart},        {"yearweek", 1, 1, BindNamedPart},
};

}  // namespace

Functions DatePartFunctions() { return kDatePartFunctions; }

}  // namespace quire::expr
