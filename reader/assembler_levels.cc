#include "reader/assembler_levels.h"

#include <algorithm>
#include <utility>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/kernels.h"

namespace quire::reader {
namespace {

using arrow::Result;
using format::Allocate;
using format::BufferPtr;

/// The definition level of each element. The leaf has a byte for each slot.
Result<BufferPtr> ElementLevels(const Elements& elements) {
  const format::LeafData& data = elements.data[0];
  if (data.slots == elements.count) return data.definition;
  const int64_t stride = elements.leaf.slots_per_row / elements.shape.per_row;
  ARROW_ASSIGN_OR_RAISE(BufferPtr levels, Allocate(data.slots / stride + 1));
  uint8_t* out = levels->mutable_data();
  const uint8_t* definition = data.definition->data();
  const uint8_t exists = elements.exists;
  const uint8_t outer = elements.shape.repetition;
  const int64_t slots = data.slots;
  int64_t count = 0;
  if (elements.leaf.max_repetition > outer) {
    const uint8_t* repetition = data.repetition->data();
    for (int64_t i = 0; i < slots; ++i) {
      const uint8_t level = out[count] = definition[i];
      count += static_cast<int>(repetition[i] <= outer) & static_cast<int>(level >= exists);
    }
  } else {
    for (int64_t i = 0; i < slots; i += stride) {
      const uint8_t level = out[count] = definition[i];
      count += static_cast<int>(level >= exists);
    }
  }
  if (count != elements.count) return Contradiction();
  return levels;
}

Validity FromBits(BufferPtr bits, int64_t length) {
  const int64_t nulls = length - arrow::internal::CountSetBits(bits->data(), 0, length);
  return {length, nulls, nulls > 0 ? std::move(bits) : nullptr};
}

/// Marks the elements whose definition level passes `test`.
template <typename Test>
Result<Validity> Mark(const Elements& elements, const Test& test) {
  const int64_t count = elements.count;
  ARROW_ASSIGN_OR_RAISE(const BufferPtr levels, ElementLevels(elements));
  ARROW_ASSIGN_OR_RAISE(const BufferPtr passed, Allocate(count));
  std::transform(levels->data(), levels->data() + count, passed->mutable_data(), test);
  ARROW_ASSIGN_OR_RAISE(BufferPtr bits, Allocate(arrow::bit_util::BytesForBits(count)));
  encoding::BytesToBits(passed->data(), 1, count, bits->mutable_data_as<uint64_t>());
  return FromBits(std::move(bits), count);
}

}  // namespace

arrow::Status Contradiction() {
  return arrow::Status::Invalid("levels and values contradict one another");
}

Result<Validity> FindPresent(const Elements& elements) {
  const format::LeafData& data = elements.data[0];
  if (!data.definition) return Validity{elements.count};
  if (elements.leaf.is_flat()) return FromBits(data.definition, elements.count);
  const uint8_t null_level = elements.shape.null_level;
  return Mark(elements, [null_level](uint8_t level) { return level > null_level; });
}

Result<Validity> Declared(const Elements& elements, Validity present) {
  if (present.nulls == 0 || elements.shape.nullable) return present;
  const uint8_t null_level = elements.shape.null_level;
  return Mark(elements, [null_level](uint8_t level) { return level != null_level; });
}

Result<BufferPtr> FindOffsets(const Elements& elements) {
  const format::LeafData& data = elements.data[0];
  const int64_t count = elements.count;
  ARROW_ASSIGN_OR_RAISE(BufferPtr offsets, Allocate((count + 1) * sizeof(int32_t)));
  auto* out = offsets->mutable_data_as<int32_t>();
  const uint8_t* repetition = data.slots > 0 ? data.repetition->data() : nullptr;
  const uint8_t* definition = data.definition ? data.definition->data() : nullptr;
  const uint8_t outer = elements.shape.repetition;
  const uint8_t exists = elements.exists;
  const uint8_t filled = elements.shape.children[0].exists;
  const int64_t slots = data.slots;
  int64_t lists = 0;
  int32_t children = 0;
  for (int64_t i = 0; i < slots && lists <= count; ++i) {
    const uint8_t level = definition != nullptr ? definition[i] : filled;
    out[lists] = children;
    lists += static_cast<int>(repetition[i] <= outer) & static_cast<int>(level >= exists);
    children += static_cast<int>(repetition[i] <= outer + 1) & static_cast<int>(level >= filled);
  }
  if (lists != count) return Contradiction();
  out[count] = children;
  return offsets;
}

}  // namespace quire::reader
