#include "encoding/strings/sampler.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

namespace quire::encoding::strings {
namespace {

/// The row of `values` in which its input reaches `at_bytes`, or the last.
int64_t RowAt(const format::ValuesView& values, int64_t at_bytes) {
  const auto rows = std::views::iota(0, static_cast<int>(values.count) - 1);
  return std::ranges::partition_point(
             rows, [&](int row) { return InputBytes(values.Slice(0, row + 1)) <= at_bytes; }) -
         rows.begin();
}

}  // namespace

Sampler::Sampler(std::span<const format::ValuesView> parts) : parts_(parts) {
  for (const format::ValuesView& part : parts) {
    count_ += part.count;
    starts_.push_back(starts_.back() + InputBytes(part));
  }
}

Sampler::Piece Sampler::Pick(uint64_t n, int64_t size_bytes) const {
  // Multiples of the golden ratio leave the smallest gaps, however many are taken.
  const double fraction = std::fmod(static_cast<double>(n + 1) * std::numbers::phi, 1.0);
  int64_t at = std::min(input_bytes() - 1, static_cast<int64_t>(fraction * input_bytes()));
  const size_t i = std::ranges::upper_bound(starts_, at) - starts_.begin() - 1;
  const format::ValuesView& part = parts_[i];
  at = std::max<int64_t>(0, std::min(at, starts_[i + 1] - size_bytes) - starts_[i]);
  const int64_t first = RowAt(part, at);
  const int64_t count = RowAt(part, at + size_bytes - 1) + 1 - first;
  return {part.Slice(first, count),
          std::min(at - InputBytes(part.Slice(0, first)), std::ssize(part.bytes(first)))};
}

}  // namespace quire::encoding::strings
