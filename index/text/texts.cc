#include "index/text/texts.h"

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/binary_view_util.h>
#include <arrow/util/bit_util.h>

#include "format/arrays.h"
#include "format/values.h"
#include "index/sort/cells.h"

namespace quire::index::text {
namespace {

using arrow::ArrayData;
using arrow::Type;

template <typename Offset>
std::string_view StringAt(const ArrayData& array, int64_t i) {
  const auto* offsets = array.GetValues<Offset>(1) + i;
  return {array.GetValues<char>(2, 0) + offsets[0], static_cast<size_t>(offsets[1] - offsets[0])};
}

/// Adds the strings of element `i`, and returns whether it is not NULL as `TextsOf` means it.
bool Gather(const ArrayData& array, std::span<const int> path, int64_t i,
            std::vector<std::string_view>& out) {
  if (!HasValue(array, i)) return false;
  const arrow::DataType* type = array.type.get();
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
          array.GetValues<arrow::BinaryViewType::c_type>(1)[i], array.buffers.data() + 2));
      return true;
    case Type::DICTIONARY: {
      const auto& index_type = *static_cast<const arrow::DictionaryType*>(type)->index_type();
      return Gather(*array.dictionary, path, format::IntegerAt(index_type, array, i), out);
    }
    case Type::RUN_END_ENCODED:
      return Gather(*array.child_data[1], path, format::FindRun(array, i), out);
    case Type::STRUCT:
      return Gather(*array.child_data[path[0]], path.subspan(1), array.offset + i, out);
    case Type::SPARSE_UNION:
    case Type::DENSE_UNION: {
      const int8_t member = static_cast<const arrow::UnionType*>(type)->type_codes()[path[0]];
      const bool dense = type->id() == Type::DENSE_UNION;
      return array.GetValues<int8_t>(1)[i] == member &&
             Gather(*array.child_data[path[0]], path.subspan(1),
                    dense ? array.GetValues<int32_t>(2)[i] : array.offset + i, out);
    }
    default: {
      const format::Run items = format::ListRun(*type, array, i);
      for (int64_t item = items.start; item < items.start + items.length; ++item) {
        Gather(*array.child_data[0], path.subspan(1), item, out);
      }
      return true;
    }
  }
}

bool IsStruct(Type::type id) { return id == Type::STRUCT; }
bool IsStructOrUnion(Type::type id) { return IsStruct(id) || arrow::is_union(id); }

/// How many of the first steps of `path` go through types that `passes`.
size_t StepsThrough(std::shared_ptr<arrow::DataType> type, std::span<const int> path,
                    bool (*passes)(Type::type)) {
  size_t steps = 0;
  for (; steps < path.size(); ++steps) {
    type = format::Unwrap(std::move(type));
    if (!passes(type->id())) break;
    type = type->field(path[steps])->type();
  }
  return steps;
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
  return StepsThrough(std::move(type), path, IsStruct);
}

Texts TextsOf(const arrow::Field& field, const format::Leaf& leaf, const format::LeafData& data) {
  // Each of those steps adds one level.
  const size_t null_level = StepsThrough(field.type(), leaf.path, IsStructOrUnion);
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
  Texts texts = Reserved(array.length());
  for (int64_t row = 0; row < array.length(); ++row) {
    texts.EndRow(!Gather(*array.data(), path, row, texts.strings));
  }
  return texts;
}

}  // namespace quire::index::text
