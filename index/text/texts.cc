#include "index/text/texts.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/binary_view_util.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/ree_util.h>

#include "format/values.h"

namespace quire::index::text {
namespace {

using arrow::ArraySpan;
using arrow::Type;

template <typename Offset>
std::string_view StringAt(const ArraySpan& array, int64_t i) {
  const auto* offsets = array.GetValues<Offset>(1) + i;
  return {array.GetValues<char>(2, 0) + offsets[0], static_cast<size_t>(offsets[1] - offsets[0])};
}

/// The items of a list's child that its element `i` holds.
template <typename Offset>
std::pair<int64_t, int64_t> ListAt(const ArraySpan& array, int64_t i, bool is_view) {
  const auto* offsets = array.GetValues<Offset>(1) + i;
  return {offsets[0], is_view ? offsets[0] + array.GetValues<Offset>(2)[i] : offsets[1]};
}

std::pair<int64_t, int64_t> ItemsOf(const ArraySpan& array, const arrow::DataType& type,
                                    int64_t i) {
  const Type::type id = type.id();
  if (id == Type::FIXED_SIZE_LIST) {
    const int64_t size = static_cast<const arrow::FixedSizeListType&>(type).list_size();
    return {(array.offset + i) * size, (array.offset + i + 1) * size};
  }
  return id == Type::LARGE_LIST || id == Type::LARGE_LIST_VIEW
             ? ListAt<int64_t>(array, i, id == Type::LARGE_LIST_VIEW)
             : ListAt<int32_t>(array, i, id == Type::LIST_VIEW);
}

int64_t DictionaryIndex(const ArraySpan& array, const arrow::DataType& type, int64_t i) {
  const auto& index_type = *static_cast<const arrow::DictionaryType&>(type).index_type();
  return format::VisitNumber({format::Physical::kUnsigned, index_type.byte_width()},
                             [&]<typename T>(T) -> int64_t { return array.GetValues<T>(1)[i]; });
}

/// Adds the strings of element `i`, and returns whether it is not NULL as `TextsOf` means it.
bool Gather(const ArraySpan& array, std::span<const int> path, int64_t i,
            std::vector<std::string_view>& out) {
  const uint8_t* validity = array.buffers[0].data;
  if (validity != nullptr && !arrow::bit_util::GetBit(validity, array.offset + i)) return false;
  const arrow::DataType* type = array.type;
  while (type->id() == Type::EXTENSION) {
    type = static_cast<const arrow::ExtensionType*>(type)->storage_type().get();
  }
  switch (type->id()) {
    case Type::NA:
      return false;
    case Type::STRING:
      out.push_back(StringAt<int32_t>(array, i));
      return true;
    case Type::LARGE_STRING:
      out.push_back(StringAt<int64_t>(array, i));
      return true;
    case Type::STRING_VIEW:
      out.push_back(arrow::util::FromBinaryView(
          array.GetValues<arrow::BinaryViewType::c_type>(1)[i], array.GetVariadicBuffers().data()));
      return true;
    case Type::DICTIONARY:
      return Gather(array.dictionary(), path, DictionaryIndex(array, *type, i), out);
    case Type::RUN_END_ENCODED:
      return Gather(array.child_data[1], path,
                    arrow::ree_util::FindPhysicalIndex(array, i, array.offset), out);
    case Type::STRUCT:
      return Gather(array.child_data[path[0]], path.subspan(1), array.offset + i, out);
    case Type::SPARSE_UNION:
    case Type::DENSE_UNION:
      if (array.GetValues<int8_t>(1)[i] ==
          static_cast<const arrow::UnionType*>(type)->type_codes()[path[0]]) {
        const bool dense = type->id() == Type::DENSE_UNION;
        Gather(array.child_data[path[0]], path.subspan(1),
               dense ? array.GetValues<int32_t>(2)[i] : array.offset + i, out);
      }
      return true;
    default:
      for (auto [item, end] = ItemsOf(array, *type, i); item < end; ++item) {
        Gather(array.child_data[0], path.subspan(1), item, out);
      }
      return true;
  }
}

Texts Reserved(int64_t rows) {
  Texts texts;
  texts.strings.reserve(rows);
  texts.starts.reserve(rows + 1);
  texts.is_null.reserve(rows);
  return texts;
}

}  // namespace

bool IsString(const arrow::DataType& type) {
  return type.id() == Type::STRING || type.id() == Type::LARGE_STRING ||
         type.id() == Type::STRING_VIEW;
}

size_t StructSteps(std::shared_ptr<arrow::DataType> type, std::span<const int> path) {
  size_t steps = 0;
  for (; steps < path.size(); ++steps) {
    type = format::Unwrap(std::move(type));
    if (type->id() != Type::STRUCT) break;
    type = type->field(path[steps])->type();
  }
  return steps;
}

Texts TextsOf(const arrow::Field& field, const format::Leaf& leaf, const format::LeafData& data) {
  const size_t null_level = StructSteps(field.type(), leaf.path);
  const uint8_t* repetition = data.repetition ? data.repetition->data() : nullptr;
  const uint8_t* definition = data.definition ? data.definition->data() : nullptr;
  const format::ValuesView values = data.values.view();
  Texts texts = Reserved(data.rows);
  int64_t value = 0;
  for (int64_t slot = 0; slot < data.slots;) {
    const int64_t first = slot;
    uint8_t level = leaf.max_definition;
    do {
      if (definition != nullptr) {
        level = leaf.is_flat() ? arrow::bit_util::GetBit(definition, slot) : definition[slot];
      }
      if (level == leaf.max_definition) texts.strings.push_back(values.bytes(value++));
      ++slot;
    } while (slot < data.slots &&
             (repetition != nullptr ? repetition[slot] != 0 : slot - first < leaf.slots_per_row));
    texts.EndRow(level <= null_level);
  }
  return texts;
}

Texts TextsOf(const arrow::Array& array, std::span<const int> path) {
  const ArraySpan span(*array.data());
  Texts texts = Reserved(span.length);
  for (int64_t row = 0; row < span.length; ++row) {
    texts.EndRow(!Gather(span, path, row, texts.strings));
  }
  return texts;
}

}  // namespace quire::index::text
