#include "reader/assembler_entries.h"

#include <algorithm>
#include <string>
#include <utility>

#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "format/bytes.h"
#include "format/limits.h"

namespace quire::reader {
namespace {

using arrow::Result;
using arrow::Status;
using format::BufferPtr;
using format::Shape;

Result<BufferPtr> ToIntegers(std::span<const int32_t> numbers, const arrow::DataType& type) {
  const int32_t width = type.byte_width();
  ARROW_ASSIGN_OR_RAISE(BufferPtr out, format::Allocate(std::ssize(numbers) * width));
  format::VisitNumber({format::Physical::kUnsigned, width}, [&]<typename T>(T) {
    if constexpr (std::is_unsigned_v<T>) std::ranges::copy(numbers, out->mutable_data_as<T>());
  });
  return out;
}

Status Overflow(const Shape& shape) {
  return Status::CapacityError("these rows do not fit one array of ", shape.type->ToString());
}

/// Numbers keys by the kept entries or, without an array of those, as they first appear.
class Numbering {
 public:
  explicit Numbering(const KeptEntries& entries) : entries_(entries) {}

  /// Negative for a key that the kept entries lack.
  int32_t Number(const std::string& key) {
    if (entries_.array) return KeptNumber(key);
    const auto [entry, is_new] = numbers_.try_emplace(key, static_cast<int32_t>(keys_.size()));
    if (is_new) keys_.emplace_back(entry->first);
    return entry->second;
  }

  /// The keys seen, in the kept order if there is one, with `indices` changed to match.
  std::vector<std::string_view> Finish(std::vector<int32_t>& indices) const {
    if (!entries_.kept || keys_.empty()) return keys_;
    std::vector<std::pair<int32_t, int32_t>> ranked;
    for (const auto& [key, number] : numbers_) ranked.emplace_back(KeptNumber(key), number);
    std::ranges::sort(ranked);
    std::vector<int32_t> moved(keys_.size());
    std::vector<std::string_view> keys;
    for (const auto& [rank, number] : ranked) {
      moved[number] = static_cast<int32_t>(keys.size());
      keys.push_back(keys_[number]);
    }
    for (int32_t& index : indices) index = moved[index];
    return keys;
  }

 private:
  int32_t KeptNumber(std::string_view key) const {
    const auto found = entries_.numbers.find(key);
    return found == entries_.numbers.end() ? -1 : found->second;
  }

  const KeptEntries& entries_;
  format::KeyNumbers numbers_;
  std::vector<std::string_view> keys_;
};

/// Looks up each code once, not each element.
Status NumberCodes(const Elements& elements, const Validity& present, Numbering& numbering,
                   std::vector<int32_t>& indices) {
  const format::LeafData& data = elements.data[0];
  if (present.length - present.nulls != data.values.count) return Contradiction();
  const format::ValuesView entries = data.dictionary->view();
  const uint8_t* valid = present.bits ? present.bits->data() : nullptr;
  std::vector<int32_t> known(entries.count, -1);
  std::string key;
  for (int64_t i = 0, value = 0; i < present.length; ++i) {
    if (valid != nullptr && !arrow::bit_util::GetBit(valid, i)) continue;
    const uint32_t code = format::CodeAt(data.values, value++);
    if (known[code] < 0) {
      format::ValueKey(elements.leaf, entries, code, key);
      known[code] = numbering.Number(key);
      if (known[code] < 0) return Contradiction();
    }
    indices[i] = known[code];
  }
  return Status::OK();
}

Status NumberKeys(const format::ColumnShape& column, const Elements& elements, Numbering& numbering,
                  std::vector<int32_t>& indices) {
  format::KeyReader reader(column, elements.shape, elements.data, elements.exists);
  std::string key;
  for (int32_t& index : indices) {
    if (!reader.Next(key)) return Contradiction();
    if (!format::IsNullKey(elements.shape, key)) index = numbering.Number(key);
    if (index < 0) return Contradiction();
  }
  return Status::OK();
}

}  // namespace

Result<std::vector<KeptEntries>> ParseEntries(const BufferPtr& bytes, int dictionaries) {
  std::vector<KeptEntries> all(dictionaries);
  if (!bytes || bytes->size() == 0) return all;
  format::ByteReader reader(bytes->span_as<uint8_t>());
  for (KeptEntries& entries : all) {
    const uint64_t count = reader.Varint();
    entries.kept = count > 0;
    for (uint64_t i = 1; i < count && i <= format::kMaxDictionaryEntries && reader.ok(); ++i) {
      entries.keys.push_back(format::AsText(reader.Bytes(reader.Varint())));
    }
  }
  if (!reader.ok() || !reader.rest().empty()) {
    return Status::Invalid("the entries of a dictionary are damaged");
  }
  return all;
}

Status PrepareEntries(const Shape& shape, const FromKeys& from_keys, KeptEntries& entries) {
  if (!entries.kept) return Status::OK();
  entries.numbers.reserve(entries.keys.size());
  for (size_t i = 0; i < entries.keys.size(); ++i) {
    entries.numbers.emplace(entries.keys[i], static_cast<int32_t>(i));
  }
  if (std::ssize(entries.keys) > Capacity(shape)) return Status::OK();
  // The entries of many batches together may also overflow a dictionary that lies within them.
  auto array = from_keys(entries.keys);
  return array.status().IsCapacityError() ? Status::OK() : std::move(array).Value(&entries.array);
}

Result<DataPtr> AssembleDictionary(const format::ColumnShape& column, const Elements& elements,
                                   const KeptEntries& entries, const FromKeys& from_keys) {
  const Shape& shape = elements.shape;
  const format::LeafData& data = elements.data[0];
  ARROW_ASSIGN_OR_RAISE(Validity validity, FindPresent(elements));
  Numbering numbering(entries);
  std::vector<int32_t> indices(elements.count);
  if (shape.Unwrapped().kind == Shape::Kind::kLeaf && data.dictionary &&
      data.dictionary->count <= 64 * elements.count) {
    ARROW_RETURN_NOT_OK(NumberCodes(elements, validity, numbering, indices));
  } else {
    ARROW_RETURN_NOT_OK(NumberKeys(column, elements, numbering, indices));
  }

  DataPtr dictionary = entries.array;
  if (!dictionary) {
    const std::vector<std::string_view> keys = numbering.Finish(indices);
    if (std::ssize(keys) > Capacity(shape)) return Overflow(shape);
    ARROW_ASSIGN_OR_RAISE(dictionary, from_keys(keys));
  }
  if (dictionary->length > 0) {
    ARROW_ASSIGN_OR_RAISE(validity, Declared(elements, std::move(validity)));
  } else if (validity.nulls != validity.length) {
    return Contradiction();
  }
  const auto& type = static_cast<const arrow::DictionaryType&>(*shape.type);
  ARROW_ASSIGN_OR_RAISE(BufferPtr narrowed, ToIntegers(indices, *type.index_type()));
  DataPtr array = arrow::ArrayData::Make(shape.type, elements.count,
                                         {validity.bits, std::move(narrowed)}, validity.nulls);
  array->dictionary = std::move(dictionary);
  return array;
}

Result<DataPtr> AssembleRuns(const format::ColumnShape& column, const Elements& elements,
                             const FromKeys& from_keys) {
  const Shape& shape = elements.shape;
  if (elements.count > Capacity(shape)) return Overflow(shape);
  format::KeyReader reader(column, shape, elements.data, elements.exists);
  std::vector<std::string> keys;
  std::vector<int32_t> ends;
  std::string key;
  for (int32_t i = 0; i < elements.count; ++i) {
    if (!reader.Next(key)) return Contradiction();
    if (keys.empty() || key != keys.back()) {
      keys.push_back(key);
      ends.push_back(i);
    }
    ++ends.back();
  }
  const TypePtr& end_type = shape.type->field(0)->type();
  ARROW_ASSIGN_OR_RAISE(BufferPtr narrowed, ToIntegers(ends, *end_type));
  ARROW_ASSIGN_OR_RAISE(DataPtr values,
                        from_keys(std::vector<std::string_view>(keys.begin(), keys.end())));
  return arrow::ArrayData::Make(
      shape.type, elements.count, {nullptr},
      {arrow::ArrayData::Make(end_type, std::ssize(ends), {nullptr, std::move(narrowed)}, 0),
       std::move(values)},
      0);
}

}  // namespace quire::reader
