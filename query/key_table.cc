#include "query/key_table.h"

#include <array>
#include <functional>
#include <numeric>

// Open addressing on half of the hash. A block of rows first takes the slots whose hash matches,
// and then has its keys compared a column at a time, so that cache misses overlap. The rare row
// that matched another key is looked up again with care.
namespace quire::query {
namespace {

constexpr int64_t kBlockRows = 256;
/// Smaller tables stay in the cache: they gain more from empty slots than from prefetching.
constexpr int64_t kCachedSlots = 1 << 14;

template <typename T, typename PartitionOf>
void ArrangeRows(Partitioning& out, std::span<const T> values, int partitions,
                 PartitionOf partition_of) {
  out.rows.resize(values.size());
  out.starts.resize(partitions + 1);
  uint32_t* const counts = out.starts.data() + 1;
#pragma GCC unroll 4
  for (const T value : values) ++counts[partition_of(value)];
  std::partial_sum(out.starts.begin(), out.starts.end(), out.starts.begin());
  std::vector<uint32_t*> ends(partitions);
  for (int p = 0; p < partitions; ++p) ends[p] = out.rows.data() + out.starts[p];
  uint32_t row = 0;
#pragma GCC unroll 4
  for (const T value : values) *ends[partition_of(value)]++ = row++;
}

}  // namespace

Keys::Keys(std::vector<Cells> key_columns, int64_t rows)
    : columns(std::move(key_columns)), hashes(rows, 0) {
  for (const Cells& column : columns) column.Hash(hashes.data());
}

Keys Keys::Pick(Positions positions) const {
  Keys picked({}, 0);
  for (const Cells& column : columns) picked.columns.push_back(column.Pick(positions));
  picked.hashes.resize(positions.size());
  for (size_t i = 0; i < positions.size(); ++i) picked.hashes[i] = hashes[positions[i]];
  return picked;
}

Partitioning::Partitioning(const Keys& keys, int partitions) {
  ArrangeRows<uint64_t>(*this, keys.hashes, partitions,
                        [partitions](uint64_t hash) { return Of(hash, partitions); });
}

Partitioning::Partitioning(Positions partition_of_row, int partitions) {
  ArrangeRows(*this, partition_of_row, partitions, std::identity());
}

KeyTable::KeyTable(const std::vector<TypePtr>& types) : columns_(types.begin(), types.end()) {}

KeyTable::KeyTable(std::vector<Cells> distinct)
    : columns_(std::move(distinct)), size_(columns_[0].rows()) {}

int64_t KeyTable::size_bytes() const {
  int64_t size = SizeBytes(slots_);
  for (const Cells& column : columns_) size += column.size_bytes();
  return size;
}

void KeyTable::Reserve(int64_t keys) {
  const int64_t needed = std::max(2 * keys, std::min(8 * keys, kCachedSlots));
  if (needed <= std::ssize(slots_)) return;
  Vector<Slot> slots(std::bit_ceil(static_cast<size_t>(needed)), Slot{0, kNoRow});
  // Without a branch on whether a slot is taken, which would be a coin toss.
  size_t taken = 0;
  for (const Slot slot : slots_) {
    slots_[taken] = slot;
    taken += slot.id != kNoRow ? 1 : 0;
  }
  const size_t mask = slots.size() - 1;
  for (const Slot slot : std::span(slots_).first(taken)) {
    size_t at = slot.hash & mask;
    while (slots[at].id != kNoRow) at = (at + 1) & mask;
    slots[at] = slot;
  }
  slots_ = std::move(slots);
}

void KeyTable::Expect(int64_t keys) {
  Reserve(keys + kBlockRows);
  for (Cells& column : columns_) column.Reserve(keys + keys / 16);
}

template <typename Visitor>
void KeyTable::ForEachMismatch(const Keys& keys, int64_t begin, Positions ids,
                               const Visitor& visit) const {
  std::array<uint8_t, kBlockRows> differs = {};
  for (size_t c = 0; c < columns_.size(); ++c) {
    keys.columns[c].MarkDifferent(begin, columns_[c], ids, differs.data());
  }
  if (differs == decltype(differs){}) return;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (differs[i] != 0) visit(begin + i);
  }
}

size_t KeyTable::FindSlot(const Keys& keys, int64_t row) const {
  const size_t mask = slots_.size() - 1;
  const auto hash = static_cast<uint32_t>(keys.hashes[row]);
  for (size_t at = hash & mask;; at = (at + 1) & mask) {
    if (slots_[at].id == kNoRow) return at;
    if (slots_[at].hash != hash) continue;
    bool same = true;
    ForEachMismatch(keys, row, {&slots_[at].id, 1}, [&](int64_t) { same = false; });
    if (same) return at;
  }
}

void KeyTable::InsertBlock(const Keys& keys, int64_t begin, int64_t end, uint32_t* ids) {
  Reserve(size_ + end - begin);
  Slot* const slots = slots_.data();
  const size_t mask = slots_.size() - 1;
  const uint64_t* hashes = keys.hashes.data();
  if (mask >= kCachedSlots) {
    for (int64_t row = begin; row < end; ++row) __builtin_prefetch(slots + (hashes[row] & mask));
  }
  std::array<uint32_t, kBlockRows> fresh;
  uint32_t added = 0;
  const auto first_id = static_cast<uint32_t>(size_);
  // Most rows find their key in the first slot, which no branch or store has to wait for.
  std::array<uint64_t, kBlockRows / 64> missed = {};
  for (int64_t first = begin; first < end; first += 64) {
    uint64_t word = 0;
    for (int64_t row = std::min(first + 64, end); row-- > first;) {
      const auto hash = static_cast<uint32_t>(hashes[row]);
      const Slot slot = slots[hash & mask];
      ids[row] = slot.id;
      word = 2 * word + (static_cast<uint64_t>(slot.hash != hash) | slot.id >> 31);
    }
    missed[(first - begin) / 64] = word;
  }
  for (size_t i = 0; i < missed.size(); ++i) {
    for (uint64_t word = missed[i]; word != 0; word &= word - 1) {
      const auto row = static_cast<uint32_t>(begin + i * 64 + std::countr_zero(word));
      const auto hash = static_cast<uint32_t>(hashes[row]);
      size_t at = hash & mask;
      while (slots[at].hash != hash && slots[at].id != kNoRow) at = (at + 1) & mask;
      if (slots[at].id == kNoRow) {
        slots[at] = {hash, first_id + added};
        fresh[added++] = row;
      }
      ids[row] = slots[at].id;
    }
  }
  const auto append = [&](Positions rows) {
    for (size_t c = 0; c < columns_.size(); ++c) columns_[c].Append(keys.columns[c], rows);
    size_ += std::ssize(rows);
  };
  if (added != 0) append({fresh.data(), added});
  ForEachMismatch(keys, begin, {ids + begin, ids + end}, [&](uint32_t row) {
    Slot& slot = slots[FindSlot(keys, row)];
    if (slot.id == kNoRow) {
      slot = {static_cast<uint32_t>(hashes[row]), static_cast<uint32_t>(size_)};
      append({&row, 1});
    }
    ids[row] = slot.id;
  });
  for (size_t c = 0; c < columns_.size(); ++c) {
    columns_[c].KeepGreatestSpelling(keys.columns[c], begin, {ids + begin, ids + end});
  }
}

void KeyTable::Insert(const Keys& keys, int64_t begin, int64_t end, uint32_t* ids) {
  for (; begin < end; begin += kBlockRows) {
    InsertBlock(keys, begin, std::min(end, begin + kBlockRows), ids);
  }
}

void KeyTable::Find(const Keys& keys, uint32_t* ids) const {
  if (size_ == 0) {
    std::fill_n(ids, keys.rows(), kNoRow);
    return;
  }
  const size_t mask = slots_.size() - 1;
  std::array<uint32_t, kBlockRows> candidates;
  for (int64_t begin = 0; begin < keys.rows(); begin += kBlockRows) {
    const size_t count = std::min(kBlockRows, keys.rows() - begin);
    const uint64_t* hashes = keys.hashes.data() + begin;
    for (size_t i = 0; mask >= kCachedSlots && i < count; ++i) {
      __builtin_prefetch(&slots_[hashes[i] & mask]);
    }
    for (size_t i = 0; i < count; ++i) {
      const auto hash = static_cast<uint32_t>(hashes[i]);
      size_t at = hash & mask;
      while (slots_[at].hash != hash && slots_[at].id != kNoRow) at = (at + 1) & mask;
      ids[begin + i] = slots_[at].id;
      candidates[i] = slots_[at].id == kNoRow ? 0 : slots_[at].id;
    }
    ForEachMismatch(keys, begin, {candidates.data(), count}, [&](int64_t row) {
      if (ids[row] != kNoRow) ids[row] = slots_[FindSlot(keys, row)].id;
    });
  }
}

}  // namespace quire::query
