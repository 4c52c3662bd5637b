#include "query/group/grid.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include "query/group/kernels.h"

namespace quire::query {
namespace {

constexpr int kLanes = 8;
constexpr int64_t kMaxCellsForLanes = 256;

std::optional<Grid::Axis> AxisFor(const arrow::Array& key) {
  Grid::Axis axis{key.type(), key.data()->dictionary};
  axis.nullable = key.null_count() != 0;
  if (key.null_count() == key.length()) return Grid::Axis{.type = key.type(), .nullable = true};
  if (axis.entries) {
    axis.values = axis.entries->length;
    return axis;
  }
  const format::ValuesView numbers = NumbersOf(key);
  if (!numbers.type.is_number() || numbers.type.kind == format::Physical::kFloat) return {};
  const auto [least, greatest] = KeyBounds(key);
  if (greatest - least >= UINT32_MAX) return std::nullopt;
  axis.base = least;
  axis.values = greatest - least + 1;
  return axis;
}

bool Holds(const Grid::Axis& axis, const Grid::Axis& other) {
  if ((other.nullable && !axis.nullable) || other.leader != axis.leader) return false;
  if (other.values == 0) return true;
  if (axis.entries || other.entries) {
    return axis.entries && other.entries && SameArray(*axis.entries, *other.entries);
  }
  return other.base >= axis.base && other.values <= axis.values &&
         other.base - axis.base <= axis.values - other.values;
}

}  // namespace

std::optional<Grid> Grid::Make(std::vector<Axis> axes, int64_t max_slots) {
  Grid grid;
  for (const Axis& axis : axes) {
    if (axis.digits() > static_cast<uint64_t>(max_slots / grid.cells_)) return std::nullopt;
    grid.cells_ *= static_cast<int64_t>(axis.digits());
  }
  grid.axes_ = std::move(axes);
  grid.lanes_ = grid.cells_ <= kMaxCellsForLanes ? kLanes : 1;
  return grid;
}

std::optional<Grid> Grid::For(const std::vector<ArrayPtr>& keys, int64_t max_slots) {
  std::vector<Axis> axes;
  for (const ArrayPtr& key : keys) {
    auto axis = AxisFor(*key);
    if (!axis) return std::nullopt;
    for (size_t i = 0; i < axes.size() && axis->entries && axis->leader < 0; ++i) {
      const bool same_codes = axes[i].entries && axes[i].values == axis->values &&
                              SameArray(*keys[i]->data(), *key->data());
      if (same_codes) axis->leader = static_cast<int>(i);
    }
    axes.push_back(*std::move(axis));
  }
  return Make(std::move(axes), max_slots);
}

bool Grid::Contains(const Grid& other) const {
  return std::ranges::equal(axes_, other.axes_, Holds);
}

void Grid::Widen(const Grid& earlier, int64_t max_slots) {
  std::vector<Axis> axes = axes_;
  for (size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = axes[i];
    const Axis& old = earlier.axes_[i];
    axis.nullable = axis.nullable || old.nullable;
    if (axis.entries || old.entries || axis.values == 0 || old.values == 0) continue;
    const uint64_t last = axis.base + (axis.values - 1);
    const uint64_t old_last = old.base + (old.values - 1);
    // Ranges apart from each other belong to a key that moves on, such as a day.
    if (axis.base >= old_last || last <= old.base) continue;
    const uint64_t margin = axis.values / 8;
    const uint64_t low = axis.base < old.base ? axis.base - std::min(axis.base, margin) : old.base;
    const uint64_t high = last > old_last ? last + std::min(~last, margin) : old_last;
    // Round ends make it likely that all threads arrive at the same grid.
    const uint64_t granule = std::bit_floor(std::max<uint64_t>(1, (high - low) / 32));
    axis.base = low & ~(granule - 1);
    axis.values = (high | (granule - 1)) - axis.base + 1;
  }
  if (auto wider = Make(std::move(axes), max_slots)) *this = *std::move(wider);
}

Vector<uint32_t> Grid::Locate(const std::vector<ArrayPtr>& keys) const {
  const int64_t rows = keys[0]->length();
  Vector<uint32_t> slots(rows);
  auto stride = static_cast<uint32_t>(this->slots());
  bool first = true;
  for (size_t i = 0; i < axes_.size(); ++i) {
    const Axis& axis = axes_[i];
    if (axis.leader >= 0) continue;
    stride /= axis.digits();
    const format::ValuesView numbers = NumbersOf(*keys[i]);
    const auto null_offset = static_cast<uint32_t>(axis.values * stride);
    if (keys[i]->null_count() == rows) {
      if (first) std::ranges::fill(slots, 0);
      for (uint32_t& slot : slots) slot += null_offset;
    } else {
      // Keys and values differ only in their sign bit, which no digit reaches.
      const auto base = static_cast<uint32_t>(axis.base);
      AddDigits(numbers, base, stride, first ? lanes_ : 0, slots.data());
      format::VisitNumber(numbers.type, [&]<typename T>(T) {
        Validity(*keys[i]).ForEach<false>(0, rows, [&](int64_t row) {
          const auto value = static_cast<uint32_t>(format::KeyOf(numbers.numbers<T>()[row]));
          slots[row] += null_offset - (value - base) * stride;
        });
      });
    }
    first = false;
  }
  return slots;
}

arrow::Result<std::vector<Cells>> Grid::KeysOf(Positions slots) const {
  std::vector<Cells> keys;
  std::vector<Vector<uint32_t>> all_digits;
  auto stride = static_cast<uint32_t>(this->slots());
  for (const Axis& axis : axes_) {
    const auto radix = static_cast<uint32_t>(axis.digits());
    stride /= radix;
    Vector<uint32_t>& own = all_digits.emplace_back(axis.leader < 0 ? slots.size() : 0);
    for (size_t i = 0; i < own.size(); ++i) {
      const uint32_t digit = radix == this->slots() ? slots[i] : slots[i] / stride % radix;
      own[i] = digit == axis.values ? kNoRow : digit;
    }
    const Positions digits = axis.leader < 0 ? own : all_digits[axis.leader];
    if (axis.entries || axis.values == 0) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr entries,
                            axis.entries ? arrow::MakeArray(axis.entries)
                                         : arrow::MakeEmptyArray(expr::SqlType(axis.type)));
      ARROW_ASSIGN_OR_RAISE(Cells cells, Cells::Make(entries, digits));
      keys.push_back(std::move(cells));
      continue;
    }
    Vector<uint64_t> words(slots.size());
    Vector<uint8_t> nulls(axis.nullable ? slots.size() : 0);
    for (size_t i = 0; i < words.size(); ++i) words[i] = axis.base + digits[i];
    for (size_t i = 0; i < nulls.size(); ++i) nulls[i] = digits[i] == kNoRow ? 1 : 0;
    keys.push_back(Cells::FromKeys(axis.type, std::move(words), std::move(nulls)));
  }
  return keys;
}

}  // namespace quire::query
