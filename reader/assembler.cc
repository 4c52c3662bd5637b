#include "reader/assembler.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include "format/limits.h"
#include "format/shape.h"
#include "reader/assembler_entries.h"
#include "reader/assembler_levels.h"
#include "reader/assembler_values.h"
#include "reader/expression/narrow.h"
#include "reader/sharing.h"

namespace quire::reader {
namespace {

/// The type with the same values whose arrays take least work to make from pages.
TypePtr AsStored(const TypePtr& type) {
  const bool is_text =
      arrow::is_binary_view_like(type->id()) || arrow::is_large_binary_like(type->id());
  return is_text ? expr::SqlType(type) : expr::NarrowType(type);
}

using arrow::ArrayData;
using arrow::Result;
using arrow::Status;
using format::BufferPtr;
using format::LeafData;
using format::Shape;
using Kind = Shape::Kind;

/// Whether the buffers of a leaf are as large as its counts say.
bool IsWhole(const format::Leaf& leaf, const LeafData& data) {
  const auto holds = [](const BufferPtr& buffer, int64_t size_bytes) {
    return size_bytes == 0 || (buffer && buffer->size() >= size_bytes);
  };
  const format::Values& values = data.values;
  if (data.rows < 0 || data.rows > data.slots || data.slots > format::kMaxSlots) return false;
  if (values.count < 0 || values.count > data.slots) return false;
  if (leaf.max_repetition > 0 && !holds(data.repetition, data.slots)) return false;
  const int64_t level_bytes =
      leaf.is_flat() ? arrow::bit_util::BytesForBits(data.slots) : data.slots;
  if (data.definition && !holds(data.definition, level_bytes)) return false;
  if (values.count == 0) return true;
  if (!values.type.is_bytes()) return holds(values.data, values.count * values.type.width);
  return values.data && holds(values.offsets, (values.count + 1) * 4) &&
         holds(values.data, values.view().offsets[values.count]);
}

/// Which elements of a leaf have one of its values.
Result<Validity> FindValues(const Elements& elements) {
  ARROW_ASSIGN_OR_RAISE(Validity present, FindPresent(elements));
  if (present.length - present.nulls != elements.data[0].values.count) return Contradiction();
  return present;
}

template <typename Offset>
Status AddListBuffers(const int32_t* offsets, int64_t count, bool is_view,
                      arrow::BufferVector& buffers) {
  ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), format::Allocate((count + 1) * sizeof(Offset)));
  std::copy_n(offsets, count + 1, buffers.back()->mutable_data_as<Offset>());
  if (is_view) {
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), format::Allocate(count * sizeof(Offset)));
    std::transform(offsets + 1, offsets + 1 + count, offsets,
                   buffers.back()->mutable_data_as<Offset>(), std::minus());
  }
  return Status::OK();
}

/// Turns int32 offsets into the buffers of any kind of list.
Status SetListBuffers(const BufferPtr& offsets, ArrayData& list) {
  const auto* ends = offsets->data_as<int32_t>();
  switch (list.type->id()) {
    case arrow::Type::LARGE_LIST:
      return AddListBuffers<int64_t>(ends, list.length, false, list.buffers);
    case arrow::Type::LIST_VIEW:
      return AddListBuffers<int32_t>(ends, list.length, true, list.buffers);
    case arrow::Type::LARGE_LIST_VIEW:
      return AddListBuffers<int64_t>(ends, list.length, true, list.buffers);
    case arrow::Type::FIXED_SIZE_LIST:
      return ends[list.length] == 0 ? Status::OK() : Contradiction();
    case arrow::Type::MAP: {
      const ArrayData& entries = *list.child_data[0];
      if (entries.null_count != 0 || entries.child_data[0]->null_count != 0) {
        return Status::Invalid("a map has a null key");
      }
      break;
    }
    default:
      break;
  }
  list.buffers.push_back(offsets);
  return Status::OK();
}

class ColumnAssembler final : public Assembler {
 public:
  ColumnAssembler(format::ColumnShape column, BufferPtr entry_bytes)
      : column_(std::move(column)), entry_bytes_(std::move(entry_bytes)) {}

  Status Open(const format::FieldPath& path) {
    Shape* shape = &column_.root;
    for (const int step : path) {
      while (shape->is_wrapper()) shape = shape->children.data();
      if (shape->kind != Kind::kStruct || step < 0 || step >= std::ssize(shape->children)) {
        return Status::Invalid("a path does not lead through structs to a field");
      }
      shape = &shape->children[step];
    }
    top_ = shape;
    for (; shape->is_wrapper(); shape = shape->children.data()) shape->nullable = true;
    shape->nullable = true;
    ARROW_ASSIGN_OR_RAISE(entries_, ParseEntries(entry_bytes_, column_.dictionaries));
    return Prepare(*top_);
  }

  Result<std::shared_ptr<arrow::Array>> Assemble(std::span<const LeafData> leaves,
                                                 Layout layout) const override {
    if (!std::ranges::equal(column_.LeavesUnder(*top_), leaves, IsWhole)) return Contradiction();
    ARROW_ASSIGN_OR_RAISE(const DataPtr array, BuildInLayout(leaves, layout));
    return arrow::MakeArray(array);
  }

 private:
  /// Inner dictionaries first, since the entries of outer ones hold them.
  Status Prepare(const Shape& shape) {
    for (const Shape& child : shape.children) ARROW_RETURN_NOT_OK(Prepare(child));
    if (shape.kind != Kind::kDictionary) return Status::OK();
    return PrepareEntries(shape, ChildFromKeys(shape), entries_[shape.dictionary]);
  }

  Elements ElementsOf(const Shape& shape, std::span<const LeafData> data, int64_t count,
                      uint8_t exists) const {
    return {shape, column_.leaves[shape.first_leaf], data, count, exists};
  }

  Elements Child(const Elements& parent, size_t index, int64_t count, uint8_t exists) const {
    const Shape& child = parent.shape.children[index];
    return ElementsOf(
        child, parent.data.subspan(child.first_leaf - parent.shape.first_leaf, child.num_leaves),
        count, exists);
  }

  FromKeys ChildFromKeys(const Shape& shape) const {
    return [this, &shape](std::span<const std::string_view> keys) -> Result<DataPtr> {
      ARROW_ASSIGN_OR_RAISE(const auto leaves, format::LeavesFromKeys(column_, shape, keys));
      return Build(ElementsOf(shape.children[0], leaves, std::ssize(keys), shape.exists));
    };
  }

  Result<DataPtr> BuildInLayout(std::span<const LeafData> leaves, Layout layout) const {
    const LeafData& data = leaves[0];
    const Shape& bare = top_->Unwrapped();
    const TypePtr type =
        layout == Layout::kEncoded ? AsStored(bare.type) : TypeInLayout(top_->type, layout);
    if (bare.kind != Kind::kLeaf || (layout != Layout::kEncoded && type == top_->type)) {
      return Build(ElementsOf(*top_, leaves, data.rows, 0));
    }
    ARROW_ASSIGN_OR_RAISE(const Validity present,
                          FindValues(ElementsOf(bare, leaves, data.rows, 0)));
    if (layout == Layout::kEncoded && data.dictionary) {
      return MakeLeafCodes(type, nullptr, data, present, cache_);
    }
    if (layout != Layout::kDictionary) return MakeLeafValues(type, data, present, cache_);

    const TypePtr& value_type = static_cast<const arrow::DictionaryType&>(*type).value_type();
    if (data.dictionary) return MakeLeafCodes(value_type, arrow::int32(), data, present, cache_);
    ARROW_ASSIGN_OR_RAISE(const DataPtr values, MakeValues(value_type, data.values, present));
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum encoded, arrow::compute::DictionaryEncode(values));
    return encoded.array();
  }

  /// An array of exactly `elements.count` elements, which is what makes its parent safe to use.
  Result<DataPtr> Build(const Elements& elements) const {
    if (elements.count > elements.data[0].slots) return Contradiction();
    const Shape& shape = elements.shape;
    switch (shape.kind) {
      case Kind::kLeaf:
        return BuildLeaf(elements);
      case Kind::kUnion:
        return BuildUnion(elements);
      case Kind::kDictionary:
        return AssembleDictionary(column_, elements, entries_[shape.dictionary],
                                  ChildFromKeys(shape));
      case Kind::kRunEnds:
        return AssembleRuns(column_, elements, ChildFromKeys(shape));
      case Kind::kExtension: {
        ARROW_ASSIGN_OR_RAISE(DataPtr array,
                              Build(Child(elements, 0, elements.count, elements.exists)));
        array->type = shape.type;
        return array;
      }
      default:
        return BuildParent(elements);
    }
  }

  Result<DataPtr> BuildLeaf(const Elements& elements) const {
    ARROW_ASSIGN_OR_RAISE(const Validity present, FindValues(elements));
    const TypePtr& type = elements.shape.type;
    ARROW_ASSIGN_OR_RAISE(DataPtr array, MakeLeafValues(type, elements.data[0], present, cache_));
    if (!elements.shape.nullable && type->id() != arrow::Type::NA) {
      ARROW_ASSIGN_OR_RAISE(const Validity validity, Declared(elements, present));
      array->buffers[0] = validity.bits;
      array->null_count = validity.nulls;
    }
    return array;
  }

  /// A struct or any kind of list.
  Result<DataPtr> BuildParent(const Elements& elements) const {
    const Shape& shape = elements.shape;
    ARROW_ASSIGN_OR_RAISE(Validity validity, FindPresent(elements));
    ARROW_ASSIGN_OR_RAISE(validity, Declared(elements, std::move(validity)));
    DataPtr array = ArrayData::Make(shape.type, elements.count, {validity.bits}, validity.nulls);

    int64_t count = elements.count;
    uint8_t exists = elements.exists;
    BufferPtr offsets;
    if (shape.kind == Kind::kFixedList) {
      count *= static_cast<const arrow::FixedSizeListType&>(*shape.type).list_size();
    } else if (shape.kind == Kind::kList) {
      ARROW_ASSIGN_OR_RAISE(offsets, FindOffsets(elements));
      count = offsets->data_as<int32_t>()[count];
      exists = shape.children[0].exists;
    }
    array->child_data.resize(shape.children.size());
    ARROW_RETURN_NOT_OK(ShareParts(std::ssize(shape.children), [&](int64_t i) {
      return Build(Child(elements, i, count, exists)).Value(&array->child_data[i]);
    }));
    if (offsets) ARROW_RETURN_NOT_OK(SetListBuffers(offsets, *array));
    return array;
  }

  /// A union cannot be null, so where it has no tag it holds a null of its first child.
  Result<DataPtr> BuildUnion(const Elements& elements) const {
    const auto& type = static_cast<const arrow::UnionType&>(*elements.shape.type);
    const int64_t count = elements.count;
    const bool is_dense = type.mode() == arrow::UnionMode::DENSE;
    ARROW_ASSIGN_OR_RAISE(const DataPtr stored, Build(Child(elements, 0, count, elements.exists)));
    const bool has_gaps = stored->null_count > 0;
    ARROW_ASSIGN_OR_RAISE(BufferPtr tags, format::Allocate(count));
    ARROW_ASSIGN_OR_RAISE(BufferPtr offsets, format::Allocate(count * sizeof(int32_t)));
    std::vector<int32_t> chosen(type.num_fields());
    for (int32_t i = 0; i < count; ++i) {
      const int8_t tag = stored->GetValues<int8_t>(1)[i];
      const int child = stored->IsNull(i) ? 0 : tag < 0 ? -1 : type.child_ids()[tag];
      if (child < 0 || child >= type.num_fields()) return Contradiction();
      tags->mutable_data_as<int8_t>()[i] = type.type_codes()[child];
      offsets->mutable_data_as<int32_t>()[i] = has_gaps && child == 0 ? i : chosen[child]++;
    }

    DataPtr array = ArrayData::Make(elements.shape.type, count, {nullptr, std::move(tags)}, 0);
    if (is_dense) array->buffers.push_back(std::move(offsets));
    for (int i = 0; i < type.num_fields(); ++i) {
      const bool only_chosen = is_dense && (i > 0 || !has_gaps);
      const Elements child = only_chosen
                                 ? Child(elements, i + 1, chosen[i], elements.shape.null_level + 1)
                                 : Child(elements, i + 1, count, elements.exists);
      ARROW_ASSIGN_OR_RAISE(array->child_data.emplace_back(), Build(child));
    }
    return array;
  }

  format::ColumnShape column_;
  const Shape* top_ = nullptr;
  BufferPtr entry_bytes_;
  std::vector<KeptEntries> entries_;
  mutable EntriesCache cache_;
};

}  // namespace

Result<std::shared_ptr<Assembler>> Assembler::Make(const std::shared_ptr<arrow::Field>& column,
                                                   const format::FieldPath& path,
                                                   const BufferPtr& dictionary_entries) {
  ARROW_ASSIGN_OR_RAISE(format::ColumnShape shape, format::ShapeOf(*column));
  auto assembler = std::make_shared<ColumnAssembler>(std::move(shape), dictionary_entries);
  ARROW_RETURN_NOT_OK(assembler->Open(path));
  return assembler;
}

TypePtr TypeInLayout(const TypePtr& type, Layout layout) {
  const arrow::Type::type id = type->id();
  if (!arrow::is_base_binary_like(id) && !arrow::is_binary_view_like(id)) return type;
  const bool is_text = arrow::is_string(id) || id == arrow::Type::STRING_VIEW;
  if (layout == Layout::kView) return is_text ? arrow::utf8_view() : arrow::binary_view();
  if (layout != Layout::kDictionary) return type;
  return arrow::dictionary(arrow::int32(), is_text ? arrow::utf8() : arrow::binary());
}

}  // namespace quire::reader
