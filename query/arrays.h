#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>
#include <arrow/type_traits.h>

#include "format/statistics.h"
#include "format/values.h"
#include "reader/expression/types.h"

/// What every operator does to Arrow arrays.
namespace quire::query {

using expr::ArrayPtr;
using expr::TypePtr;

/// Throws `std::bad_alloc`. The memory is followed by `format::kSlackBytes`.
void* AllocateScratch(size_t size_bytes);
void FreeScratch(void* data, size_t size_bytes);

/// Takes memory from the pool, which reuses pages, and leaves new elements uninitialised.
template <typename T>
struct ScratchAllocator {
  using value_type = T;

  ScratchAllocator() = default;
  template <typename U>
  ScratchAllocator(const ScratchAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateScratch(count * sizeof(T))); }
  void deallocate(T* data, size_t count) { FreeScratch(data, count * sizeof(T)); }
  template <typename U>
  void construct(U* /*element*/) {}
  template <typename U, typename From>
  void construct(U* element, From&& value) {
    *element = std::forward<From>(value);
  }
  bool operator==(const ScratchAllocator&) const = default;
};

template <typename T>
using Vector = std::vector<T, ScratchAllocator<T>>;

template <typename T>
int64_t SizeBytes(const Vector<T>& values) {
  return static_cast<int64_t>(values.capacity() * sizeof(T));
}
int64_t SizeBytes(const arrow::Array& array);

/// Rows of an array, by position.
using Positions = std::span<const uint32_t>;
/// In place of a position: no row, and so NULL.
inline constexpr uint32_t kNoRow = UINT32_MAX;

Vector<uint32_t> Range(int64_t begin, int64_t end);
/// `values[position]` for each of `positions`.
Vector<uint32_t> Pick(Positions values, Positions positions);

/// Which rows of an array hold a value.
class Validity {
 public:
  Validity() = default;
  /// Looks at the bitmap alone, not at a dictionary's entries.
  explicit Validity(const arrow::Array& array);

  bool all() const { return words_.empty(); }

  /// Calls `visit(row)` for the rows from `begin` up to `end` that hold a value or, if `kValid` is
  /// false, that do not.
  template <bool kValid = true, typename Visitor>
  void ForEach(int64_t begin, int64_t end, const Visitor& visit) const {
    if (all()) {
      if constexpr (kValid) {
#pragma GCC unroll 4
        for (int64_t row = begin; row < end; ++row) visit(row);
      }
      return;
    }
    for (int64_t base = begin & ~int64_t{63}; base < end; base += 64) {
      uint64_t word = kValid ? words_[base / 64] : ~words_[base / 64];
      if (base < begin) word &= UINT64_MAX << (begin - base);
      if (end - base < 64) word &= ~(UINT64_MAX << (end - base));
      for (; word != 0; word &= word - 1) visit(base + std::countr_zero(word));
    }
  }

 private:
  Vector<uint64_t> words_;
};

/// The values of an array of integers, floats, narrow decimals or times, or the codes of a
/// dictionary, with whatever lies under the NULLs. Of kind `kNone` for any other array.
format::ValuesView NumbersOf(const arrow::Array& array);
/// `encoding::Summarize` for numbers with no slack after them.
format::Statistics Summarize(const format::ValuesView& numbers);

/// The least and greatest `format::KeyOf` among the numbers of an array that are not NULL. With
/// none, the first is the greater.
std::pair<uint64_t, uint64_t> KeyBounds(const arrow::Array& array);

/// Whether it is the `expr::NarrowType` of a decimal.
bool IsNarrowDecimal(const TypePtr& type);

/// The entries of a dictionary array; null for any other.
const arrow::ArrayData* EntriesOf(const arrow::Array& array);
/// The codes of a dictionary array, with `kNoRow` for NULL.
Vector<uint32_t> CodesOf(const arrow::Array& array);

/// Whether both are the same memory, and so the same values.
bool SameArray(const arrow::ArrayData& a, const arrow::ArrayData& b);

/// The rows at `positions`, which may be `kNoRow`. A dictionary keeps its entries.
arrow::Result<ArrayPtr> Take(const ArrayPtr& array, Positions positions);
/// The same rows as a dictionary whose entries are `array`, which copies no value.
arrow::Result<ArrayPtr> TakeAsCodes(const ArrayPtr& array, Positions positions);

/// The same values with no dictionary, run ends or extension on the outside.
arrow::Result<ArrayPtr> Decode(const ArrayPtr& array);
/// An array without codes, which may have come in a cheaper type of the same `SqlType` or with more
/// children than are used, as `type`.
arrow::Result<ArrayPtr> AsType(const ArrayPtr& array, const TypePtr& type);

/// One array of `type` from any number of them, in any form.
arrow::Result<ArrayPtr> Concatenate(const std::vector<ArrayPtr>& arrays, const TypePtr& type);

/// One dictionary array from at least one, whose entries it joins.
arrow::Result<ArrayPtr> ConcatenateCodes(const std::vector<ArrayPtr>& arrays);

/// An array of `type` over `buffers`, which are Arrow's after the validity bitmap. It is NULL
/// wherever `nulls`, which may be empty, holds 1.
arrow::Result<ArrayPtr> MakeFlat(const TypePtr& type, int64_t rows,
                                 std::vector<format::BufferPtr> buffers,
                                 const Vector<uint8_t>& nulls);

}  // namespace quire::query
