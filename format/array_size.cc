#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "format/arrays.h"
#include "format/leaf.h"

namespace quire::format {
namespace {

using arrow::ArrayData;
using arrow::DataType;

/// A repetition and a definition level.
constexpr double kLevelBytes = 2;
constexpr double kOffsetBytes = 4;

/// In floating point, since runs and views can spell out more bytes than an integer counts.
double Bytes(const DataType& type, const ArrayData& array, Run run);

double ChildBytes(const ArrayData& child, Run run) { return Bytes(*child.type, child, run); }

/// The sum of `bytes(element)` over the elements that are not null.
template <typename ElementBytes>
double Sum(const ArrayData& array, Run run, const ElementBytes& bytes) {
  const uint8_t* valid = array.MayHaveNulls() ? array.buffers[0]->data() : nullptr;
  double total = kLevelBytes * run.length;
  for (int64_t i = run.start; i < run.start + run.length; ++i) {
    if (valid == nullptr || arrow::bit_util::GetBit(valid, array.offset + i)) total += bytes(i);
  }
  return total;
}

template <typename Offset>
double StringBytes(const ArrayData& array, Run run) {
  const Offset* offsets = array.GetValues<Offset>(1) + run.start;
  return kOffsetBytes * run.length + (static_cast<double>(offsets[run.length]) - offsets[0]);
}

double FieldBytes(const ArrayData& array, Run run) {
  double total = run.length;
  for (const auto& child : array.child_data) {
    total += ChildBytes(*child, {array.offset + run.start, run.length});
  }
  return total;
}

double DenseUnionBytes(const arrow::UnionType& type, const ArrayData& array, Run run) {
  return kLevelBytes * run.length * type.num_fields() + Sum(array, run, [&](int64_t i) {
           const int8_t tag = array.GetValues<int8_t>(1)[i];
           const int child = tag < 0 ? -1 : type.child_ids()[tag];
           if (child < 0) return 0.0;
           return ChildBytes(*array.child_data[child], {array.GetValues<int32_t>(2)[i], 1});
         });
}

double RunBytes(const ArrayData& array, Run run) {
  const ArrayData& ends = *array.child_data[0];
  const int64_t last = run.start + run.length;
  double total = 0;
  for (int64_t i = FindRun(array, run.start), at = run.start; at < last && i < ends.length; ++i) {
    const int64_t end = std::min(IntegerAt(*ends.type, ends, i) - array.offset, last);
    total += ChildBytes(*array.child_data[1], {i, 1}) * (end - at);
    at = end;
  }
  return total;
}

double Bytes(const DataType& type, const ArrayData& array, Run run) {
  // Appending reports what lies out of bounds.
  if (run.length <= 0 || run.start < 0 || run.start > array.length - run.length) return 0;
  switch (type.id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return StringBytes<int32_t>(array, run);
    case arrow::Type::LARGE_STRING:
    case arrow::Type::LARGE_BINARY:
      return StringBytes<int64_t>(array, run);
    case arrow::Type::STRING_VIEW:
    case arrow::Type::BINARY_VIEW: {
      const auto* views = array.GetValues<arrow::BinaryViewType::c_type>(1);
      return Sum(array, run, [&](int64_t i) { return views[i].size() + 2.0; });
    }
    case arrow::Type::LIST:
    case arrow::Type::LARGE_LIST:
    case arrow::Type::FIXED_SIZE_LIST:
    case arrow::Type::MAP: {
      const int64_t start = ListRun(type, array, run.start).start;
      const Run last = ListRun(type, array, run.start + run.length - 1);
      const int64_t elements = last.start + last.length - start;
      return kLevelBytes * (run.length + elements) +
             ChildBytes(*array.child_data[0], {start, elements});
    }
    case arrow::Type::LIST_VIEW:
    case arrow::Type::LARGE_LIST_VIEW:
      return Sum(array, run, [&](int64_t i) {
        const Run elements = ListRun(type, array, i);
        return kLevelBytes * elements.length + ChildBytes(*array.child_data[0], elements);
      });
    case arrow::Type::STRUCT:
    case arrow::Type::SPARSE_UNION:
      return FieldBytes(array, run);
    case arrow::Type::DENSE_UNION:
      return DenseUnionBytes(static_cast<const arrow::UnionType&>(type), array, run);
    case arrow::Type::DICTIONARY: {
      const DataType& index_type = *static_cast<const arrow::DictionaryType&>(type).index_type();
      return Sum(array, run, [&](int64_t i) {
        return ChildBytes(*array.dictionary, {IntegerAt(index_type, array, i), 1});
      });
    }
    case arrow::Type::RUN_END_ENCODED:
      return RunBytes(array, run);
    case arrow::Type::EXTENSION:
      return Bytes(*static_cast<const arrow::ExtensionType&>(type).storage_type(), array, run);
    default: {
      const ValueType stored = StoredType(type);
      return (std::max(stored.width, 1) + (stored.is_bytes() ? kOffsetBytes : 0)) * run.length;
    }
  }
}

}  // namespace

int64_t ShreddedBytes(const arrow::Array& array) {
  constexpr double kMostBytes = 0x1p40;
  const double bytes = ChildBytes(*array.data(), {0, array.length()});
  return static_cast<int64_t>(std::clamp(bytes, 0.0, kMostBytes));
}

}  // namespace quire::format
