#include "reader/chunk_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "encoding/dictionary.h"
#include "encoding/kernels.h"

namespace quire::reader {
namespace {

using format::Values;

struct CachedEntries : Values {
  int64_t size_bytes() const { return data->size() + (offsets ? offsets->size() : 0); }
};

}  // namespace

/// For each combination of a shared stream, this leaf's number or code.
struct ChunkReader::Table {
  int64_t size_bytes() const { return values.data->size() + values.count; }

  Values values;
  /// A byte for each, 0 for NULL. Without data if none is NULL.
  Values valid;
};

arrow::Result<ChunkReader> ChunkReader::Open(const Segment& segment, int row_group,
                                             format::LeafId id, format::ReadCounters* counters) {
  ARROW_ASSIGN_OR_RAISE(const auto* column, segment.column(id.column));
  const format::RowGroupInfo& group = segment.footer().row_groups[row_group];
  const format::Leaf& leaf = column->leaves[id.leaf];
  const format::Region file = segment.region().Counted(counters);
  ChunkPlace place{
      segment.path(),       leaf.name, row_group, &leaf, &column->chunks[id.leaf][row_group],
      group.blocklet_starts};
  std::optional<PageSource> stream;
  if (place.info->stream) {
    const format::StreamInfo& info = group.streams[*place.info->stream];
    ChunkPlace of_stream = place;
    of_stream.leaf = &format::StreamLeaf(info.chunk.combinations);
    of_stream.info = &info.chunk;
    ARROW_ASSIGN_OR_RAISE(stream, PageSource::Open(file, of_stream));
    place.blocklet_starts = info.table_starts;
  }
  ARROW_ASSIGN_OR_RAISE(auto pages, PageSource::Open(file, place));
  ChunkReader chunk(std::move(pages));
  chunk.stream_ = std::move(stream);
  return chunk;
}

arrow::Result<std::shared_ptr<ChunkReader::Table>> ChunkReader::LoadTable() const {
  const int64_t count = stream_->info().combinations;
  ARROW_ASSIGN_OR_RAISE(const auto stored, ReadStored(PageList::kData, {0, count}));
  auto table = std::make_shared<Table>(Table{stored.values});
  if (!stored.definition) return table;
  const auto* bits = stored.definition->data_as<uint64_t>();
  const int width = stored.values.type.width;
  table->values.count = count;
  ARROW_ASSIGN_OR_RAISE(table->values.data, format::Allocate(count * width));
  encoding::Expand(stored.values.data->data(), width, bits, count,
                   table->values.data->mutable_data());
  table->valid = {{format::Physical::kUnsigned, 1}, count};
  ARROW_ASSIGN_OR_RAISE(table->valid.data, format::Allocate(count));
  encoding::BitsToBytes(bits, count, table->valid.data->mutable_data());
  return table;
}

arrow::Result<format::LeafData> ChunkReader::ReadRows(const Selection& rows) const {
  if (!stream_) return ReadStored(PageList::kData, rows);
  ARROW_ASSIGN_OR_RAISE(const auto table,
                        format::Cached<Table>(KeyOf(kTable), [&] { return LoadTable(); }));
  ARROW_ASSIGN_OR_RAISE(format::LeafData data, stream_->ReadStored(PageList::kData, rows));
  if (data.definition) return InContext(arrow::Status::Invalid("damaged: it has nulls"), "stream");
  Values& codes = data.values;
  if (table->valid.data) {
    ARROW_ASSIGN_OR_RAISE(const auto valid, encoding::Gather(table->valid, codes.view()));
    ARROW_ASSIGN_OR_RAISE(data.definition, format::Allocate(WordsFor(data.rows) * 8));
    auto* bits = data.definition->mutable_data_as<uint64_t>();
    encoding::BytesToBits(valid.data->data(), 1, data.rows, bits);
    codes.count = encoding::Compress(codes.data->data(), codes.type.width, bits, data.rows,
                                     codes.data->mutable_data());
    if (codes.count == data.rows) data.definition = nullptr;
  }
  ARROW_ASSIGN_OR_RAISE(data.values, encoding::Gather(table->values, codes.view()));
  return data;
}

arrow::Result<format::LeafData> ChunkReader::Read(const Selection& rows) const {
  ARROW_ASSIGN_OR_RAISE(format::LeafData data, ReadRows(rows));
  if (!has_dictionary()) return data;
  ARROW_ASSIGN_OR_RAISE(data.dictionary, DictionaryFor(data.values.count));
  if (!data.dictionary) {
    ARROW_ASSIGN_OR_RAISE(data.values, LookUpInPages(data.values.view()));
  }
  return data;
}

arrow::Result<format::LeafData> ChunkReader::ReadValues(const Selection& rows) const {
  ARROW_ASSIGN_OR_RAISE(format::LeafData data, ReadRows(rows));
  if (has_dictionary()) {
    ARROW_ASSIGN_OR_RAISE(data.values, LookUp(data.values.view()));
  }
  return data;
}

arrow::Result<std::shared_ptr<const Values>> ChunkReader::Dictionary() const {
  return format::Cached<CachedEntries>(
      KeyOf(kEntries), [&]() -> arrow::Result<std::shared_ptr<CachedEntries>> {
        ARROW_ASSIGN_OR_RAISE(auto entries,
                              ReadStored(PageList::kDictionary, {0, info().dictionary_entries}));
        return std::make_shared<CachedEntries>(CachedEntries{std::move(entries.values)});
      });
}

arrow::Result<std::shared_ptr<const Values>> ChunkReader::DictionaryFor(int64_t lookups) const {
  if (auto cached = format::FindCached(KeyOf(kEntries))) {
    return std::static_pointer_cast<const CachedEntries>(std::move(cached));
  }
  // Loading it once lookups have cost as much keeps within twice the better choice.
  if (!NoteLookups(lookups)) return nullptr;
  return Dictionary();
}

arrow::Result<Values> ChunkReader::LookUp(const format::ValuesView& codes) const {
  ARROW_ASSIGN_OR_RAISE(const auto entries, DictionaryFor(codes.count));
  return entries ? encoding::Gather(*entries, codes) : LookUpInPages(codes);
}

arrow::Result<Values> ChunkReader::LookUpInPages(const format::ValuesView& codes) const {
  std::vector<uint32_t> wide(codes.count + format::kSlackBytes / sizeof(uint32_t));
  const std::span<uint32_t> wanted = std::span(wide).first(codes.count);
  for (int64_t i = 0; i < codes.count; ++i) {
    std::memcpy(&wanted[i], codes.data + i * codes.type.width, codes.type.width);
  }
  std::vector<uint32_t> distinct(wanted.begin(), wanted.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  ARROW_ASSIGN_OR_RAISE(
      const auto found,
      ReadStored(PageList::kDictionary, distinct.empty() ? Selection(0, 0) : Selection(distinct)));
  for (uint32_t& code : wanted) code = std::ranges::lower_bound(distinct, code) - distinct.begin();
  return encoding::Gather(found.values, {{format::Physical::kUnsigned, 4},
                                         codes.count,
                                         reinterpret_cast<const uint8_t*>(wide.data())});
}

}  // namespace quire::reader
