#include "format/footer.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "format/flat.h"
#include "format/limits.h"
#include "format/page.h"

namespace quire::format {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

fb::Extent ToFlat(Extent extent) { return {extent.offset_bytes, extent.size_bytes}; }

/// By copy, since the verifier does not check that a vector of structs is aligned.
Extent FromFlat(const fb::Extent* flat) {
  Extent extent;
  std::memcpy(static_cast<void*>(&extent), static_cast<const void*>(flat), sizeof(extent));
  return extent;
}

Offset<fb::RowGroup> ToFlat(FlatBufferBuilder& builder, const RowGroupInfo& group) {
  std::vector<uint32_t> blocklet_rows(group.num_blocklets());
  for (size_t i = 0; i < blocklet_rows.size(); ++i) {
    blocklet_rows[i] = group.blocklet_starts[i + 1] - group.blocklet_starts[i];
  }
  std::vector<Offset<fb::Index>> indexes;
  for (const IndexInfo& index : group.indexes) {
    const fb::Extent region = ToFlat(index.region);
    indexes.push_back(fb::CreateIndex(builder, static_cast<uint8_t>(index.kind), index.leaf.column,
                                      index.leaf.leaf, &region, builder.CreateString(index.root)));
  }
  std::vector<Offset<fb::Stream>> streams;
  for (const StreamInfo& stream : group.streams) {
    const fb::Extent region = ToFlat(stream.chunk.region);
    streams.push_back(fb::CreateStream(builder, &region, stream.chunk.directory_bytes,
                                       stream.chunk.combinations));
  }
  return fb::CreateRowGroupDirect(builder, &blocklet_rows, &indexes, &streams);
}

arrow::Result<RowGroupInfo> ParseRowGroup(const fb::RowGroup& flat, const Footer& footer) {
  RowGroupInfo group{.first_row = footer.rows()};
  for (const uint32_t rows : *flat.blocklet_rows()) {
    if (rows == 0 || rows > kMaxBlockletRows || group.rows() + rows > kMaxRowGroupRows) {
      return Damaged("a blocklet has an impossible number of rows");
    }
    group.blocklet_starts.push_back(group.rows() + rows);
  }
  if (group.rows() == 0) return Damaged("a row group has no rows");
  for (const fb::Stream* stream : *flat.streams()) {
    const ChunkInfo chunk{.region = FromFlat(stream->region()),
                          .directory_bytes = stream->directory_size(),
                          .combinations = stream->combinations()};
    if (chunk.combinations == 0 || chunk.combinations > kMaxCombinations ||
        chunk.directory_bytes > chunk.region.size_bytes) {
      return Damaged("a shared stream has impossible counts");
    }
    group.streams.push_back({chunk, {0, chunk.combinations}});
  }
  for (const fb::Index* index : *flat.indexes()) {
    if (index->column() >= footer.column_names.size() || index->leaf() > kMaxColumns) {
      return Damaged("an index belongs to no column");
    }
    // An index changes no answer, so one of a later kind can be left unused.
    if (index->kind() >= std::size(kIndexKindNames)) continue;
    group.indexes.push_back({static_cast<IndexKind>(index->kind()),
                             {static_cast<int>(index->column()), static_cast<int>(index->leaf())},
                             FromFlat(index->region()),
                             index->root()->str()});
  }
  return group;
}

/// By their numbers in the file. An IPC message would be half of a small column's description.
const arrow::DataTypeVector& CommonTypes() {
  using namespace arrow;  // NOLINT(google-build-using-namespace)
  static const DataTypeVector types = [] {
    DataTypeVector list = {boolean(),      int8(),        int16(),      int32(),     int64(),
                           uint8(),        uint16(),      uint32(),     uint64(),    float32(),
                           float64(),      utf8(),        large_utf8(), utf8_view(), binary(),
                           large_binary(), binary_view(), date32()};
    for (const char* zone : {"", "UTC"}) {
      for (const TimeUnit::type unit : TimeUnit::values()) list.push_back(timestamp(unit, zone));
    }
    return list;
  }();
  return types;
}

std::optional<uint8_t> CommonTypeOf(const arrow::Field& field) {
  if (!field.nullable() || field.HasMetadata()) return std::nullopt;
  const arrow::DataTypeVector& types = CommonTypes();
  const auto found = std::ranges::find_if(types, [&](const auto& type) {
    return type->id() == field.type()->id() && type->Equals(*field.type());
  });
  return found == types.end() ? std::nullopt : std::optional<uint8_t>(found - types.begin());
}

arrow::Result<std::shared_ptr<arrow::Field>> ParseField(const fb::Column& flat,
                                                        const std::string& name) {
  if (flat.field() == nullptr) {
    if (flat.common_type() >= CommonTypes().size()) return Damaged("a column has no known type");
    return arrow::field(name, CommonTypes()[flat.common_type()]);
  }
  ARROW_ASSIGN_OR_RAISE(const auto schema,
                        ParseSchema({flat.field()->data(), flat.field()->size()}));
  if (schema->num_fields() != 1) return Damaged("a column has no single field");
  return schema->field(0);
}

arrow::Result<ChunkInfo> ParseChunk(const fb::Chunk& flat, const Leaf& leaf,
                                    const RowGroupInfo& group) {
  ChunkInfo chunk{FromFlat(flat.region()), flat.directory_size(), flat.dictionary_entries(),
                  format::FromFlat(*flat.statistics())};
  const Statistics& counts = chunk.statistics;
  const int64_t most_slots = leaf.one_per_row ? group.rows() : kMaxSlots * group.num_blocklets();
  if (counts.values < 0 || counts.values > most_slots || counts.nulls < 0 ||
      counts.nulls > most_slots - counts.values ||
      (leaf.one_per_row && counts.values + counts.nulls != group.rows()) ||
      chunk.dictionary_entries > kMaxDictionaryEntries ||
      (chunk.dictionary_entries > 0 && leaf.stored.kind == Physical::kNone) ||
      chunk.directory_bytes > chunk.region.size_bytes) {
    return Damaged("a column chunk has impossible counts");
  }
  if (flat.stream()) {
    if (*flat.stream() >= group.streams.size() || !leaf.is_flat() || !leaf.one_per_row ||
        !PageType(leaf, chunk.dictionary_entries).is_number()) {
      return Damaged("a column chunk cannot share its stream");
    }
    chunk.stream = static_cast<int>(*flat.stream());
  }
  return chunk;
}

}  // namespace

arrow::Result<std::shared_ptr<arrow::Schema>> ParseSchema(ByteSpan bytes) {
  arrow::io::BufferReader stream(arrow::Buffer::FromString(std::string(AsText(bytes))));
  arrow::ipc::DictionaryMemo dictionaries;
  auto schema = arrow::ipc::ReadSchema(&stream, &dictionaries);
  if (!schema.ok()) return Damaged(schema.status().message());
  return schema;
}

const Leaf& StreamLeaf(int64_t combinations) {
  static const Leaf narrow{.stored = {Physical::kUnsigned, 1}};
  static const Leaf wide{.stored = {Physical::kUnsigned, 2}};
  return CodeType(combinations) == narrow.stored ? narrow : wide;
}

std::string SerializeFooter(const Footer& footer) {
  FlatBufferBuilder builder;
  std::vector<fb::Extent> blocks;
  blocks.reserve(footer.column_blocks.size());
  for (const Extent block : footer.column_blocks) blocks.push_back(ToFlat(block));
  std::vector<std::string> metadata;
  for (int64_t i = 0; footer.metadata && i < footer.metadata->size(); ++i) {
    metadata.insert(metadata.end(), {footer.metadata->key(i), footer.metadata->value(i)});
  }
  std::vector<Offset<fb::RowGroup>> groups;
  groups.reserve(footer.row_groups.size());
  for (const RowGroupInfo& group : footer.row_groups) groups.push_back(ToFlat(builder, group));
  std::vector<fb::SortKey> sort;
  sort.reserve(footer.sort.size());
  for (const SortKey key : footer.sort) sort.emplace_back(key.column, key.descending);

  const auto flat_names = builder.CreateVectorOfStrings(footer.column_names);
  const auto flat_blocks = builder.CreateVectorOfStructs(blocks);
  const auto flat_metadata = builder.CreateVectorOfStrings(metadata);
  const auto flat_groups = builder.CreateVector(groups);
  const auto flat_sort = builder.CreateVectorOfStructs(sort);
  return FinishFlat(builder, fb::CreateFooter(builder, /*required_features=*/0, flat_names,
                                              flat_blocks, flat_metadata, flat_groups, flat_sort));
}

arrow::Result<Footer> ParseFooter(ByteSpan bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto flat, Flat<fb::Footer>::Verify(bytes, "footer"));
  ARROW_RETURN_NOT_OK(CheckFeatures(flat->required_features()));
  const size_t columns = flat->column_names()->size();
  if (columns > kMaxColumns || flat->column_blocks()->size() != columns) {
    return Damaged("the footer's list of columns is inconsistent");
  }
  Footer footer;
  footer.column_names.reserve(columns);
  footer.column_blocks.reserve(columns);
  for (const auto* name : *flat->column_names()) footer.column_names.push_back(name->str());
  for (const auto* block : *flat->column_blocks()) footer.column_blocks.push_back(FromFlat(block));
  if (const auto* pairs = flat->metadata(); pairs && !pairs->empty()) {
    auto metadata = std::make_shared<arrow::KeyValueMetadata>();
    for (size_t i = 0; i + 1 < pairs->size(); i += 2) {
      metadata->Append(pairs->Get(i)->str(), pairs->Get(i + 1)->str());
    }
    footer.metadata = std::move(metadata);
  }
  for (const fb::RowGroup* group : *flat->row_groups()) {
    ARROW_ASSIGN_OR_RAISE(auto parsed, ParseRowGroup(*group, footer));
    footer.row_groups.push_back(std::move(parsed));
  }
  for (const fb::SortKey* key : *flat->sort()) {
    if (key->column() >= columns) return Damaged("the sort order names no column");
    footer.sort.push_back({static_cast<int>(key->column()), key->descending()});
  }
  return footer;
}

arrow::Result<std::string> SerializeColumn(const ColumnInfo& column) {
  FlatBufferBuilder builder;
  const std::optional<uint8_t> common_type = CommonTypeOf(*column.field);
  Offset<flatbuffers::Vector<uint8_t>> field;
  if (!common_type) {
    ARROW_ASSIGN_OR_RAISE(const auto message,
                          arrow::ipc::SerializeSchema(arrow::Schema({column.field})));
    field = builder.CreateVector(message->data(), message->size());
  }
  Offset<flatbuffers::Vector<uint8_t>> entries;
  if (const BufferPtr& bytes = column.dictionary_entries) {
    entries = builder.CreateVector(bytes->data(), bytes->size());
  }
  std::vector<Offset<fb::Chunk>> chunks;
  for (const std::vector<ChunkInfo>& of_leaf : column.chunks) {
    for (const ChunkInfo& chunk : of_leaf) {
      const fb::Extent region = ToFlat(chunk.region);
      chunks.push_back(fb::CreateChunk(builder, &region, chunk.directory_bytes,
                                       chunk.dictionary_entries,
                                       format::ToFlat(builder, chunk.statistics), chunk.stream));
    }
  }
  return FinishFlat(builder, fb::CreateColumn(builder, field, common_type.value_or(0), entries,
                                              builder.CreateVector(chunks)));
}

arrow::Result<ColumnInfo> ParseColumn(ByteSpan bytes, const Footer& footer, int position) {
  ARROW_ASSIGN_OR_RAISE(const auto flat, Flat<fb::Column>::Verify(bytes, "column description"));
  ColumnInfo column;
  ARROW_ASSIGN_OR_RAISE(column.field, ParseField(*flat, footer.column_names[position]));
  ARROW_ASSIGN_OR_RAISE(column.leaves, LeavesOf(*column.field));
  if (const auto* entries = flat->dictionary_entries()) {
    column.dictionary_entries =
        arrow::Buffer::FromString(std::string(AsText({entries->data(), entries->size()})));
  }
  if (flat->chunks()->size() != column.leaves.size() * footer.row_groups.size()) {
    return Damaged("a column has the wrong number of chunks");
  }
  auto next = flat->chunks()->begin();
  for (const Leaf& leaf : column.leaves) {
    std::vector<ChunkInfo>& of_leaf = column.chunks.emplace_back();
    for (const RowGroupInfo& group : footer.row_groups) {
      ARROW_ASSIGN_OR_RAISE(auto chunk, ParseChunk(**next++, leaf, group));
      of_leaf.push_back(std::move(chunk));
    }
  }
  return column;
}

}  // namespace quire::format
