#include "query/group/stretches.h"

#include <algorithm>

#include <arrow/array/array_base.h>

namespace quire::query {
namespace {

/// Fewer groups in a chunk cost next to nothing in a hash table.
constexpr uint32_t kMinAscentGroups = 512;

template <typename T>
std::optional<Ascent> AscentOf(std::span<const T> keys) {
  if (keys.size() < kMinAscentGroups ||
      static_cast<uint64_t>(keys.back()) - static_cast<uint64_t>(keys[0]) < kMinAscentGroups ||
      !std::ranges::is_sorted(keys)) {
    return std::nullopt;
  }
  Ascent ascent{Vector<uint32_t>(keys.size()), Vector<uint32_t>(keys.size())};
  uint32_t* __restrict ids = ascent.ids.data();
  uint32_t* __restrict rows = ascent.rows.data();
  const auto second = static_cast<uint32_t>(std::ranges::upper_bound(keys, keys[0]) - keys.begin());
  uint32_t id = UINT32_MAX;
  for (uint32_t row = second; row < keys.size(); ++row) {
    id += keys[row] != keys[row - 1] ? 1 : 0;
    ids[row] = id;
    rows[id] = row;
  }
  if (++id < kMinAscentGroups) return std::nullopt;
  std::fill_n(ids, second, id);
  rows[id] = 0;
  ascent.rows.resize(id + 1);
  return ascent;
}

}  // namespace

std::optional<Ascent> Ascent::Of(const arrow::Array& key) {
  const format::ValuesView numbers = NumbersOf(key);
  if (!numbers.type.is_number() || key.null_count() != 0 || EntriesOf(key) != nullptr)
    return std::nullopt;
  return format::VisitNumber(numbers.type, [&]<typename T>(T) -> std::optional<Ascent> {
    if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) return AscentOf(numbers.numbers<T>());
    return std::nullopt;
  });
}

bool Stretches::Overlap(uint64_t low, uint64_t high) const {
  const auto next = claims_.upper_bound(low);
  return next != claims_.end() && next->second < high;
}

bool Stretches::Claim(uint64_t low, uint64_t high) {
  const std::scoped_lock lock(mutex_);
  return !Overlap(low, high) && claims_.emplace(high, low).second;
}

void Stretches::Add(std::unique_ptr<GroupTable> table) {
  const std::scoped_lock lock(mutex_);
  tables_.push_back(std::move(table));
}

bool Stretches::Cover(const Cells& keys) const {
  for (int64_t row = 0; row < keys.rows(); ++row) {
    if (!keys.is_null(row) && Overlap(keys.words()[row], keys.words()[row])) return true;
  }
  return false;
}

}  // namespace quire::query
