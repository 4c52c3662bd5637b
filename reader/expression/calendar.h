#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reader/expression/numbers.h"

/// Dates, times and intervals in the Gregorian calendar and UTC, counted from 1970.
namespace quire::expr {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
inline constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;
inline constexpr int64_t kMicrosPerDay = 24 * kMicrosPerHour;
inline constexpr int64_t kNanosPerMicro = 1000;
inline constexpr int64_t kNanosPerSecond = kMicrosPerSecond * kNanosPerMicro;
inline constexpr int64_t kNanosPerDay = kMicrosPerDay * kNanosPerMicro;
/// Where an interval's months must become days.
inline constexpr int64_t kDaysPerMonth = 30;

/// Laid out as Arrow's month-day-nano interval.
struct Interval {
  int32_t months = 0;
  int32_t days = 0;
  int64_t nanos = 0;

  int64_t micros() const { return nanos / kNanosPerMicro; }
};

/// Nothing if a part is too large.
std::optional<Interval> MakeInterval(Int128 months, Int128 days, Int128 nanos);

/// The year before 1 is 0.
struct CivilDate {
  int64_t year = 1970;
  int month = 1;
  int day = 1;
};

CivilDate ToCivil(int64_t days);
int64_t ToDays(const CivilDate& date);
int DaysInMonth(int64_t year, int month);
/// Months since January 1970, and the first day of such a month.
int64_t MonthNumber(int64_t days);
int64_t MonthStart(int64_t month_number);
/// From 0 for Monday.
inline int64_t DaysSinceMonday(int64_t days) { return FloorModulo<int64_t>(days + 3, 7); }
/// From 0.
int64_t DaysSinceNewYear(int64_t days);

inline int64_t DayOf(int64_t micros) { return FloorDivide(micros, kMicrosPerDay); }

/// Months first, stopping at a month's last day, then days and time. May exceed 64 bits.
Int128 AddInterval(int64_t micros, const Interval& interval, int sign);

enum class DatePart {
  kMillennium,
  kCentury,
  kDecade,
  kYear,
  kQuarter,
  kMonth,
  kWeek,
  kDay,
  kHour,
  kMinute,
  kSecond,
  kMillisecond,
  kMicrosecond,
  kDayOfWeek,
  kIsoDayOfWeek,
  kDayOfYear,
  kIsoYear,
  kYearWeek,
  kEpoch,
};

/// Takes DuckDB's names and abbreviations, in any case.
std::optional<DatePart> DatePartNamed(std::string_view name);
/// The function that extracts it.
std::string_view NameOf(DatePart part);

/// The length of a unit: one of the three is not zero, unless the part is no unit.
Interval LengthOf(DatePart part);

std::string_view MonthName(int month);
std::string_view DayName(int64_t days);

}  // namespace quire::expr
