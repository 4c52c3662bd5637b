#include <algorithm>
#include <array>
#include <cstring>

#include "reader/expression/compare.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reader/expression/compare_numbers.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "encoding/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quire::encoding::HWY_NAMESPACE {
namespace {

/// Compares runs of 64 values. A side moves on by 64 values for each, unless it is constant.
template <typename T>
void CompareRuns(bool less, expr::Numbers left, expr::Numbers right, int64_t runs, uint64_t* out) {
  const Tag<T> d;
  for (int64_t run = 0; run < runs; ++run) {
    uint64_t word = 0;
    for (int64_t i = 0; i < 64; i += LaneCount(d)) {
      const auto a = LoadAt(d, left.data, i);
      const auto b = LoadAt(d, right.data, i);
      auto holds = less ? hn::Lt(a, b) : hn::Eq(a, b);
      if constexpr (std::is_floating_point_v<T>) {
        holds = hn::Or(holds, less ? hn::AndNot(hn::IsNaN(a), hn::IsNaN(b))
                                   : hn::And(hn::IsNaN(a), hn::IsNaN(b)));
      }
      word |= ToBits(d, holds) << i;
    }
    out[run] = word;
    left.data += left.constant ? 0 : 64 * sizeof(T);
    right.data += right.constant ? 0 : 64 * sizeof(T);
  }
}

void CompareRunsOf(format::ValueType type, bool less, expr::Numbers left, expr::Numbers right,
                   int64_t runs, uint64_t* out) {
  format::VisitNumber(type, [&]<typename T>(T) { CompareRuns<T>(less, left, right, runs, out); });
}

}  // namespace
}  // namespace quire::encoding::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quire::encoding {
HWY_EXPORT(CompareRunsOf);
}

namespace quire::expr {

void CompareNumbers(format::ValueType type, bool less, Numbers left, Numbers right, int64_t rows,
                    uint64_t* out) {
  using Run = std::array<uint8_t, 64 * sizeof(uint64_t)>;
  const int64_t runs = rows / 64;
  // A side's constant 64 times, or its values after the last whole run.
  const auto last_run = [&](Numbers side) {
    Run run{};
    for (int64_t i = 0; i < (side.constant ? 64 : rows % 64); ++i) {
      const int64_t from = side.constant ? 0 : runs * 64 + i;
      std::memcpy(&run[i * type.width], side.data + from * type.width, type.width);
    }
    return run;
  };
  const Run left_run = last_run(left);
  const Run right_run = last_run(right);
  if (left.constant) left.data = left_run.data();
  if (right.constant) right.data = right_run.data();
  using namespace encoding;
  HWY_DYNAMIC_DISPATCH(CompareRunsOf)(type, less, left, right, runs, out);
  if (rows % 64 == 0) return;
  HWY_DYNAMIC_DISPATCH(CompareRunsOf)(type, less, {left_run.data()}, {right_run.data()}, 1,
                                      out + runs);
}

}  // namespace quire::expr
#endif
