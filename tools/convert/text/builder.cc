#include "tools/convert/text/builder.h"

#include <charconv>
#include <cmath>
#include <cstring>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_builders.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

#include "reader/expression/types.h"
#include "tools/convert/cells.h"
#include "tools/convert/files.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Type;
using BuilderPtr = std::unique_ptr<ColumnBuilder>;

/// Values of one width. `parse(text, value)` gives them as a `T`, whose low bytes are stored.
template <typename T, typename Parse>
class FixedBuilder final : public ColumnBuilder {
 public:
  FixedBuilder(const TypePtr& type, std::string path, int64_t expected_rows, Parse parse)
      : ColumnBuilder(type, std::move(path)),
        width_(std::max(type->byte_width(), 1)),
        usual_kind_(type->id() == Type::BOOL         ? Token::kBool
                    : arrow::is_temporal(type->id()) ? Token::kString
                                                     : Token::kNumber),
        values_(expected_rows * width_),
        parse_(parse) {}

  bool AppendText(std::string_view text) override {
    return Append(TrimSpaces(text)) || Refuse(text);
  }

  size_t AppendPlain(const FieldRun& fields, size_t row) override {
    for (; row < fields.count; ++row) {
      if (fields[row].is_empty()) {
        AppendNull();
      } else if (!Append(fields[row].text)) {
        break;
      }
    }
    return row;
  }

  bool AppendToken(const Token& token) override {
    return (token.kind == usual_kind_ && Append(token.text)) || ColumnBuilder::AppendToken(token);
  }

  void AppendNull() override {
    Put(T{});
    CountNull();
  }

  Result<DataPtr> Finish() override {
    ARROW_ASSIGN_OR_RAISE(auto values, values_.Finish());
    if (type_->id() == Type::BOOL) {
      ARROW_ASSIGN_OR_RAISE(values,
                            arrow::internal::BytesToBits(values->template span_as<uint8_t>()));
    }
    return MakeData({std::move(values)});
  }

 private:
  HWY_INLINE bool Append(std::string_view text) {
    T value{};
    if (!parse_(text, value)) return false;
    Put(value);
    CountValue();
    return true;
  }

  void Put(T value) {
    std::memcpy(values_.Room(width_), &value, sizeof(T));
    values_.Advance(width_);
  }

  const int width_;
  const Token::Kind usual_kind_;
  Bytes values_;
  const Parse parse_;
};

template <typename T, typename Parse>
BuilderPtr MakeFixed(const TypePtr& type, std::string path, int64_t expected_rows, Parse parse) {
  return std::make_unique<FixedBuilder<T, Parse>>(type, std::move(path), expected_rows, parse);
}

/// Whether a number such as `007` would have stayed text. Only a type that the user gave, which may
/// also round, makes a number of it.
HWY_INLINE bool LosesCode(const Number& number, const Spelling& spelling) {
  const bool is_odd = number.has_leading_zero || number.has_plus || number.has_groups ||
                      (spelling.is_guess && number.has_exponent);
  return !spelling.may_round && is_odd && IsCode(Number(number));
}

/// Whether the number might put in doubt the decimal mark that a sample gave.
HWY_INLINE bool ShakesGuess(const Number& number, const Spelling& spelling) {
  return number.has_groups && spelling.is_guess && !spelling.has_proven_groups;
}

/// Integers and decimals: the number times ten to the `scale`, from `min` to `max`.
struct ScaledParser {
  template <typename T>
  HWY_INLINE bool operator()(std::string_view text, T& value) const {
    Number number;
    const bool is_plain =
        ParsePlainNumber(text, spelling.decimal_mark, number) && number.scale == scale;
    const __int128 scaled = is_plain ? number.signed_mantissa() : Rescale(text);
    value = static_cast<T>(scaled);
    return scaled >= min && scaled <= max;
  }

  /// Out of range if it is no such number.
  __int128 Rescale(std::string_view text) const {
    Number number;
    const bool parsed = ParsePaddedNumber(text, spelling.decimal_mark, number) &&
                        !LosesCode(number, spelling) && (!spelling.is_guess || KeepsType(number));
    return parsed ? ToScaled(number, scale).value_or(max + 1) : max + 1;
  }

  bool KeepsType(const Number& number) const {
    return !number.has_exponent && number.scale <= scale && (scale > 0 || !number.has_groups) &&
           !ShakesGuess(number, spelling);
  }

  Spelling spelling;
  int scale;
  __int128 min, max;
};

ScaledParser ScaledParserFor(const arrow::DataType& type, const Spelling& spelling) {
  if (arrow::is_decimal(type.id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    __int128 limit = 1;
    for (int digit = 0; digit < decimal.precision(); ++digit) limit *= 10;
    return {spelling, decimal.scale(), 1 - limit, limit - 1};
  }
  const bool is_signed = arrow::is_signed_integer(type.id());
  const __int128 limit = __int128{1} << (type.bit_width() - is_signed);
  return {spelling, 0, is_signed ? -limit : 0, limit - 1};
}

struct FloatParser {
  HWY_INLINE bool operator()(std::string_view text, double& value) const {
    Number number;
    if (!ParsePaddedNumber(text, spelling.decimal_mark, number) || LosesCode(number, spelling) ||
        ShakesGuess(number, spelling))
      return false;
    value = ToDouble(number);
    return spelling.may_round ? std::isfinite(value) == number.is_finite : FitsDouble(number);
  }

  bool operator()(std::string_view text, float& value) const {
    double wide = 0;
    if (!(*this)(text, wide)) return false;
    value = static_cast<float>(wide);
    if (std::isinf(value) != std::isinf(wide)) return false;
    if (spelling.may_round || !std::isfinite(wide) || value == wide) return true;
    // The float nearest to 0.1 prints as 0.1, so it holds it as well as a double does.
    const std::string shortest = fmt::format("{}", value);
    double printed = 0;
    std::from_chars(shortest.data(), shortest.data() + shortest.size(), printed);
    return printed == wide;
  }

  Spelling spelling;
};

/// Dates, times and timestamps, as a count of `tick_nanos`.
struct TickParser {
  bool operator()(std::string_view text, int64_t& value) const {
    Moment moment;
    if (!ParseMoment(text, moment) || moment.has_date != has_date) return false;
    if (spelling.is_guess && !KeepsType(moment)) return false;
    const DateOrder order = spelling.date_order;
    int32_t days = order == DateOrder::kMonthFirst ? moment.month_first : moment.day_first;
    if (order == DateOrder::kUnknown && moment.month_first != kNoDate) {
      if (days != kNoDate && days != moment.month_first) return false;
      days = moment.month_first;
    }
    if (!has_date) days = 0;
    // Dividing by a constant is much quicker, and nearly all times are in microseconds.
    const int64_t of_day = tick_nanos == 1000 ? moment.nanos / 1000 : moment.nanos / tick_nanos;
    if (days == kNoDate || of_day * tick_nanos != moment.nanos) return false;
    const __int128 ticks = __int128{days} * day_ticks + of_day;
    value = static_cast<int64_t>(ticks);
    return value == ticks;
  }

  bool KeepsType(const Moment& moment) const {
    if (moment.short_year || (tick_nanos == 1 && moment.is_beyond_nanoseconds())) return false;
    const bool has_time = day_ticks > 1;
    if (spelling.is_uniform_iso)
      return moment.is_iso && moment.has_time == has_time && moment.has_offset == has_zone;
    return (has_time || !moment.has_time) && (has_zone || !moment.has_offset) &&
           (spelling.date_order != DateOrder::kUnknown || moment.day_first == moment.month_first);
  }

  Spelling spelling;
  bool has_date, has_zone;
  int64_t tick_nanos;
  int64_t day_ticks = kSecondsPerDay * kNanosPerSecond / tick_nanos;
};

TickParser TickParserFor(const arrow::DataType& type, const Spelling& spelling) {
  const Type::type id = type.id();
  return {
      spelling, id == Type::DATE32 || id == Type::DATE64 || id == Type::TIMESTAMP,
      id == Type::TIMESTAMP && !static_cast<const arrow::TimestampType&>(type).timezone().empty(),
      id == Type::DATE32 ? kSecondsPerDay * kNanosPerSecond
                         : kNanosPerSecond / TicksPerSecond(type)};
}

/// Strings, bytes and JSON text.
class TextBuilder final : public ColumnBuilder {
 public:
  TextBuilder(const TypePtr& type, std::string path, int64_t expected_rows)
      : ColumnBuilder(type, std::move(path)),
        offsets_(4 * (expected_rows + 1)),
        expected_rows_(expected_rows),
        is_string_(type->id() == Type::STRING) {
    offsets_.Put<int32_t>(0);
  }

  bool AppendText(std::string_view text) override {
    if (is_string_) return AppendPadded(text);
    if (type_->id() == Type::BINARY) return Append(DecodeHex(text) ? scratch_ : text);
    if (!tape_) tape_ = std::make_unique<JsonTape>();
    return AppendToken(tape_->ParseValue(text).ok() ? tape_->root()
                                                    : Token{.text = text, .kind = Token::kString});
  }

  size_t AppendPlain(const FieldRun& fields, size_t row) override {
    for (; is_string_ && row < fields.count; ++row) {
      if (fields[row].is_empty()) {
        AppendNull();
      } else {
        AppendPadded(fields[row].text);
      }
    }
    return row;
  }

  bool AppendToken(const Token& token) override {
    if (is_string_ && token.kind == Token::kString) return AppendPadded(token.text);
    if (token.kind == Token::kNull ||
        (type_->id() != Type::EXTENSION && (is_guess_ || token.kind <= Token::kString))) {
      return ColumnBuilder::AppendToken(token);
    }
    scratch_.clear();
    AppendJson(token, scratch_);
    return Append(scratch_);
  }

  void AppendNull() override {
    offsets_.Put(static_cast<int32_t>(bytes_.size()));
    CountNull();
  }

  Result<DataPtr> Finish() override {
    if (bytes_.size() > std::numeric_limits<int32_t>::max()) {
      return arrow::Status::CapacityError("column ", Quoted(path_), " has a value of over 2 GiB");
    }
    ARROW_ASSIGN_OR_RAISE(auto offsets, offsets_.Finish());
    ARROW_ASSIGN_OR_RAISE(auto bytes, bytes_.Finish());
    return MakeData({std::move(offsets), std::move(bytes)});
  }

 private:
  bool Append(std::string_view text) {
    bytes_.Append(text);
    return EndValue();
  }

  HWY_INLINE bool AppendPadded(std::string_view text) {
    constexpr size_t kChunk = 32;
    char* const out = bytes_.Room(text.size());
    std::memcpy(out, text.data(), kChunk);
    for (size_t at = kChunk; at < text.size(); at += kChunk)
      std::memcpy(out + at, &text[at], kChunk);
    bytes_.Advance(text.size());
    return EndValue();
  }

  HWY_INLINE bool EndValue() {
    constexpr int64_t kSampleRows = 64, kMostGuessedBytes = int64_t{4} << 20;
    offsets_.Put(static_cast<int32_t>(bytes_.size()));
    CountValue();
    if (length_ == kSampleRows) [[unlikely]] {
      bytes_.Room(std::min(bytes_.size() * expected_rows_ / kSampleRows, kMostGuessedBytes));
    }
    return true;
  }

  /// Takes the two spellings in which bytes are printed: after `0x`, and as a UUID.
  bool DecodeHex(std::string_view text) {
    const bool is_uuid = text.size() == 36 && std::ranges::count(text, '-') == 4;
    if (!is_uuid && !text.starts_with("0x")) return false;
    std::string digits(text.substr(is_uuid ? 0 : 2));
    if (is_uuid) std::erase(digits, '-');
    scratch_.resize(digits.size() / 2);
    return arrow::ParseHexValues(digits, reinterpret_cast<uint8_t*>(scratch_.data())).ok();
  }

  Bytes offsets_, bytes_;
  const int64_t expected_rows_;
  const bool is_string_;
  std::string scratch_;
  std::unique_ptr<JsonTape> tape_;
};

/// For the null type, and for those that text cannot spell.
class NullBuilder final : public ColumnBuilder {
 public:
  NullBuilder(const TypePtr& type, std::string path) : ColumnBuilder(type, std::move(path)) {}

  bool AppendText(std::string_view text) override { return Refuse(text); }
  void AppendNull() override { ++length_; }
  Result<DataPtr> Finish() override {
    ARROW_ASSIGN_OR_RAISE(const auto nulls, arrow::MakeArrayOfNull(type_, length_));
    return nulls->data();
  }
};

/// Builds a plainer type that holds the same values, and casts at the end.
class CastBuilder final : public ColumnBuilder {
 public:
  CastBuilder(const TypePtr& type, std::string path, BuilderPtr plain)
      : ColumnBuilder(type, std::move(path)), plain_(std::move(plain)) {}

  bool AppendText(std::string_view text) override {
    return plain_->AppendText(text) || Refuse(*plain_);
  }
  bool AppendToken(const Token& token) override {
    return plain_->AppendToken(token) || Refuse(*plain_);
  }
  void AppendNull() override { plain_->AppendNull(); }
  Result<DataPtr> Finish() override {
    ARROW_ASSIGN_OR_RAISE(const DataPtr plain, plain_->Finish());
    ARROW_ASSIGN_OR_RAISE(const auto cast,
                          At("column " + Quoted(path_), arrow::compute::Cast(plain, type_)));
    return cast.array();
  }

 private:
  const BuilderPtr plain_;
};

/// What `CastBuilder` builds for `type`; null if it is not needed.
TypePtr PlainerType(const TypePtr& wanted) {
  const arrow::DataType& type = *wanted;
  switch (type.id()) {
    case Type::RUN_END_ENCODED:
      return nullptr;
    case Type::DECIMAL256:
      return arrow::decimal128(kMaxDecimalDigits,
                               static_cast<const arrow::DecimalType&>(type).scale());
    case Type::DICTIONARY:
      return static_cast<const arrow::DictionaryType&>(type).value_type();
    case Type::EXTENSION:
      return type.Equals(JsonType())
                 ? nullptr
                 : static_cast<const arrow::ExtensionType&>(type).storage_type();
    default: {
      // Strings, bytes and floats are built as SQL computes on them.
      const TypePtr sql = expr::SqlType(wanted);
      const bool serves = arrow::is_binary_like(sql->id()) || arrow::is_floating(sql->id());
      return serves && !arrow::is_decimal(type.id()) && sql->id() != type.id() ? sql : nullptr;
    }
  }
}

BuilderPtr BuilderFor(const TypePtr& type, std::string path, const Spelling& spelling,
                      int64_t expected_rows) {
  const Type::type id = type->id();
  if (const TypePtr plainer = PlainerType(type)) {
    return std::make_unique<CastBuilder>(
        type, path, ColumnBuilder::Make(plainer, path, spelling, expected_rows));
  }
  if (arrow::is_integer(id)) {
    return MakeFixed<uint64_t>(type, path, expected_rows, ScaledParserFor(*type, spelling));
  }
  if (arrow::is_decimal(id)) {
    return MakeFixed<__int128>(type, path, expected_rows, ScaledParserFor(*type, spelling));
  }
  if (arrow::is_temporal(id) || id == Type::DURATION) {
    return MakeFixed<int64_t>(type, path, expected_rows, TickParserFor(*type, spelling));
  }
  if (id == Type::STRUCT || arrow::is_list_like(id)) {
    return MakeNestedBuilder(type, path, spelling, expected_rows);
  }
  switch (id) {
    case Type::DOUBLE:
      return MakeFixed<double>(type, path, expected_rows, FloatParser{spelling});
    case Type::FLOAT:
      return MakeFixed<float>(type, path, expected_rows, FloatParser{spelling});
    case Type::BOOL:
      return MakeFixed<uint8_t>(
          type, path, expected_rows,
          [takes_digits = !spelling.is_guess](std::string_view text, uint8_t& value) {
            const std::optional<bool> parsed = ParseBool(text);
            value = parsed.value_or(text == "1");
            return parsed || (takes_digits && (text == "0" || text == "1"));
          });
    case Type::STRING:
    case Type::BINARY:
    case Type::EXTENSION:
      return std::make_unique<TextBuilder>(type, std::move(path), expected_rows);
    default:
      return std::make_unique<NullBuilder>(type, std::move(path));
  }
}

}  // namespace

BuilderPtr ColumnBuilder::Make(const TypePtr& type, std::string path, const Spelling& spelling,
                               int64_t expected_rows) {
  BuilderPtr builder = BuilderFor(type, std::move(path), spelling, expected_rows);
  builder->is_guess_ = spelling.is_guess;
  return builder;
}

bool ColumnBuilder::AppendToken(const Token& token) {
  if (token.kind == Token::kNull) {
    AppendNull();
    return true;
  }
  return token.kind <= Token::kString && !is_guess_ ? AppendText(token.text) : Refuse(token);
}

bool ColumnBuilder::Refuse(std::string_view text) {
  ScalarProfile profile;
  profile.Add(text);
  TypePtr own = profile.Allows(ScalarProfile::kPoint) ? profile.point.Type() : nullptr;
  if (profile.Allows(ScalarProfile::kBool)) own = arrow::boolean();
  if (profile.Allows(ScalarProfile::kMoment)) own = profile.moments.Type();
  refusal_ = fmt::format("column {} is {}, which cannot hold {} ({}){}", Quoted(path_),
                         type_->ToString(), Quoted(text), own ? own->ToString() : "string",
                         profile.moments.is_ambiguous() ? "; --date-order says how it reads" : "");
  return false;
}

bool ColumnBuilder::Refuse(const Token& token) {
  if (token.kind <= Token::kString) return Refuse(token.text);
  std::string json;
  AppendJson(token, json);
  refusal_ =
      fmt::format("column {} is {}, which cannot hold {} ({})", Quoted(path_), type_->ToString(),
                  Quoted(json), token.kind == Token::kArray ? "list" : "struct");
  return false;
}

bool ColumnBuilder::Refuse(const ColumnBuilder& child) {
  refusal_ = child.refusal_;
  return false;
}

void ColumnBuilder::CountNull() {
  if (length_ / 8 >= std::ssize(validity_)) validity_.resize(length_ / 4 + 8, 0xff);
  arrow::bit_util::ClearBit(validity_.data(), length_++);
  ++nulls_;
}

Result<DataPtr> ColumnBuilder::MakeData(arrow::BufferVector buffers,
                                        std::vector<DataPtr> children) {
  if (nulls_ > 0) validity_.resize(length_ / 8 + 1, 0xff);
  buffers.insert(buffers.begin(),
                 nulls_ > 0 ? arrow::Buffer::FromVector(std::move(validity_)) : nullptr);
  return arrow::ArrayData::Make(type_, length_, std::move(buffers), std::move(children), nulls_);
}

}  // namespace quire::convert
