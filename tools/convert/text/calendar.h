#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string_view>

#include <arrow/type_fwd.h>

/// Dates and times, from and to text, in the proleptic Gregorian calendar.
namespace quire::convert {

inline constexpr int64_t kSecondsPerDay = 86'400;
inline constexpr int64_t kNanosPerSecond = 1'000'000'000;

/// Of a timestamp, a time, a duration or a date64.
int64_t TicksPerSecond(const arrow::DataType& type);

// These write up to 48 bytes at `out`, and give their end.

/// `2025-03-04`, from days since 1970.
char* WriteDate(int64_t days, char* out);
/// `10:30:00.250`. The hours may pass 23 and the time may be negative, as in a duration.
char* WriteTime(int64_t ticks, int64_t ticks_per_second, char* out);

/// `2025-03-04T10:30:00.250`. It remembers the last date, which the next timestamp mostly shares.
class TimestampWriter {
 public:
  explicit TimestampWriter(int64_t ticks_per_second) : ticks_per_second_(ticks_per_second) {}

  char* Write(int64_t ticks, char* out);

 private:
  int64_t ticks_per_second_;
  int64_t day_ = std::numeric_limits<int64_t>::min();
  char date_[24] = {};
  int64_t date_bytes_ = 0;
};

inline constexpr int32_t kNoDate = std::numeric_limits<int32_t>::min();

/// A date, a time of day, or both.
struct Moment {
  /// Days since 1970, when a numeric date reads day first and when it reads month first; `kNoDate`
  /// if it is none that way. They are the same where the spelling leaves no doubt.
  int32_t day_first = kNoDate, month_first = kNoDate;
  /// Since midnight, less the UTC offset, so perhaps outside the day.
  int64_t nanos = 0;
  bool has_date = false;
  bool has_time = false;
  bool has_offset = false;
  /// ISO 8601, with `T` or a space.
  bool is_iso = false;
  /// The year has two digits, read as one of 1969 to 2068.
  bool short_year = false;

  bool is_beyond_nanoseconds() const {
    // Two days short of the range of 64 bits, for the time of day and its offset.
    constexpr int32_t kNanosecondDays = 106'749;
    return has_date && std::abs(std::max(day_first, month_first)) > kNanosecondDays;
  }
};

/// Reads `2025-03-04`, `2025/3/4`, `04.03.2025`, `3/4/2025`, `4 Mar 2025`, `Tue, March 4, 2025` and
/// the like, each with an optional time such as `10:30`, `T10:30:00.25+02:00` or `1:30:00 PM UTC`;
/// or a time alone, with its seconds. False for anything else, and for what would lose digits.
bool ParseMoment(std::string_view text, Moment& moment);

}  // namespace quire::convert
