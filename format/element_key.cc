#include "format/element_key.h"

#include <algorithm>
#include <cstring>

#include <arrow/util/bit_util.h>

#include "format/bytes.h"
#include "format/limits.h"

namespace quire::format {
namespace {

void AppendValue(const ValuesView& values, int64_t index, std::string& key) {
  if (values.type.is_bytes()) {
    const std::string_view value = values.bytes(index);
    PutVarint(key, value.size());
    key += value;
  } else if (values.type.is_number()) {
    key +=
        AsText({values.data + index * values.type.width, static_cast<size_t>(values.type.width)});
  }
}

arrow::Result<BufferPtr> ToBuffer(const std::string& bytes) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, Allocate(static_cast<int64_t>(bytes.size())));
  std::ranges::copy(bytes, buffer->mutable_data_as<char>());
  return buffer;
}

/// Collects one leaf from the front of each key.
class LeafParser {
 public:
  LeafParser(const Leaf& leaf, const Shape& shape) : leaf_(leaf), shape_(shape) {
    Put<int32_t>(offsets_, 0);
  }

  bool Parse(ByteReader& key) {
    uint8_t repetition = 0;
    int64_t slots_left = leaf_.slots_per_row / shape_.per_row;
    do {
      const auto definition = key.Get<uint8_t>();
      definition_.push_back(static_cast<char>(definition));
      if (definition == leaf_.max_definition) ParseValue(key);
      if (leaf_.max_repetition > 0) {
        repetition_.push_back(static_cast<char>(repetition));
        repetition = key.Get<uint8_t>();
      }
    } while (key.ok() && (repetition > 0 || --slots_left > 0));
    return key.ok() && data_.size() <= kMaxDecodedBytes && definition_.size() <= kMaxSlots;
  }

  arrow::Result<LeafData> Finish(int64_t rows) {
    LeafData out{.rows = rows,
                 .slots = static_cast<int64_t>(definition_.size()),
                 .values = {leaf_.stored, values_}};
    if (leaf_.is_flat()) {
      std::string bits(arrow::bit_util::BytesForBits(out.slots), '\0');
      for (int64_t i = 0; i < out.slots; ++i) {
        arrow::bit_util::SetBitTo(reinterpret_cast<uint8_t*>(bits.data()), i, definition_[i] == 1);
      }
      definition_ = std::move(bits);
    }
    ARROW_ASSIGN_OR_RAISE(out.definition, ToBuffer(definition_));
    ARROW_ASSIGN_OR_RAISE(out.values.data, ToBuffer(data_));
    if (leaf_.max_repetition > 0) {
      ARROW_ASSIGN_OR_RAISE(out.repetition, ToBuffer(repetition_));
    }
    if (leaf_.stored.is_bytes()) {
      ARROW_ASSIGN_OR_RAISE(out.values.offsets, ToBuffer(offsets_));
    }
    return out;
  }

 private:
  void ParseValue(ByteReader& key) {
    ++values_;
    const bool is_bytes = leaf_.stored.is_bytes();
    data_ += AsText(key.Bytes(is_bytes ? key.Varint() : leaf_.stored.width));
    if (is_bytes) Put(offsets_, static_cast<int32_t>(data_.size()));
  }

  const Leaf& leaf_;
  const Shape& shape_;
  int64_t values_ = 0;
  std::string repetition_;
  std::string definition_;
  std::string offsets_;
  std::string data_;
};

}  // namespace

KeyReader::KeyReader(const ColumnShape& column, const Shape& shape, std::span<const LeafData> data,
                     uint8_t exists)
    : shape_(shape), exists_(exists) {
  for (int i = 0; i < shape.num_leaves; ++i) {
    cursors_.push_back({&column.leaves[shape.first_leaf + i], &data[i]});
  }
}

uint8_t KeyReader::Cursor::definition() const {
  if (!data->definition) return leaf->max_definition;
  const uint8_t* levels = data->definition->data();
  return leaf->is_flat() ? arrow::bit_util::GetBit(levels, slot) : levels[slot];
}

bool KeyReader::Next(std::string& key) {
  key.clear();
  return std::ranges::all_of(cursors_, [&](Cursor& cursor) { return AppendElement(cursor, key); });
}

bool KeyReader::AppendElement(Cursor& cursor, std::string& key) const {
  const Leaf& leaf = *cursor.leaf;
  const LeafData& data = *cursor.data;
  while (cursor.slot < data.slots && cursor.definition() < exists_) ++cursor.slot;
  int64_t slots_left = leaf.slots_per_row / shape_.per_row;
  uint8_t next = 0;
  do {
    if (cursor.slot == data.slots) return false;
    const uint8_t definition = cursor.definition();
    key.push_back(static_cast<char>(std::max(definition, shape_.null_level)));
    if (definition == leaf.max_definition) {
      if (cursor.value == data.values.count) return false;
      if (data.dictionary) {
        AppendValue(data.dictionary->view(), CodeAt(data.values, cursor.value), key);
      } else {
        AppendValue(data.values.view(), cursor.value, key);
      }
      ++cursor.value;
    }
    ++cursor.slot;
    if (leaf.max_repetition > 0) {
      next = cursor.slot < data.slots ? data.repetition->data()[cursor.slot] : 0;
      if (next <= shape_.repetition) next = 0;
      key.push_back(static_cast<char>(next));
    }
  } while (next > 0 || --slots_left > 0);
  return true;
}

void ValueKey(const Leaf& leaf, const ValuesView& values, int64_t index, std::string& key) {
  key.assign(1, static_cast<char>(leaf.max_definition));
  AppendValue(values, index, key);
  if (leaf.max_repetition > 0) key.push_back('\0');
}

arrow::Result<std::vector<LeafData>> LeavesFromKeys(const ColumnShape& column, const Shape& shape,
                                                    std::span<const std::string_view> keys) {
  std::vector<LeafParser> parsers;
  for (const Leaf& leaf : column.LeavesUnder(shape)) parsers.emplace_back(leaf, shape);
  for (const std::string_view key : keys) {
    ByteReader reader(AsBytes(key));
    if (!std::ranges::all_of(parsers, [&](LeafParser& parser) { return parser.Parse(reader); }) ||
        !reader.rest().empty()) {
      return arrow::Status::Invalid("a dictionary entry is damaged or too large");
    }
  }
  std::vector<LeafData> leaves(parsers.size());
  for (size_t i = 0; i < parsers.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(leaves[i], parsers[i].Finish(static_cast<int64_t>(keys.size())));
  }
  return leaves;
}

}  // namespace quire::format
