#include "reader/assembler_levels.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>
#include <vector>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/kernels.h"
#include "encoding/numbers/compare.h"
#include "reader/row_mask.h"

namespace quire::reader {
namespace {

using arrow::Result;
using format::Allocate;
using format::BufferPtr;

/// Clears bit `i` of `bits` unless `levels[i]` is from `least` to `most`.
void KeepLevels(const uint8_t* levels, int least, int most, int64_t count, uint64_t* bits) {
  std::vector<uint64_t> within = MakeBits(count);
  encoding::SelectBetween(levels, 1, count, least, most - least, within.data());
  std::transform(bits, bits + WordsFor(count), within.data(), bits, std::bit_and());
}

/// The slots that start something with at most this repetition level and at least this definition
/// level.
std::vector<uint64_t> SlotsOf(const Elements& elements, int repetition, int definition) {
  const format::LeafData& data = elements.data[0];
  std::vector<uint64_t> slots = MakeBits(data.slots);
  arrow::bit_util::SetBitsTo(reinterpret_cast<uint8_t*>(slots.data()), 0, data.slots, true);
  if (data.slots > 0 && elements.leaf.max_repetition > repetition) {
    KeepLevels(data.repetition->data(), 0, repetition, data.slots, slots.data());
  }
  if (data.definition && definition > 0) {
    KeepLevels(data.definition->data(), definition, UINT8_MAX, data.slots, slots.data());
  }
  return slots;
}

/// The first slot of each element.
Result<std::vector<uint64_t>> FirstSlots(const Elements& elements) {
  const int64_t slots = elements.data[0].slots;
  std::vector<uint64_t> firsts = SlotsOf(elements, elements.shape.repetition, elements.exists);
  const int64_t stride = elements.leaf.slots_per_row / elements.shape.per_row;
  if (stride > 1 && elements.leaf.max_repetition <= elements.shape.repetition) {
    std::vector<uint64_t> kept = MakeBits(slots);
    for (int64_t i = 0; i < slots; i += stride)
      kept[i / 64] |= firsts[i / 64] & uint64_t{1} << i % 64;
    firsts.swap(kept);
  }
  if (CountBits(firsts.data(), 0, slots) != elements.count) return Contradiction();
  return firsts;
}

Validity FromBits(BufferPtr bits, int64_t length) {
  const int64_t nulls = length - arrow::internal::CountSetBits(bits->data(), 0, length);
  return {length, nulls, nulls > 0 ? std::move(bits) : nullptr};
}

/// Marks the elements whose definition level is not from `least` to `most`. The leaf has a byte
/// for each slot.
Result<Validity> MarkOthers(const Elements& elements, int least, int most) {
  const format::LeafData& data = elements.data[0];
  ARROW_ASSIGN_OR_RAISE(const std::vector<uint64_t> firsts, data.slots == elements.count
                                                                ? SlotsOf(elements, UINT8_MAX, 0)
                                                                : FirstSlots(elements));
  std::vector<uint64_t> marks = firsts;
  KeepLevels(data.definition->data(), least, most, data.slots, marks.data());
  if (CountBits(marks.data(), 0, data.slots) == 0) return Validity{elements.count};
  for (uint64_t& word : marks) word = ~word;
  ARROW_ASSIGN_OR_RAISE(BufferPtr bits, Allocate(arrow::bit_util::BytesForBits(elements.count)));
  encoding::CompressBits(marks.data(), firsts.data(), data.slots,
                         bits->mutable_data_as<uint64_t>());
  return FromBits(std::move(bits), elements.count);
}

}  // namespace

arrow::Status Contradiction() {
  return arrow::Status::Invalid("levels and values contradict one another");
}

Result<Validity> FindPresent(const Elements& elements) {
  const format::LeafData& data = elements.data[0];
  if (!data.definition) return Validity{elements.count};
  if (elements.leaf.is_flat()) return FromBits(data.definition, elements.count);
  return MarkOthers(elements, 0, elements.shape.null_level);
}

Result<Validity> Declared(const Elements& elements, Validity present) {
  if (present.nulls == 0 || elements.shape.nullable) return present;
  return MarkOthers(elements, elements.shape.null_level, elements.shape.null_level);
}

Result<BufferPtr> FindOffsets(const Elements& elements) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<uint64_t> lists, FirstSlots(elements));
  const std::vector<uint64_t> children =
      SlotsOf(elements, elements.shape.repetition + 1, elements.shape.children[0].exists);
  ARROW_ASSIGN_OR_RAISE(BufferPtr offsets, Allocate((elements.count + 1) * sizeof(int32_t)));
  auto* out = offsets->mutable_data_as<int32_t>();
  int32_t before = 0;
  for (size_t i = 0; i < lists.size(); ++i) {
    const uint64_t word = children[i];
    for (uint64_t rest = lists[i]; rest != 0; rest &= rest - 1) {
      *out++ = before + std::popcount(word & ~rest & (rest - 1));
    }
    before += std::popcount(word);
  }
  *out = before;
  return offsets;
}

}  // namespace quire::reader
