#include "encoding/value_table.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

#include "encoding/width.h"

namespace quire::encoding {
namespace {

constexpr size_t kMaxInlineBytes = 15;
constexpr uint32_t kIdMask = (uint32_t{1} << 25) - 1;
/// Tables up to this size stay in the cache, and are kept nearly empty so that few values collide.
constexpr size_t kSmallSlots = size_t{1} << 17;
/// Larger ones are fetched ahead for this many values at a time.
constexpr int64_t kBatchValues = 64;

/// For each length, the bits of the two words that belong to the string.
constexpr auto kInlineMasks = [] {
  std::array<std::array<uint64_t, 2>, kMaxInlineBytes + 1> masks{};
  for (size_t size = 0; size < masks.size(); ++size) {
    for (size_t i = 0; i < size; ++i) masks[size][i / 8] |= uint64_t{0xff} << (i % 8 * 8);
  }
  return masks;
}();

uint32_t TagOf(uint64_t hash) { return static_cast<uint32_t>(hash) & ~kIdMask; }

}  // namespace

inline ValueTable::Key ValueTable::KeyOfBytes(std::string_view bytes) {
  const uint64_t size = bytes.size();
  if (size > kMaxInlineBytes) {
    return {reinterpret_cast<uintptr_t>(bytes.data()),
            format::kSignBit | size << 32 | (XXH3_64bits(bytes.data(), size) & UINT32_MAX)};
  }
  return {format::Load<uint64_t>(bytes.data()) & kInlineMasks[size][0],
          (format::Load<uint64_t>(bytes.data() + 8) & kInlineMasks[size][1]) | size << 56};
}

inline bool ValueTable::IsLong(const Key& key) { return key.second >= format::kSignBit; }

inline bool ValueTable::EqualLong(const Key& a, const Key& b) {
  return std::memcmp(std::bit_cast<const char*>(a.first), std::bit_cast<const char*>(b.first),
                     a.second << 1 >> 33) == 0;
}

inline uint64_t ValueTable::Hash(const Key& key) {
  const uint64_t first = IsLong(key) ? 0 : key.first;
  const auto product = static_cast<unsigned __int128>(first ^ 0x9E3779B97F4A7C15) *
                       (key.second ^ 0x5851F42D4C957F2D);
  return (static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64)) *
         0xD6E8FEB86659FD93;
}

std::string_view ValueTable::bytes(int64_t id) const {
  const Key& key = keys_[id];
  if (IsLong(key)) return {std::bit_cast<const char*>(key.first), key.second << 1 >> 33};
  return {reinterpret_cast<const char*>(&key), key.second >> 56};
}

void ValueTable::Rebuild() {
  const size_t slots = slots_.empty() ? 1024 : slots_.size() * (slots_.size() < 1 << 22 ? 4 : 2);
  capacity_ = slots <= kSmallSlots ? slots / 16 : slots / 2;
  shift_ = 64 - std::countr_zero(slots);
  slots_.assign(slots, 0);
  keys_.reserve(capacity_ + 1);  // The spare key is the room that `bytes` promises.
  for (uint32_t id = 0; id < keys_.size(); ++id) {
    const uint64_t hash = Hash(keys_[id]);
    size_t slot = hash >> shift_;
    while (slots_[slot] != 0) slot = (slot + 1) & (slots - 1);
    slots_[slot] = TagOf(hash) | (id + 1);
  }
}

[[gnu::always_inline]] inline uint32_t ValueTable::FindOrInsert(Key key, uint64_t hash) {
  size_t slot = hash >> shift_;
  for (; slots_[slot] != 0; slot = (slot + 1) & (slots_.size() - 1)) {
    const uint32_t id = (slots_[slot] ^ TagOf(hash)) - 1;
    if (id >= kIdMask) continue;
    const Key& known = keys_[id];
    if (known.second != key.second) continue;
    if (IsLong(key) ? EqualLong(known, key) : known.first == key.first) return id;
  }
  keys_.push_back(key);
  const auto size = static_cast<uint32_t>(keys_.size());
  slots_[slot] = TagOf(hash) | size;
  if (size == capacity_) Rebuild();
  return size - 1;
}

/// Nearly every value is known and lies in its own slot, which takes no loop to find.
template <bool kOfBytes, typename KeyAt>
void ValueTable::AddToSmall(int64_t first, int64_t end, const KeyAt& key_at, uint32_t* ids) {
  for (int64_t i = first; i < end; ++i) {
    const uint32_t* slots = slots_.data();
    const Key* keys = keys_.data();
    const int shift = shift_;
    for (; i < end; ++i) {
      const Key key = key_at(i);
      const uint64_t hash = Hash(key);
      const uint32_t id = (slots[hash >> shift] ^ TagOf(hash)) - 1;
      if (id < kIdMask && keys[id].first == key.first &&
          (!kOfBytes || keys[id].second == key.second)) [[likely]] {
        ids[i] = id;
        continue;
      }
      ids[i] = FindOrInsert(key, hash);
      break;
    }
  }
}

template <bool kOfBytes, typename KeyAt>
void ValueTable::AddKeys(int64_t count, const KeyAt& key_at, uint32_t* ids) {
  for (int64_t first = 0; first < count; first += kBatchValues) {
    const int64_t size = std::min(kBatchValues, count - first);
    if (slots_.size() <= kSmallSlots) {
      AddToSmall<kOfBytes>(first, first + size, key_at, ids);
      continue;
    }
    Key keys[kBatchValues];
    uint64_t hashes[kBatchValues];
    for (int64_t i = 0; i < size; ++i) {
      keys[i] = key_at(first + i);
      hashes[i] = Hash(keys[i]);
      __builtin_prefetch(&slots_[hashes[i] >> shift_]);
    }
    for (int64_t i = 0; i < size; ++i) {
      __builtin_prefetch(keys_.data() + (slots_[hashes[i] >> shift_] & kIdMask));
    }
    for (int64_t i = 0; i < size; ++i) ids[first + i] = FindOrInsert(keys[i], hashes[i]);
  }
}

void ValueTable::Add(const format::ValuesView& values, uint32_t* ids) {
  if (values.type.is_bytes()) {
    AddKeys<true>(values.count, [values](int64_t i) { return KeyOfBytes(values.bytes(i)); }, ids);
    return;
  }
  VisitWidth(values.type.width, [&]<typename T>(T) {
    AddKeys<false>(values.count, [in = values.numbers<T>()](int64_t i) { return Key{in[i]}; }, ids);
  });
}

}  // namespace quire::encoding
