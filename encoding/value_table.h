#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "format/values.h"

namespace quire::encoding {

/// Numbers the distinct values that it is shown, from 0, in the order in which they first appear.
/// It points into long strings, which must outlive it. For one thread.
class ValueTable {
 public:
  /// It holds at most this many values.
  static constexpr int64_t kMaxValues = (int64_t{1} << 25) - 2;

  ValueTable() { Rebuild(); }

  /// Writes the number of each value. Strings are followed by `kSlackBytes`.
  void Add(const format::ValuesView& values, uint32_t* ids);

  int64_t size() const { return std::ssize(keys_); }
  /// A number's bits, extended with zeros.
  uint64_t pattern(int64_t id) const { return keys_[id].first; }
  /// Valid until the next `Add`, and followed by sixteen bytes that can be read.
  std::string_view bytes(int64_t id) const;

 private:
  /// A number; or up to 15 bytes and their count; or the address, length and hash of more.
  struct Key {
    uint64_t first = 0;
    uint64_t second = 0;
  };

  static Key KeyOfBytes(std::string_view bytes);
  static bool IsLong(const Key& key);
  static bool EqualLong(const Key& a, const Key& b);
  static uint64_t Hash(const Key& key);

  template <bool kOfBytes, typename KeyAt>
  void AddToSmall(int64_t first, int64_t end, const KeyAt& key_at, uint32_t* ids);
  template <bool kOfBytes, typename KeyAt>
  void AddKeys(int64_t count, const KeyAt& key_at, uint32_t* ids);
  uint32_t FindOrInsert(Key key, uint64_t hash);
  /// Makes room for more values than there are now.
  void Rebuild();

  std::vector<Key> keys_;
  /// Zero, or some bits of the hash above the value's number plus one.
  std::vector<uint32_t> slots_;
  int shift_ = 0;
  size_t capacity_ = 0;
};

}  // namespace quire::encoding
