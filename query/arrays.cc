#include "query/arrays.h"

#include <array>
#include <cstring>
#include <new>
#include <numeric>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/memory_pool.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/byte_size.h>

#include "encoding/kernels.h"
#include "format/leaf.h"
#include "index/sort/gather.h"
#include "reader/expression/arrays.h"
#include "reader/expression/narrow.h"
#include "reader/expression/usage.h"
#include "reader/snapshot.h"

namespace quire::query {
namespace {

using arrow::Type;

bool HoldsDictionary(const arrow::DataType& type) {
  return type.id() == Type::DICTIONARY || std::ranges::any_of(type.fields(), [](const auto& field) {
           return HoldsDictionary(*field->type());
         });
}

/// Unlike Arrow's concatenation, it keeps only the entries in use, so their codes fit where they
/// can.
arrow::Result<ArrayPtr> GatherAll(const std::vector<ArrayPtr>& arrays, const TypePtr& type) {
  std::vector<const arrow::ArrayData*> sources;
  std::vector<index::RowRef> rows;
  for (const ArrayPtr& array : arrays) {
    for (int64_t row = 0; row < array->length(); ++row)
      rows.push_back({static_cast<uint64_t>(row), sources.size()});
    sources.push_back(array->data().get());
  }
  return index::Gather(type, sources, rows).Map(arrow::MakeArray);
}

arrow::Result<ArrayPtr> AsIndices(Positions positions) {
  const auto rows = std::ssize(positions);
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(rows * 4));
  auto* __restrict out = buffer->mutable_data_as<uint32_t>();
  uint32_t missing = 0;
  for (int64_t i = 0; i < rows; ++i) {
    missing |= positions[i] == kNoRow ? 1 : 0;
    out[i] = positions[i] == kNoRow ? 0 : positions[i];
  }
  Vector<uint8_t> nulls(missing != 0 ? rows : 0);
  for (size_t i = 0; i < nulls.size(); ++i) nulls[i] = positions[i] == kNoRow ? 1 : 0;
  return MakeFlat(arrow::uint32(), rows, {std::move(buffer)}, nulls);
}

}  // namespace

void* AllocateScratch(size_t size_bytes) {
  uint8_t* data = nullptr;
  if (!format::Pool()->Allocate(size_bytes + format::kSlackBytes, &data).ok()) {
    throw std::bad_alloc();
  }
  return data;
}

void FreeScratch(void* data, size_t size_bytes) {
  format::Pool()->Free(static_cast<uint8_t*>(data), size_bytes + format::kSlackBytes);
}

int64_t SizeBytes(const arrow::Array& array) { return arrow::util::TotalBufferSize(array); }

Vector<uint32_t> Range(int64_t begin, int64_t end) {
  Vector<uint32_t> positions(end - begin);
  std::iota(positions.begin(), positions.end(), static_cast<uint32_t>(begin));
  return positions;
}

Vector<uint32_t> Pick(Positions values, Positions positions) {
  Vector<uint32_t> picked(positions.size());
  for (size_t i = 0; i < positions.size(); ++i) picked[i] = values[positions[i]];
  return picked;
}

Validity::Validity(const arrow::Array& array) {
  if (arrow::is_union(array.type_id())) {
    words_.assign((array.length() + 63) / 64, 0);
    for (int64_t row = 0; row < array.length(); ++row)
      words_[row / 64] |= uint64_t{array.IsValid(row)} << row % 64;
    return;
  }
  if (array.null_count() == 0) return;
  words_.assign((array.length() + 63) / 64, 0);
  if (array.null_bitmap_data() == nullptr) return;
  arrow::internal::CopyBitmap(array.null_bitmap_data(), array.offset(), array.length(),
                              reinterpret_cast<uint8_t*>(words_.data()), 0);
}

format::ValuesView NumbersOf(const arrow::Array& array) {
  const arrow::DataType* type = array.type().get();
  if (type->id() == Type::DICTIONARY) {
    type = static_cast<const arrow::DictionaryType*>(type)->index_type().get();
  }
  const bool is_narrow = type->id() == Type::DECIMAL64;
  if (!is_narrow && (!arrow::is_primitive(type->id()) || type->id() == Type::BOOL)) return {};
  const format::ValueType stored = format::StoredType(*type);
  if (!stored.is_number() || !format::StoredInOrder(*type)) return {};
  return {stored, array.length(),
          array.data()->GetValues<uint8_t>(1, array.offset() * stored.width)};
}

format::Statistics Summarize(const format::ValuesView& numbers) {
  const int64_t tail = std::min<int64_t>(numbers.count, format::kSlackBytes / numbers.type.width);
  if (tail == 0) return {};
  alignas(8) std::array<uint8_t, 2 * format::kSlackBytes> padded = {};
  const format::ValuesView last = numbers.Slice(numbers.count - tail, tail);
  std::memcpy(padded.data(), last.data, last.size_bytes());
  format::Statistics summary = encoding::Summarize({numbers.type, tail, padded.data()});
  if (numbers.count > tail) {
    summary.Merge(encoding::Summarize(numbers.Slice(0, numbers.count - tail)));
  }
  return summary;
}

std::pair<uint64_t, uint64_t> KeyBounds(const arrow::Array& array) {
  const format::ValuesView numbers = NumbersOf(array);
  if (array.null_count() == 0 && array.length() > 0) {
    const format::Statistics summary = Summarize(numbers);
    return {summary.min_key, summary.max_key};
  }
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;
  format::VisitNumber(numbers.type, [&]<typename T>(T) {
    Validity(array).ForEach(0, numbers.count, [&](int64_t row) {
      least = std::min(least, format::KeyOf(numbers.numbers<T>()[row]));
      greatest = std::max(greatest, format::KeyOf(numbers.numbers<T>()[row]));
    });
  });
  return {least, greatest};
}

bool IsNarrowDecimal(const TypePtr& type) {
  return type->id() == Type::DECIMAL64 && expr::NarrowType(expr::SqlType(type))->Equals(*type);
}

const arrow::ArrayData* EntriesOf(const arrow::Array& array) {
  return array.data()->dictionary.get();
}

Vector<uint32_t> CodesOf(const arrow::Array& array) {
  const format::ValuesView numbers = NumbersOf(array);
  Vector<uint32_t> codes(numbers.count);
  format::VisitNumber(
      numbers.type, [&]<typename T>(T) { std::ranges::copy(numbers.numbers<T>(), codes.data()); });
  Validity(array).ForEach<false>(0, numbers.count, [&](int64_t row) { codes[row] = kNoRow; });
  return codes;
}

bool SameArray(const arrow::ArrayData& a, const arrow::ArrayData& b) {
  const auto address = [](const format::BufferPtr& buffer) {
    return buffer ? buffer->data() : nullptr;
  };
  return a.offset == b.offset && a.length == b.length && a.child_data.empty() &&
         std::ranges::equal(a.buffers, b.buffers, {}, address, address);
}

arrow::Result<ArrayPtr> Take(const ArrayPtr& array, Positions positions) {
  ARROW_ASSIGN_OR_RAISE(const auto indices, AsIndices(positions));
  if (array->length() == 0) return arrow::MakeArrayOfNull(array->type(), indices->length());
  return expr::Take(array, indices);
}

arrow::Result<ArrayPtr> TakeAsCodes(const ArrayPtr& array, Positions positions) {
  ARROW_ASSIGN_OR_RAISE(const auto indices, AsIndices(positions));
  auto data = indices->data()->Copy();
  data->type = arrow::dictionary(arrow::uint32(), array->type());
  data->dictionary = array->data();
  return arrow::MakeArray(data);
}

arrow::Result<ArrayPtr> Decode(const ArrayPtr& array) {
  switch (array->type_id()) {
    case Type::EXTENSION:
      return Decode(static_cast<const arrow::ExtensionArray&>(*array).storage());
    case Type::RUN_END_ENCODED:
      return expr::ToSqlType(array);

    case Type::DICTIONARY: {
      auto codes = array->data()->Copy();
      codes->type = static_cast<const arrow::DictionaryType&>(*array->type()).index_type();
      const auto entries = arrow::MakeArray(std::exchange(codes->dictionary, nullptr));
      ARROW_ASSIGN_OR_RAISE(const auto values, expr::Take(entries, arrow::MakeArray(codes)));
      return Decode(values);
    }
    default:
      return array;
  }
}

arrow::Result<ArrayPtr> AsType(const ArrayPtr& array, const TypePtr& type) {
  if (expr::HasParts(*type)) return reader::Conform(array, type);
  if (array->type_id() == type->id()) return array;
  if (type->id() == Type::DECIMAL128) return expr::ToSqlType(array);
  return IsNarrowDecimal(type) ? expr::ToNarrowType(array) : arrow::compute::Cast(*array, type);
}

arrow::Result<ArrayPtr> Concatenate(const std::vector<ArrayPtr>& arrays, const TypePtr& type) {
  if (arrays.empty()) return arrow::MakeEmptyArray(type);
  std::vector<ArrayPtr> alike(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto plain, Decode(arrays[i]));
    ARROW_ASSIGN_OR_RAISE(alike[i], AsType(plain, type));
  }
  return alike.size() > 1 && HoldsDictionary(*type) ? GatherAll(alike, type)
                                                    : expr::Concatenate(alike);
}

arrow::Result<ArrayPtr> ConcatenateCodes(const std::vector<ArrayPtr>& arrays) {
  const auto is_like_first = [&](const ArrayPtr& array) {
    return SameArray(*EntriesOf(*arrays[0]), *EntriesOf(*array)) &&
           array->type()->Equals(*arrays[0]->type());
  };
  if (std::ranges::all_of(arrays, is_like_first)) return expr::Concatenate(arrays);
  std::vector<ArrayPtr> dictionaries;
  Vector<uint32_t> codes;
  uint32_t base = 0;
  for (const ArrayPtr& array : arrays) {
    if (dictionaries.empty() || !SameArray(*dictionaries.back()->data(), *EntriesOf(*array))) {
      base += dictionaries.empty() ? 0 : dictionaries.back()->length();
      dictionaries.push_back(arrow::MakeArray(array->data()->dictionary));
    }
    const Vector<uint32_t> own = CodesOf(*array);
    codes.resize(codes.size() + own.size());
    std::ranges::transform(own, codes.end() - std::ssize(own),
                           [base](uint32_t code) { return code == kNoRow ? code : base + code; });
  }
  ARROW_ASSIGN_OR_RAISE(const auto entries, Concatenate(dictionaries, dictionaries[0]->type()));
  return TakeAsCodes(entries, codes);
}

arrow::Result<ArrayPtr> MakeFlat(const TypePtr& type, int64_t rows,
                                 std::vector<format::BufferPtr> buffers,
                                 const Vector<uint8_t>& nulls) {
  format::BufferPtr validity;
  if (!nulls.empty()) {
    ARROW_ASSIGN_OR_RAISE(validity, format::Allocate((rows + 63) / 64 * 8));
    encoding::BytesToBits(nulls.data(), 0, rows, validity->mutable_data_as<uint64_t>());
  }
  buffers.insert(buffers.begin(), std::move(validity));
  return arrow::MakeArray(arrow::ArrayData::Make(type, rows, std::move(buffers)));
}

}  // namespace quire::query
