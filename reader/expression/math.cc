// Functions of numbers.

#include <algorithm>
#include <cmath>
#include <numbers>

#include <arrow/scalar.h>

#include "reader/expression/arithmetic_kernels.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Real = Outcome<double>;
using Exact = Outcome<Int128>;

constexpr Failure kOutsideDomain{"an argument out of range"};

/// Casts a first argument that is NULL or text to DOUBLE, and returns its type.
arrow::Result<TypePtr> ExpectNumber(Call& call) {
  const TypePtr type = SqlType(call.args[0]->type);
  ARROW_RETURN_NOT_OK(Expect(call, {IsNumber(type) ? nullptr : arrow::float64(), arrow::int32()}));
  return SqlType(call.args[0]->type);
}

arrow::Result<ExprPtr> BindAbs(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, ExpectNumber(call));
  if (type->id() == Type::FLOAT) return Rowwise(call, type, [](float x) { return std::abs(x); });
  if (type->id() == Type::DOUBLE) return Rowwise(call, type, [](double x) { return std::abs(x); });
  return Rowwise(call, type, [range = RangeOf(type)](Int128 x) -> Exact {
    if (x < 0 && !range.Holds(-x)) return kOverflow;
    return x < 0 ? -x : x;
  });
}

int8_t Sign(double x) { return static_cast<int8_t>((x > 0) - (x < 0)); }

enum class Rounding { kNearest, kDown, kUp, kTowardsZero };

Int128 Divide(Int128 value, Int128 divisor, Rounding rounding) {
  switch (rounding) {
    case Rounding::kNearest:
      return RoundDivide(value, divisor);
    case Rounding::kDown:
      return FloorDivide(value, divisor);
    case Rounding::kUp:
      return -FloorDivide(-value, divisor);
    default:
      return value / divisor;
  }
}

/// To `places` after the point, of which `value` has `scale`. The result has `result_scale`.
Exact RoundExact(Int128 value, int scale, int64_t places, int result_scale, Rounding rounding) {
  if (places >= scale) return value;
  if (scale - places > kMaxDigits) return Int128{0};
  const Int128 rounded = Divide(value, PowerOfTen(static_cast<int>(scale - places)), rounding);
  return rounded * PowerOfTen(static_cast<int>(result_scale - places));
}

double Whole(double x, Rounding rounding) {
  switch (rounding) {
    case Rounding::kNearest:
      return std::round(x);
    case Rounding::kDown:
      return std::floor(x);
    case Rounding::kUp:
      return std::ceil(x);
    default:
      return std::trunc(x);
  }
}

template <typename T>
arrow::Result<ExprPtr> BindRoundFloat(Call& call, const TypePtr& type, Rounding rounding) {
  if (call.args.size() == 1) {
    return Rowwise(call, type, [rounding](T x) { return static_cast<T>(Whole(x, rounding)); });
  }
  return Rowwise(call, type, [rounding, known = 0, factor = 1.0](T x, int32_t places) mutable {
    if (places != known) factor = std::pow(10.0, std::abs(static_cast<double>(places)));
    known = places;
    const double result =
        places < 0 ? Whole(x / factor, rounding) * factor : Whole(x * factor, rounding) / factor;
    if (std::isfinite(result)) return static_cast<T>(result);
    return places < 0 && (rounding != Rounding::kTowardsZero || std::isfinite(x)) ? T{0} : x;
  });
}

template <Rounding kRounding>
arrow::Result<ExprPtr> BindRound(Call& call) {
  ARROW_ASSIGN_OR_RAISE(TypePtr type, ExpectNumber(call));
  if (IsInteger(type) && (kRounding == Rounding::kDown || kRounding == Rounding::kUp)) {
    return MakeCast(call.args[0], arrow::float64());
  }
  if (type->id() == Type::FLOAT) return BindRoundFloat<float>(call, type, kRounding);
  if (type->id() == Type::DOUBLE) return BindRoundFloat<double>(call, type, kRounding);
  if (kRounding == Rounding::kNearest && arrow::is_unsigned_integer(type->id())) {
    type = type->id() == Type::UINT64 ? HugeInt() : arrow::int64();
  }
  ARROW_ASSIGN_OR_RAISE(const ExprPtr zero, MakeCast(MakeInteger(0), arrow::int32()));
  call.args.resize(2, zero);
  const int scale = Scale(type);
  if (IsDecimal(type)) {
    ARROW_RETURN_NOT_OK(ExpectConstant(call, 1, "number of places"));
    const auto places = Reader(call.args[1]->array).Get<int32_t>(0);
    type = arrow::decimal128(Digits(type), std::clamp(places, 0, scale));
  }
  return Rowwise(
      call, type,
      [scale, to = Scale(type), range = RangeOf(type)](Int128 x, int32_t places) -> Exact {
        const Exact result = RoundExact(x, scale, places, to, kRounding);
        return range.Holds(result.value) ? result : kOverflow;
      });
}

/// A function of one DOUBLE. They share one kernel, which calls them.
template <Real (*kFunction)(double)>
arrow::Result<ExprPtr> BindReal(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::float64()}));
  return Rowwise(call, arrow::float64(), kFunction);
}

Real Sqrt(double x) { return x < 0 ? Real(kOutsideDomain) : std::sqrt(x); }
Real Cbrt(double x) { return std::cbrt(x); }
Real Exp(double x) { return std::exp(x); }
Real Ln(double x) { return x <= 0 ? Real(kOutsideDomain) : std::log(x); }
Real Log2(double x) { return x <= 0 ? Real(kOutsideDomain) : std::log2(x); }
Real Log10(double x) { return x <= 0 ? Real(kOutsideDomain) : std::log10(x); }
Real Sin(double x) { return std::isinf(x) ? Real(kOutsideDomain) : std::sin(x); }
Real Cos(double x) { return std::isinf(x) ? Real(kOutsideDomain) : std::cos(x); }
Real Tan(double x) { return std::isinf(x) ? Real(kOutsideDomain) : std::tan(x); }
Real Asin(double x) { return std::abs(x) > 1 ? Real(kOutsideDomain) : std::asin(x); }
Real Acos(double x) { return std::abs(x) > 1 ? Real(kOutsideDomain) : std::acos(x); }
Real Atan(double x) { return std::atan(x); }
Real Degrees(double x) { return x * (180 / std::numbers::pi); }
Real Radians(double x) { return x * (std::numbers::pi / 180); }

arrow::Result<ExprPtr> BindSqrt(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {arrow::float64()}));
  return Finish(call, arrow::float64(), {}, [](const Arguments& args) -> arrow::Result<ArrayPtr> {
    ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::float64(), args.rows, args.arrays));
    const bool in_domain = SquareRoots(args.arrays[0]->data()->GetValues<double>(1), args.rows,
                                       reinterpret_cast<double*>(out.data()));
    return in_domain ? out.Finish() : ForEachRow(args, arrow::float64(), Sqrt);
  });
}

double Atan2(double y, double x) { return std::atan2(y, x); }
double Power(double x, double exponent) { return std::pow(x, exponent); }
bool IsNan(double x) { return std::isnan(x); }
bool IsInfinite(double x) { return std::isinf(x); }
bool IsFinite(double x) { return std::isfinite(x); }

Real LogToBase(double base, double x) {
  if (base <= 0 || base == 1 || x <= 0) return kOutsideDomain;
  return std::log10(x) / std::log10(base);
}

arrow::Result<ExprPtr> BindLog(Call& call) {
  return call.args.size() == 1 ? BindReal<Log10>(call) : Simple<LogToBase>(call);
}

arrow::Result<ExprPtr> BindPi(Call& /*call*/) {
  return MakeLiteral(arrow::MakeScalar(std::numbers::pi));
}

constexpr Function kMathFunctions[] = {
    {"abs", 1, 1, BindAbs},
    {"acos", 1, 1, BindReal<Acos>},
    {"asin", 1, 1, BindReal<Asin>},
    {"atan", 1, 1, BindReal<Atan>},
    {"atan2", 2, 2, Simple<Atan2>},
    {"cbrt", 1, 1, BindReal<Cbrt>},
    {"ceil", 1, 1, BindRound<Rounding::kUp>},
    {"cos", 1, 1, BindReal<Cos>},
    {"degrees", 1, 1, BindReal<Degrees>},
    {"exp", 1, 1, BindReal<Exp>},
    {"floor", 1, 1, BindRound<Rounding::kDown>},
    {"isfinite", 1, 1, Simple<IsFinite>},
    {"isinf", 1, 1, Simple<IsInfinite>},
    {"isnan", 1, 1, Simple<IsNan>},
    {"ln", 1, 1, BindReal<Ln>},
    {"log", 1, 2, BindLog},
    {"log10", 1, 1, BindReal<Log10>},
    {"log2", 1, 1, BindReal<Log2>},
    {"pi", 0, 0, BindPi},
    {"pow", 2, 2, Simple<Power>},
    {"radians", 1, 1, BindReal<Radians>},
    {"round", 1, 2, BindRound<Rounding::kNearest>},
    {"sign", 1, 1, Simple<Sign>},
    {"sin", 1, 1, BindReal<Sin>},
    {"sqrt", 1, 1, BindSqrt},
    {"tan", 1, 1, BindReal<Tan>},
    {"trunc", 1, 2, BindRound<Rounding::kTowardsZero>},
};

}  // namespace

Functions MathFunctions() { return kMathFunctions; }

}  // namespace quire::expr
