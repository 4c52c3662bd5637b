#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <ranges>

#include <arrow/buffer.h>
#include <roaring/roaring.hh>

#include "format/bitmap.h"
#include "format/parallel.h"
#include "index/block_fetch.h"
#include "index/value/layout.h"
#include "index/value/value_index.h"

namespace quire::index::value {
namespace {

using format::ByteRange;
using BlockPtr = std::shared_ptr<const Block>;

std::vector<ByteRange> NumberRanges(std::span<const format::KeyRange> keys) {
  std::vector<ByteRange> ranges;
  ranges.reserve(keys.size());
  for (const auto [low, high] : keys) ranges.push_back({NumberKey(low), NumberKey(high) + '\0'});
  return ranges;
}

/// Neighbouring blocks, or entries of one.
struct Stretch {
  int64_t first = 0;
  int64_t end = 0;
};

/// Of `count` ascending keys: from the last that is not above the range's start, to its end.
template <typename KeyAt>
Stretch Around(const ByteRange& range, int64_t count, const KeyAt& key_at) {
  const auto all = std::views::iota(0, static_cast<int>(count));
  const auto up_to_start = [&](int i) { return key_at(i) <= range.low; };
  const auto before_end = [&](int i) { return !range.high || key_at(i) < *range.high; };
  return {std::max<int64_t>(0, std::ranges::partition_point(all, up_to_start) - all.begin() - 1),
          std::ranges::partition_point(all, before_end) - all.begin()};
}

/// The entries whose values may lie in `range`. A key below it counts only if it starts the range.
Stretch EntriesIn(const Block& block, const ByteRange& range) {
  Stretch entries = Around(range, block.size(), [&](int i) { return block.key(i); });
  const std::string_view first = block.key(entries.first);
  if (first < range.low && !range.low.starts_with(first)) ++entries.first;
  entries.end = std::max(entries.first, entries.end);
  return entries;
}

/// What the cache keeps under a block's offset.
constexpr uint8_t kEntriesForm = 0;
constexpr uint8_t kBitmapForm = 1;

struct Bitmap {
  roaring::Roaring rows;

  int64_t size_bytes() const { return static_cast<int64_t>(rows.getSizeInBytes()); }
};

/// The rows that some entries have, before any bitmap is read.
struct Matches {
  std::vector<RowSpan> spans;
  /// In the order of the file.
  std::vector<format::Extent> bitmaps;
  int64_t rows = 0;

  void Add(std::span<const BitmapRef> refs) {
    for (const BitmapRef& ref : refs) {
      // Several ranges can lie within what one shortened key stands for.
      if (!bitmaps.empty() && ref.block.offset_bytes <= bitmaps.back().offset_bytes) continue;
      bitmaps.push_back(ref.block);
      rows += ref.rows;
    }
  }

  void Add(const Block& block, Stretch entries) {
    Add(block.bitmaps(entries.first, entries.end));
    for (const RowSpan span : block.spans(entries.first, entries.end)) {
      spans.push_back(span);
      rows += span.end - span.begin;
    }
  }
};

arrow::Result<roaring::Roaring> RowsOf(const format::StoredIndex& index, Matches matches) {
  // In ascending order, each row is appended to its container.
  std::vector<uint64_t> sorted(matches.spans.size());
  std::ranges::transform(matches.spans, sorted.begin(),
                         [](RowSpan span) { return uint64_t{span.begin} << 32 | span.end; });
  hwy::VQSort(sorted.data(), sorted.size(), hwy::SortAscending());
  std::ranges::transform(sorted, matches.spans.begin(), [](uint64_t span) {
    return RowSpan{static_cast<uint32_t>(span >> 32), static_cast<uint32_t>(span)};
  });
  roaring::Roaring listed = BitmapOf(matches.spans);
  if (matches.bitmaps.empty()) return listed;

  const auto parse = [&](const format::BufferPtr& bytes) -> arrow::Result<std::shared_ptr<Bitmap>> {
    ARROW_ASSIGN_OR_RAISE(roaring::Roaring rows,
                          format::ParseBitmap(bytes->span_as<uint8_t>(), index.rows));
    return std::make_shared<Bitmap>(std::move(rows));
  };
  std::vector<std::shared_ptr<const Bitmap>> bitmaps(matches.bitmaps.size());
  BlockFetch fetch(index.region);
  for (size_t i = 0; i < bitmaps.size(); ++i) {
    fetch.Want(matches.bitmaps[i], CacheForm(kBitmapForm, index.rows), bitmaps[i], parse);
  }
  ARROW_RETURN_NOT_OK(fetch.Finish(format::ThreadCount()));
  std::vector<const roaring::Roaring*> all = {&listed};
  for (const auto& bitmap : bitmaps) all.push_back(&bitmap->rows);
  return roaring::Roaring::fastunion(all.size(), all.data());
}

arrow::Result<std::vector<BlockPtr>> LoadBlocks(const format::StoredIndex& index, const Root& root,
                                                std::span<const int64_t> wanted) {
  std::vector<BlockPtr> blocks(wanted.size());
  BlockFetch fetch(index.region);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const BlockRef& ref = root.blocks[wanted[i]];
    fetch.Want(ref.block, CacheForm(kEntriesForm, index.rows), blocks[i],
               [&](const format::BufferPtr& bytes) {
                 return Block::Parse(bytes->span_as<uint8_t>(), ref, root.has_strings, index.rows);
               });
  }
  ARROW_RETURN_NOT_OK(fetch.Finish(format::ThreadCount()));
  return blocks;
}

bool IsKeyOf(std::string_view key, const Postings& postings, int64_t entry) {
  if (!postings.has_strings()) return key == NumberKey(postings.number(entry));
  const std::string_view value = postings.string(entry);
  return value.starts_with(key) &&
         key.size() >= std::min(value.size(), postings.DistinctBytes(entry));
}

arrow::Status VerifyRows(const format::StoredIndex& index, Matches stored,
                         std::span<const RowSpan> expected) {
  if (stored.bitmaps.empty() && std::ranges::equal(stored.spans, expected)) return {};
  const uint64_t stated_rows = stored.rows;
  ARROW_ASSIGN_OR_RAISE(const roaring::Roaring rows, RowsOf(index, std::move(stored)));
  if (rows == BitmapOf(expected) && rows.cardinality() == stated_rows) return {};
  return arrow::Status::Invalid("its rows differ from those of the column");
}

/// The block's entries should be those of `postings` from `first` on.
arrow::Status VerifyBlock(const format::StoredIndex& index, const BlockRef& ref, const Block& block,
                          const Postings& postings, int64_t first) {
  int64_t rows = 0;
  std::vector<RowSpan> expected;
  for (int64_t i = 0; i < block.size(); ++i) {
    if (first + i >= postings.size() || !IsKeyOf(block.key(i), postings, first + i)) {
      return arrow::Status::Invalid("key ", first + i, " differs from the column's value");
    }
    Matches stored;
    stored.Add(block, {i, i + 1});
    rows += stored.rows;
    postings.Rows(first + i, expected);
    ARROW_RETURN_NOT_OK(VerifyRows(index, std::move(stored), expected));
  }
  if (ref.first_key == block.key(0) && ref.rows == rows) return {};
  return arrow::Status::Invalid("its root disagrees with a block of entries");
}

}  // namespace

arrow::Result<FoundRows> FindRows(const format::StoredIndex& index, const format::ValueSet& set,
                                  int64_t max_rows) {
  ARROW_ASSIGN_OR_RAISE(const Root root, Root::Parse(index));
  const std::vector<ByteRange> numbers = NumberRanges(set.keys);
  const std::vector<ByteRange>& ranges = root.has_strings ? set.bytes : numbers;
  Matches matches;
  if (set.null && root.nulls.rows > 0) matches.Add({&root.nulls, 1});

  std::vector<Stretch> stretches;
  std::vector<int64_t> wanted;
  int64_t least_rows = matches.rows;
  for (const ByteRange& range : ranges) {
    const auto [first, end] = stretches.emplace_back(
        Around(range, std::ssize(root.blocks),
               [&](int i) -> std::string_view { return root.blocks[i].first_key; }));
    for (int64_t block = first; block < end; ++block) {
      if (wanted.empty() || wanted.back() < block) wanted.push_back(block);
      if (first < block && block + 1 < end) least_rows += root.blocks[block].rows;
    }
    if (least_rows > max_rows) return FoundRows{};
  }

  ARROW_ASSIGN_OR_RAISE(const auto blocks, LoadBlocks(index, root, wanted));
  for (size_t i = 0; i < ranges.size() && matches.rows <= max_rows; ++i) {
    auto block =
        blocks.begin() + (std::ranges::lower_bound(wanted, stretches[i].first) - wanted.begin());
    for (int64_t left = stretches[i].end - stretches[i].first; left > 0; --left, ++block) {
      matches.Add(**block, EntriesIn(**block, ranges[i]));
    }
  }
  if (matches.rows > max_rows) return FoundRows{};
  ARROW_ASSIGN_OR_RAISE(roaring::Roaring rows, RowsOf(index, std::move(matches)));
  return FoundRows{std::make_shared<roaring::Roaring>(std::move(rows)),
                   !root.has_strings || ranges.empty()};
}

arrow::Status VerifyIndex(const format::StoredIndex& index, const format::Leaf& leaf,
                          std::span<const format::LeafData> blocklets) {
  std::vector<format::ValuesView> values;
  for (const format::LeafData& blocklet : blocklets) values.push_back(blocklet.values.view());
  ARROW_ASSIGN_OR_RAISE(const Postings postings, Postings::Build(leaf, blocklets, values));
  ARROW_ASSIGN_OR_RAISE(const Root root, Root::Parse(index));
  Matches nulls;
  if (root.nulls.rows > 0) nulls.Add({&root.nulls, 1});
  ARROW_RETURN_NOT_OK(VerifyRows(index, std::move(nulls), postings.null_rows()));
  int64_t entries = 0;
  for (int64_t i = 0; i < std::ssize(root.blocks); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto blocks, LoadBlocks(index, root, {&i, 1}));
    ARROW_RETURN_NOT_OK(VerifyBlock(index, root.blocks[i], *blocks[0], postings, entries));
    entries += blocks[0]->size();
  }
  if (entries == postings.size() && root.has_strings == postings.has_strings()) return {};
  return arrow::Status::Invalid("it lacks some of the column's values");
}

}  // namespace quire::index::value
