#include "index/sort/gather.h"

#include <algorithm>
#include <bit>
#include <unordered_map>
#include <vector>

#include <arrow/extension_type.h>
#include <arrow/util/bitmap_generate.h>

#include "encoding/width.h"
#include "format/arrays.h"
#include "index/sort/cells.h"

namespace quire::index {
namespace {

using arrow::ArrayData;
using arrow::Type;
using ArrayDataPtr = std::shared_ptr<ArrayData>;

/// `numbers` as a buffer of an integer type, if they fit.
arrow::Result<format::BufferPtr> IntegerBuffer(const arrow::DataType& type,
                                               std::span<const int64_t> numbers) {
  const int width = type.byte_width();
  const uint64_t most =
      encoding::LowBits(8 * width - (arrow::is_signed_integer(type.id()) ? 1 : 0));
  ARROW_ASSIGN_OR_RAISE(auto buffer, format::Allocate(std::ssize(numbers) * width));
  uint8_t* out = buffer->mutable_data();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) {
    if (static_cast<uint64_t>(numbers[i]) > most) {
      return arrow::Status::CapacityError("too many elements to count in ", type.ToString());
    }
    encoding::SetPattern(out, width, i, numbers[i]);
  }
  return buffer;
}

/// Fills one array of the result.
class Gatherer {
 public:
  Gatherer(const std::shared_ptr<arrow::DataType>& type, Sources sources, RowRefs rows)
      : sources_(sources),
        rows_(rows),
        out_(ArrayData::Make(type, std::ssize(rows), {nullptr}, 0)) {}

  arrow::Result<ArrayDataPtr> Run() {
    ARROW_RETURN_NOT_OK(Fill(*out_->type));
    return out_;
  }

 private:
  const ArrayData& SourceOf(RowRef ref) const { return *sources_[ref.source]; }

  arrow::Status Fill(const arrow::DataType& type) {
    if (type.id() == Type::EXTENSION) {
      return Fill(*static_cast<const arrow::ExtensionType&>(type).storage_type());
    }
    if (type.id() == Type::NA) {
      out_->null_count = out_->length;
      return {};
    }
    ARROW_RETURN_NOT_OK(FillValidity());
    if (Cells::CanRead(type.id())) return FillFlat(type);
    if (type.id() == Type::DICTIONARY) {
      return FillDictionary(static_cast<const arrow::DictionaryType&>(type));
    }
    if (type.id() == Type::RUN_END_ENCODED) return FillRuns(type);
    if (type.id() == Type::STRUCT) return FillFields(type);
    if (arrow::is_union(type.id())) return FillUnion(static_cast<const arrow::UnionType&>(type));
    return FillList(type);
  }

  arrow::Status FillValidity() {
    if (std::ranges::none_of(sources_, &ArrayData::MayHaveNulls)) return {};
    ARROW_ASSIGN_OR_RAISE(out_->buffers[0], format::Allocate((out_->length + 7) / 8));
    auto next = rows_.begin();
    arrow::internal::GenerateBitsUnrolled(out_->buffers[0]->mutable_data(), 0, out_->length, [&] {
      const RowRef ref = *next++;
      return HasValue(SourceOf(ref), ref.row);
    });
    out_->null_count = arrow::kUnknownNullCount;
    return {};
  }

  arrow::Status FillFlat(const arrow::DataType& type) {
    ARROW_ASSIGN_OR_RAISE(const auto buffers, GatherFlat(type, sources_, rows_));
    out_->buffers.insert(out_->buffers.end(), buffers.begin(), buffers.end());
    return {};
  }

  arrow::Status AddIntegers(const arrow::DataType& type, std::span<const int64_t> numbers) {
    return IntegerBuffer(type, numbers).Value(&out_->buffers.emplace_back());
  }

  /// Gathers from the same child of each source.
  arrow::Status AddChild(const arrow::DataType& type, int child, RowRefs rows) {
    std::vector<const ArrayData*> children;
    children.reserve(sources_.size());
    for (const ArrayData* source : sources_) children.push_back(source->child_data[child].get());
    for (const RowRef ref : rows) {
      if (ref.row >= static_cast<uint64_t>(children[ref.source]->length)) return OutOfBounds();
    }
    return Gather(type.field(child)->type(), children, rows)
        .Value(&out_->child_data.emplace_back());
  }

  static RowRef Beside(RowRef ref, int64_t row) { return {static_cast<uint64_t>(row), ref.source}; }

  arrow::Status FillFields(const arrow::DataType& type) {
    std::vector<RowRef> shifted(rows_.begin(), rows_.end());
    for (RowRef& ref : shifted) ref.row += SourceOf(ref).offset;
    for (int i = 0; i < type.num_fields(); ++i) ARROW_RETURN_NOT_OK(AddChild(type, i, shifted));
    return {};
  }

  arrow::Status FillList(const arrow::DataType& type) {
    const bool is_fixed = type.id() == Type::FIXED_SIZE_LIST;
    const bool is_large = type.id() == Type::LARGE_LIST || type.id() == Type::LARGE_LIST_VIEW;
    std::vector<RowRef> elements;
    std::vector<int64_t> offsets = {0};
    std::vector<int64_t> sizes;
    for (const RowRef ref : rows_) {
      const ArrayData& source = SourceOf(ref);
      const format::Run run = is_fixed || HasValue(source, ref.row)
                                  ? format::ListRun(type, source, ref.row)
                                  : format::Run{};
      if (run.start < 0 || run.length < 0 ||
          run.start > source.child_data[0]->length - run.length) {
        return OutOfBounds();
      }
      for (int64_t i = 0; i < run.length; ++i) elements.push_back(Beside(ref, run.start + i));
      offsets.push_back(std::ssize(elements));
      sizes.push_back(run.length);
    }
    const arrow::DataType& offset_type = is_large ? *arrow::int64() : *arrow::int32();
    if (!is_fixed) ARROW_RETURN_NOT_OK(AddIntegers(offset_type, offsets));
    if (arrow::is_list_view(type.id())) ARROW_RETURN_NOT_OK(AddIntegers(offset_type, sizes));
    return AddChild(type, 0, elements);
  }

  arrow::Status FillUnion(const arrow::UnionType& type) {
    ARROW_RETURN_NOT_OK(FillFlat(*arrow::int8()));
    if (type.mode() == arrow::UnionMode::SPARSE) return FillFields(type);
    const int8_t* tag = out_->GetValues<int8_t>(1);
    std::vector<std::vector<RowRef>> elements(type.num_fields());
    std::vector<int64_t> offsets;
    for (const RowRef ref : rows_) {
      const int child = *tag < 0 ? -1 : type.child_ids()[*tag++];
      if (child < 0) return OutOfBounds();
      offsets.push_back(std::ssize(elements[child]));
      elements[child].push_back(Beside(ref, SourceOf(ref).GetValues<int32_t>(2)[ref.row]));
    }
    for (int i = 0; i < type.num_fields(); ++i) ARROW_RETURN_NOT_OK(AddChild(type, i, elements[i]));
    return AddIntegers(*arrow::int32(), offsets);
  }

  arrow::Status FillRuns(const arrow::DataType& type) {
    std::vector<RowRef> values;
    std::vector<int64_t> ends;
    for (size_t i = 0; i < rows_.size(); ++i) {
      const RowRef value = Beside(rows_[i], format::FindRun(SourceOf(rows_[i]), rows_[i].row));
      if (values.empty() || values.back() != value) values.push_back(value);
      ends.resize(values.size());
      ends.back() = static_cast<int64_t>(i) + 1;
    }
    const auto& end_type = type.field(0)->type();
    ARROW_ASSIGN_OR_RAISE(auto buffer, IntegerBuffer(*end_type, ends));
    out_->child_data = {
        ArrayData::Make(end_type, std::ssize(ends), {nullptr, std::move(buffer)}, 0)};
    return AddChild(type, 1, values);
  }

  arrow::Status FillDictionary(const arrow::DictionaryType& type) {
    const auto is_shared = [&](const ArrayData* source) {
      return format::SameMemory(source->dictionary, sources_[0]->dictionary);
    };
    if (!std::ranges::all_of(sources_, is_shared)) return MergeDictionaries(type);
    out_->dictionary = sources_[0]->dictionary;
    return FillFlat(*type.index_type());
  }

  /// Flat entries are told apart by their bytes, and others by their place.
  arrow::Status MergeDictionaries(const arrow::DictionaryType& type) {
    std::vector<const ArrayData*> dictionaries;
    dictionaries.reserve(sources_.size());
    for (const ArrayData* source : sources_) dictionaries.push_back(source->dictionary.get());
    const bool is_flat = Cells::CanRead(type.value_type()->id());
    std::unordered_map<std::string_view, int64_t> by_bytes;
    std::unordered_map<uint64_t, int64_t> by_place;
    std::vector<RowRef> entries;
    std::vector<int64_t> indices(rows_.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      const ArrayData& source = SourceOf(rows_[i]);
      if (!HasValue(source, rows_[i].row)) continue;
      const ArrayData& dictionary = *source.dictionary;
      const int64_t index = format::IntegerAt(*type.index_type(), source, rows_[i].row);
      if (index < 0 || index >= dictionary.length) return OutOfBounds();
      const RowRef entry = Beside(rows_[i], index);
      const auto bytes = is_flat && HasValue(dictionary, index)
                             ? Cells(*type.value_type(), dictionary).At(index)
                             : std::nullopt;
      const int64_t next = std::ssize(entries);
      indices[i] = bytes ? by_bytes.try_emplace(*bytes, next).first->second
                         : by_place.try_emplace(std::bit_cast<uint64_t>(entry), next).first->second;
      if (indices[i] == next) entries.push_back(entry);
    }
    ARROW_RETURN_NOT_OK(AddIntegers(*type.index_type(), indices));
    return Gather(type.value_type(), dictionaries, entries).Value(&out_->dictionary);
  }

  Sources sources_;
  RowRefs rows_;
  ArrayDataPtr out_;
};

}  // namespace

arrow::Result<ArrayDataPtr> Gather(const std::shared_ptr<arrow::DataType>& type, Sources sources,
                                   RowRefs rows) {
  return Gatherer(type, sources, rows).Run();
}

}  // namespace quire::index
