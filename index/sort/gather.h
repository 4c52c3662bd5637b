#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

/// Elements of any type, from many arrays into one. Arrow can only take from one at a time.
namespace quire::index {

/// An element of one of several arrays.
struct RowRef {
  uint64_t row : 40;
  uint64_t source : 24;

  bool operator==(const RowRef&) const = default;
};

using Sources = std::span<const arrow::ArrayData* const>;
using RowRefs = std::span<const RowRef>;

/// Copies the elements that `rows` name. Where they use different dictionaries, the result has one
/// of just the entries in use, in no particular order. Gives CapacityError if they overflow the
/// type's offsets, indices or run ends.
arrow::Result<std::shared_ptr<arrow::ArrayData>> Gather(
    const std::shared_ptr<arrow::DataType>& type, Sources sources, RowRefs rows);

/// The buffers after the validity bitmap, for a type that `Cells` can read.
arrow::Result<arrow::BufferVector> GatherFlat(const arrow::DataType& type, Sources sources,
                                              RowRefs rows);

}  // namespace quire::index
