// Making, moving and rounding dates, times and intervals.

#include "reader/expression/dates.h"

#include <algorithm>
#include <cmath>

#include "reader/expression/lexer.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/time_text.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Text = std::string_view;
using Micros = Outcome<int64_t>;

constexpr Type::type kInterval = Type::INTERVAL_MONTH_DAY_NANO;
/// Monday 3 January 2000, from which DuckDB counts buckets; those of months count from its month.
constexpr int64_t kBucketOrigin = 10'959 * kMicrosPerDay;

const TypePtr& IntervalType() {
  static const TypePtr kType = arrow::month_day_nano_interval();
  return kType;
}

TypePtr Time() { return arrow::time64(arrow::TimeUnit::MICRO); }

Outcome<Interval> Checked(Int128 months, Int128 days, Int128 nanos) {
  const std::optional<Interval> interval = MakeInterval(months, days, nanos);
  if (!interval) return kOverflow;
  return *interval;
}

Micros RoundMicros(double micros) {
  if (!(std::abs(micros) < 0x1p63)) return kOverflow;
  return static_cast<int64_t>(std::rint(micros));
}

/// PostgreSQL's rule: fractions of months become days, and those of days time.
Outcome<Interval> Scaled(double months, double days, double micros) {
  if (!(std::abs(months) < 0x1p31 && std::abs(days) < 0x1p31)) return kOverflow;
  const auto to_millionths = [](double x) { return std::rint(x * 1e6) / 1e6; };
  const double more_days = to_millionths((months - std::trunc(months)) * kDaysPerMonth);
  const double seconds =
      to_millionths((days - std::trunc(days) + more_days - std::trunc(more_days)) * 86'400);
  const double carried = std::trunc(seconds / 86'400);
  const Micros time = RoundMicros(micros + (seconds - carried * 86'400) * 1e6);
  if (time.problem != nullptr) return kOverflow;
  return Checked(static_cast<int64_t>(months),
                 static_cast<int64_t>(std::trunc(days) + std::trunc(more_days) + carried),
                 Int128{time.value} * kNanosPerMicro);
}

arrow::Result<ExprPtr> BindScaleInterval(Call& call) {
  const bool divide = call.name == "/";
  if (IdOf(call.args[0]) != kInterval) std::swap(call.args[0], call.args[1]);
  if (!divide && IsInteger(SqlType(call.args[1]->type))) {
    ARROW_RETURN_NOT_OK(Expect(call, {IntervalType(), arrow::int64()}));
    return Rowwise(call, IntervalType(), [](Interval x, Int128 by) {
      return Checked(x.months * by, x.days * by, x.nanos * by);
    });
  }
  ARROW_RETURN_NOT_OK(Expect(call, {IntervalType(), arrow::float64()}));
  return Rowwise(call, IntervalType(), [divide](Interval x, double by) -> Outcome<Interval> {
    if (divide && by == 0) return std::nullopt;
    if (divide) by = 1 / by;
    return Scaled(x.months * by, x.days * by, static_cast<double>(x.micros()) * by);
  });
}

/// The second argument is an interval, or can be one.
arrow::Result<ExprPtr> BindAddInterval(Call& call, int sign) {
  ARROW_RETURN_NOT_OK(Expect(call, {nullptr, IntervalType()}));
  if (IdOf(call.args[0]) == kInterval) {
    return Rowwise(call, IntervalType(), [sign = Int128{sign}](Interval a, Interval b) {
      return Checked(a.months + sign * b.months, a.days + sign * b.days, a.nanos + sign * b.nanos);
    });
  }
  if (IdOf(call.args[0]) == Type::TIME64) {
    ARROW_RETURN_NOT_OK(Expect(call, {Time(), nullptr}));
    return Rowwise(call, Time(), [sign](int64_t micros, Interval by) {
      return FloorModulo(micros % kMicrosPerDay + sign * by.micros(), kMicrosPerDay);
    });
  }
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 0));
  // A month after 30 January is later in the day than one after the start of the 31st.
  const bool rises = IsLiteral(call.args[1]) && !IsNullLiteral(call.args[1]) &&
                     Reader(call.args[1]->array).Get<Interval>(0).months == 0;
  return Rowwise(
      call, SqlType(call.args[0]->type),
      [sign](int64_t micros, Interval by) { return Narrow(AddInterval(micros, by, sign)); },
      rises ? 0 : -1);
}

arrow::Result<ExprPtr> BindSubtractTimes(Call& call) {
  if (IdOf(call.args[0]) == Type::DATE32 && IdOf(call.args[1]) == Type::DATE32) {
    return Rowwise(call, arrow::int64(), [](int32_t a, int32_t b) { return int64_t{a} - b; });
  }
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 0));
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 1));
  return Rowwise(call, IntervalType(), [](int64_t a, int64_t b) -> Outcome<Interval> {
    int64_t micros = 0;
    if (__builtin_sub_overflow(a, b, &micros)) return kOverflow;
    return Interval{0, static_cast<int32_t>(micros / kMicrosPerDay),
                    micros % kMicrosPerDay * kNanosPerMicro};
  });
}

/// Finds the start of a value's bucket, and remembers it for the rows that follow.
class Buckets {
 public:
  /// `width` is months, or else days and time. Only the month of `origin` counts for months.
  Buckets(Interval width, int64_t origin)
      : months_(width.months),
        micros_(width.days * kMicrosPerDay + width.micros()),
        phase_(months_ > 0 ? MonthNumber(DayOf(origin)) : FloorModulo(origin, micros_)) {}

  Micros Start(int64_t micros) {
    if (micros >= start_ && micros < end_) return start_;
    Int128 start = 0;
    Int128 end = 0;
    if (months_ > 0) {
      const int64_t month = MonthNumber(DayOf(micros));
      const int64_t first = month - FloorModulo(month - phase_, months_);
      start = Int128{MonthStart(first)} * kMicrosPerDay;
      end = Int128{MonthStart(first + months_)} * kMicrosPerDay;
    } else {
      const int64_t into = FloorModulo(micros, micros_) - phase_;
      start = Int128{micros} - (into < 0 ? into + micros_ : into);
      end = start + micros_;
    }
    if (start < INT64_MIN) return kOverflow;
    end_ = static_cast<int64_t>(std::min<Int128>(end, INT64_MAX));
    return start_ = static_cast<int64_t>(start);
  }

 private:
  int64_t months_;
  int64_t micros_;
  int64_t phase_;
  int64_t start_ = 0;
  int64_t end_ = 0;
};

/// The second argument is the time, and the first has become `buckets`.
arrow::Result<ExprPtr> FinishBuckets(Call& call, Buckets buckets) {
  return Finish(
      call, SqlType(call.args[1]->type), {.rises_with = 1}, [buckets](const Arguments& args) {
        return ForEachRow({args.rows, {args.arrays[1]}, args.call}, args.call->type,
                          [own = buckets](int64_t micros) mutable { return own.Start(micros); });
      });
}

arrow::Result<ExprPtr> BindDateTrunc(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const DatePart asked, ExpectDatePart(call));
  ARROW_ASSIGN_OR_RAISE(const DatePart unit, ExpectUnit(call));
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 1));
  if (unit >= DatePart::kYear && asked != DatePart::kIsoYear) {
    return FinishBuckets(call, Buckets(LengthOf(unit), kBucketOrigin));
  }
  const auto truncate = [asked, years = LengthOf(unit).months / 12](Text, int64_t micros) {
    const int64_t today = DayOf(micros);
    int64_t days = ToDays({ToCivil(today).year / years * years, 1, 1});
    if (asked == DatePart::kIsoYear) {
      const int64_t thursday = today - DaysSinceMonday(today) + 3;
      days = thursday - 3 - DaysSinceNewYear(thursday) / 7 * 7;
    }
    return Narrow(Int128{days} * kMicrosPerDay);
  };
  return Rowwise(call, SqlType(call.args[1]->type), truncate, 1);
}

arrow::Result<ExprPtr> BindTimeBucket(Call& call) {
  if (IdOf(call.args[1]) == Type::DATE32) {
    ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 1));
    ARROW_ASSIGN_OR_RAISE(ExprPtr start, BindTimeBucket(call));
    return MakeCast(std::move(start), arrow::date32());
  }
  if (call.args.size() == 3 && IdOf(call.args[2]) == kInterval) {
    ARROW_ASSIGN_OR_RAISE(ExprPtr time, MakeCall("-", {call.args[1], call.args[2]}));
    ARROW_ASSIGN_OR_RAISE(time, MakeCall(call.name, {call.args[0], time}));
    return MakeCall("+", {time, call.args[2]});
  }
  ARROW_RETURN_NOT_OK(Expect(call, {IntervalType(), nullptr}));
  ARROW_RETURN_NOT_OK(ExpectConstant(call, 0, "width"));
  ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 1));
  int64_t origin = kBucketOrigin;
  if (call.args.size() == 3) {
    ARROW_RETURN_NOT_OK(ExpectTimestamp(call, 2));
    ARROW_RETURN_NOT_OK(ExpectConstant(call, 2, "origin"));
    origin = Reader(call.args[2]->array).Get<int64_t>(0);
  }
  const auto width = Reader(call.args[0]->array).Get<Interval>(0);
  const Int128 micros = Int128{width.days} * kMicrosPerDay + width.micros();
  const bool valid = width.months == 0 ? micros > 0 && micros < INT64_MAX / 2
                                       : width.months > 0 && width.days == 0 && width.nanos == 0;
  if (!valid) {
    return arrow::Status::Invalid(
        "the width of a bucket must be positive, and either months or else days and time");
  }
  return FinishBuckets(call, Buckets(width, origin));
}

/// `to_days` and the like.
arrow::Result<ExprPtr> BindToInterval(Call& call) {
  const Interval unit = LengthOf(*DatePartNamed(call.name.substr(std::size("to"))));
  if (IsOneOf(call.name, " to_seconds to_milliseconds ")) {
    ARROW_RETURN_NOT_OK(Expect(call, {arrow::float64()}));
    return Rowwise(call, IntervalType(), [unit](double count) -> Outcome<Interval> {
      const Micros micros = RoundMicros(count * static_cast<double>(unit.micros()));
      if (micros.problem != nullptr) return kOverflow;
      return Checked(0, 0, Int128{micros.value} * kNanosPerMicro);
    });
  }
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::int64()}));
  return Rowwise(call, IntervalType(), [unit](Int128 count) {
    return Checked(count * unit.months, count * unit.days, count * unit.nanos);
  });
}

arrow::Result<ExprPtr> BindToTimestamp(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::float64()}));
  return Rowwise(call, TimestampTz(), [](double seconds) { return RoundMicros(seconds * 1e6); });
}

Outcome<int32_t> MakeDate(int32_t year, int32_t month, int32_t day) {
  constexpr Failure kNoDate{"no such date"};
  if (month < 1 || month > 12 || day < 1 || day > DaysInMonth(year, month)) return kNoDate;
  const int64_t days = ToDays({year, month, day});
  if (days != static_cast<int32_t>(days)) return kNoDate;
  return static_cast<int32_t>(days);
}

Micros MakeTime(int32_t hour, int32_t minute, double second) {
  constexpr Failure kNoTime{"no such time"};
  if (hour < 0 || hour > 24 || minute < 0 || minute > 59 || !(second >= 0 && second < 61)) {
    return kNoTime;
  }
  const int64_t micros =
      hour * kMicrosPerHour + minute * kMicrosPerMinute + std::llround(second * 1e6);
  return micros > kMicrosPerDay ? Micros(kNoTime) : micros;
}

arrow::Result<ExprPtr> BindMakeDate(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::int32()}));
  return Rowwise(call, arrow::date32(), MakeDate);
}

arrow::Result<ExprPtr> BindMakeTime(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::int32(), arrow::int32(), arrow::float64()}));
  return Rowwise(call, Time(), MakeTime);
}

arrow::Result<ExprPtr> BindMakeTimestamp(Call& call) {
  const std::vector<ExprPtr>& args = call.args;
  if (args.size() == 6) {
    ARROW_ASSIGN_OR_RAISE(ExprPtr date, MakeCall("make_date", {args.begin(), args.begin() + 3}));
    ARROW_ASSIGN_OR_RAISE(ExprPtr time, MakeCall("make_time", {args.begin() + 3, args.end()}));
    return MakeCall("+", {std::move(date), std::move(time)});
  }
  if (args.size() != 1) return WrongTypes(call);
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::int64()}));
  return Rowwise(call, Timestamp(), [](int64_t micros) { return micros; }, 0);
}

arrow::Result<ExprPtr> BindStrptime(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8()}));
  ARROW_RETURN_NOT_OK(ExpectConstant(call, 1, "format"));
  const Text format = TextOf(*call.args[1]);
  if (!CanParseWithPattern(format))
    return arrow::Status::NotImplemented("a specifier in this format");
  return Rowwise(call, format.find("%z") == Text::npos ? Timestamp() : TimestampTz(),
                 [or_null = call.name == "try_strptime"](Text text, Text pattern) -> Micros {
                   if (const auto micros = ParseWithPattern(text, pattern)) return *micros;
                   return or_null ? Micros(std::nullopt) : Failure{"text that does not fit"};
                 });
}

constexpr Function kDateFunctions[] = {
    {"date_trunc", 2, 2, BindDateTrunc},       {"make_date", 3, 3, BindMakeDate},
    {"make_time", 3, 3, BindMakeTime},         {"make_timestamp", 1, 6, BindMakeTimestamp},
    {"strptime", 2, 2, BindStrptime},          {"time_bucket", 2, 3, BindTimeBucket},
    {"to_days", 1, 1, BindToInterval},         {"to_hours", 1, 1, BindToInterval},
    {"to_microseconds", 1, 1, BindToInterval}, {"to_milliseconds", 1, 1, BindToInterval},
    {"to_minutes", 1, 1, BindToInterval},      {"to_months", 1, 1, BindToInterval},
    {"to_quarters", 1, 1, BindToInterval},     {"to_seconds", 1, 1, BindToInterval},
    {"to_timestamp", 1, 1, BindToTimestamp},   {"to_weeks", 1, 1, BindToInterval},
    {"to_years", 1, 1, BindToInterval},        {"try_strptime", 2, 2, BindStrptime},
};

}  // namespace

arrow::Status ExpectTimestamp(Call& call, size_t index) {
  const TypePtr type = IsZoned(SqlType(call.args[index]->type)) ? TimestampTz() : Timestamp();
  const ExprPtr& arg = call.args[index];
  const Type::type id = IdOf(arg);
  const bool spelt = id == Type::STRING && arg->adaptable;
  if (!spelt && id != Type::NA && id != Type::DATE32 && id != Type::TIMESTAMP)
    return WrongTypes(call);
  return MakeCast(arg, type).Value(&call.args[index]);
}

arrow::Result<DatePart> ExpectDatePart(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::utf8(), nullptr}));
  ARROW_RETURN_NOT_OK(ExpectConstant(call, 0, "part"));
  if (const auto part = DatePartNamed(TextOf(*call.args[0]))) return *part;
  return arrow::Status::NotImplemented("the date part ", ToString(*call.args[0]));
}

arrow::Result<DatePart> ExpectUnit(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const DatePart part, ExpectDatePart(call));
  if (part <= DatePart::kMicrosecond) return part;
  if (part == DatePart::kEpoch) return DatePart::kSecond;
  if (part == DatePart::kYearWeek) return DatePart::kWeek;
  if (part != DatePart::kIsoYear) return DatePart::kDay;
  if (call.name == "date_trunc") return DatePart::kYear;
  return arrow::Status::NotImplemented("differences in ISO years");
}

arrow::Result<ExprPtr> BindTimeArithmetic(Call& call) {
  if (call.args.size() == 1) {
    if (call.name != "-" || IdOf(call.args[0]) != kInterval) return WrongTypes(call);
    return MakeCall("*", {call.args[0], MakeInteger(-1)});
  }
  if (call.name == "*" || call.name == "/") return BindScaleInterval(call);
  const int sign = call.name == "+" ? 1 : -1;
  const auto rank = [](const ExprPtr& arg) {
    constexpr Type::type kOrder[] = {Type::TIMESTAMP, Type::DATE32, Type::TIME64, kInterval};
    return std::ranges::find(kOrder, IdOf(arg)) - kOrder;
  };
  if (sign > 0 && rank(call.args[1]) < rank(call.args[0])) std::swap(call.args[0], call.args[1]);
  const Type::type left = IdOf(call.args[0]);
  const Type::type right = IdOf(call.args[1]);
  if (left == Type::DATE32 && (IsInteger(SqlType(call.args[1]->type)) || right == Type::NA)) {
    ARROW_RETURN_NOT_OK(Expect(call, {nullptr, arrow::int32()}));
    return Rowwise(
        call, arrow::date32(),
        [sign](int32_t date, int32_t days) -> Outcome<int32_t> {
          const int64_t moved = date + int64_t{sign} * days;
          if (moved != static_cast<int32_t>(moved)) return kOverflow;
          return static_cast<int32_t>(moved);
        },
        0);
  }
  if (left == Type::DATE32 && right == Type::TIME64 && sign > 0) {
    ARROW_RETURN_NOT_OK(Expect(call, {nullptr, Time()}));
    return Rowwise(call, Timestamp(),
                   [](Int128 days, int64_t time) { return Narrow(days * kMicrosPerDay + time); });
  }
  if (sign < 0 && (right == Type::DATE32 || right == Type::TIMESTAMP))
    return BindSubtractTimes(call);
  return BindAddInterval(call, sign);
}

Functions DateFunctions() { return kDateFunctions; }

}  // namespace quire::expr
