#pragma once

#include <cstdint>
#include <span>

#include <arrow/result.h>

#include "format/shape.h"
#include "reader/assembler_values.h"

/// Validity bitmaps and list offsets from Dremel levels, which may be damaged.
namespace quire::reader {

/// The elements of one shape that are to be assembled.
struct Elements {
  const format::Shape& shape;
  /// The description of its first leaf, and the data of all of them.
  const format::Leaf& leaf;
  std::span<const format::LeafData> data;
  /// How many the parent expects.
  int64_t count = 0;
  /// The least definition level of an element: `shape.exists`, or more within a dense union.
  uint8_t exists = 0;
};

arrow::Status Contradiction();

/// Which elements are there: neither null nor below a null.
arrow::Result<Validity> FindPresent(const Elements& elements);

/// The validity that Arrow is given. It is `present`, except that a field declared not nullable
/// stays valid below a null, as writers of other formats demand.
arrow::Result<Validity> Declared(const Elements& elements, Validity present);

/// `count + 1` int32 offsets of a `kList`.
arrow::Result<format::BufferPtr> FindOffsets(const Elements& elements);

}  // namespace quire::reader
