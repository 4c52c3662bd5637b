#include <algorithm>

#include <roaring/roaring.hh>

#include "encoding/byte_order.h"
#include "encoding/embedded_numbers.h"
#include "format/bitmap.h"
#include "format/parallel.h"
#include "index/value/layout.h"
#include "index/value/value_index.h"

namespace quire::index::value {
namespace {

using format::PutVarint;

/// Blocks have at least this many entries and spans, and more to keep the root to about so many.
constexpr int64_t kMinBlockItems = 4096;
constexpr int64_t kTargetBlocks = 256;
/// A key keeps this many bytes more than it needs, so that few absent strings start with it.
constexpr size_t kSpareKeyBytes = 2;

template <typename T>
void PutPage(const std::vector<T>& numbers, std::string& out) {
  encoding::PutNumbers({{format::Physical::kUnsigned, sizeof(T)},
                        std::ssize(numbers),
                        reinterpret_cast<const uint8_t*>(numbers.data())},
                       out);
}

/// Each of these two appends the keys of some entries, and returns the first.
std::string PutNumberKeys(const Postings& postings, int64_t first, int64_t end, std::string& out) {
  std::vector<uint64_t> keys(end - first);
  for (int64_t entry = first; entry < end; ++entry) keys[entry - first] = postings.number(entry);
  PutPage(keys, out);
  return NumberKey(keys[0]);
}

std::string PutStringKeys(const Postings& postings, int64_t first, int64_t end, std::string& out) {
  // A loop of its own, so that its cache misses overlap.
  for (int64_t entry = first; entry < end; ++entry)
    __builtin_prefetch(postings.string(entry).data());
  const auto key_of = [&](int64_t entry) {
    return postings.string(entry).substr(0, postings.DistinctBytes(entry) + kSpareKeyBytes);
  };
  std::vector<uint32_t> shared_sizes;
  std::vector<uint32_t> suffix_sizes;
  std::vector<uint8_t> suffixes;
  std::string_view previous;
  for (int64_t entry = first; entry < end; ++entry) {
    const std::string_view key = key_of(entry);
    const size_t shared = encoding::SharedPrefixBytes(previous, key);
    shared_sizes.push_back(shared);
    suffix_sizes.push_back(key.size() - shared);
    suffixes.insert(suffixes.end(), key.begin() + shared, key.end());
    previous = key;
  }
  PutPage(shared_sizes, out);
  PutPage(suffix_sizes, out);
  PutPage(suffixes, out);
  return std::string(key_of(first));
}

int64_t CountRows(std::span<const RowSpan> spans) {
  int64_t rows = 0;
  for (const RowSpan span : spans) rows += span.end - span.begin;
  return rows;
}

BitmapRef WriteBitmap(std::span<const RowSpan> spans, format::RegionBuilder& region) {
  return {CountRows(spans), region.Add(format::AsBytes(format::SerializeBitmap(BitmapOf(spans))))};
}

/// Adds the bitmaps and the block of the entries from `first` up to `end`.
BlockRef WriteBlock(const Postings& postings, int64_t first, int64_t end,
                    format::RegionBuilder& region) {
  BlockRef ref;
  std::string out;
  PutVarint(out, end - first);
  ref.first_key =
      (postings.has_strings() ? PutStringKeys : PutNumberKeys)(postings, first, end, out);

  std::vector<uint32_t> counts, firsts, gaps, lengths;
  std::string bitmaps;
  std::vector<RowSpan> spans;
  for (int64_t entry = first; entry < end; ++entry) {
    postings.Rows(entry, spans);
    ref.rows += CountRows(spans);
    if (postings.span_count(entry) > kMaxListedSpans) {
      const BitmapRef bitmap = WriteBitmap(spans, region);
      PutVarint(bitmaps, bitmap.rows);
      PutVarint(bitmaps, bitmap.block.size_bytes);
      ref.bitmap_bytes += bitmap.block.size_bytes;
      counts.push_back(0);
      continue;
    }
    counts.push_back(spans.size());
    firsts.push_back(spans[0].begin);
    for (size_t i = 1; i < spans.size(); ++i) gaps.push_back(spans[i].begin - spans[i - 1].end);
    for (const RowSpan span : spans) lengths.push_back(span.end - span.begin);
  }
  for (const auto* numbers : {&counts, &firsts, &gaps, &lengths}) PutPage(*numbers, out);
  ref.block = region.Add(format::AsBytes(out + bitmaps));
  return ref;
}

/// The first entry of each block, and then the number of entries.
std::vector<int64_t> BlockStarts(const Postings& postings) {
  // Writing a bitmap counts as much as the longest list, which spreads the work over blocks.
  const auto items_of = [&](int64_t entry) {
    return 1 + std::min(postings.span_count(entry), kMaxListedSpans);
  };
  int64_t all_items = 0;
  for (int64_t entry = 0; entry < postings.size(); ++entry) all_items += items_of(entry);
  const int64_t target =
      std::clamp(all_items / kTargetBlocks, kMinBlockItems, kMaxBlockItems - kMaxListedSpans);
  std::vector<int64_t> starts = {0};
  for (int64_t entry = 0, items = 0; entry < postings.size(); ++entry) {
    items += items_of(entry);
    if (items < target && entry + 1 < postings.size()) continue;
    starts.push_back(entry + 1);
    items = 0;
  }
  return starts;
}

}  // namespace

roaring::Roaring BitmapOf(std::span<const RowSpan> spans) {
  roaring::Roaring bitmap;
  roaring::BulkContext context;
  for (const RowSpan span : spans) {
    if (span.end - span.begin > 16) {
      bitmap.addRange(span.begin, span.end);
      context = {};
      continue;
    }
    for (uint32_t row = span.begin; row < span.end; ++row) bitmap.addBulk(context, row);
  }
  return bitmap;
}

std::string Root::Serialize() const {
  std::string out(1, has_strings ? 1 : 0);
  PutVarint(out, nulls.rows);
  PutVarint(out, nulls.block.size_bytes);
  PutVarint(out, blocks.size());
  for (const BlockRef& ref : blocks) {
    PutVarint(out, ref.rows);
    PutVarint(out, ref.bitmap_bytes);
    PutVarint(out, ref.block.size_bytes);
    PutVarint(out, ref.first_key.size());
    out += ref.first_key;
  }
  return out;
}

arrow::Result<format::BuiltIndex> BuildIndex(const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets,
                                             const encoding::Dictionary* dictionary) {
  std::vector<format::ValuesView> values(blocklets.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = (dictionary != nullptr ? dictionary->codes[i] : blocklets[i].values).view();
  }
  ARROW_ASSIGN_OR_RAISE(const Postings postings, Postings::Build(leaf, blocklets, values));
  const std::vector<int64_t> starts = BlockStarts(postings);
  Root root{.has_strings = postings.has_strings(),
            .blocks = std::vector<BlockRef>(starts.size() - 1)};
  std::vector<format::RegionBuilder> regions(root.blocks.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(regions), [&](int64_t i) {
    root.blocks[i] = WriteBlock(postings, starts[i], starts[i + 1], regions[i]);
    return arrow::Status::OK();
  }));
  format::BuiltIndex built;
  if (!postings.null_rows().empty()) root.nulls = WriteBitmap(postings.null_rows(), built.region);
  for (format::RegionBuilder& region : regions) built.region.Splice(std::move(region));
  built.root = root.Serialize();
  return built;
}

}  // namespace quire::index::value
