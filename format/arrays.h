#pragma once

#include <cstdint>
#include <memory>

#include <arrow/type_fwd.h>

/// Ways into Arrow's layouts, for code that walks arrays of any type.
namespace quire::format {

/// Neighbouring elements of an array, counted from its offset.
struct Run {
  int64_t start = 0;
  int64_t length = 0;
};

/// Integer `index` of a buffer of `type`. An unsigned one past 2^63 comes out negative.
int64_t IntegerAt(const arrow::DataType& type, const arrow::ArrayData& array, int64_t index);
/// The child elements of one element of any kind of list.
Run ListRun(const arrow::DataType& type, const arrow::ArrayData& array, int64_t index);
/// Which run of a run-end array holds element `index`.
int64_t FindRun(const arrow::ArrayData& array, int64_t index);

/// Batches that crossed the C interface share a dictionary's memory but not its objects.
bool SameMemory(const std::shared_ptr<arrow::ArrayData>& a,
                const std::shared_ptr<arrow::ArrayData>& b);

/// About how many bytes `array` takes once shredded, with dictionaries, views and runs spelt out.
/// Quick: the writer calls it on slices to decide where a blocklet ends.
int64_t ShreddedBytes(const arrow::Array& array);

}  // namespace quire::format
