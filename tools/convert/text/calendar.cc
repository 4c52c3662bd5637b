#include "tools/convert/text/calendar.h"

#include <chrono>
#include <span>

#include <arrow/type.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

namespace quire::convert {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kNanosPerSecond = 1'000'000'000;
constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
constexpr std::string_view kWeekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                          "friday", "saturday", "sunday"};

/// Rounds down, unlike `/`.
std::pair<int64_t, int64_t> Divide(int64_t value, int64_t divisor) {
  const int64_t rest = value % divisor;
  return {value / divisor - (rest < 0), rest < 0 ? rest + divisor : rest};
}

void AppendPadded(uint64_t value, size_t digits, std::string& out) {
  const fmt::format_int text(value);
  for (size_t size = text.size(); size < digits; ++size) out += '0';
  out.append(text.data(), text.size());
}

std::optional<int32_t> DaysOf(int year, int month, int day) {
  const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  return chrono::sys_days(date).time_since_epoch().count();
}

/// Each method either consumes what it names and returns true, or returns false.
class MomentParser {
 public:
  MomentParser(std::string_view text, Moment& moment)
      : next_(text.data()), end_(text.data() + text.size()), moment_(moment) {}

  bool Parse() {
    if (end_ - next_ < 6) return false;
    if (next_[1] == ':' || next_[2] == ':') return Time(true) && next_ == end_;
    if (!Date() || !(moment_.day_first || moment_.month_first)) return false;
    moment_.has_date = true;
    if (next_ == end_) return true;
    if (!Skip('T') && !Skip(' ')) {
      // `Mar 4, 2025, 10:30`, and a web server's `04/Mar/2025:10:30:00`.
      if (!(Skip(',') && Skip(' ')) && !Skip(':')) return false;
      moment_.is_iso = false;
    }
    return Time(false) && (next_ == end_ || (Offset() && next_ == end_));
  }

 private:
  bool Skip(char c) {
    const bool found = next_ != end_ && *next_ == c;
    next_ += found;
    return found;
  }

  /// Reads up to `most` digits, and returns how many there were.
  int Digits(int most, int& value) {
    int count = 0;
    for (value = 0; count < most && next_ != end_ && static_cast<uint8_t>(*next_ - '0') < 10;
         ++count) {
      value = value * 10 + (*next_++ - '0');
    }
    return count;
  }

  /// One of `names`, or its first three letters, in any case. Gives its place from 1, or 0.
  int Name(std::span<const std::string_view> names) {
    const char* stop = next_;
    while (stop != end_ && stop - next_ < 10 && static_cast<uint8_t>((*stop | 0x20) - 'a') < 26)
      ++stop;
    const std::string_view word(next_, stop);
    for (size_t i = 0; i < names.size() && !word.empty(); ++i) {
      if (arrow::internal::AsciiEqualsCaseInsensitive(word, names[i]) ||
          arrow::internal::AsciiEqualsCaseInsensitive(word, names[i].substr(0, 3))) {
        next_ = stop;
        return static_cast<int>(i) + 1;
      }
    }
    return 0;
  }

  bool Year(int& year) {
    const int digits = Digits(4, year);
    moment_.short_year = digits == 2;
    if (digits == 2) year += year < 69 ? 2000 : 1900;
    return digits == 2 || digits == 4;
  }

  bool SetDate(int year, int month, int day) {
    moment_.day_first = moment_.month_first = DaysOf(year, month, day);
    return true;
  }

  bool Date() {
    int first = 0;
    int digits = Digits(4, first);
    if (digits == 0 && Name(kWeekdays) != 0) {
      Skip(',');
      if (!Skip(' ')) return false;
      digits = Digits(2, first);
    }
    if (digits == 0) return DateFromMonthName();
    if (digits == 3 || next_ == end_) return false;
    const char separator = *next_++;
    if (separator != '-' && separator != '/' && separator != '.' && separator != ' ') return false;
    return digits == 4 ? DateFromYear(first, separator) : DateFromSmallNumber(first, separator);
  }

  bool DateFromMonthName() {
    int day = 0, year = 0;
    const int month = Name(kMonths);
    Skip('.');
    if (month == 0 || !Skip(' ') || Digits(2, day) == 0) return false;
    Skip(',');
    return Skip(' ') && Year(year) && SetDate(year, month, day);
  }

  bool DateFromYear(int year, char separator) {
    int month = 0, day = 0;
    const int month_digits = Digits(2, month);
    if (month_digits == 0) month = Name(kMonths);
    if (!Skip(separator)) return false;
    const bool padded = Digits(2, day) == 2 && month_digits == 2;
    moment_.is_iso = padded && separator == '-';
    // `2025.1.2` is more often a version.
    if (separator == ' ' || (separator == '.' && !padded)) return false;
    return SetDate(year, month, day);
  }

  bool DateFromSmallNumber(int first, char separator) {
    int second = 0, year = 0;
    if (const int month = Name(kMonths)) {
      return Skip(separator) && Year(year) && SetDate(year, month, first);
    }
    if (separator == ' ' || Digits(2, second) == 0 || !Skip(separator) || !Year(year)) return false;
    moment_.day_first = DaysOf(year, second, first);
    // Nobody who writes points puts the month first.
    moment_.month_first = separator == '.' ? moment_.day_first : DaysOf(year, first, second);
    return true;
  }

  bool Time(bool needs_seconds) {
    int hour = 0, minute = 0, second = 0, fraction = 0;
    const int hour_digits = Digits(2, hour);
    if (hour_digits == 0 || !Skip(':') || Digits(2, minute) != 2) return false;
    if (Skip(':')) {
      if (Digits(2, second) != 2) return false;
      if ((Skip('.') || Skip(',')) && !Fraction(fraction)) return false;
    } else if (needs_seconds) {
      return false;
    }
    const int half = Meridiem();
    if (half != 0) {
      if (hour < 1 || hour > 12) return false;
      hour = hour % 12 + 12 * (half - 1);
    }
    moment_.is_iso &= hour_digits == 2 && half == 0;
    moment_.has_time = true;
    moment_.nanos = ((hour * 60 + minute) * 60 + second) * kNanosPerSecond + fraction;
    return hour < 24 && minute < 60 && second < 60;
  }

  bool Fraction(int& nanos) {
    const int digits = Digits(9, nanos);
    for (int i = digits; i < 9; ++i) nanos *= 10;
    while (Skip('0')) {
    }
    return digits > 0;
  }

  /// 1 for AM, 2 for PM, or 0.
  int Meridiem() {
    constexpr std::string_view kHalves[] = {"am", "pm"};
    if (end_ - next_ < 2) return 0;
    const char* start = next_;
    Skip(' ');
    const int half = Name(kHalves);
    if (half == 0) next_ = start;
    return half;
  }

  bool Offset() {
    constexpr std::string_view kUniversal[] = {"z", "utc", "gmt"};
    moment_.has_offset = true;
    if (Skip('Z')) return true;
    Skip(' ');
    if (Name(kUniversal) != 0 && next_ == end_) return true;
    const int sign = Skip('+') ? 1 : Skip('-') ? -1 : 0;
    int hours = 0, minutes = 0;
    if (sign == 0 || Digits(2, hours) != 2) return false;
    if ((Skip(':') || next_ != end_) && Digits(2, minutes) != 2) return false;
    moment_.nanos -= sign * (hours * 60 + minutes) * 60 * kNanosPerSecond;
    return hours < 24 && minutes < 60;
  }

  const char* next_;
  const char* const end_;
  Moment& moment_;
};

}  // namespace

int64_t TicksPerSecond(const arrow::DataType& type) {
  constexpr int64_t kTicks[] = {1, 1'000, 1'000'000, 1'000'000'000};
  if (type.id() == arrow::Type::DATE64) return 1'000;
  if (type.id() == arrow::Type::TIMESTAMP)
    return kTicks[static_cast<const arrow::TimestampType&>(type).unit()];
  if (type.id() == arrow::Type::DURATION)
    return kTicks[static_cast<const arrow::DurationType&>(type).unit()];
  return kTicks[static_cast<const arrow::TimeType&>(type).unit()];
}

void AppendDate(int64_t days, std::string& out) {
  // The calendar repeats every 400 years, which brings any day within the range of <chrono>.
  const auto [eras, day_of_era] = Divide(days, 146'097);
  const chrono::year_month_day date{chrono::sys_days(chrono::days(day_of_era))};
  const int64_t year = static_cast<int>(date.year()) + eras * 400;
  if (year < 0 || year > 9999) out += year < 0 ? '-' : '+';
  AppendPadded(std::abs(year), 4, out);
  out += '-';
  AppendPadded(static_cast<unsigned>(date.month()), 2, out);
  out += '-';
  AppendPadded(static_cast<unsigned>(date.day()), 2, out);
}

void AppendTime(int64_t ticks, int64_t ticks_per_second, std::string& out) {
  if (ticks < 0) out += '-';
  const uint64_t magnitude = ticks < 0 ? -static_cast<uint64_t>(ticks) : ticks;
  const uint64_t seconds = magnitude / ticks_per_second;
  AppendPadded(seconds / 3600, 2, out);
  out += ':';
  AppendPadded(seconds / 60 % 60, 2, out);
  out += ':';
  AppendPadded(seconds % 60, 2, out);
  uint64_t fraction = magnitude % ticks_per_second * (kNanosPerSecond / ticks_per_second);
  if (fraction == 0) return;
  size_t digits = 9;
  for (; fraction % 1000 == 0; fraction /= 1000) digits -= 3;
  out += '.';
  AppendPadded(fraction, digits, out);
}

void AppendTimestamp(int64_t ticks, int64_t ticks_per_second, std::string& out) {
  const auto [days, of_day] = Divide(ticks, kSecondsPerDay * ticks_per_second);
  AppendDate(days, out);
  out += 'T';
  AppendTime(of_day, ticks_per_second, out);
}

bool ParseMoment(std::string_view text, Moment& moment) {
  moment = {};
  return MomentParser(text, moment).Parse();
}

}  // namespace quire::convert
