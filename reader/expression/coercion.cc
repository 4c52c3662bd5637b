#include "reader/expression/coercion.h"

#include <algorithm>

#include "reader/expression/arrays.h"
#include "reader/expression/cast.h"
#include "reader/expression/nodes.h"
#include "reader/expression/syntax.h"

namespace quire::expr {
namespace {

using arrow::Type;

TypePtr Combine(const TypePtr& a, const TypePtr& b, Purpose purpose);

TypePtr CombineIntegers(const TypePtr& a, const TypePtr& b, Purpose purpose) {
  const auto holds_both = [&](const TypePtr& type) {
    const ExactRange range = RangeOf(type);
    return range.Holds(std::min(RangeOf(a).min, RangeOf(b).min)) &&
           range.Holds(std::max(RangeOf(a).max, RangeOf(b).max));
  };
  if (holds_both(a)) return a;
  if (holds_both(b)) return b;
  if (purpose != Purpose::kArithmetic && holds_both(arrow::int16())) return arrow::int16();
  if (purpose != Purpose::kArithmetic && holds_both(arrow::int32())) return arrow::int32();
  return holds_both(arrow::int64()) ? arrow::int64() : HugeInt();
}

TypePtr CombineNumbers(const TypePtr& a, const TypePtr& b, Purpose purpose) {
  for (const Type::type id : {Type::DOUBLE, Type::FLOAT}) {
    if (a->id() == id || b->id() == id) return a->id() == id ? a : b;
  }
  if (IsInteger(a) && IsInteger(b)) return CombineIntegers(a, b, purpose);
  const int whole = std::max(Digits(a) - Scale(a), Digits(b) - Scale(b));
  int scale = std::max(Scale(a), Scale(b));
  if (purpose == Purpose::kChoice && IsDecimal(a) && IsDecimal(b)) {
    scale = std::min(scale, kMaxDigits - whole);
  }
  return arrow::decimal128(std::min(whole + scale, kMaxDigits), scale);
}

TypePtr CombineTimestamps(const TypePtr& a, const TypePtr& b) {
  const TypePtr& finer = NanosPerTick(*a) <= NanosPerTick(*b) ? a : b;
  if (!IsZoned(a) && !IsZoned(b)) return finer;
  return NanosPerTick(*finer) == 1 ? arrow::timestamp(arrow::TimeUnit::NANO, "UTC") : TimestampTz();
}

TypePtr CombineNested(const TypePtr& a, const TypePtr& b, Purpose purpose) {
  if (a->num_fields() != b->num_fields()) return nullptr;
  arrow::FieldVector fields;
  for (int i = 0; i < a->num_fields(); ++i) {
    const TypePtr type =
        Combine(SqlType(a->field(i)->type()), SqlType(b->field(i)->type()), purpose);
    if (!type || !SameName(a->field(i)->name(), b->field(i)->name())) return nullptr;
    fields.push_back(arrow::field(a->field(i)->name(), type));
  }
  return a->id() == Type::LIST ? arrow::list(fields[0]) : arrow::struct_(fields);
}

/// The rules by which `a` gives way to `b`.
bool Yields(const TypePtr& a, const TypePtr& b, Purpose purpose) {
  switch (a->id()) {
    case Type::NA:
      return true;
    case Type::BOOL:
      return IsNumber(b) && purpose != Purpose::kArithmetic;
    case Type::DATE32:
      return b->id() == Type::TIMESTAMP;
    case Type::TIME64:
      return b->id() == Type::TIME64 && NanosPerTick(*b) == 1;
    case Type::STRING:
      return purpose == Purpose::kEquality && b->id() != Type::NA && !arrow::is_nested(b->id());
    default:
      return false;
  }
}

TypePtr Combine(const TypePtr& a, const TypePtr& b, Purpose purpose) {
  if (SameType(a, b) || Yields(b, a, purpose)) return a;
  if (Yields(a, b, purpose)) return b;
  if (IsNumber(a) && IsNumber(b)) return CombineNumbers(a, b, purpose);
  if (a->id() != b->id()) return nullptr;
  if (a->id() == Type::TIMESTAMP) return CombineTimestamps(a, b);
  if (a->id() == Type::LIST || a->id() == Type::STRUCT) return CombineNested(a, b, purpose);
  return nullptr;
}

/// The type that a literal as the query spelt it takes beside `other`; null if it keeps its own.
TypePtr Adapted(const Expr& value, const TypePtr& other) {
  if (!value.adaptable || other->id() == Type::NA) return nullptr;
  if (value.type->id() == Type::STRING) {
    // DuckDB holds every timestamp with a zone in microseconds.
    return IsZoned(other) && NanosPerTick(*other) > NanosPerTick(*TimestampTz()) ? TimestampTz()
                                                                                 : other;
  }
  const bool fits = IsInteger(other) && RangeOf(other).Holds(Reader(value.array).Get<Int128>(0));
  return fits ? other : nullptr;
}

bool Converts(const Expr& value, const TypePtr& to) {
  const TypePtr from = SqlType(value.type);
  if (SameType(from, to) || from->id() == Type::NA || Adapted(value, to)) return true;
  if (arrow::is_floating(to->id())) return IsNumber(from);
  if (IsInteger(to)) return IsInteger(from);
  if (to->id() == Type::TIMESTAMP && from->id() == Type::DATE32) return true;
  return from->id() == to->id();
}

}  // namespace

bool SameType(const TypePtr& a, const TypePtr& b) {
  return a == b || (a != HugeInt() && b != HugeInt() && a->Equals(*b));
}

bool IsInteger(const TypePtr& type) { return arrow::is_integer(type->id()) || type == HugeInt(); }
bool IsDecimal(const TypePtr& type) { return arrow::is_decimal(type->id()) && type != HugeInt(); }

bool IsNumber(const TypePtr& type) {
  return arrow::is_numeric(type->id()) || arrow::is_decimal(type->id());
}

bool IsZoned(const TypePtr& type) {
  return type->id() == Type::TIMESTAMP &&
         !static_cast<const arrow::TimestampType&>(*type).timezone().empty();
}

int Digits(const TypePtr& type) {
  if (arrow::is_decimal(type->id())) {
    return static_cast<const arrow::DecimalType&>(*type).precision();
  }
  int digits = 1;
  while (PowerOfTen(digits) <= RangeOf(type).max) ++digits;
  return digits;
}

int Scale(const TypePtr& type) {
  return arrow::is_decimal(type->id()) ? static_cast<const arrow::DecimalType&>(*type).scale() : 0;
}

ExactRange RangeOf(const TypePtr& type) {
  if (arrow::is_decimal(type->id())) {
    const Int128 most = PowerOfTen(Digits(type)) - 1;
    return {-most, most};
  }
  const Int128 count = Int128{1} << type->bit_width();
  if (arrow::is_unsigned_integer(type->id()) || type->id() == Type::BOOL) return {0, count - 1};
  return {-count / 2, count / 2 - 1};
}

int64_t NanosPerTick(const arrow::DataType& type) {
  static constexpr int64_t kNanos[] = {1'000'000'000, 1'000'000, 1000, 1};
  switch (type.id()) {
    case Type::TIMESTAMP:
      return kNanos[static_cast<const arrow::TimestampType&>(type).unit()];
    case Type::DURATION:
      return kNanos[static_cast<const arrow::DurationType&>(type).unit()];
    default:
      return kNanos[static_cast<const arrow::TimeType&>(type).unit()];
  }
}

const TypePtr& Timestamp() {
  static const TypePtr kType = arrow::timestamp(arrow::TimeUnit::MICRO);
  return kType;
}

const TypePtr& TimestampTz() {
  static const TypePtr kType = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
  return kType;
}

Type::type IdOf(const ExprPtr& expr) { return SqlType(expr->type)->id(); }

TypePtr CommonType(std::span<const ExprPtr> values, Purpose purpose) {
  if (values.empty()) return arrow::null();
  TypePtr common = SqlType(values[0]->type);
  // The values so far, while they can still take another's type.
  const Expr* open = values[0].get();
  for (const ExprPtr& value : values.subspan(1)) {
    const TypePtr type = SqlType(value->type);
    const bool both_adapt = open != nullptr && open->adaptable && value->adaptable;
    if (both_adapt && common->id() == Type::STRING && type->id() == Type::STRING) continue;
    TypePtr adapted = both_adapt && IsInteger(type) ? nullptr : Adapted(*value, common);
    if (!adapted && open != nullptr && !(both_adapt && IsInteger(common))) {
      adapted = Adapted(*open, type);
    }
    common = adapted ? adapted : Combine(common, type, purpose);
    if (!common) return nullptr;
    open = nullptr;
  }
  return common;
}

arrow::Result<TypePtr> Unify(Call& call, Purpose purpose) {
  TypePtr type = CommonType(call.args, purpose);
  if (!type) return WrongTypes(call);
  const bool uuids = std::ranges::any_of(call.args, [](auto& arg) { return IsUuid(arg->type); });
  for (ExprPtr& arg : call.args) {
    ARROW_ASSIGN_OR_RAISE(arg,
                          uuids && IdOf(arg) == Type::STRING ? MakeUuid(arg) : MakeCast(arg, type));
  }
  return type;
}

arrow::Status Expect(Call& call, std::initializer_list<TypePtr> types) {
  const auto wanted = [&](size_t i) { return types.begin()[std::min(i, types.size() - 1)]; };
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (wanted(i) && !Converts(*call.args[i], wanted(i))) return WrongTypes(call);
  }
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (!wanted(i)) continue;
    ARROW_ASSIGN_OR_RAISE(call.args[i], MakeCast(call.args[i], wanted(i)));
  }
  return arrow::Status::OK();
}

arrow::Status ExpectConstant(const Call& call, size_t index, std::string_view what) {
  if (IsLiteral(call.args[index]) && !IsNullLiteral(call.args[index])) return arrow::Status::OK();
  return arrow::Status::Invalid("the ", what, " of ", call.name, " must be a constant, not NULL");
}

}  // namespace quire::expr
