#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "format/values.h"

namespace quire::encoding::strings {

/// Picks places spread evenly over a chunk's input, the same ones on every run. Input counts each
/// value as its length plus `kValueOverheadBytes`.
class Sampler {
 public:
  static constexpr int64_t kValueOverheadBytes = 4;

  /// `parts` must outlive it.
  explicit Sampler(std::span<const format::ValuesView> parts);

  int64_t count() const { return count_; }
  int64_t input_bytes() const { return starts_.back(); }

  struct Piece {
    /// At least one.
    format::ValuesView values;
    /// How far into the first value the place lies.
    int64_t skip_bytes;
  };
  /// Neighbouring values of about `size_bytes`, at place number `n`. There must be input.
  Piece Pick(uint64_t n, int64_t size_bytes) const;

 private:
  std::span<const format::ValuesView> parts_;
  int64_t count_ = 0;
  std::vector<int64_t> starts_ = {0};
};

inline int64_t InputBytes(const format::ValuesView& values) {
  return values.count == 0 ? 0 : values.size_bytes() + values.count * Sampler::kValueOverheadBytes;
}

}  // namespace quire::encoding::strings
