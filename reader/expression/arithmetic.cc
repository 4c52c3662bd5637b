// The arithmetic and bit operators on numbers.

#include <algorithm>
#include <cmath>

#include "format/leaf.h"
#include "reader/expression/arithmetic_kernels.h"
#include "reader/expression/narrow.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Exact = Outcome<Int128>;

bool IsTime(const ExprPtr& arg) {
  return arrow::is_temporal(IdOf(arg)) || arrow::is_interval(IdOf(arg));
}

/// The numeric type that the operands share; they are not cast to it yet.
arrow::Result<TypePtr> OperandType(const Call& call) {
  TypePtr type = CommonType(call.args, Purpose::kArithmetic);
  if (type && type->id() == Type::NA) return arrow::int64();
  if (!type || !IsNumber(type)) return WrongTypes(call);
  return type;
}

arrow::Status CastAll(Call& call, const TypePtr& type) {
  for (ExprPtr& arg : call.args) {
    ARROW_ASSIGN_OR_RAISE(arg, MakeCast(arg, type));
  }
  return arrow::Status::OK();
}

/// `op` is `+`, `-` or `*`. Returns whether the result overflows.
template <char kOp, typename T>
bool Apply(T a, T b, T& result) {
  if constexpr (std::is_floating_point_v<T>) {
    result = kOp == '+' ? a + b : kOp == '-' ? a - b : a * b;
    return false;
  } else if constexpr (kOp == '+') {
    return __builtin_add_overflow(a, b, &result);
  } else if constexpr (kOp == '-') {
    return __builtin_sub_overflow(a, b, &result);
  } else {
    return __builtin_mul_overflow(a, b, &result);
  }
}

/// Every row, NULL or not, without a branch. Returns whether every result fits.
template <char kOp, typename T>
bool ApplyToAll(const Arguments& args, T* __restrict out) {
  const T* left = args.arrays[0]->data()->GetValues<T>(1);
  const T* right = args.arrays[1]->data()->GetValues<T>(1);
  const auto loop = [rows = args.rows, out](auto a, auto b) {
    bool overflow = false;
    for (int64_t row = 0; row < rows; ++row) {
      T result{};
      overflow |= Apply<kOp>(a(row), b(row), result);
      out[row] = result;
    }
    return !overflow;
  };
  const auto each = [](const T* values) { return [values](int64_t row) { return values[row]; }; };
  const auto one = [](const T* values) { return [value = *values](int64_t) { return value; }; };
  if (args.arrays[0]->length() == 1) return loop(one(left), each(right));
  if (args.arrays[1]->length() == 1) return loop(each(left), one(right));
  return loop(each(left), each(right));
}

arrow::Result<ArrayPtr> RunOnDoubles(const Arguments& args) {
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(args.call->type, args.rows, args.arrays));
  ComputeDoubles(args.call->name[0], AsNumbers(args.arrays[0]), AsNumbers(args.arrays[1]),
                 args.rows, reinterpret_cast<double*>(out.data()));
  return out.Finish();
}

template <char kOp>
arrow::Result<ArrayPtr> RunOperator(const Arguments& args) {
  const TypePtr& type = args.call->type;
  if (type->id() == Type::DOUBLE) return RunOnDoubles(args);
  const TypePtr narrow = NarrowType(type);
  const auto has_64_bits = [](const TypePtr& of) {
    return of->id() == Type::DECIMAL64 || of->id() == Type::INT64;
  };
  if (std::ranges::all_of(args.arrays, has_64_bits, &arrow::Array::type)) {
    // Even a wide decimal seldom needs more than 64 bits.
    const bool is_wide = !has_64_bits(narrow);
    const auto most = static_cast<int64_t>(std::min<Int128>(RangeOf(type).max, INT64_MAX));
    ARROW_ASSIGN_OR_RAISE(Output out,
                          Output::Make(is_wide ? arrow::int64() : narrow, args.rows, args.arrays));
    if (ComputeIntegers(kOp, AsNumbers(args.arrays[0]), AsNumbers(args.arrays[1]), args.rows, most,
                        reinterpret_cast<int64_t*>(out.data()))) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr results, out.Finish());
      return is_wide ? WidenDecimals(*results, type) : results;
    }
  }
  if (type->id() != Type::DECIMAL128) {
    ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(type, args.rows, args.arrays));
    const bool fits = format::VisitNumber(format::StoredType(*type), [&]<typename T>(T) {
      return ApplyToAll<kOp>(args, reinterpret_cast<T*>(out.data()));
    });
    if (fits) return out.Finish();
  }
  // This also finds which row overflowed, unless it was one that is NULL.
  return ForEachRow(args, type, [range = RangeOf(type)](Int128 a, Int128 b) -> Exact {
    Int128 result = 0;
    if (Apply<kOp>(a, b, result) || !range.Holds(result)) return kOverflow;
    return result;
  });
}

/// The type of a sum or a product with a decimal. Casts the operands to what it needs.
arrow::Result<TypePtr> DecimalResult(Call& call, const TypePtr& common, bool product) {
  int widest = 0;
  int digits = 0;
  int scale = 0;
  for (ExprPtr& arg : call.args) {
    if (!IsNumber(SqlType(arg->type))) {
      ARROW_ASSIGN_OR_RAISE(arg, MakeCast(arg, common));
    }
    const TypePtr type = SqlType(arg->type);
    widest = std::max(widest, Digits(type));
    digits += Digits(type);
    scale += Scale(type);
  }
  if (!product) {
    digits = Digits(common) + 1;
    scale = Scale(common);
  }
  if (scale > kMaxDigits) {
    return arrow::Status::Invalid("the product needs ", scale,
                                  " digits after the point; cast an operand to DOUBLE");
  }
  // DuckDB keeps a decimal within 64 bits, with a check for overflow, if both operands are.
  const bool narrow = widest <= kNarrowDigits && (!product || scale < kNarrowDigits);
  TypePtr type = arrow::decimal128(std::min(digits, narrow ? kNarrowDigits : kMaxDigits), scale);
  // The kernel reads unscaled values of any width, so only a scale may need to change.
  for (ExprPtr& arg : call.args) {
    if (!product && Scale(SqlType(arg->type)) != scale) {
      ARROW_ASSIGN_OR_RAISE(arg, MakeCast(arg, type));
    } else if (IsInteger(SqlType(arg->type)) && (narrow || arrow::is_signed_integer(IdOf(arg)))) {
      ARROW_ASSIGN_OR_RAISE(arg, MakeCast(arg, arrow::int64()));
    }
  }
  return type;
}

arrow::Result<ExprPtr> BindSign(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, OperandType(call));
  ARROW_RETURN_NOT_OK(CastAll(call, type));
  if (call.name == "+") return call.args[0];
  if (type->id() == Type::FLOAT) return Rowwise(call, type, [](float value) { return -value; });
  if (type->id() == Type::DOUBLE) return Rowwise(call, type, [](double value) { return -value; });
  // DuckDB lets an unsigned number wrap around.
  return Rowwise(call, type, [range = RangeOf(type)](Int128 value) -> Exact {
    if (range.min < 0 && !range.Holds(-value)) return kOverflow;
    return -value;
  });
}

template <char kOp>
arrow::Result<ExprPtr> BindOperator(Call& call) {
  if (std::ranges::any_of(call.args, IsTime)) return BindTimeArithmetic(call);
  if (call.args.size() == 1) return BindSign(call);
  ARROW_ASSIGN_OR_RAISE(TypePtr type, OperandType(call));
  if (IsDecimal(type)) {
    ARROW_ASSIGN_OR_RAISE(type, DecimalResult(call, type, kOp == '*'));
  } else {
    ARROW_RETURN_NOT_OK(CastAll(call, type));
  }
  return Finish(call, type, {.can_fail = !arrow::is_floating(type->id()), .narrow = true},
                RunOperator<kOp>);
}

template <typename T>
arrow::Result<ExprPtr> BindFloatDivision(Call& call, const TypePtr& type) {
  if (call.name == "/") return Rowwise(call, type, [](T a, T b) { return a / b; });
  if (call.name == "%") return Rowwise(call, type, [](T a, T b) { return std::fmod(a, b); });
  return Rowwise(call, type, [](T a, T b) { return b == 0 ? std::nullopt : std::optional(a / b); });
}

/// Divides by a constant from 2 to 2^31. Below 2^32, that is a multiplication (Lemire, Kaser and
/// Kurz, "Faster remainder by direct computation").
template <typename T>
arrow::Result<ArrayPtr> DivideByConstant(const Arguments& args) {
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(args.call->type, args.rows, args.arrays));
  const T* values = args.arrays[0]->data()->GetValues<T>(1);
  const T divisor = Reader(args.arrays[1]).Get<T>(0);
  const uint64_t inverse = UINT64_MAX / divisor + 1;
  const bool remainder = args.call->name == "%";
  auto* results = reinterpret_cast<T*>(out.data());
  for (int64_t row = 0, rows = args.rows; row < rows; ++row) {
    const auto bits = static_cast<uint64_t>(values[row]);
    auto quotient = static_cast<T>(static_cast<unsigned __int128>(inverse) * bits >> 64);
    if (bits > UINT32_MAX) [[unlikely]]
      quotient = values[row] / divisor;
    results[row] = remainder ? values[row] - quotient * divisor : quotient;
  }
  return out.Finish();
}

bool IsSmallDivisor(const ExprPtr& divisor) {
  if (!IsLiteral(divisor) || IsNullLiteral(divisor)) return false;
  const auto value = Reader(divisor->array).Get<Int128>(0);
  return value >= 2 && value <= INT32_MAX;
}

/// `/` divides as floats. `//` and `%` cut towards zero, and give NULL for an exact zero.
arrow::Result<ExprPtr> BindDivision(Call& call) {
  if (call.name == "/" && IsTime(call.args[0])) return BindTimeArithmetic(call);
  ARROW_ASSIGN_OR_RAISE(TypePtr type, OperandType(call));
  const bool remainder = call.name == "%";
  const auto too_wide = [&](const ExprPtr& arg) {
    const TypePtr own = SqlType(arg->type);
    return IsNumber(own) && Digits(own) - Scale(own) + Scale(type) > kMaxDigits;
  };
  if (IsDecimal(type) ? !remainder || std::ranges::any_of(call.args, too_wide)
                      : call.name == "/" && IsInteger(type)) {
    type = arrow::float64();
  }
  ARROW_RETURN_NOT_OK(CastAll(call, type));
  if (type->id() == Type::FLOAT) return BindFloatDivision<float>(call, type);
  if (type->id() == Type::DOUBLE && call.name == "/") {
    return Finish(call, type, {.can_fail = false, .narrow = true}, RunOnDoubles);
  }
  if (type->id() == Type::DOUBLE) return BindFloatDivision<double>(call, type);
  if ((type->id() == Type::INT32 || type->id() == Type::INT64) && IsSmallDivisor(call.args[1])) {
    return Finish(
        call, type, {.can_fail = false, .narrow = true},
        type->id() == Type::INT32 ? DivideByConstant<int32_t> : DivideByConstant<int64_t>);
  }
  return Rowwise(call, type, [remainder, range = RangeOf(type)](Int128 a, Int128 b) -> Exact {
    if (b == 0) return std::nullopt;
    if (b == -1 && !range.Holds(-a)) return kOverflow;
    // The narrowest division is several times the quickest.
    if (((a | b) >> 32) == 0) {
      const auto x = static_cast<uint32_t>(a);
      const auto y = static_cast<uint32_t>(b);
      return Int128{remainder ? x % y : x / y};
    }
    return remainder ? a % b : a / b;
  });
}

arrow::Result<ExprPtr> BindBits(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, OperandType(call));
  if (!IsInteger(type)) return WrongTypes(call);
  ARROW_RETURN_NOT_OK(CastAll(call, type));
  if (call.name == "~") return Rowwise(call, type, [](Int128 a) { return ~a; });
  const char op = call.name[0];
  if (op != '<' && op != '>') {
    return Rowwise(call, type, [op](Int128 a, Int128 b) {
      return op == '&' ? a & b : op == '|' ? a | b : a ^ b;
    });
  }
  const int bits = type->bit_width();
  return Rowwise(call, type, [op, bits, most = RangeOf(type).max](Int128 a, Int128 by) -> Exact {
    if (op == '>') return by < 0 || by >= bits ? 0 : a >> by;
    if (a < 0 || by < 0) return Failure{"a negative operand"};
    if (a == 0) return a;
    if (by >= bits || a > most >> by) return kOverflow;
    return a << by;
  });
}

constexpr Function kArithmeticFunctions[] = {
    {"+", 1, 2, BindOperator<'+'>}, {"-", 1, 2, BindOperator<'-'>}, {"*", 2, 2, BindOperator<'*'>},
    {"/", 2, 2, BindDivision},      {"//", 2, 2, BindDivision},     {"%", 2, 2, BindDivision},
    {"&", 2, 2, BindBits},          {"|", 2, 2, BindBits},          {"xor", 2, 2, BindBits},
    {"<<", 2, 2, BindBits},         {">>", 2, 2, BindBits},         {"~", 1, 1, BindBits},
};

}  // namespace

Functions ArithmeticFunctions() { return kArithmeticFunctions; }

}  // namespace quire::expr
