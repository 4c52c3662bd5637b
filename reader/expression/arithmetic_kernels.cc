#include "reader/expression/arithmetic_kernels.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reader/expression/arithmetic_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace quire::expr::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// `out[i] = compute(left[i], right[i])`. Lanes past the end repeat the first row.
template <typename T, typename Compute>
HWY_INLINE void ForEachPair(Numbers left, Numbers right, int64_t rows, T* HWY_RESTRICT out,
                            const Compute& compute) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto* a = reinterpret_cast<const T*>(left.data);
  const auto* b = reinterpret_cast<const T*>(right.data);
  const auto first_a = hn::Set(d, *a);
  const auto first_b = hn::Set(d, *b);
  int64_t i = 0;
  for (; i + lanes <= rows; i += lanes) {
    hn::StoreU(compute(left.constant ? first_a : hn::LoadU(d, a + i),
                       right.constant ? first_b : hn::LoadU(d, b + i)),
               d, out + i);
  }
  hn::StoreN(compute(left.constant ? first_a : hn::LoadNOr(first_a, d, a + i, rows - i),
                     right.constant ? first_b : hn::LoadNOr(first_b, d, b + i, rows - i)),
             d, out + i, rows - i);
}

template <char kOp, typename V>
HWY_INLINE V Operate(V a, V b) {
  if constexpr (kOp == '+') {
    return hn::Add(a, b);
  } else if constexpr (kOp == '-') {
    return hn::Sub(a, b);
  } else if constexpr (kOp == '*') {
    return hn::Mul(a, b);
  } else {
    return hn::Div(a, b);
  }
}

template <char kOp>
bool ComputeIntegersBy(Numbers left, Numbers right, int64_t rows, int64_t most, int64_t* out) {
  const hn::ScalableTag<int64_t> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  using V = hn::Vec<decltype(d)>;
  // The highest bit of `x ^ 2x` says how many bits `x` needs, with its sign.
  V left_bits = hn::Zero(d);
  V right_bits = hn::Zero(d);
  V signs = hn::Zero(d);
  const V limit = hn::Set(d, most);
  ForEachPair(left, right, rows, out, [&](V a, V b) HWY_ATTR {
    left_bits = hn::Or(left_bits, hn::Xor(a, hn::Add(a, a)));
    right_bits = hn::Or(right_bits, hn::Xor(b, hn::Add(b, b)));
    const V result = Operate<kOp>(a, b);
    signs = hn::Or3(signs, hn::Add(limit, result), hn::Sub(limit, result));
    return result;
  });
  const int a = std::bit_width(hn::ReduceMax(du, hn::BitCast(du, left_bits)) | 1);
  const int b = std::bit_width(hn::ReduceMax(du, hn::BitCast(du, right_bits)) | 1);
  const bool fits = kOp == '*' ? a + b <= 64 : a < 64 && b < 64;
  return fits && (most == INT64_MAX || hn::ReduceMin(d, signs) >= 0);
}

bool ComputeIntegers(char op, Numbers left, Numbers right, int64_t rows, int64_t most,
                     int64_t* out) {
  if (op == '+') return ComputeIntegersBy<'+'>(left, right, rows, most, out);
  if (op == '-') return ComputeIntegersBy<'-'>(left, right, rows, most, out);
  return ComputeIntegersBy<'*'>(left, right, rows, most, out);
}

template <char kOp>
void ComputeDoublesBy(Numbers left, Numbers right, int64_t rows, double* out) {
  ForEachPair(left, right, rows, out, [](auto a, auto b) HWY_ATTR { return Operate<kOp>(a, b); });
}

void ComputeDoubles(char op, Numbers left, Numbers right, int64_t rows, double* out) {
  if (op == '+') ComputeDoublesBy<'+'>(left, right, rows, out);
  if (op == '-') ComputeDoublesBy<'-'>(left, right, rows, out);
  if (op == '*') ComputeDoublesBy<'*'>(left, right, rows, out);
  if (op == '/') ComputeDoublesBy<'/'>(left, right, rows, out);
}

bool SquareRoots(const double* values, int64_t rows, double* out) {
  const hn::ScalableTag<double> d;
  const auto* bytes = reinterpret_cast<const uint8_t*>(values);
  auto negative = hn::MaskFalse(d);
  ForEachPair({bytes}, {bytes, true}, rows, out, [&](auto x, auto /*unused*/) HWY_ATTR {
    negative = hn::Or(negative, hn::Lt(x, hn::Zero(d)));
    return hn::Sqrt(x);
  });
  return hn::AllFalse(d, negative);
}

bool DivideAsDoubles(const int64_t* values, double divisor, int64_t rows, double* out) {
  const hn::ScalableTag<double> d;
  const hn::RebindToSigned<decltype(d)> di;
  auto most = hn::Zero(d);
  ForEachPair({reinterpret_cast<const uint8_t*>(values)},
              {reinterpret_cast<const uint8_t*>(&divisor), true}, rows, out,
              [&](auto bits, auto by) HWY_ATTR {
                const auto value = hn::ConvertTo(d, hn::BitCast(di, bits));
                most = hn::Max(most, hn::Abs(value));
                return hn::Div(value, by);
              });
  return hn::ReduceMax(d, most) < 0x1p53;
}

}  // namespace quire::expr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::expr {

HWY_EXPORT(ComputeIntegers);
HWY_EXPORT(ComputeDoubles);
HWY_EXPORT(SquareRoots);
HWY_EXPORT(DivideAsDoubles);

bool DivideAsDoubles(const int64_t* values, double divisor, int64_t rows, double* out) {
  return HWY_DYNAMIC_DISPATCH(DivideAsDoubles)(values, divisor, rows, out);
}

bool ComputeIntegers(char op, Numbers left, Numbers right, int64_t rows, int64_t most,
                     int64_t* out) {
  return HWY_DYNAMIC_DISPATCH(ComputeIntegers)(op, left, right, rows, most, out);
}

void ComputeDoubles(char op, Numbers left, Numbers right, int64_t rows, double* out) {
  HWY_DYNAMIC_DISPATCH(ComputeDoubles)(op, left, right, rows, out);
}

bool SquareRoots(const double* values, int64_t rows, double* out) {
  return HWY_DYNAMIC_DISPATCH(SquareRoots)(values, rows, out);
}

}  // namespace quire::expr
#endif
