#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reader/expression/calendar.h"

/// Dates, times and intervals as DuckDB reads and prints them.
namespace quire::expr {

/// A date, with the time and the offset from UTC if the text had them.
struct DateTime {
  int64_t days = 0;
  int64_t nanos = 0;
  int64_t offset_seconds = 0;
};

std::optional<DateTime> ParseDateTime(std::string_view text);
/// Nanoseconds since midnight.
std::optional<int64_t> ParseTime(std::string_view text);
std::optional<Interval> ParseInterval(std::string_view text);

std::string FormatDate(int64_t days);
std::string FormatTime(uint64_t nanos);
std::string FormatInterval(const Interval& interval);

/// `strftime`. Nothing if the pattern has a specifier that is not known.
std::optional<std::string> FormatWithPattern(int64_t micros, std::string_view pattern);
/// Whether `ParseWithPattern` knows every specifier.
bool CanParseWithPattern(std::string_view pattern);
/// `strptime`, in microseconds. Nothing if the text does not fit the pattern.
std::optional<int64_t> ParseWithPattern(std::string_view text, std::string_view pattern);

}  // namespace quire::expr
