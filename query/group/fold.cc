#include "query/group/fold.h"

#include <array>
#include <cstring>
#include <string>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>

#include "query/group/fold_state.h"
#include "query/group/kernels.h"
#include "query/group/steady_sum.h"
#include "reader/expression/narrow.h"

namespace quire::query {

namespace {

using arrow::Type;
using format::Int128;

/// From this many rows on, a run goes to the SIMD kernel.
constexpr int64_t kLongRun = 256;

/// Calls `visit(row, value)` for each row that holds a number.
template <typename Visitor>
void ForEachNumber(const Operand& operand, int64_t begin, int64_t end, const Visitor& visit) {
  format::VisitNumber(operand.numbers.type, [&]<typename T>(T) {
    if constexpr (std::is_invocable_v<Visitor, int64_t, T>) {
      const T* values = operand.numbers.numbers<T>().data();
      operand.validity.ForEach(begin, end,
                               [values, visit](int64_t row) { visit(row, values[row]); });
    }
  });
}

bool IsLongRun(const Operand& operand, int64_t begin, int64_t end) {
  return end - begin >= kLongRun && operand.validity.all();
}

/// Integers and decimals. A sum is `low + high * 2^64`, and most never need `high`.
class ExactSum final : public Fold {
 public:
  int64_t size_bytes() const override { return SizeBytes(low_) + SizeBytes(high_); }
  void Grow(int64_t groups) override {
    low_.resize(groups, 0);
    if (!high_.empty()) high_.resize(groups, 0);
  }

  void AddRows(const Operand& operand, int64_t begin, int64_t end, const uint32_t* ids) override {
    if (!operand.numbers.type.is_number()) {
      operand.validity.ForEach(begin, end,
                               [&](int64_t row) { Add(ids[row], Decimal(operand, row)); });
      return;
    }
    int64_t* low = low_.data();
    reach_ += operand.magnitude * static_cast<double>(end - begin);
    if (reach_ < kSafeReach) {
      ForEachNumber(operand, begin, end, [low, ids](int64_t row, std::integral auto value) {
        low[ids[row]] += static_cast<int64_t>(value);
      });
      return;
    }
    ForEachNumber(operand, begin, end, [&](int64_t row, std::integral auto value) {
      int64_t& sum = low[ids[row]];
      if (__builtin_add_overflow(sum, value, &sum)) [[unlikely]] {
        Carry(ids[row], value > 0 ? 1 : -1);
      }
    });
  }

  void AddRun(const Operand& operand, int64_t begin, int64_t end, uint32_t id) override {
    if (!operand.numbers.type.is_number()) {
      // The halves are summed apart, so neither can overflow.
      Int128 low = 0;
      Int128 high = 0;
      operand.validity.ForEach(begin, end, [&](int64_t row) {
        low += static_cast<int64_t>(Decimal(operand, row));
        high += (Decimal(operand, row) >> 64) +
                (static_cast<int64_t>(Decimal(operand, row)) < 0 ? 1 : 0);
      });
      Add(id, low);
      if (high != 0) Carry(id, high);
    } else if (IsLongRun(operand, begin, end)) {
      Add(id, Summarize(operand.numbers.Slice(begin, end - begin)).sum);
    } else {
      Int128 sum = 0;
      ForEachNumber(operand, begin, end, [&](int64_t, std::integral auto value) { sum += value; });
      Add(id, sum);
    }
  }

  void Merge(Positions ids, const Fold& other, Positions their_ids) override {
    const auto& theirs = static_cast<const ExactSum&>(other);
    reach_ += theirs.reach_;
    if (reach_ < kSafeReach) {
      for (size_t i = 0; i < ids.size(); ++i) low_[ids[i]] += theirs.low_[their_ids[i]];
      return;
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      Add(ids[i], theirs.low_[their_ids[i]]);
      if (!theirs.high_.empty()) Carry(ids[i], theirs.high_[their_ids[i]]);
    }
  }

  arrow::Result<ArrayPtr> Finish(const TypePtr& type, Positions ids,
                                 Vector<uint8_t> nulls) const override {
    if (type->id() == Type::INT64) {
      return Tabulate<int64_t>(type, ids, {}, [&](uint32_t id) { return low_[id]; });
    }
    constexpr Int128 kTenTo19 = 10'000'000'000'000'000'000U;
    bool fits = true;
    auto sums = Tabulate<Int128>(type, ids, nulls, [&](uint32_t id) {
      Int128 sum = low_[id];
      if (high_.empty()) return sum;
      Int128 high = 0;
      fits = fits && !__builtin_mul_overflow(high_[id], Int128{1} << 64, &high) &&
             !__builtin_add_overflow(sum, high, &sum) && sum < kTenTo19 * kTenTo19 &&
             sum > -kTenTo19 * kTenTo19;
      return sum;
    });
    return fits ? sums : arrow::Status::Invalid("a sum is out of range: it has over 38 digits");
  }

 private:
  static Int128 Decimal(const Operand& operand, int64_t row) {
    const arrow::ArrayData& data = *operand.array->data();
    Int128 value = 0;
    std::memcpy(&value, data.buffers[1]->data() + (data.offset + row) * 16, 16);
    return value;
  }

  void Add(uint32_t id, Int128 value) {
    reach_ = kSafeReach;
    const auto low = static_cast<int64_t>(value);
    Int128 high = (value >> 64) + (low < 0 ? 1 : 0);
    if (__builtin_add_overflow(low_[id], low, &low_[id])) high += low > 0 ? 1 : -1;
    if (high != 0) Carry(id, high);
  }

  [[gnu::noinline]] void Carry(uint32_t id, Int128 high) {
    high_.resize(low_.size(), 0);
    high_[id] += high;
  }

  /// While `reach_`, which bounds every sum, is below this, none needs a check for overflow.
  static constexpr double kSafeReach = 0x1p62;
  double reach_ = 0;
  Vector<int64_t> low_;
  Vector<Int128> high_;
};

/// `Sum` is `double` or `SteadySum`.
template <typename Sum>
class FloatSum final : public Fold {
 public:
  int64_t size_bytes() const override { return SizeBytes(sums_); }
  void Grow(int64_t groups) override { sums_.resize(groups, Sum()); }

  void AddRows(const Operand& operand, int64_t begin, int64_t end, const uint32_t* ids) override {
    Sum* sums = sums_.data();
    ForEachNumber(operand, begin, end, [sums, ids](int64_t row, std::floating_point auto value) {
      sums[ids[row]] += value;
    });
  }

  void AddRun(const Operand& operand, int64_t begin, int64_t end, uint32_t id) override {
    Sum sum = {};
    if (std::is_same_v<Sum, double> && operand.validity.all() && operand.numbers.type.width == 8) {
      // Separate sums, so that no addition waits for the one before.
      const double* values = operand.numbers.numbers<double>().data();
      std::array<double, 8> lanes = {};
      for (; begin + 8 <= end; begin += 8) {
#pragma GCC unroll 8
        for (int lane = 0; lane < 8; ++lane) lanes[lane] += values[begin + lane];
      }
      for (const double lane : lanes) sum += lane;
    }
    ForEachNumber(operand, begin, end,
                  [&](int64_t, std::floating_point auto value) { sum += value; });
    sums_[id] += sum;
  }

  void Merge(Positions ids, const Fold& other, Positions their_ids) override {
    const auto& theirs = static_cast<const FloatSum&>(other).sums_;
    for (size_t i = 0; i < ids.size(); ++i) sums_[ids[i]] += theirs[their_ids[i]];
  }

  arrow::Result<ArrayPtr> Finish(const TypePtr& type, Positions ids,
                                 Vector<uint8_t> nulls) const override {
    return Tabulate<double>(type, ids, nulls,
                            [&](uint32_t id) { return static_cast<double>(sums_[id]); });
  }

 private:
  Vector<Sum> sums_;
};

/// The greatest key of numbers, or the greatest of its complement, which gives the least.
class NumberExtreme final : public Fold {
 public:
  explicit NumberExtreme(bool greatest) : flip_(greatest ? 0 : UINT64_MAX) {}

  int64_t size_bytes() const override { return SizeBytes(best_); }
  void Grow(int64_t groups) override { best_.resize(groups, 0); }

  void AddRows(const Operand& operand, int64_t begin, int64_t end, const uint32_t* ids) override {
    ForEachNumber(operand, begin, end,
                  [ids, best = best_.data(), flip = flip_](int64_t row, auto value) {
                    const uint64_t key = format::KeyOf(value) ^ flip;
                    if (key > best[ids[row]]) best[ids[row]] = key;
                  });
  }

  void AddRun(const Operand& operand, int64_t begin, int64_t end, uint32_t id) override {
    uint64_t best = best_[id];
    if (IsLongRun(operand, begin, end)) {
      const format::Statistics run = Summarize(operand.numbers.Slice(begin, end - begin));
      best = std::max({best, run.min_key ^ flip_, run.max_key ^ flip_});
    } else {
      ForEachNumber(operand, begin, end, [&](int64_t, auto value) {
        best = std::max(best, format::KeyOf(value) ^ flip_);
      });
    }
    best_[id] = best;
  }

  void Merge(Positions ids, const Fold& other, Positions their_ids) override {
    const auto& theirs = static_cast<const NumberExtreme&>(other).best_;
    for (size_t i = 0; i < ids.size(); ++i) {
      best_[ids[i]] = std::max(best_[ids[i]], theirs[their_ids[i]]);
    }
  }

  arrow::Result<ArrayPtr> Finish(const TypePtr& type, Positions ids,
                                 Vector<uint8_t> nulls) const override {
    Vector<uint64_t> keys(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) keys[i] = best_[ids[i]] ^ flip_;
    return Cells::FromKeys(type, std::move(keys), std::move(nulls)).ToArray(Range(0, ids.size()));
  }

 private:
  const uint64_t flip_;
  Vector<uint64_t> best_;
};

/// The least or greatest of any other values. A better one is appended to a log, which is rewritten
/// when most of it has been superseded.
class CellExtreme final : public Fold {
 public:
  CellExtreme(const TypePtr& type, bool greatest) : sign_(greatest ? 1 : -1), log_(type) {}

  int64_t size_bytes() const override { return SizeBytes(best_) + log_.size_bytes(); }
  void Grow(int64_t groups) override { best_.resize(groups, kNoRow); }

  void AddRows(const Operand& operand, int64_t begin, int64_t end, const uint32_t* ids) override {
    operand.validity.ForEach(begin, end,
                             [&](int64_t row) { Offer(ids[row], *operand.cells, row); });
  }

  void AddRun(const Operand& operand, int64_t begin, int64_t end, uint32_t id) override {
    const Cells& cells = *operand.cells;
    uint32_t best = kNoRow;
    operand.validity.ForEach(begin, end, [&](int64_t row) {
      if (best == kNoRow || Beats(cells, row, cells, best)) best = row;
    });
    Offer(id, cells, best);
  }

  void Merge(Positions ids, const Fold& other, Positions their_ids) override {
    const auto& theirs = static_cast<const CellExtreme&>(other);
    for (size_t i = 0; i < ids.size(); ++i) Offer(ids[i], theirs.log_, theirs.best_[their_ids[i]]);
  }

  arrow::Result<ArrayPtr> Finish(const TypePtr& /*type*/, Positions ids,
                                 Vector<uint8_t> nulls) const override {
    Vector<uint32_t> present;
    Vector<uint32_t> positions;
    for (size_t i = 0; i < ids.size(); ++i) {
      positions.push_back(nulls[i] != 0 ? kNoRow : static_cast<uint32_t>(present.size()));
      if (nulls[i] == 0) present.push_back(best_[ids[i]]);
    }
    ARROW_ASSIGN_OR_RAISE(const auto values, log_.ToArray(present));
    return Take(values, positions);
  }

 private:
  bool Beats(const Cells& a, int64_t i, const Cells& b, int64_t j) const {
    const int order = a.Compare(i, b, j);
    return order != 0 ? (order > 0) == (sign_ > 0) : a.CompareSpelling(i, b, j) > 0;
  }

  void Offer(uint32_t id, const Cells& cells, uint32_t row) {
    if (row == kNoRow || (best_[id] != kNoRow && !Beats(cells, row, log_, best_[id]))) return;
    best_[id] = log_.rows();
    log_.Append(cells, {&row, 1});
    if (log_.rows() < 2 * std::ssize(best_) + 64) return;
    Vector<uint32_t> live;
    for (uint32_t& best : best_) {
      if (best != kNoRow) live.push_back(std::exchange(best, live.size()));
    }
    const Cells old = std::exchange(log_, Cells(log_.type()));
    log_.Append(old, live);
  }

  const int sign_;
  Cells log_;
  Vector<uint32_t> best_;
};

bool IsNumber(const TypePtr& sql_type) {
  return Cells(sql_type).is_number() && sql_type->id() != Type::BOOL && sql_type->id() != Type::NA;
}

double Magnitude(const format::ValuesView& numbers) {
  if (numbers.type.kind == format::Physical::kFloat) return 0;
  if (numbers.type.width < 8) return 0x1p32;
  return static_cast<double>(MagnitudeBits(numbers)) + 1;
}

}  // namespace

std::unique_ptr<Fold> MakeFold(const States::Spec& spec) {
  if (spec.kind == FoldKind::kCountRows || spec.kind == FoldKind::kCount) return nullptr;
  const TypePtr type = expr::SqlType(spec.argument);
  if (spec.kind == FoldKind::kMin || spec.kind == FoldKind::kMax) {
    if (IsNumber(type)) return std::make_unique<NumberExtreme>(spec.kind == FoldKind::kMax);
    return std::make_unique<CellExtreme>(type, spec.kind == FoldKind::kMax);
  }
  if (spec.kind == FoldKind::kSteadySum) return std::make_unique<FloatSum<SteadySum>>();
  if (arrow::is_floating(type->id())) return std::make_unique<FloatSum<double>>();
  return std::make_unique<ExactSum>();
}

TypePtr FoldType(FoldKind kind, const TypePtr& argument) {
  if (kind == FoldKind::kCountRows || kind == FoldKind::kCount || kind == FoldKind::kTotal) {
    return arrow::int64();
  }
  TypePtr type = expr::SqlType(argument);
  if (kind == FoldKind::kMin || kind == FoldKind::kMax)
    return Cells::Supports(type) ? type : nullptr;
  if (arrow::is_integer(type->id()) || type == expr::HugeInt()) return expr::HugeInt();
  if (arrow::is_floating(type->id())) return arrow::float64();
  if (type->id() != Type::DECIMAL128) return nullptr;
  return arrow::decimal128(38, static_cast<const arrow::DecimalType&>(*type).scale());
}

arrow::Result<Operand> Operand::Make(FoldKind kind, ArrayPtr array) {
  Operand operand;
  if (kind == FoldKind::kCountRows) return operand;
  const arrow::ArrayData* entries = EntriesOf(*array);
  const TypePtr& type = entries != nullptr ? entries->type : array->type();
  const bool is_extreme = kind == FoldKind::kMin || kind == FoldKind::kMax;
  const bool as_cells = is_extreme && !IsNumber(expr::SqlType(type));
  const bool nulls_are_plain = arrow::internal::may_have_validity_bitmap(type->storage_id()) &&
                               (entries == nullptr || entries->GetNullCount() == 0);
  if (!nulls_are_plain || (kind != FoldKind::kCount && !as_cells)) {
    ARROW_ASSIGN_OR_RAISE(array, expr::ToNarrowType(array));
  }
  if (as_cells) {
    ARROW_ASSIGN_OR_RAISE(operand.cells, Cells::Make(array));
  }
  operand.validity = Validity(*array);
  operand.numbers = NumbersOf(*array);
  if ((kind == FoldKind::kSum || kind == FoldKind::kTotal) && operand.numbers.type.is_number()) {
    operand.magnitude = Magnitude(operand.numbers);
  }
  operand.array = std::move(array);
  return operand;
}

}  // namespace quire::query
