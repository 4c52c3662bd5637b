#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <arrow/status.h>

#include "encoding/numbers/lanes.h"
#include "format/value_set.h"
#include "format/values.h"

namespace quire::encoding {

/// Which numbers to select: those whose keys are in `ranges` or, if `wanted` is set, the codes
/// whose byte in it is 1.
struct Condition {
  std::span<const format::KeyRange> ranges;
  std::optional<format::ByteSpan> wanted;
};

/// The least number from `first` to `last` for which `holds`, or else `last + 1`. Once it holds, it
/// must hold for every greater number.
template <typename Predicate>
uint64_t FirstWhere(uint64_t first, uint64_t last, const Predicate& holds) {
  for (uint64_t end = last + 1; first != end;) {
    const uint64_t middle = first + (end - first) / 2;
    if (holds(middle)) {
      end = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

/// A condition, translated for lanes of one width: values as they are, or the offsets of a frame.
class Comparison {
 public:
  static Comparison OfValues(format::ValueType type, const Condition& condition);
  /// Nothing for floats, whose offsets are not in order, and for codes with a step.
  static std::optional<Comparison> OfOffsets(format::ValueType type, const Scale& scale,
                                             uint64_t max_offset, const Condition& condition);

  /// Sets bit `i` of `out` to whether lane `i` passes, and clears the rest of the last word.
  /// `lanes` is followed by `kSlackBytes`.
  arrow::Status Select(const uint8_t* lanes, int64_t count, uint64_t* out) const;

 private:
  Comparison() = default;

  void AddOffsets(std::span<const format::KeyRange> ranges, uint64_t base_key, uint64_t step,
                  uint64_t max_offset);
  template <typename Float>
  void AddFloats(std::span<const format::KeyRange> ranges);
  void MarkStretches();
  void SelectBySearch(const uint8_t* lanes, int64_t count, uint64_t* out) const;

  int width_ = 0;
  /// Subtracted from each lane, so that signed values ascend from zero.
  uint64_t origin_ = 0;
  std::vector<format::KeyRange> ranges_;
  /// With many ranges: whether one touches each stretch of `1 << shift_` numbers from the least on,
  /// and a last 0. Most values then need no search.
  std::vector<uint8_t> touched_;
  int shift_ = 0;
  std::optional<format::ByteSpan> wanted_;
};

/// Sets bit `i` of `out` to whether lane `i` is at most `spread` above `low`, with wrapping.
void SelectBetween(const uint8_t* lanes, int width, int64_t count, uint64_t low, uint64_t spread,
                   uint64_t* out);

}  // namespace quire::encoding
