#include "reader/expression/cast.h"

#include <charconv>
#include <cmath>
#include <limits>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <fmt/format.h>

#include "reader/expression/arithmetic_kernels.h"
#include "reader/expression/narrow.h"
#include "reader/expression/nodes.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/time_text.h"
#include "reader/expression/utf8.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Text = std::string_view;
using MaybeExact = std::optional<Int128>;

bool IsExact(const TypePtr& type) {
  return IsInteger(type) || IsDecimal(type) || type->id() == Type::BOOL;
}

arrow::Status NoCast(const TypePtr& from, const TypePtr& to) {
  return arrow::Status::Invalid("there is no cast from ", TypeName(from), " to ", TypeName(to));
}

MaybeExact Within(ExactRange range, MaybeExact value) {
  return value && range.Holds(*value) ? value : std::nullopt;
}

/// Whether every value converts. Arrow's unchecked cast then agrees with DuckDB, and is quicker.
bool Widens(const TypePtr& from, const TypePtr& to) {
  if (from->id() == Type::FLOAT) return to->id() == Type::DOUBLE;
  if (!arrow::is_integer(from->id())) return false;
  if (!arrow::is_integer(to->id())) return arrow::is_floating(to->id());
  return RangeOf(to).Holds(RangeOf(from).min) && RangeOf(to).Holds(RangeOf(from).max);
}

/// Whether `to` is a decimal with room for every digit of `from`.
bool HasRoom(const TypePtr& from, const TypePtr& to) {
  return IsExact(from) && to->id() == Type::DECIMAL128 && Scale(to) >= Scale(from) &&
         Digits(to) - Scale(to) >= Digits(from) - Scale(from);
}

/// Whether a greater value never converts to a smaller one.
bool KeepsOrder(const TypePtr& from, const TypePtr& to) {
  if (Widens(from, to)) return true;
  if (IsExact(from) && to->id() == Type::DOUBLE) {
    return Digits(from) <= std::numeric_limits<double>::digits10;
  }
  if (IsExact(from)) return IsExact(to) && to->id() != Type::BOOL;
  const auto dated = [](auto& type) {
    return type->id() == Type::DATE32 || type->id() == Type::TIMESTAMP;
  };
  return (dated(from) && dated(to)) || (from->id() == Type::TIME64 && to->id() == Type::TIME64);
}

/// In DuckDB's steps, so that the last bit agrees.
template <typename T>
arrow::Result<ArrayPtr> ExactToFloat(const Arguments& args, const TypePtr& to, Int128 unit) {
  return ForEachRow(args, to, [unit, divisor = static_cast<T>(unit)](Int128 value) {
    constexpr int64_t kExact = int64_t{1} << std::numeric_limits<T>::digits;
    if (value >= -kExact && value <= kExact) {
      return static_cast<T>(static_cast<int64_t>(value)) / divisor;
    }
    const Int128 whole = value / unit;
    return static_cast<T>(whole) + static_cast<T>(value % unit) / divisor;
  });
}

arrow::Result<ArrayPtr> NarrowToDouble(const Arguments& args) {
  const TypePtr& to = args.call->type;
  const Int128 unit = PowerOfTen(Scale(SqlType(args.arrays[0]->type())));
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(to, args.rows, args.arrays));
  const bool exact =
      DivideAsDoubles(args.arrays[0]->data()->GetValues<int64_t>(1), static_cast<double>(unit),
                      args.rows, reinterpret_cast<double*>(out.data()));
  return exact ? out.Finish() : ExactToFloat<double>(args, to, unit);
}

arrow::Result<ArrayPtr> FromExact(const Arguments& args, const TypePtr& from, const TypePtr& to) {
  if (to->id() == Type::BOOL) return ForEachRow(args, to, [](Int128 value) { return value != 0; });
  if (to->id() == Type::FLOAT) return ExactToFloat<float>(args, to, PowerOfTen(Scale(from)));
  if (to->id() == Type::DOUBLE) return ExactToFloat<double>(args, to, PowerOfTen(Scale(from)));
  if (!IsExact(to)) return NoCast(from, to);
  const int shift = Scale(to) - Scale(from);
  const Int128 factor = PowerOfTen(std::abs(shift));
  const ExactRange range = RangeOf(to);
  if (shift < 0) {
    return ForEachRow(args, to,
                      [=](Int128 value) { return Within(range, RoundDivide(value, factor)); });
  }
  const ExactRange before{range.min / factor, range.max / factor};
  return ForEachRow(args, to, [=](Int128 value) {
    return before.Holds(value) ? MaybeExact(value * factor) : std::nullopt;
  });
}

arrow::Result<ArrayPtr> FromDouble(const Arguments& args, const TypePtr& to) {
  if (to->id() == Type::BOOL) return ForEachRow(args, to, [](double value) { return value != 0; });
  if (to->id() == Type::FLOAT) {
    return ForEachRow(args, to, [](double value) {
      const auto narrow = static_cast<float>(value);
      return std::isinf(narrow) && !std::isinf(value) ? std::nullopt : std::optional(narrow);
    });
  }
  if (!IsExact(to)) return NoCast(arrow::float64(), to);
  // Halves go to the even integer, but away from zero in a decimal.
  return ForEachRow(args, to,
                    [range = RangeOf(to), decimal = IsDecimal(to),
                     factor = static_cast<double>(PowerOfTen(Scale(to)))](double value) {
                      const double whole = decimal ? std::round(value * factor) : std::rint(value);
                      if (std::abs(whole) < 0x1p63)
                        return Within(range, static_cast<int64_t>(whole));
                      if (std::abs(whole) < 0x1p127)
                        return Within(range, static_cast<Int128>(whole));
                      return MaybeExact();
                    });
}

/// DuckDB cuts nanoseconds to microseconds, but rounds to coarser units.
Int128 ToTicks(Int128 nanos, int64_t nanos_per_tick) {
  if (nanos_per_tick == 1) return nanos;
  return RoundDivide(nanos / kNanosPerMicro, nanos_per_tick / kNanosPerMicro);
}

arrow::Result<ArrayPtr> FromTime(const Arguments& args, const TypePtr& from, const TypePtr& to) {
  const int64_t tick = from->id() == Type::DATE32 ? kNanosPerDay : NanosPerTick(*from);
  const int64_t per_day = kNanosPerDay / tick;
  if (from->id() == Type::TIMESTAMP && to->id() == Type::DATE32) {
    return ForEachRow(args, to, [per_day, range = RangeOf(to)](int64_t ticks) {
      return Within(range, FloorDivide(ticks, per_day));
    });
  }
  if (to->id() != (from->id() == Type::DATE32 ? Type::TIMESTAMP : from->id())) {
    if (from->id() != Type::TIMESTAMP || to->id() != Type::TIME64) return NoCast(from, to);
    return ForEachRow(args, to, [=, to_tick = NanosPerTick(*to)](int64_t ticks) {
      return FloorModulo(ticks, per_day) * tick / to_tick;
    });
  }
  const int64_t to_tick = NanosPerTick(*to);
  if (tick == to_tick) return Relabel(args.arrays[0], to);
  if (tick > to_tick) {
    return ForEachRow(args, to, [factor = tick / to_tick, range = RangeOf(to)](Int128 ticks) {
      return Within(range, ticks * factor);
    });
  }
  if (to_tick == kNanosPerMicro) {
    return ForEachRow(args, to, [](int64_t nanos) { return nanos / kNanosPerMicro; });
  }
  return ForEachRow(args, to, [=](Int128 ticks) { return ToTicks(ticks * tick, to_tick); });
}

std::optional<char> HexByte(Text digits) {
  uint8_t byte = 0;
  const char* begin = std::to_address(digits.begin());
  const char* end = begin + digits.size();
  if (digits.size() != 2 || std::from_chars(begin, end, byte, 16).ptr != end) return {};
  return static_cast<char>(byte);
}

/// ASCII, with `\xFF` for any byte.
std::optional<std::string> ParseBlob(Text text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    std::optional<char> byte = text[i];
    if (text[i] == '\\') {
      byte = text.substr(i).starts_with("\\x") ? HexByte(text.substr(i + 2, 2)) : std::nullopt;
      i += 3;
    } else if (static_cast<uint8_t>(text[i]) >= 0x80) {
      byte = std::nullopt;
    }
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

arrow::Result<ArrayPtr> ParseTimestamps(const Arguments& args, const TypePtr& to) {
  const int64_t tick = NanosPerTick(*to);
  // DuckDB drops an offset where the type has no zone, except in nanoseconds.
  const int64_t offset_nanos = IsZoned(to) || tick == 1 ? kNanosPerSecond : 0;
  return ForEachRow(args, to, [=, range = RangeOf(to)](Text text) -> MaybeExact {
    const std::optional<DateTime> value = ParseDateTime(text);
    if (!value) return std::nullopt;
    const int64_t nanos = tick == 1 ? value->nanos : value->nanos - value->nanos % kNanosPerMicro;
    return Within(range, ToTicks(Int128{value->days} * kNanosPerDay + nanos -
                                     value->offset_seconds * offset_nanos,
                                 tick));
  });
}

arrow::Result<ArrayPtr> FromText(const Arguments& args, const TypePtr& to) {
  switch (to->id()) {
    case Type::BOOL:
      return ForEachRow(args, to, ParseBoolean);
    case Type::FLOAT:
      return ForEachRow(args, to, ParseFloat<float>);
    case Type::DOUBLE:
      return ForEachRow(args, to, ParseFloat<double>);
    case Type::BINARY:
      return ForEachRow(args, to, ParseBlob);
    case Type::INTERVAL_MONTH_DAY_NANO:
      return ForEachRow(args, to, ParseInterval);
    case Type::TIMESTAMP:
      return ParseTimestamps(args, to);
    case Type::DATE32:
      return ForEachRow(args, to, [range = RangeOf(to)](Text text) {
        const std::optional<DateTime> value = ParseDateTime(text);
        return value ? Within(range, value->days) : std::nullopt;
      });
    case Type::TIME64:
      return ForEachRow(args, to, [tick = NanosPerTick(*to)](Text text) {
        const std::optional<int64_t> nanos = ParseTime(text);
        return nanos ? std::optional(*nanos / tick) : std::nullopt;
      });
    default:
      if (!IsExact(to)) return NoCast(arrow::utf8(), to);
      return ForEachRow(
          args, to, [range = RangeOf(to), integer = IsInteger(to), scale = Scale(to)](Text text) {
            return Within(range, integer ? ParseInteger(text) : ParseExact(text, scale));
          });
  }
}

/// NULL where a value does not convert.
arrow::Result<ArrayPtr> ConvertFlat(const ArrayPtr& array, const TypePtr& to) {
  const TypePtr& from = array->type();
  const Arguments args{array->length(), {array}};
  if (Widens(from, to)) {
    arrow::compute::ExecContext context(format::Pool());
    return arrow::compute::Cast(*array, to, arrow::compute::CastOptions::Unsafe(), &context);
  }
  switch (from->id()) {
    case Type::STRING:
      return FromText(args, to);
    case Type::FLOAT: {
      if (!IsExact(to)) return NoCast(from, to);
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr wide, ConvertFlat(array, arrow::float64()));
      return ConvertFlat(wide, to);
    }
    case Type::DOUBLE:
      return FromDouble(args, to);
    case Type::DATE32:
    case Type::TIME64:
    case Type::TIMESTAMP:
      return FromTime(args, from, to);
    default:
      if (!IsExact(from)) return NoCast(from, to);
      return FromExact(args, from, to);
  }
}

arrow::Result<ArrayPtr> Convert(const ArrayPtr& written, const TypePtr& to, bool or_null) {
  if (written->type()->Equals(*to)) return written;
  ARROW_ASSIGN_OR_RAISE(ArrayPtr array, ToSqlType(written));
  const TypePtr& from = array->type();
  if (from->Equals(*to)) return array;
  if (from->id() == Type::NA) return arrow::MakeArrayOfNull(to, array->length(), format::Pool());
  if (to->id() == Type::STRING) return ToText(array);
  if (from->id() == to->id() && (to->id() == Type::LIST || to->id() == Type::STRUCT) &&
      from->num_fields() == to->num_fields()) {
    const auto data = array->data()->Copy();
    data->type = to;
    for (int i = 0; i < to->num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr child, Convert(arrow::MakeArray(data->child_data[i]),
                                                          to->field(i)->type(), or_null));
      data->child_data[i] = child->data();
    }
    return arrow::MakeArray(data);
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr converted, ConvertFlat(array, to));
  if (or_null || converted->null_count() == array->null_count()) return converted;
  int64_t row = 0;
  while (converted->IsValid(row) || array->IsNull(row)) ++row;
  return arrow::Status::Invalid("cannot convert ", Shorten(LiteralText(array, row), 100), " to ",
                                TypeName(to));
}

std::string FormatUuid(Text bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i >= 4 && i <= 10 && i % 2 == 0) text += '-';
    text += fmt::format("{:02x}", static_cast<uint8_t>(bytes[i]));
  }
  return text;
}

arrow::Result<ExprPtr> BindCast(ExprPtr input, const TypePtr& written_to, bool or_null) {
  const TypePtr from = SqlType(input->type);
  const TypePtr to = SqlType(written_to);
  if (SameType(from, to)) return input;
  if (IsLiteral(input)) {
    const auto value = Convert(input->array, to, or_null);
    if (value.ok()) return MakeLiteral(*value, to);
    if (input->adaptable) return value.status();
  }
  // Converting no rows finds out whether there is such a cast.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr none, arrow::MakeEmptyArray(from));
  if (const auto tried = Convert(none, to, or_null); !tried.ok()) {
    return or_null ? MakeNull(to) : tried.status();
  }
  const bool uuid = IsUuid(input->type) && to->id() == Type::STRING;
  Call call{or_null ? "try_cast" : "cast", {std::move(input)}};
  if (uuid) return Rowwise(call, to, FormatUuid);
  const bool sure = Widens(from, to) || (IsExact(from) && arrow::is_floating(to->id())) ||
                    HasRoom(from, to) || to->id() == Type::STRING;
  Traits traits{.can_fail = !sure && !or_null,
                .rises_with = KeepsOrder(from, to) && (sure || !or_null) ? 0 : -1};
  traits.narrow = NarrowType(from)->id() == Type::DECIMAL64 && to->id() == Type::DOUBLE;
  if (traits.narrow) return Finish(call, to, traits, NarrowToDouble);
  return Finish(call, to, traits, [to, or_null](const Arguments& args) {
    return Convert(args.arrays[0], to, or_null);
  });
}

}  // namespace

arrow::Result<ExprPtr> MakeCast(ExprPtr input, const TypePtr& type) {
  return BindCast(std::move(input), type, false);
}

arrow::Result<ExprPtr> MakeTryCast(ExprPtr input, const TypePtr& type) {
  return BindCast(std::move(input), type, true);
}

bool IsUuid(const TypePtr& written) {
  return written->id() == Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(*written).extension_name() == "arrow.uuid";
}

arrow::Result<ExprPtr> MakeUuid(ExprPtr text) {
  Call call{"uuid", {std::move(text)}};
  return Rowwise(call, arrow::binary(), [](Text spelt) -> Outcome<std::string> {
    constexpr Failure kMalformed{"malformed UUID"};
    std::string digits(spelt);
    std::erase_if(digits, [](char c) { return c == '-' || c == '{' || c == '}'; });
    if (digits.size() != 32) return kMalformed;
    std::string bytes;
    for (size_t i = 0; i < digits.size(); i += 2) {
      const std::optional<char> byte = HexByte(Text(digits).substr(i, 2));
      if (!byte) return kMalformed;
      bytes += *byte;
    }
    return bytes;
  });
}

}  // namespace quire::expr
