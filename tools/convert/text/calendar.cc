#include "tools/convert/text/calendar.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <span>
#include <utility>

#include <arrow/type.h>

#include <fmt/format.h>

#include "tools/convert/text/digits.h"
#include "tools/convert/text/numbers.h"

namespace quire::convert {
namespace {

namespace chrono = std::chrono;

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

char* WritePair(uint32_t value, char* out) {
  out[0] = static_cast<char>('0' + value / 10);
  out[1] = static_cast<char>('0' + value % 10);
  return out + 2;
}

char* WritePair(char separator, uint32_t value, char* out) {
  *out = separator;
  return WritePair(value, out + 1);
}

/// Whole seconds, rounded down, and nanoseconds. The usual unit gets a division by a constant.
std::pair<int64_t, int64_t> SecondsOf(int64_t ticks, int64_t ticks_per_second) {
  const auto [seconds, rest] =
      ticks_per_second == 1'000'000 ? Divide(ticks, 1'000'000) : Divide(ticks, ticks_per_second);
  return {seconds, ticks_per_second == 1'000'000 ? rest * 1000
                                                 : rest * (kNanosPerSecond / ticks_per_second)};
}

char* WriteClock(uint64_t seconds, uint32_t nanos, char* out) {
  const uint64_t hours = seconds / 3600;
  const auto of_hour = static_cast<uint32_t>(seconds % 3600);
  out = hours < 100 ? WritePair(hours, out) : WriteInteger(hours, out);
  out = WritePair(':', of_hour % 60, WritePair(':', of_hour / 60, out));
  if (nanos == 0) return out;
  out[0] = '.';
  WriteDigits(EightDigits(nanos / 10), out + 1);
  out[9] = static_cast<char>('0' + nanos % 10);
  return out + (nanos % 1'000 != 0 ? 10 : nanos % 1'000'000 != 0 ? 7 : 4);
}

/// Whether three letters, in any case, start the name of a month or of a day.
bool StartsName(const char* text) {
  constexpr auto kKeyOf = [](const char* name) {
    const auto at = [&](int i) { return static_cast<uint8_t>(name[i]) << 8 * i; };
    return at(0) | at(1) | at(2) | 0x202020;
  };
  static constexpr auto kKeys = [&] {
    std::array<int, 20> keys{};
    for (size_t i = 0; i < keys.size(); ++i)
      keys[i] = kKeyOf(i < 12 ? kMonths[i].data() : kWeekdays[i % 7].data());
    return keys;
  }();
  int matches = 0;
  for (const int key : kKeys) matches += key == kKeyOf(text);
  return matches > 0;
}

[[gnu::always_inline]] inline int32_t DaysOf(int year, int month, int day) {
  const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
  // Telling the length of a month costs more than the rest.
  const bool is_safe = day >= 1 && day <= 28 && date.month().ok();
  return is_safe || date.ok() ? chrono::sys_days(date).time_since_epoch().count() : kNoDate;
}

/// Eight characters, in which a zero stands for any digit.
class Pattern {
 public:
  consteval explicit Pattern(std::string_view text) {
    for (int i = 0; i < 8; ++i) {
      bytes_ |= static_cast<uint64_t>(text[i]) << 8 * i;
      limits_ |= (text[i] == '0' ? 0x76ULL : 0x7fULL) << 8 * i;
    }
  }

  /// If so, byte i of `pairs` is the number that the digits at i and i + 1 spell.
  bool Matches(const char* text, uint64_t& pairs) const {
    const uint64_t word = format::Load<uint64_t>(text) ^ bytes_;
    pairs = word * 10 + (word >> 8);
    return ((word | (word + limits_)) & 0x8080808080808080) == 0;
  }

 private:
  uint64_t bytes_ = 0, limits_ = 0;
};

int PairAt(uint64_t pairs, int place) { return static_cast<uint8_t>(pairs >> 8 * place); }

/// Each method either consumes what it names and returns true, or returns false.
class MomentParser {
 public:
  MomentParser(std::string_view text, Moment& moment)
      : next_(text.data()), end_(text.data() + text.size()), moment_(moment) {}

  bool Parse() {
    if (end_ - next_ < 6) return false;
    if (*next_ > '9' && !StartsName(next_)) return false;
    if (next_[1] == ':' || next_[2] == ':') return Time(true) && next_ == end_;
    if (!(IsoDate() || Date()) || std::max(moment_.day_first, moment_.month_first) == kNoDate)
      return false;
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
    const char* next = next_;
    const char* const stop = next + std::min<int64_t>(most, end_ - next);
    int sum = 0;
    for (; next != stop && static_cast<uint8_t>(*next - '0') < 10; ++next)
      sum = sum * 10 + (*next - '0');
    value = sum;
    return static_cast<int>(next - std::exchange(next_, next));
  }

  /// One of `names`, or its first three letters, in any case. Gives its place from 1, or 0.
  int Name(std::span<const std::string_view> names) {
    const auto starts = [&](std::string_view name) { return name[0] == (*next_ | 0x20); };
    if (next_ == end_ || std::ranges::none_of(names, starts)) return 0;
    const char* stop = next_;
    while (stop != end_ && stop - next_ < 10 && static_cast<uint8_t>((*stop | 0x20) - 'a') < 26)
      ++stop;
    const std::string_view word(next_, stop);
    for (size_t i = 0; i < names.size() && !word.empty(); ++i) {
      const bool is_sept = word.size() == 4 && names[i].starts_with("sept");
      if ((word.size() == names[i].size() || word.size() == 3 || is_sept) &&
          std::ranges::equal(word, names[i].substr(0, word.size()), {},
                             [](char c) { return c | 0x20; })) {
        next_ = stop;
        return static_cast<int>(i) + 1;
      }
    }
    return 0;
  }

  /// The end of `1st` or `22nd`.
  void SkipOrdinal() {
    constexpr std::string_view kEndings[] = {"st", "nd", "rd", "th"};
    Name(kEndings);
  }

  bool Year(int& year) {
    const int digits = Digits(4, year);
    moment_.short_year = digits == 2;
    if (digits == 2) year += year < 69 ? 2000 : 1900;
    return digits == 2 || digits == 4;
  }

  [[gnu::always_inline]] bool SetDate(int year, int month, int day) {
    moment_.day_first = moment_.month_first = DaysOf(year, month, day);
    return true;
  }

  /// The usual spelling, quickly. It consumes nothing else.
  bool IsoDate() {
    uint64_t head = 0, tail = 0;
    if (end_ - next_ < 10 || !Pattern("0000-00-").Matches(next_, head) ||
        !Pattern("00-00-00").Matches(next_ + 2, tail)) {
      return false;
    }
    next_ += 10;
    moment_.is_iso = true;
    return SetDate(PairAt(head, 0) * 100 + PairAt(head, 2), PairAt(tail, 3), PairAt(tail, 6));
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
    if (digits < 3) SkipOrdinal();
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
    SkipOrdinal();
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

  [[gnu::always_inline]] bool Time(bool needs_seconds) {
    int hour = 0, minute = 0, second = 0, fraction = 0;
    int hour_digits = 2;
    bool has_seconds = true;
    if (uint64_t pairs = 0; end_ - next_ >= 8 && Pattern("00:00:00").Matches(next_, pairs)) {
      hour = PairAt(pairs, 0);
      minute = PairAt(pairs, 3);
      second = PairAt(pairs, 6);
      next_ += 8;
    } else {
      hour_digits = Digits(2, hour);
      if (hour_digits == 0 || !Skip(':') || Digits(2, minute) != 2) return false;
      has_seconds = Skip(':');
      if (has_seconds ? Digits(2, second) != 2 : needs_seconds) return false;
    }
    if (has_seconds && (Skip('.') || Skip(',')) && !Fraction(fraction)) return false;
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
    nanos *= static_cast<int>(kSmallPowers[9 - digits]);
    while (Skip('0')) {
    }
    return digits > 0;
  }

  /// 1 for AM, 2 for PM, or 0.
  int Meridiem() {
    constexpr std::string_view kHalves[] = {"am", "pm"};
    if (end_ - next_ < 2 || *next_ == '+' || *next_ == '-') return 0;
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
    if (next_ != end_ && *next_ > '9' && Name(kUniversal) != 0 && next_ == end_) return true;
    const int sign = Skip('+') ? 1 : Skip('-') ? -1 : 0;
    int hours = 0, minutes = 0;
    if (sign == 0 || Digits(2, hours) != 2) return false;
    if ((Skip(':') || next_ != end_) && Digits(2, minutes) != 2) return false;
    moment_.nanos -= sign * (hours * 60 + minutes) * 60 * kNanosPerSecond;
    // Go prints the zone's name after its offset.
    if (hours + minutes == 0 && std::string_view(next_, end_) == " UTC") {
      next_ = end_;
      moment_.is_iso = false;
    }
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

char* WriteDate(int64_t days, char* out) {
  // The calendar repeats every 400 years, which brings any day within the range of <chrono>.
  const auto [eras, day_of_era] = Divide(days, 146'097);
  const chrono::year_month_day date{chrono::sys_days(chrono::days(day_of_era))};
  const int64_t year = static_cast<int>(date.year()) + eras * 400;
  const bool is_plain = year >= 0 && year <= 9999;
  if (is_plain) WriteDigits(EightDigits(year) >> 32, out);
  out = is_plain ? out + 4 : fmt::format_to(out, "{:+05}", year);
  out = WritePair('-', static_cast<unsigned>(date.month()), out);
  return WritePair('-', static_cast<unsigned>(date.day()), out);
}

char* WriteTime(int64_t ticks, int64_t ticks_per_second, char* out) {
  if (ticks < 0) *out++ = '-';
  const uint64_t magnitude = ticks < 0 ? -static_cast<uint64_t>(ticks) : ticks;
  return WriteClock(magnitude / ticks_per_second,
                    magnitude % ticks_per_second * (kNanosPerSecond / ticks_per_second), out);
}

char* TimestampWriter::Write(int64_t ticks, char* out) {
  const auto [seconds, nanos] = SecondsOf(ticks, ticks_per_second_);
  const auto [day, of_day] = Divide(seconds, kSecondsPerDay);
  if (std::exchange(day_, day) != day) date_bytes_ = WriteDate(day, date_) - date_;
  std::memcpy(out, date_, sizeof(date_));
  out[date_bytes_] = 'T';
  return WriteClock(of_day, nanos, out + date_bytes_ + 1);
}

bool ParseMoment(std::string_view text, Moment& moment) {
  moment = {};
  return MomentParser(text, moment).Parse();
}

}  // namespace quire::convert
