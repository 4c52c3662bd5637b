#include "reader/expression/calendar.h"

#include <algorithm>
#include <array>

#include "reader/expression/lexer.h"

namespace quire::expr {
namespace {

// The calendar repeats every 400 years. Years are counted from March here, so that the leap day
// comes last. std::chrono does the same, but only for years of 16 bits.
constexpr int64_t kDaysPerEra = 146'097;
constexpr int64_t kDaysBefore1970 = 719'468;

struct Unit {
  std::string_view names;
  Interval length;
};

// In the order of `DatePart`.
constexpr auto kUnits = std::to_array<Unit>({
    {" millennium millennia millenniums millenium mil mils ", {12'000}},
    {" century centuries cent c ", {1200}},
    {" decade decades dec decs ", {120}},
    {" year years yr yrs y ", {12}},
    {" quarter quarters ", {3}},
    {" month months mon mons ", {1}},
    {" week weeks w weekofyear ", {0, 7}},
    {" day days d dayofmonth ", {0, 1}},
    {" hour hours hr hrs h ", {0, 0, 3600 * kNanosPerSecond}},
    {" minute minutes min mins m ", {0, 0, 60 * kNanosPerSecond}},
    {" second seconds sec secs s ", {0, 0, kNanosPerSecond}},
    {" millisecond milliseconds ms msec msecs msecond mseconds ", {0, 0, 1'000'000}},
    {" microsecond microseconds us usec usecs usecond useconds ", {0, 0, kNanosPerMicro}},
    {" dayofweek dow weekday "},
    {" isodow "},
    {" dayofyear doy "},
    {" isoyear "},
    {" yearweek "},
    {" epoch "},
});

}  // namespace

std::optional<Interval> MakeInterval(Int128 months, Int128 days, Int128 nanos) {
  const Interval interval{static_cast<int32_t>(months), static_cast<int32_t>(days),
                          static_cast<int64_t>(nanos)};
  if (interval.months != months || interval.days != days || interval.nanos != nanos) {
    return std::nullopt;
  }
  return interval;
}

CivilDate ToCivil(int64_t days) {
  const int64_t era = FloorDivide(days + kDaysBefore1970, kDaysPerEra);
  const auto of_era = static_cast<uint32_t>(days + kDaysBefore1970 - era * kDaysPerEra);
  const uint32_t year = (of_era - of_era / 1460 + of_era / 36'524 - of_era / 146'096) / 365;
  const uint32_t of_year = of_era - (365 * year + year / 4 - year / 100);
  const uint32_t month = (5 * of_year + 2) / 153;
  return {era * 400 + year + (month >= 10 ? 1 : 0),
          static_cast<int>(month < 10 ? month + 3 : month - 9),
          static_cast<int>(of_year - (153 * month + 2) / 5 + 1)};
}

int64_t ToDays(const CivilDate& date) {
  const int64_t from_march = date.year - (date.month <= 2 ? 1 : 0);
  const int64_t year = FloorModulo<int64_t>(from_march, 400);
  const int64_t of_year = (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1;
  return (from_march - year) / 400 * kDaysPerEra + year * 365 + year / 4 - year / 100 + of_year -
         kDaysBefore1970;
}

int DaysInMonth(int64_t year, int month) {
  if (month == 2) return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
  return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

int64_t MonthNumber(int64_t days) {
  const CivilDate date = ToCivil(days);
  return (date.year - 1970) * 12 + date.month - 1;
}

int64_t MonthStart(int64_t month_number) {
  return ToDays({1970 + FloorDivide<int64_t>(month_number, 12),
                 static_cast<int>(FloorModulo<int64_t>(month_number, 12)) + 1, 1});
}

int64_t DaysSinceNewYear(int64_t days) { return days - ToDays({ToCivil(days).year, 1, 1}); }

Int128 AddInterval(int64_t micros, const Interval& interval, int sign) {
  int64_t days = int64_t{sign} * interval.days;
  if (interval.months != 0) {
    const int64_t today = DayOf(micros);
    const int64_t month = MonthNumber(today) + int64_t{sign} * interval.months;
    days += std::min(MonthStart(month) + ToCivil(today).day, MonthStart(month + 1)) - 1 - today;
  }
  return Int128{days} * kMicrosPerDay + micros + sign * interval.micros();
}

std::optional<DatePart> DatePartNamed(std::string_view name) {
  const std::string word = LowerAscii(name);
  const auto* unit = std::ranges::find_if(kUnits, [&](auto& u) { return IsOneOf(word, u.names); });
  if (unit == kUnits.end()) return std::nullopt;
  return static_cast<DatePart>(unit - kUnits.begin());
}

std::string_view NameOf(DatePart part) {
  const std::string_view names = kUnits[static_cast<size_t>(part)].names.substr(1);
  return names.substr(0, names.find(' '));
}

Interval LengthOf(DatePart part) { return kUnits[static_cast<size_t>(part)].length; }

std::string_view MonthName(int month) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"January", "February", "March", "April", "May", "June", "July", "August", "September",
       "October", "November", "December"});
  return kNames[month - 1];
}

std::string_view DayName(int64_t days) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"});
  return kNames[DaysSinceMonday(days)];
}

}  // namespace quire::expr
