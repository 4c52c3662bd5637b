#include "writer/chunk_writer.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "encoding/kernels.h"
#include "format/limits.h"
#include "format/parallel.h"
#include "writer/page_writer.h"

namespace quire::writer {
namespace {

using format::ValuesView;

arrow::Result<Pages> EncodeParts(int64_t count,
                                 const std::function<arrow::Result<Pages>(int64_t)>& encode) {
  std::vector<Pages> parts(count);
  ARROW_RETURN_NOT_OK(
      format::ParallelFor(count, [&](int64_t i) { return encode(i).Value(&parts[i]); }));
  Pages all;
  for (Pages& part : parts) all.Append(std::move(part));
  return all;
}

/// A dictionary is stored as a column without nulls, whose rows are its entries.
arrow::Result<Pages> EncodeEntries(const ValuesView& entries,
                                   const encoding::StringEncoder* strings) {
  constexpr int64_t kPartRows = format::kMaxBlockletRows;
  return EncodeParts((entries.count + kPartRows - 1) / kPartRows, [&](int64_t i) {
    const int64_t count = std::min(kPartRows, entries.count - i * kPartRows);
    return EncodePages({}, {.rows = count, .slots = count}, entries.Slice(i * kPartRows, count),
                       strings);
  });
}

format::Statistics Merged(const std::vector<format::PageInfo>& pages) {
  format::Statistics merged;
  for (const format::PageInfo& page : pages) merged.Merge(page.statistics);
  return merged;
}

/// The pages describe codes, so the chunk's bounds and sum come from the values.
format::Statistics StatisticsBehindCodes(const format::PageDirectory& directory,
                                         std::span<const ValuesView> values) {
  format::Statistics statistics = Merged(directory.dictionary);
  statistics.sum = 0;
  for (const ValuesView& part : values) {
    if (part.type.is_number() && part.count > 0) statistics.sum += encoding::Summarize(part).sum;
  }
  const format::Statistics counts = Merged(directory.data);
  statistics.values = counts.values;
  statistics.nulls = counts.nulls;
  return statistics;
}

}  // namespace

arrow::Result<EncodedChunk> EncodeChunk(const format::Leaf& leaf,
                                        std::span<const format::LeafData> blocklets) {
  std::vector<ValuesView> values;
  for (const format::LeafData& blocklet : blocklets) values.push_back(blocklet.values.view());
  const bool has_values = leaf.stored.kind != format::Physical::kNone &&
                          std::ranges::any_of(values, &ValuesView::count);

  EncodedChunk chunk;
  if (has_values) {
    ARROW_ASSIGN_OR_RAISE(chunk.dictionary, encoding::TryDictionary(values));
  }
  const ValuesView entries = chunk.dictionary ? chunk.dictionary->entries.view() : ValuesView{};
  std::unique_ptr<encoding::StringEncoder> strings;
  if (leaf.stored.is_bytes()) {
    const auto stored =
        chunk.dictionary ? std::span(&entries, 1) : std::span(std::as_const(values));
    ARROW_ASSIGN_OR_RAISE(strings, encoding::StringEncoder::Train(stored));
  }

  ARROW_ASSIGN_OR_RAISE(Pages data, EncodeParts(std::ssize(blocklets), [&](int64_t i) {
                          return EncodePages(
                              leaf, blocklets[i],
                              chunk.dictionary ? chunk.dictionary->codes[i].view() : values[i],
                              strings.get());
                        }));
  ARROW_ASSIGN_OR_RAISE(Pages table, EncodeEntries(entries, strings.get()));
  chunk.region.Splice(std::move(data.region));
  chunk.region.Splice(std::move(table.region));
  format::PageDirectory directory{std::move(data.pages), std::move(table.pages)};
  if (strings && !strings->shared_table().empty()) {
    directory.shared_table = chunk.region.Add(strings->shared_table());
  }

  const std::string directory_bytes = format::SerializeDirectory(directory, leaf);
  chunk.info.directory_bytes = chunk.region.Add(format::AsBytes(directory_bytes)).size_bytes;
  chunk.info.dictionary_entries = entries.count;
  chunk.info.statistics =
      chunk.dictionary ? StatisticsBehindCodes(directory, values) : Merged(directory.data);
  return chunk;
}

}  // namespace quire::writer
