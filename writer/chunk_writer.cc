#include "writer/chunk_writer.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "encoding/kernels.h"
#include "encoding/numbers.h"
#include "format/in_order.h"
#include "format/limits.h"
#include "format/parallel.h"
#include "writer/page_writer.h"

namespace quire::writer {
namespace {

using format::ValuesView;
using Blocklets = std::span<const format::LeafData>;

constexpr int64_t kMaxZstdTrials = 4;

arrow::Result<Pages> EncodeParts(int64_t count,
                                 const std::function<arrow::Result<Pages>(int64_t)>& encode,
                                 const EarlyOutput& early = {}) {
  Pages all;
  format::InOrder<Pages> parts(count, [&](int64_t, Pages part) {
    all.Append(std::move(part));
    return early ? early(all.region) : arrow::Status::OK();
  });
  ARROW_RETURN_NOT_OK(format::ParallelFor(count, [&](int64_t i) {
    ARROW_ASSIGN_OR_RAISE(Pages part, encode(i));
    return parts.Add(i, std::move(part));
  }));
  return all;
}

/// A dictionary is stored as a column without nulls, whose rows are its entries.
arrow::Result<Pages> EncodeEntries(const ValuesView& entries,
                                   const encoding::StringEncoder* strings) {
  constexpr int64_t kPartRows = format::kMaxBlockletRows;
  return EncodeParts((entries.count + kPartRows - 1) / kPartRows, [&](int64_t i) {
    const int64_t count = std::min(kPartRows, entries.count - i * kPartRows);
    return EncodePages({}, {.rows = count, .slots = count}, entries.Slice(i * kPartRows, count),
                       {strings});
  });
}

format::Statistics Merged(const std::vector<format::PageInfo>& pages) {
  format::Statistics merged;
  for (const format::PageInfo& page : pages) merged.Merge(page.statistics);
  return merged;
}

/// For a chunk whose pages hold codes: the `bounds` of its table, and the counts and sum of its
/// rows.
format::Statistics StatisticsBehindCodes(format::Statistics bounds, Blocklets blocklets) {
  bounds.values = bounds.nulls = bounds.sum = 0;
  for (const format::LeafData& data : blocklets) {
    bounds.values += data.values.count;
    bounds.nulls += data.slots - data.values.count;
    if (data.values.type.is_number() && data.values.count > 0) {
      bounds.sum += encoding::Summarize(data.values.view()).sum;
    }
  }
  return bounds;
}

std::vector<ValuesView> ValuesOf(Blocklets blocklets) {
  std::vector<ValuesView> values;
  for (const format::LeafData& blocklet : blocklets) values.push_back(blocklet.values.view());
  return values;
}

arrow::Result<EncodedChunk> Encode(const format::Leaf& leaf, Blocklets blocklets,
                                   std::optional<encoding::Dictionary> dictionary,
                                   const EarlyOutput& early = {}) {
  const std::vector<ValuesView> values = ValuesOf(blocklets);
  const ValuesView entries = dictionary ? dictionary->entries.view() : ValuesView{};
  std::unique_ptr<encoding::StringEncoder> strings;
  if (leaf.stored.is_bytes()) {
    ARROW_ASSIGN_OR_RAISE(strings, encoding::StringEncoder::Train(
                                       dictionary ? std::span(&entries, 1) : std::span(values)));
  }
  const auto paged = [&](int64_t i) {
    return dictionary ? dictionary->codes[i].view() : values[i];
  };
  ChunkChoices choices{strings.get()};
  const int64_t trials = std::clamp<int64_t>(std::ssize(blocklets) / 2, 1, kMaxZstdTrials);
  for (int64_t i = 0; i < trials && !choices.try_zstd_on_numbers; ++i) {
    const ValuesView some = paged((std::ssize(blocklets) - 1) * (2 * i + 1) / (2 * trials));
    choices.try_zstd_on_numbers = some.type.is_number() && encoding::RepeatsSequences(some);
  }
  const auto encode = [&](int64_t i) { return EncodePages(leaf, blocklets[i], paged(i), choices); };
  ARROW_ASSIGN_OR_RAISE(Pages data, EncodeParts(std::ssize(blocklets), encode, early));
  ARROW_ASSIGN_OR_RAISE(Pages table, EncodeEntries(entries, strings.get()));

  EncodedChunk chunk{.dictionary = std::move(dictionary)};
  chunk.region.Splice(std::move(data.region));
  chunk.region.Splice(std::move(table.region));
  format::PageDirectory directory{std::move(data.pages), std::move(table.pages)};
  if (strings && !strings->shared_table().empty()) {
    directory.shared_table = chunk.region.Add(strings->shared_table());
  }
  const std::string directory_bytes = format::SerializeDirectory(directory, leaf);
  chunk.info.directory_bytes = chunk.region.Add(format::AsBytes(directory_bytes)).size_bytes;
  chunk.info.dictionary_entries = entries.count;
  chunk.info.statistics = chunk.dictionary
                              ? StatisticsBehindCodes(Merged(directory.dictionary), blocklets)
                              : Merged(directory.data);
  return chunk;
}

}  // namespace

arrow::Result<EncodedChunk> EncodeChunk(const format::Leaf& leaf, Blocklets blocklets,
                                        const EarlyOutput& early) {
  if (leaf.stored.kind == format::Physical::kNone) return Encode(leaf, blocklets, std::nullopt);
  ARROW_ASSIGN_OR_RAISE(auto dictionary, encoding::TryDictionary(ValuesOf(blocklets)));
  return Encode(leaf, blocklets, std::move(dictionary), early);
}

arrow::Result<EncodedChunk> EncodeStream(Blocklets codes, int64_t combinations) {
  ARROW_ASSIGN_OR_RAISE(auto chunk, Encode(format::StreamLeaf(combinations), codes, std::nullopt));
  chunk.info.combinations = combinations;
  return chunk;
}

arrow::Result<EncodedChunk> EncodeTable(const format::Leaf& leaf, const format::LeafData& table,
                                        Blocklets blocklets) {
  // Strings keep their sorted dictionary, on which operators rely.
  std::optional<encoding::Dictionary> dictionary;
  if (leaf.stored.is_bytes()) {
    ARROW_ASSIGN_OR_RAISE(dictionary, encoding::BuildDictionary(ValuesOf({&table, 1}), table.rows));
  }
  ARROW_ASSIGN_OR_RAISE(auto chunk, Encode(leaf, {&table, 1}, std::move(dictionary)));
  chunk.info.statistics = StatisticsBehindCodes(std::move(chunk.info.statistics), blocklets);
  return chunk;
}

}  // namespace quire::writer
