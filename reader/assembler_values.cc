#include "reader/assembler_values.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/bit_util.h>

#include "encoding/dictionary.h"
#include "encoding/kernels.h"
#include "format/bytes.h"
#include "format/limits.h"

namespace quire::reader {
namespace {

using arrow::Result;
using format::Allocate;
using format::BufferPtr;
using format::Load;
using format::Values;

/// Enough for the row groups that the threads of a scan are in at one time.
constexpr size_t kCachedDictionaries = 4;
/// Making a view of every entry pays only if a blocklet has about this share of them in rows.
constexpr int64_t kEntriesPerRow = 32;

struct View {
  uint64_t length_and_prefix;
  uint64_t rest;
};

/// Puts values of `width` bytes at the valid elements, and zeros between them.
Result<BufferPtr> Spread(BufferPtr values, int64_t width, const Validity& validity) {
  if (validity.nulls == 0) return values;
  ARROW_ASSIGN_OR_RAISE(BufferPtr spread, Allocate(validity.length * width));
  const uint8_t* in = values->data();
  uint8_t* out = spread->mutable_data();
  if (width <= 8 && std::has_single_bit(static_cast<uint64_t>(width))) {
    encoding::Expand(in, static_cast<int>(width), validity.words(), validity.length, out);
    return spread;
  }
  std::memset(out, 0, spread->size());
  arrow::internal::VisitSetBitRunsVoid(validity.bits->data(), 0, validity.length,
                                       [&](int64_t start, int64_t length) {
                                         std::memcpy(out + start * width, in, length * width);
                                         in += length * width;
                                       });
  return spread;
}

template <typename Offset>
Result<BufferPtr> SpreadOffsets(const Values& values, const Validity& validity) {
  if (validity.nulls == 0 && sizeof(Offset) == sizeof(int32_t)) return values.offsets;
  ARROW_ASSIGN_OR_RAISE(BufferPtr spread, Allocate((validity.length + 1) * sizeof(Offset)));
  const int32_t* in = values.offsets->data_as<int32_t>();
  auto* out = spread->mutable_data_as<Offset>();
  *out++ = *in;
  for (int64_t i = 0; i < validity.length; i += 64) {
    const int64_t count = std::min<int64_t>(64, validity.length - i);
    uint64_t word = validity.nulls == 0 ? ~uint64_t{0} : validity.words()[i / 64];
    if (word == ~uint64_t{0}) {
      std::copy_n(in + 1, count, out + i);
      in += count;
      continue;
    }
    if (word == 0) {
      std::fill_n(out + i, count, *in);
      continue;
    }
    for (int64_t j = 0; j < count; ++j, word >>= 1) {
      in += word & 1;
      out[i + j] = *in;
    }
  }
  return spread;
}

/// The bits of a view that hold data, by length; the last row serves every longer string.
constexpr auto kViewMasks = [] {
  std::array<View, 14> masks{};
  for (int length = 0; length <= 12; ++length) {
    for (int i = 0; i < length; ++i) {
      (i < 4 ? masks[length].length_and_prefix : masks[length].rest) |= uint64_t{0xff}
                                                                        << ((i + 4) % 8 * 8);
    }
  }
  masks[13].length_and_prefix = masks[12].length_and_prefix;
  return masks;
}();

/// Without a branch on the length, which is seldom predictable.
Result<BufferPtr> MakeViews(const format::ValuesView& values) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr views, Allocate(values.count * sizeof(View)));
  auto* out = views->mutable_data_as<View>();
  for (int64_t i = 0; i < values.count; ++i) {
    const uint64_t start = static_cast<uint32_t>(values.offsets[i]);
    const uint64_t length = static_cast<uint32_t>(values.offsets[i + 1]) - start;
    const View& mask = kViewMasks[std::min<uint64_t>(length, 13)];
    const uint64_t prefix = uint64_t{Load<uint32_t>(values.data + start)} << 32;
    const uint64_t place = start << 32 & -static_cast<uint64_t>(length > 12);
    out[i] = {length | (prefix & mask.length_and_prefix),
              place | (Load<uint64_t>(values.data + start + 4) & mask.rest)};
  }
  return views;
}

Result<BufferPtr> MakeBooleans(const Values& values, const Validity& validity) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, Spread(values.data, 1, validity));
  ARROW_ASSIGN_OR_RAISE(BufferPtr bits, Allocate(arrow::bit_util::BytesForBits(validity.length)));
  encoding::BytesToBits(bytes->data(), 1, validity.length, bits->mutable_data_as<uint64_t>());
  return bits;
}

/// From int64 or from bytes in sort order, to `words` little-endian words each.
Result<BufferPtr> MakeDecimals(const uint8_t* in, const Values& values, int words) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr decimals, Allocate(values.count * words * 8));
  auto* out = decimals->mutable_data_as<uint64_t>();
  for (int64_t i = 0; i < values.count; ++i, out += words) {
    if (values.type.is_number()) {
      const auto low = Load<int64_t>(in + i * 8);
      out[0] = low;
      for (int word = 1; word < words; ++word) out[word] = low >> 63;
    } else {
      for (int word = words - 1; word >= 0; --word, in += 8) {
        out[word] = __builtin_bswap64(Load<uint64_t>(in));
      }
      out[words - 1] ^= format::kSignBit;
    }
  }
  return decimals;
}

Result<BufferPtr> MakeFixed(const arrow::DataType& type, const Values& values,
                            const Validity& validity) {
  const int64_t width = type.byte_width();
  BufferPtr data = values.data;
  if (values.type.is_bytes()) {
    const format::ValuesView view = values.view();
    if (view.size_bytes() != values.count * width ||
        validity.length * width > format::kMaxDecodedBytes) {
      return arrow::Status::Invalid("values do not have the width of ", type.ToString());
    }
    data = arrow::SliceBuffer(data, view.offsets[0], view.size_bytes());
  }
  if (arrow::is_decimal(type.id()) && width > 8) {
    ARROW_ASSIGN_OR_RAISE(data, MakeDecimals(data->data(), values, static_cast<int>(width / 8)));
  }
  return Spread(std::move(data), width, validity);
}

/// A page without values may come without buffers, which Arrow wants all the same.
Result<Values> NoValues(format::ValueType type) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr zero, Allocate(sizeof(int32_t)));
  std::memset(zero->mutable_data(), 0, sizeof(int32_t));
  return Values{type, 0, zero, type.is_bytes() ? zero : nullptr};
}

/// The buffer that follows the validity bitmap.
Result<BufferPtr> MakeMainBuffer(const arrow::DataType& type, const Values& values,
                                 const Validity& validity) {
  if (type.id() == arrow::Type::BOOL) return MakeBooleans(values, validity);
  if (arrow::is_binary_like(type.id())) return SpreadOffsets<int32_t>(values, validity);
  if (arrow::is_large_binary_like(type.id())) return SpreadOffsets<int64_t>(values, validity);
  if (!arrow::is_binary_view_like(type.id())) return MakeFixed(type, values, validity);
  ARROW_ASSIGN_OR_RAISE(BufferPtr views, MakeViews(values.view()));
  return Spread(std::move(views), sizeof(View), validity);
}

/// One code for each element; 0 for a null.
Result<Values> SpreadCodes(const Values& codes, const Validity& validity) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr spread, Spread(codes.data, codes.type.width, validity));
  return Values{codes.type, validity.length, std::move(spread)};
}

/// `transform(code)` for each code.
template <typename Out, typename Transform>
Result<BufferPtr> MapCodes(const Values& codes, const Transform& transform) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr mapped, Allocate(codes.count * sizeof(Out)));
  Out* out = mapped->mutable_data_as<Out>();
  const format::ValuesView view = codes.view();
  if (codes.type.width == 1) std::ranges::transform(view.numbers<uint8_t>(), out, transform);
  if (codes.type.width == 2) std::ranges::transform(view.numbers<uint16_t>(), out, transform);
  if (codes.type.width == 4) std::ranges::transform(view.numbers<uint32_t>(), out, transform);
  return mapped;
}

Result<DataPtr> GatherViews(const arrow::ArrayData& entries, const Values& codes,
                            const Validity& validity) {
  ARROW_ASSIGN_OR_RAISE(const Values spread, SpreadCodes(codes, validity));
  const auto* views = entries.GetValues<View>(1);
  ARROW_ASSIGN_OR_RAISE(BufferPtr gathered,
                        MapCodes<View>(spread, [views](uint32_t code) { return views[code]; }));
  return arrow::ArrayData::Make(entries.type, validity.length,
                                {validity.bits, std::move(gathered), entries.buffers[2]},
                                validity.nulls);
}

}  // namespace

Result<DataPtr> EntriesCache::Get(const std::shared_ptr<const Values>& entries,
                                  const TypePtr& type) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(items_, [](const Item& item) { return item.entries.expired(); });
  for (const Item& item : items_) {
    if (item.entries.lock() == entries && item.array->type->Equals(*type)) return item.array;
  }
  ARROW_ASSIGN_OR_RAISE(DataPtr array, MakeValues(type, *entries, {entries->count}));
  if (items_.size() == kCachedDictionaries) items_.erase(items_.begin());
  items_.push_back({entries, array});
  return array;
}

Result<DataPtr> MakeValues(const TypePtr& type, const Values& values, const Validity& validity) {
  const int64_t length = validity.length;
  if (type->id() == arrow::Type::NA) return arrow::ArrayData::Make(type, length, {nullptr}, length);
  arrow::BufferVector buffers = {validity.bits};
  if (type->id() != arrow::Type::STRUCT) {
    Values empty;
    if (values.count == 0) {
      ARROW_ASSIGN_OR_RAISE(empty, NoValues(format::StoredType(*type)));
    }
    const Values& source = values.count == 0 ? empty : values;
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), MakeMainBuffer(*type, source, validity));
    if (!arrow::is_fixed_width(type->id())) buffers.push_back(source.data);
  }
  return arrow::ArrayData::Make(type, length, std::move(buffers), validity.nulls);
}

Result<DataPtr> MakeLeafValues(const TypePtr& type, const format::LeafData& leaf,
                               const Validity& validity, EntriesCache& cache) {
  if (!leaf.dictionary || leaf.values.count == 0) return MakeValues(type, leaf.values, validity);
  if (arrow::is_binary_view_like(type->id()) &&
      leaf.dictionary->count <= leaf.values.count * kEntriesPerRow) {
    ARROW_ASSIGN_OR_RAISE(const DataPtr entries, cache.Get(leaf.dictionary, type));
    return GatherViews(*entries, leaf.values, validity);
  }
  if (leaf.dictionary->type.is_bytes()) {
    ARROW_ASSIGN_OR_RAISE(const Values values,
                          encoding::Gather(*leaf.dictionary, leaf.values.view()));
    return MakeValues(type, values, validity);
  }
  // Codes are narrower than their values, so they are the ones to spread.
  ARROW_ASSIGN_OR_RAISE(const Values codes, SpreadCodes(leaf.values, validity));
  ARROW_ASSIGN_OR_RAISE(const Values values, encoding::Gather(*leaf.dictionary, codes.view()));
  ARROW_ASSIGN_OR_RAISE(DataPtr array, MakeValues(type, values, {validity.length}));
  array->buffers[0] = validity.bits;
  array->null_count = validity.nulls;
  return array;
}

Result<DataPtr> MakeLeafCodes(const TypePtr& type, TypePtr index_type, const format::LeafData& leaf,
                              const Validity& validity, EntriesCache& cache) {
  Values codes = leaf.values;
  if (codes.count == 0) {
    ARROW_ASSIGN_OR_RAISE(codes, NoValues(format::CodeType(leaf.dictionary->count)));
  }
  ARROW_ASSIGN_OR_RAISE(codes, SpreadCodes(codes, validity));
  const int width = codes.type.width;
  if (!index_type) {
    index_type = width == 1 ? arrow::uint8() : width == 2 ? arrow::uint16() : arrow::uint32();
  } else if (width != sizeof(int32_t)) {
    ARROW_ASSIGN_OR_RAISE(codes.data, MapCodes<uint32_t>(codes, std::identity()));
  }
  DataPtr array = arrow::ArrayData::Make(arrow::dictionary(index_type, type), validity.length,
                                         {validity.bits, codes.data}, validity.nulls);
  ARROW_ASSIGN_OR_RAISE(array->dictionary, cache.Get(leaf.dictionary, type));
  return array;
}

}  // namespace quire::reader
