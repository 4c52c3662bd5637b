#pragma once

#include <cstdint>
#include <memory>

#include "format/values.h"

namespace quire::encoding::strings {

/// Working memory for one page. Each thread reuses its own, which stays in cache and takes no lock.
/// Unlike a `Scratch` it has margins on both sides, and cannot leave its scope or its thread.
class PooledBytes {
 public:
  /// Before and after the bytes, for kernels that move whole vectors.
  static constexpr int64_t kMarginBytes = 4 * format::kSlackBytes;

  explicit PooledBytes(int64_t size_bytes);
  ~PooledBytes();
  PooledBytes(const PooledBytes&) = delete;
  PooledBytes& operator=(const PooledBytes&) = delete;

 protected:
  uint8_t* bytes() const { return block_.bytes.get() + kMarginBytes; }

 private:
  struct Block {
    std::unique_ptr<uint8_t[]> bytes;
    int64_t size_bytes = 0;
  };
  struct Pool;

  Block block_;
};

/// Room for `count` numbers, with undefined contents.
template <typename T>
class Pooled : public PooledBytes {
 public:
  explicit Pooled(int64_t count) : PooledBytes(count * sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(bytes()); }
  T& operator[](int64_t i) const { return data()[i]; }
  format::ValuesView AsNumbers(format::ValueType type, int64_t count) const {
    return {type, count, bytes()};
  }
  std::span<const T> first(int64_t count) const { return {data(), static_cast<size_t>(count)}; }
};

/// Where values are decoded to: from `data + offsets[0]` on, with their ends in `offsets[1..]`.
struct Output {
  int32_t* offsets = nullptr;
  uint8_t* data = nullptr;
};

/// Room for `count` values of `size_bytes` in all.
class PooledValues {
 public:
  PooledValues(int64_t count, int64_t size_bytes)
      : count_(count), offsets_(count + 1), data_(size_bytes) {
    offsets_[0] = 0;
  }

  Output output() const { return {offsets_.data(), data_.data()}; }
  format::ValuesView view() const {
    return {{format::Physical::kBytes}, count_, data_.data(), offsets_.data()};
  }

 private:
  int64_t count_;
  Pooled<int32_t> offsets_;
  Pooled<uint8_t> data_;
};

}  // namespace quire::encoding::strings
