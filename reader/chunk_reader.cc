#include "reader/chunk_reader.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "encoding/dictionary.h"
#include "encoding/kernels.h"

namespace quire::reader {
namespace {

using format::PageInfo;
using format::Values;

/// What the cache keeps of a chunk.
enum Form : uint32_t { kDirectory, kStrings, kEntries };

struct CachedEntries : Values {
  int64_t size_bytes() const { return data->size() + (offsets ? offsets->size() : 0); }
};

}  // namespace

struct ChunkReader::Directory : format::PageDirectory {
  explicit Directory(PageDirectory pages) : PageDirectory(std::move(pages)) {}

  int64_t size_bytes() const {
    return (std::ssize(data) + std::ssize(dictionary)) * static_cast<int64_t>(sizeof(PageInfo) + 64);
  }

  /// Dictionary pages read one by one since the dictionary was last loaded whole.
  mutable std::atomic<int64_t> lookups = 0;
};

arrow::Result<ChunkReader> ChunkReader::Open(const Segment& segment, int row_group,
                                             format::LeafId leaf, format::ReadCounters* counters) {
  ARROW_ASSIGN_OR_RAISE(const auto* column, segment.column(leaf.column));
  ChunkReader chunk;
  chunk.segment_ = &segment;
  chunk.row_group_ = row_group;
  chunk.leaf_ = &column->leaves[leaf.leaf];
  chunk.info_ = &column->chunks[leaf.leaf][row_group];
  const auto load = [&]() -> arrow::Result<std::shared_ptr<Directory>> {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, chunk.region_.Read(chunk.directory_block()));
    ARROW_ASSIGN_OR_RAISE(auto pages,
                          format::ParseDirectory(bytes->span_as<uint8_t>(), chunk.leaf(),
                                                 chunk.info(), segment.footer().row_groups[row_group]));
    return std::make_shared<Directory>(std::move(pages));
  };
  auto status = segment.region().Counted(counters).Part(chunk.info().region).Value(&chunk.region_);
  if (status.ok()) {
    status = format::Cached<Directory>(chunk.KeyOf(kDirectory), load).Value(&chunk.directory_);
  }
  ARROW_RETURN_NOT_OK(chunk.InContext(status, "page directory"));
  return chunk;
}

format::Extent ChunkReader::directory_block() const {
  return {info_->region.size_bytes - info_->directory_bytes, info_->directory_bytes};
}

format::CacheKey ChunkReader::KeyOf(uint32_t form) const {
  // By the chunk's description and not its place, which a damaged file may give to two chunks.
  format::CacheKey key = region_.KeyOf({}, form);
  key.offset_bytes = -static_cast<int64_t>(reinterpret_cast<uintptr_t>(info_));
  return key;
}

arrow::Status ChunkReader::InContext(const arrow::Status& status, std::string_view place) const {
  if (status.ok()) return status;
  return status.WithMessage(fmt::format("{}: column '{}', row group {}, {}: {}", segment_->path(),
                                        leaf_->name, row_group_, place, status.message()));
}

std::span<const PageInfo> ChunkReader::pages(PageList list) const {
  return list == PageList::kData ? directory_->data : directory_->dictionary;
}

std::span<const PageInfo> ChunkReader::PagesIn(PageList list, int64_t begin, int64_t end) const {
  const std::span<const PageInfo> all = pages(list);
  return {std::ranges::upper_bound(all, begin, {}, &PageInfo::end_row),
          std::ranges::lower_bound(all, end, {}, &PageInfo::first_row)};
}

const format::Leaf& ChunkReader::LeafOf(PageList list) const {
  static const format::Leaf flat;
  return list == PageList::kData ? *leaf_ : flat;
}

format::ValueType ChunkReader::TypeOf(PageList list) const {
  return format::PageType(*leaf_, list == PageList::kData ? info_->dictionary_entries : 0);
}

void ChunkReader::CountPages(PageList list, int64_t pages) const {
  if (list == PageList::kData && region_.counters() != nullptr) region_.counters()->pages += pages;
}

arrow::Status ChunkReader::Visit(
    PageList list, std::span<const PageUse> uses,
    const std::function<arrow::Status(const PageView&, int64_t rows)>& visit) const {
  if (list == PageList::kData && region_.counters() != nullptr) {
    region_.counters()->pages_opened += std::ssize(uses);
  }
  std::vector<format::Extent> blocks(uses.size());
  std::ranges::transform(uses, blocks.begin(), [](PageUse use) { return use.info->block; });
  ARROW_ASSIGN_OR_RAISE(const auto framed, region_.ReadFramed(blocks));
  const auto open = [&](size_t i) {
    ARROW_ASSIGN_OR_RAISE(const auto payload, format::Unframe(framed[i]));
    ARROW_ASSIGN_OR_RAISE(const auto page, PageView::Split(*uses[i].info, LeafOf(list), TypeOf(list),
                                                           payload->span_as<uint8_t>()));
    return visit(page, uses[i].rows);
  };
  for (size_t i = 0; i < uses.size(); ++i) {
    if (const arrow::Status status = open(i); !status.ok()) {
      return InContext(status, fmt::format("{}page {}", list == PageList::kData ? "" : "dictionary ",
                                           uses[i].info - pages(list).data()));
    }
  }
  return arrow::Status::OK();
}

arrow::Result<std::shared_ptr<const encoding::StringDecoder>> ChunkReader::Strings() const {
  using encoding::StringDecoder;
  auto decoder = format::Cached<StringDecoder>(
      KeyOf(kStrings), [&]() -> arrow::Result<std::shared_ptr<StringDecoder>> {
        if (directory_->shared_table.size_bytes == 0) return StringDecoder::Open({});
        ARROW_ASSIGN_OR_RAISE(const auto table, region_.Read(directory_->shared_table));
        return StringDecoder::Open(table->span_as<uint8_t>());
      });
  ARROW_RETURN_NOT_OK(InContext(decoder.status(), "shared table"));
  return decoder;
}

arrow::Result<format::LeafData> ChunkReader::ReadStored(PageList list,
                                                        const Selection& rows) const {
  std::vector<PageUse> uses;
  std::span<const PageInfo> rest = PagesIn(list, rows.first_row(), rows.end_row());
  CountPages(list, std::ssize(rest));
  for (int64_t row = rows.Next(rows.first_row()); row < rows.end_row();) {
    rest = {std::ranges::upper_bound(rest, row, {}, &PageInfo::end_row), rest.end()};
    const PageInfo& page = rest.front();
    uses.push_back({&page, rows.CountIn(page.first_row, page.end_row())});
    row = rows.Next(page.end_row());
  }

  std::shared_ptr<const encoding::StringDecoder> strings;
  if (TypeOf(list).is_bytes() && !uses.empty()) {
    ARROW_ASSIGN_OR_RAISE(strings, Strings());
  }
  LeafBuilder builder(LeafOf(list), TypeOf(list), rows, strings.get());
  ARROW_RETURN_NOT_OK(InContext(builder.Reserve(uses), "pages"));
  ARROW_RETURN_NOT_OK(Visit(
      list, uses, [&](const PageView& page, int64_t count) { return builder.Add(page, count); }));
  ARROW_ASSIGN_OR_RAISE(format::LeafData data, builder.Finish());
  if (list == PageList::kData && has_dictionary() && data.values.count > 0 &&
      std::cmp_greater_equal(encoding::Summarize(data.values.view()).max_key,
                             info_->dictionary_entries)) {
    return InContext(arrow::Status::Invalid("damaged: a code is not in the dictionary"), "pages");
  }
  return data;
}

arrow::Result<format::LeafData> ChunkReader::Read(const Selection& rows) const {
  ARROW_ASSIGN_OR_RAISE(format::LeafData data, ReadStored(PageList::kData, rows));
  if (!has_dictionary()) return data;
  ARROW_ASSIGN_OR_RAISE(data.dictionary, DictionaryFor(data.values.count));
  if (!data.dictionary) {
    ARROW_ASSIGN_OR_RAISE(data.values, LookUpInPages(data.values.view()));
  }
  return data;
}

arrow::Result<format::LeafData> ChunkReader::ReadValues(const Selection& rows) const {
  ARROW_ASSIGN_OR_RAISE(format::LeafData data, ReadStored(PageList::kData, rows));
  if (has_dictionary()) {
    ARROW_ASSIGN_OR_RAISE(data.values, LookUp(data.values.view()));
  }
  return data;
}

arrow::Result<std::shared_ptr<const Values>> ChunkReader::Dictionary() const {
  return format::Cached<CachedEntries>(
      KeyOf(kEntries), [&]() -> arrow::Result<std::shared_ptr<CachedEntries>> {
        directory_->lookups = 0;
        ARROW_ASSIGN_OR_RAISE(auto entries,
                              ReadStored(PageList::kDictionary, {0, info_->dictionary_entries}));
        return std::make_shared<CachedEntries>(CachedEntries{std::move(entries.values)});
      });
}

arrow::Result<std::shared_ptr<const Values>> ChunkReader::DictionaryFor(int64_t lookups) const {
  if (auto cached = format::FindCached(KeyOf(kEntries))) {
    return std::static_pointer_cast<const CachedEntries>(std::move(cached));
  }
  // Loading it once lookups have cost as much keeps within twice the better choice.
  if ((directory_->lookups += lookups) < std::ssize(directory_->dictionary)) return nullptr;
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
