#include "reader/expression/preimage.h"

#include <algorithm>

#include <arrow/array/util.h>

#include "format/leaf.h"
#include "reader/expression/arrays.h"
#include "reader/expression/calendar.h"
#include "reader/expression/coercion.h"
#include "reader/expression/nodes.h"

namespace quire::expr {
namespace {

using arrow::Type;

/// Values tried in one step of the search, for all bounds together.
constexpr int64_t kProbes = 128;
/// About 190,000 years: within them no function of dates overflows.
constexpr int64_t kSafeDays = 70'000'000;

/// Whether the keys of `expr` are the stored values of `leaf`, its input's type.
bool KeysAreStored(const Expr& expr, const TypePtr& leaf) {
  const Expr& input = InputOfRising(expr);
  if (arrow::is_floating(leaf->id()) || arrow::is_integer(leaf->id())) {
    if (&input == &expr) return true;
    const TypePtr type = SqlType(expr.type);
    return expr.name == "cast" && !expr.kernel->traits().can_fail && expr.args[0].get() == &input &&
           (IsInteger(leaf) ? IsInteger(type) : type->id() == Type::DOUBLE);
  }
  const TypePtr type = SqlType(leaf);
  if (&input != &expr) return false;
  return arrow::is_decimal(type->id()) ? Scale(type) == Scale(leaf) : type->id() == leaf->id();
}

/// The stored values to search among.
ExactRange DomainOf(const TypePtr& leaf) {
  const ExactRange all = RangeOf(leaf);
  Int128 most = all.max;
  if (leaf->id() == Type::DATE32) most = kSafeDays;
  if (leaf->id() == Type::DATE64) most = kSafeDays * (kMicrosPerDay / 1000);
  if (leaf->id() == Type::TIMESTAMP || leaf->id() == Type::DURATION) {
    most = Int128{kSafeDays} * (kNanosPerDay / NanosPerTick(*leaf));
  }
  if (leaf->id() == Type::TIME64) most = kNanosPerDay / NanosPerTick(*leaf);
  return most < all.max ? ExactRange{-most, most} : all;
}

arrow::Result<ArrayPtr> StoredArray(const TypePtr& type, const std::vector<Int128>& values) {
  const size_t width = type->byte_width();
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(values.size() * width));
  for (size_t i = 0; i < values.size(); ++i) {
    const Int128 extended[] = {values[i], values[i] < 0 ? -1 : 0};
    std::memcpy(buffer->mutable_data() + i * width, extended, width);
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, std::ssize(values), {nullptr, std::move(buffer)}, 0));
}

/// `function` reads column 0. Each result is from `domain.min` to one past `domain.max`.
arrow::Result<std::vector<Int128>> Search(const Expr& function, const TypePtr& leaf,
                                          ExactRange domain, const std::vector<Int128>& bounds) {
  const int64_t each = std::max<int64_t>(1, kProbes / std::ssize(bounds));
  std::vector<ExactRange> open(bounds.size(), {domain.min, domain.max + 1});
  while (std::ranges::any_of(open, [](ExactRange range) { return range.min < range.max; })) {
    std::vector<Int128> probes;
    for (const ExactRange range : open) {
      // Apart, because the width of the widest range does not fit.
      const Int128 step = std::max<Int128>(1, range.max / (each + 1) - range.min / (each + 1));
      Int128 probe = range.min - 1;
      for (int64_t i = 0; i < each; ++i) {
        probe = std::max(std::min(probe + step, range.max - 1), domain.min);
        probes.push_back(probe);
      }
    }
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, StoredArray(leaf, probes));
    ARROW_ASSIGN_OR_RAISE(values, Evaluate(function, {values->length(), {values}}));
    ARROW_ASSIGN_OR_RAISE(values, ToSqlType(values));
    if (values->null_count() > 0) return arrow::Status::Invalid("NULL has no place in the order");
    const Reader results(values);
    for (int64_t i = 0; i < std::ssize(probes); ++i) {
      ExactRange& range = open[i / each];
      if (probes[i] < range.min || probes[i] >= range.max) continue;
      results.Key(i) >= bounds[i / each] ? range.max = probes[i] : range.min = probes[i] + 1;
    }
  }
  std::vector<Int128> found(bounds.size());
  std::ranges::transform(open, found.begin(), &ExactRange::min);
  return found;
}

}  // namespace

const Expr& InputOfRising(const Expr& expr) {
  for (const Expr* node = &expr;;) {
    const int rising = node->kernel ? node->kernel->traits().rises_with : -1;
    if (rising < 0 || IsLiteral(node->args[rising]) ||
        std::ranges::count_if(node->args, IsLiteral) + 1 != std::ssize(node->args))
      return *node;
    node = node->args[rising].get();
  }
}

bool ToStoredBounds(const Expr& expr, std::vector<Int128>& bounds) {
  const Expr& input = InputOfRising(expr);
  const TypePtr leaf = format::Unwrap(input.type);
  if (arrow::is_decimal(leaf->id()) && SqlType(leaf)->id() == Type::DOUBLE) return false;
  if (KeysAreStored(expr, leaf)) return true;
  if (arrow::is_floating(leaf->id()) || leaf->id() == Type::BOOL || bounds.empty()) return false;

  const auto function = Rewrite(std::make_shared<Expr>(expr), [&](const ExprPtr& node) {
    return IsPath(*node) ? MakeColumn(0, leaf) : nullptr;
  });
  const ExactRange domain = DomainOf(leaf);
  auto found = function.ok() ? Search(**function, leaf, domain, bounds) : function.status();
  if (!found.ok()) return false;
  // At the edge of a part of the type's values, the true bound may lie beyond.
  if (domain.max < RangeOf(leaf).max &&
      (found->front() == domain.min || found->back() > domain.max)) {
    return false;
  }
  bounds = std::move(*found);
  return true;
}

}  // namespace quire::expr
