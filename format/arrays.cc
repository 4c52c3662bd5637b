#include "format/arrays.h"

#include <algorithm>
#include <ranges>

#include <arrow/array/data.h>
#include <arrow/type.h>

namespace quire::format {
namespace {

template <typename Offset>
Run Between(const arrow::ArrayData& array, int64_t index) {
  const Offset* offsets = array.GetValues<Offset>(1) + index;
  return {offsets[0], static_cast<int64_t>(static_cast<uint64_t>(offsets[1]) - offsets[0])};
}

template <typename Offset>
Run Viewed(const arrow::ArrayData& array, int64_t index) {
  return {array.GetValues<Offset>(1)[index], array.GetValues<Offset>(2)[index]};
}

}  // namespace

int64_t IntegerAt(const arrow::DataType& type, const arrow::ArrayData& array, int64_t index) {
  switch (type.id()) {
    case arrow::Type::INT8:
      return array.GetValues<int8_t>(1)[index];
    case arrow::Type::UINT8:
      return array.GetValues<uint8_t>(1)[index];
    case arrow::Type::INT16:
      return array.GetValues<int16_t>(1)[index];
    case arrow::Type::UINT16:
      return array.GetValues<uint16_t>(1)[index];
    case arrow::Type::INT32:
      return array.GetValues<int32_t>(1)[index];
    case arrow::Type::UINT32:
      return array.GetValues<uint32_t>(1)[index];
    default:
      return array.GetValues<int64_t>(1)[index];
  }
}

Run ListRun(const arrow::DataType& type, const arrow::ArrayData& array, int64_t index) {
  switch (type.id()) {
    case arrow::Type::LARGE_LIST:
      return Between<int64_t>(array, index);
    case arrow::Type::LIST_VIEW:
      return Viewed<int32_t>(array, index);
    case arrow::Type::LARGE_LIST_VIEW:
      return Viewed<int64_t>(array, index);
    case arrow::Type::FIXED_SIZE_LIST: {
      const int64_t size = static_cast<const arrow::FixedSizeListType&>(type).list_size();
      return {(array.offset + index) * size, size};
    }
    default:
      return Between<int32_t>(array, index);
  }
}

int64_t FindRun(const arrow::ArrayData& array, int64_t index) {
  const arrow::ArrayData& ends = *array.child_data[0];
  const auto runs = std::views::iota(0, static_cast<int>(ends.length));
  const auto found = std::ranges::partition_point(
      runs, [&](int run) { return IntegerAt(*ends.type, ends, run) <= array.offset + index; });
  return found - runs.begin();
}

bool SameMemory(const std::shared_ptr<arrow::ArrayData>& a,
                const std::shared_ptr<arrow::ArrayData>& b) {
  if (a == b || !a || !b) return a == b;
  const auto address = [](const auto& buffer) { return buffer ? buffer->data() : nullptr; };
  return a->length == b->length && a->offset == b->offset &&
         std::ranges::equal(a->buffers, b->buffers, {}, address, address) &&
         std::ranges::equal(a->child_data, b->child_data, SameMemory) &&
         SameMemory(a->dictionary, b->dictionary);
}

}  // namespace quire::format
