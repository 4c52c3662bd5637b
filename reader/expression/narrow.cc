#include "reader/expression/narrow.h"

#include <arrow/array/array_dict.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>

#include "reader/expression/arrays.h"

namespace quire::expr {
namespace {

/// Copies the low word of each decimal, and extends it to `kToWords`.
template <int kFromWords, int kToWords>
arrow::Result<ArrayPtr> ResizeDecimals(const arrow::Array& array, TypePtr type) {
  const auto data = array.data()->Copy();
  // The validity bitmap is shared, so only what is not a whole byte of its offset remains.
  const int64_t skipped = data->offset / 8 * 8;
  const int64_t rows = data->offset - skipped + data->length;
  const int64_t* in = data->GetValues<int64_t>(1, skipped * kFromWords);
  ARROW_ASSIGN_OR_RAISE(data->buffers[1], format::Allocate(rows * kToWords * 8));
  auto* __restrict out = data->buffers[1]->mutable_data_as<int64_t>();
  for (int64_t row = 0; row < rows; ++row) {
    out[row * kToWords] = in[row * kFromWords];
    if constexpr (kToWords == 2) out[2 * row + 1] = in[row] >> 63;
  }
  if (data->buffers[0]) data->buffers[0] = arrow::SliceBuffer(data->buffers[0], skipped / 8);
  data->offset -= skipped;
  data->type = std::move(type);
  return arrow::MakeArray(data);
}

}  // namespace

TypePtr NarrowType(const TypePtr& type) {
  if (type->id() != arrow::Type::DECIMAL128) return type;
  const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
  const bool fits = decimal.precision() <= kNarrowDigits && decimal.scale() >= 0 &&
                    decimal.scale() <= decimal.precision();
  return fits ? arrow::decimal64(decimal.precision(), decimal.scale()) : type;
}

arrow::Result<ArrayPtr> ToNarrowType(const ArrayPtr& array) {
  const TypePtr type = NarrowType(SqlType(array->type()));
  if (type->id() != arrow::Type::DECIMAL64) return ToSqlType(array);
  if (array->type()->Equals(*type)) return array;
  if (array->type_id() == arrow::Type::DICTIONARY) {
    const auto& codes = static_cast<const arrow::DictionaryArray&>(*array);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr entries, ToNarrowType(codes.dictionary()));
    return Take(entries, codes.indices());
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr wide, ToSqlType(array));
  return ResizeDecimals<2, 1>(*wide, type);
}

arrow::Result<ArrayPtr> WidenDecimals(const arrow::Array& narrow, TypePtr type) {
  return ResizeDecimals<1, 2>(narrow, std::move(type));
}

}  // namespace quire::expr
