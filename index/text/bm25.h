#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "index/text/postings.h"

namespace quire::index::text {

inline constexpr double kK1 = 1.2;
inline constexpr double kB = 0.75;

inline double Idf(int64_t rows, int64_t rows_with_word) {
  return std::log1p((static_cast<double>(rows - rows_with_word) + 0.5) /
                    (static_cast<double>(rows_with_word) + 0.5));
}

/// BM25 for one word or phrase in one column.
///
/// Scores are rounded so that their sums within one query are exact. A row's score then does not
/// depend on the order of adding, which varies with the index, and bounds prune ties exactly.
class Bm25 {
 public:
  /// Scores nothing.
  Bm25() = default;
  /// `ceiling` is a power of two above any score of the whole query.
  Bm25(double idf, double mean_length, double ceiling)
      : weight_(idf * (kK1 + 1)), slope_(kK1 * kB / mean_length), ceiling_(ceiling) {}

  /// Never falls as the frequency grows or the length shrinks, rounding included.
  double Score(uint32_t frequency, uint32_t length) const {
    return ScoreOf(Norm(length) / frequency);
  }
  double Best(std::span<const Impact> impacts) const {
    double least = HUGE_VAL;
    for (const Impact& impact : impacts) {
      least = std::min(least, Norm(impact.length) / impact.frequency);
    }
    return ScoreOf(least);
  }

  double Norm(uint32_t length) const { return kK1 * (1 - kB) + slope_ * length; }
  /// A row can score above `floor`, which is positive, only if its `Norm` is below its frequency
  /// times this. That test needs no division.
  double NormLimit(double floor) const { return weight_ / floor * (1 + 1e-9) - 1; }

 private:
  double ScoreOf(double norm_per_occurrence) const {
    return (weight_ / (1 + norm_per_occurrence) + ceiling_) - ceiling_;
  }

  double weight_ = 0;
  double slope_ = 0;
  double ceiling_ = 0;
};

}  // namespace quire::index::text
