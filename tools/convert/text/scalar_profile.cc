#include "tools/convert/text/scalar_profile.h"

#include <algorithm>
#include <bit>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

namespace quire::convert {
namespace {

bool IsLetter(char c) { return static_cast<uint8_t>((c | 0x20) - 'a') < 26; }

template <typename... Chars>
bool IsAnyOf(int c, Chars... wanted) {
  return ((c == wanted) || ...);
}

/// Spares the parsers what starts as a number and is plainly none, as `8da608` or `10.0.0.1`.
bool IsIdOrAddress(std::string_view text) {
  size_t run = 0, points = 0;
  for (; run < text.size() && text[run] >= '.' && text[run] <= '9' && text[run] != '/'; ++run)
    points += text[run] == '.';
  if (run == text.size()) return points == 3;
  // An exponent may follow digits, or the end of `1st`.
  return run > 0 && points == 0 && IsLetter(text[run]) &&
         !IsAnyOf(text[run] | 0x20, 'e', 's', 'n', 'r', 't');
}

}  // namespace

bool IsCode(const Number& number) {
  if (number.has_leading_zero) return true;
  if (number.is_integer()) {
    return (number.has_plus && number.digits > 6) ||
           (number.has_groups && std::ranges::count(number.text, '.') == 3);
  }
  return number.has_exponent && !number.has_mark && number.digits > 1 &&
         number.text.find_first_of("+-") == std::string_view::npos;
}

void NumberProfile::AddGroups(const Number& number) {
  has_groups_ = true;
  if (number.has_mark || number.digits > 6) {
    has_proven_groups_ = true;
  } else if (doubtful_ == 0 && number.text.find_first_of(".,") != std::string_view::npos) {
    doubtful_ = static_cast<int32_t>(number.mantissa);
  }
}

std::string NumberProfile::DoubtfulGroups(char separator) const {
  if (has_proven_groups_ || doubtful_ == 0) return "";
  return fmt::format("{}{}{:03}", doubtful_ / 1000, separator, doubtful_ % 1000);
}

void NumberProfile::Merge(const NumberProfile& other) {
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  whole_digits_ = std::max(whole_digits_, other.whole_digits_);
  scale_ = std::max(scale_, other.scale_);
  are_integers_ &= other.are_integers_;
  fit_double_ &= other.fit_double_;
  are_finite_ &= other.are_finite_;
  has_marks_ |= other.has_marks_;
  has_groups_ |= other.has_groups_;
  has_proven_groups_ |= other.has_proven_groups_;
  if (doubtful_ == 0) doubtful_ = other.doubtful_;
}

bool NumberProfile::FitInteger(const arrow::DataType& type) const {
  const bool is_signed = arrow::is_signed_integer(type.id());
  const __int128 limit = __int128{1} << (type.bit_width() - is_signed);
  return are_integers_ && whole_digits_ <= kMaxDecimalDigits && max_ < limit &&
         min_ >= (is_signed ? -limit : 0);
}

TypePtr NumberProfile::Type() const {
  if (FitInteger(*arrow::int64())) return arrow::int64();
  if (FitInteger(*arrow::uint64())) return arrow::uint64();
  if (!are_integers_ && fit_double_) return arrow::float64();
  if (!are_finite_ || whole_digits_ + scale_ > kMaxDecimalDigits) return nullptr;
  return arrow::decimal128(kMaxDecimalDigits, static_cast<int32_t>(scale_));
}

void MomentProfile::Add(const Moment& moment) {
  traits_ |= !moment.has_time    ? kDateAlone
             : !moment.has_date  ? kTimeAlone
             : moment.has_offset ? kZoned
                                 : kLocal;
  if (moment.nanos % 1'000'000'000 != 0) traits_ |= kSubSecond;
  if (moment.nanos % 1'000'000 != 0) traits_ |= kSubMillisecond;
  if (moment.nanos % 1'000 != 0) traits_ |= kSubMicrosecond;
  if (!moment.is_iso) traits_ |= kNotIso;
  if (!moment.has_date) return;
  if (moment.short_year) traits_ |= kShortYear;
  if (moment.day_first == kNoDate) traits_ |= kNotDayFirst;
  if (moment.month_first == kNoDate) traits_ |= kNotMonthFirst;
  if (moment.day_first != moment.month_first) traits_ |= kOrderMatters;
  if (moment.is_beyond_nanoseconds()) traits_ |= kBeyondNanoseconds;
}

void MomentProfile::Merge(const MomentProfile& other) { traits_ |= other.traits_; }

TypePtr MomentProfile::Type() const {
  const auto unit = std::max(this->unit(), arrow::TimeUnit::MICRO);
  if (Has(kTimeAlone)) return Has(kDateAlone | kLocal | kZoned) ? nullptr : arrow::time64(unit);
  if (Has(kNotDayFirst) && Has(kNotMonthFirst)) return nullptr;
  if (!Has(kLocal | kZoned)) return arrow::date32();
  if (Has(kSubMicrosecond) && Has(kBeyondNanoseconds)) return nullptr;
  return arrow::timestamp(unit, Has(kZoned) ? "UTC" : "");
}

arrow::TimeUnit::type MomentProfile::unit() const {
  return static_cast<arrow::TimeUnit::type>(
      std::popcount(traits_ & (kSubSecond | kSubMillisecond | kSubMicrosecond)));
}

DateOrder MomentProfile::ProvenOrder() const {
  if (Has(kNotDayFirst) == Has(kNotMonthFirst)) return DateOrder::kUnknown;
  return Has(kNotDayFirst) ? DateOrder::kMonthFirst : DateOrder::kDayFirst;
}

bool MomentProfile::are_uniform_iso() const {
  return !Has(kNotIso) && std::has_single_bit(traits_ & (kDateAlone | kLocal | kZoned));
}

void ScalarProfile::Narrow(std::string_view text) {
  text = TrimSpaces(text);
  if ((readings & (kPoint | kComma)) != 0) NarrowNumber(text);
  if ((readings & kBool) != 0 && !ParseBool(text)) readings &= ~kBool;
  if ((readings & kMoment) == 0) return;
  Moment moment;
  if (!ParseMoment(text, moment)) {
    readings &= ~kMoment;
    return;
  }
  moments.Add(moment);
  if (doubtful.empty() && (moment.day_first != moment.month_first || moment.short_year))
    doubtful = text;
}

void ScalarProfile::NarrowNumber(std::string_view text) {
  Number number;
  bool parsed = false;
  if ((readings & kPoint) != 0) {
    parsed = ParseNumber(text, '.', number) && !IsCode(number);
    if (parsed) {
      point.Add(number);
    } else {
      readings &= ~kPoint;
    }
  }
  if ((readings & kComma) == 0) return;
  const bool has_marks = number.has_mark || number.has_groups;
  const int64_t point_scale = number.scale;
  if ((parsed && !has_marks) || (ParseNumber(text, ',', number) && !IsCode(number))) {
    comma.Add(number);
    if (parsed && number.scale != point_scale && doubtful.empty()) doubtful = text;
  } else {
    readings &= ~kComma;
  }
}

void ScalarProfile::Merge(const ScalarProfile& other) {
  count += other.count;
  readings &= other.readings;
  point.Merge(other.point);
  comma.Merge(other.comma);
  moments.Merge(other.moments);
  if (doubtful.empty()) doubtful = other.doubtful;
}

TypePtr KnownOrWider(const TypePtr& known, const NumberProfile* numbers,
                     const MomentProfile* moments) {
  if (numbers && arrow::is_integer(known->id()) && known->id() != arrow::Type::UINT64 &&
      !numbers->FitInteger(*known) && numbers->FitInteger(*arrow::int64())) {
    return arrow::int64();
  }
  if (moments && known->id() == arrow::Type::TIMESTAMP) {
    const auto& type = static_cast<const arrow::TimestampType&>(*known);
    if (moments->unit() > type.unit()) return arrow::timestamp(moments->unit(), type.timezone());
  }
  return known;
}

bool LooksTyped(std::string_view text) {
  text = TrimSpaces(text);
  if (text.empty() || IsIdOrAddress(text)) return false;
  const auto is_number = [&](char mark) {
    Number number;
    return ParseNumber(text, mark, number) && !IsCode(number);
  };
  Moment moment;
  if (!IsLetter(text[0])) return ParseMoment(text, moment) || is_number('.') || is_number(',');
  // The shortest date is `May 4 25`, and the longest other word `Infinity`.
  if (text.size() >= 8 && ParseMoment(text, moment)) return true;
  return text.size() <= 8 && IsAnyOf(text[0] | 0x20, 't', 'f', 'n', 'i') &&
         (ParseBool(text) || is_number('.'));
}

std::string_view TrimSpaces(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace quire::convert
