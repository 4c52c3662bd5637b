#include "encoding/strings/token_code.h"

#include <algorithm>
#include <limits>
#include <vector>

namespace quire::encoding::strings {
namespace {

constexpr int64_t kImpossible = std::numeric_limits<int64_t>::max() / 4;

/// Divides one list of tokens into classes.
class Divider {
 public:
  explicit Divider(std::span<const uint32_t> counts) : size_(std::ssize(counts)) {
    sums_.reserve(size_ + 1);
    // A token that the sample lacks may still occur.
    for (const uint32_t count : counts) sums_.push_back(sums_.back() + 2 * count + 1);
  }

  /// Chooses `widths`, and returns the bits that they lead to.
  int64_t Divide(std::span<uint8_t> widths) const {
    ShareEvenly(widths);
    int64_t best = Cost(widths);
    for (bool improved = true; improved;) {
      improved = false;
      for (uint8_t& width : widths.first(widths.size() - 1)) {
        for (const int step : {-1, 1}) {
          if (width + step < 0 || width + step > TokenCode::kMaxWidth) continue;
          width += step;
          const int64_t cost = Cost(widths);
          improved |= cost < best;
          cost < best ? best = cost : width -= step;
        }
      }
    }
    return Cost(widths);
  }

 private:
  int64_t End(int64_t start, int width) const { return std::min(size_, start + (1 << width)); }

  /// A start for the search: classes that are used about equally often.
  void ShareEvenly(std::span<uint8_t> widths) const {
    int64_t start = 0;
    for (size_t i = 0; i < widths.size(); ++i) {
      const int64_t share = (sums_[size_] - sums_[start]) / (widths.size() - i);
      int width = 0;
      while (width < TokenCode::kMaxWidth &&
             sums_[End(start, width)] - sums_[start] < share * 3 / 4) {
        ++width;
      }
      widths[i] = width;
      start = End(start, width);
    }
  }

  /// Also makes the last class as wide as the tokens that are left need.
  int64_t Cost(std::span<uint8_t> widths) const {
    int64_t bits = 0;
    int64_t start = 0;
    for (uint8_t& width : widths) {
      if (&width == &widths.back()) {
        for (width = 0; width < TokenCode::kMaxWidth && End(start, width) < size_;) ++width;
      }
      bits += width * (sums_[End(start, width)] - sums_[start]);
      start = End(start, width);
    }
    return start == size_ ? bits : kImpossible;
  }

  int64_t size_;
  std::vector<int64_t> sums_ = {0};
};

}  // namespace

TokenCode TokenCode::For(std::span<const uint32_t> inner_counts,
                         std::span<const uint32_t> final_counts) {
  const Divider inner(inner_counts);
  const Divider final(final_counts);
  TokenCode best;
  int64_t best_bits = std::numeric_limits<int64_t>::max();
  for (uint8_t split = 1; split < kClasses; ++split) {
    TokenCode code{.first_final_class = split};
    const std::span<uint8_t> widths = code.widths;
    const int64_t bits = inner.Divide(widths.first(split)) + final.Divide(widths.subspan(split));
    if (bits < best_bits) {
      best = code;
      best_bits = bits;
    }
  }
  for (int i = 1; i < kClasses; ++i) {
    const size_t end = inner_counts.size() + (i > best.first_final_class ? final_counts.size() : 0);
    const size_t next = best.first_ids[i - 1] + (1 << best.widths[i - 1]);
    best.first_ids[i] = std::min(next, end);
  }
  return best;
}

}  // namespace quire::encoding::strings
