#include "reader/page_source.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "encoding/kernels.h"
#include "format/in_order.h"
#include "reader/hot_pages.h"
#include "reader/sharing.h"

namespace quire::reader {
namespace {

using format::PageInfo;

/// A blocklet's pages are kept once they have been read this many times over, so that one pass
/// through a file leaves the cache alone.
constexpr int64_t kPassesBeforeKeeping = 2;
/// The heat that reading a whole page adds.
constexpr int64_t kReadHeat = 3;

/// Reading this much costs little more than reading the directory alone.
constexpr int64_t kSmallChunkBytes = 4 << 10;
/// The stored bytes, which count double, and the decoded text in one run of pages.
constexpr int64_t kRunBytes = 256 << 10;

/// A few rows of a page gain less from the cache than all do.
int64_t HeatOf(const PageUse& use) {
  const int64_t few = use.info->rows / (use.is_random ? 2 : 32);
  return use.rows > 0 && use.rows <= few ? 1 : kReadHeat;
}

}  // namespace

struct PageSource::Directory : format::PageDirectory {
  /// How much the pages of one blocklet are read.
  struct Heat {
    std::atomic<bool> was_kept = false;
    /// Since `CacheTime` was `since`.
    std::atomic<int64_t> total = 0;
    std::atomic<uint64_t> since = 0;
  };

  Directory(PageDirectory pages, size_t blocklets, format::BufferPtr chunk)
      : PageDirectory(std::move(pages)), chunk(std::move(chunk)), heat(blocklets + 1) {}

  int64_t size_bytes() const {
    constexpr int64_t kPageBytes = sizeof(PageInfo) + format::kMaxBoundBytes;
    return (std::ssize(data) + std::ssize(dictionary)) * kPageBytes + (chunk ? chunk->size() : 0);
  }

  /// All of a small chunk, not yet verified; else null.
  format::BufferPtr chunk;
  mutable std::atomic<int64_t> lookups = 0;
  /// For each blocklet, and then for the dictionary.
  mutable std::vector<Heat> heat;
};

arrow::Result<PageSource> PageSource::Open(const format::Region& file, const ChunkPlace& place) {
  PageSource source;
  source.place_ = place;
  const format::ChunkInfo& info = *place.info;
  const auto load = [&]() -> arrow::Result<std::shared_ptr<Directory>> {
    const int64_t size_bytes = info.region.size_bytes;
    const bool is_small = size_bytes <= kSmallChunkBytes && !file.is_remote();
    const std::array<format::Extent, 2> parts = {
        {{0, size_bytes}, {size_bytes - info.directory_bytes, info.directory_bytes}}};
    ARROW_ASSIGN_OR_RAISE(const auto read,
                          source.region_.ReadFramed(std::span(parts).last(is_small ? 2 : 1)));
    const format::ByteSpan block = read.back()->span_as<uint8_t>();
    ARROW_RETURN_NOT_OK(format::CheckBlock(block));
    ARROW_ASSIGN_OR_RAISE(auto pages, format::ParseDirectory(format::PayloadOf(block), *place.leaf,
                                                             info, place.blocklet_starts));
    return std::make_shared<Directory>(std::move(pages), place.blocklet_starts.size() - 1,
                                       is_small ? read[0] : nullptr);
  };
  auto status = file.Part(info.region).Value(&source.region_);
  if (status.ok()) {
    status = format::Cached<Directory>(source.KeyOf(kDirectory), load).Value(&source.directory_);
  }
  ARROW_RETURN_NOT_OK(source.InContext(status, "page directory"));
  return source;
}

format::CacheKey PageSource::KeyOf(const format::Region& region, const format::ChunkInfo& chunk,
                                   uint32_t cached) {
  // By the chunk's description and not its place, which a damaged file may give to two chunks.
  format::CacheKey key = region.KeyOf({}, cached);
  key.offset_bytes = -static_cast<int64_t>(reinterpret_cast<uintptr_t>(&chunk));
  return key;
}

arrow::Status PageSource::InContext(const arrow::Status& status, std::string_view place) const {
  if (status.ok()) return status;
  return status.WithMessage(fmt::format("{}: column '{}', row group {}, {}: {}", place_.file,
                                        place_.column, place_.row_group, place, status.message()));
}

arrow::Status PageSource::InPage(const arrow::Status& status, PageList list,
                                 const PageInfo& page) const {
  if (status.ok()) return status;
  return InContext(status, fmt::format("{}page {}", list == PageList::kData ? "" : "dictionary ",
                                       &page - pages(list).data()));
}

std::span<const PageInfo> PageSource::pages(PageList list) const {
  return list == PageList::kData ? directory_->data : directory_->dictionary;
}

std::span<const PageInfo> PageSource::PagesIn(PageList list, int64_t begin, int64_t end) const {
  const std::span<const PageInfo> all = pages(list);
  return {std::ranges::upper_bound(all, begin, {}, &PageInfo::end_row),
          std::ranges::lower_bound(all, end, {}, &PageInfo::first_row)};
}

const format::Leaf& PageSource::LeafOf(PageList list) const {
  static const format::Leaf flat;
  return list == PageList::kData ? leaf() : flat;
}

format::ValueType PageSource::TypeOf(PageList list) const {
  return format::PageType(leaf(), list == PageList::kData ? info().dictionary_entries : 0);
}

void PageSource::CountPages(PageList list, int64_t pages) const {
  if (list == PageList::kData && region_.counters() != nullptr) region_.counters()->pages += pages;
}

bool PageSource::NoteLookups(int64_t lookups) const {
  const int64_t so_far = directory_->lookups += lookups;
  if (so_far < std::ssize(directory_->dictionary)) return false;
  directory_->lookups = 0;
  return true;
}

std::shared_ptr<const HotPages> PageSource::FindHot(PageList list, int64_t blocklet,
                                                    std::span<const PageInfo> all,
                                                    std::span<const PageUse> uses) const {
  const format::CacheKey key = KeyOf(kFirstBlocklet + blocklet);
  Directory::Heat& heat = directory_->heat[blocklet];
  if (heat.was_kept) {
    if (auto hot = format::FindCached(key)) return std::static_pointer_cast<const HotPages>(hot);
  }
  int64_t added = 0;
  for (const PageUse& use : uses) added += HeatOf(use);
  const int64_t before = heat.total.fetch_add(added);
  if (before == 0) heat.since = format::CacheTime();
  if (before < kPassesBeforeKeeping * kReadHeat * std::ssize(all)) return nullptr;
  heat.total = 0;

  if (!format::CacheHasRoom(HotPages::MostBytes(all, TypeOf(list)), heat.since)) return nullptr;
  heat.was_kept = true;
  const auto load = [&] {
    return HotPages::Load(region_.Counted(nullptr), all, LeafOf(list), TypeOf(list));
  };
  // If that fails, the pages that are wanted may still be whole, or will say what is wrong.
  return format::Cached<HotPages>(key, load).ValueOr(nullptr);
}

arrow::Status PageSource::VisitPayload(PageList list, PageUse use, format::ByteSpan payload,
                                       const Visitor& visit) const {
  const auto page = PageView::Split(*use.info, LeafOf(list), TypeOf(list), payload);
  return InPage(page.ok() ? visit(*page, use.rows) : page.status(), list, *use.info);
}

arrow::Status PageSource::VisitStored(PageList list, std::span<const PageUse> uses,
                                      const Visitor& visit) const {
  std::vector<format::BufferPtr> framed;
  if (!directory_->chunk && !uses.empty()) {
    std::vector<format::Extent> blocks(uses.size());
    std::ranges::transform(uses, blocks.begin(), [](PageUse use) { return use.info->block; });
    ARROW_ASSIGN_OR_RAISE(framed, region_.ReadFramed(blocks));
  }
  for (size_t i = 0; i < uses.size(); ++i) {
    const PageInfo& page = *uses[i].info;
    const format::ByteSpan block = framed.empty()
                                       ? directory_->chunk->span_as<uint8_t>().subspan(
                                             page.block.offset_bytes, page.block.size_bytes)
                                       : framed[i]->span_as<uint8_t>();
    ARROW_RETURN_NOT_OK(InPage(format::CheckBlock(block), list, page));
    ARROW_RETURN_NOT_OK(VisitPayload(list, uses[i], format::PayloadOf(block), visit));
  }
  return arrow::Status::OK();
}

arrow::Status PageSource::Visit(PageList list, std::span<const PageUse> uses,
                                const Visitor& visit) const {
  const bool is_data = list == PageList::kData;
  format::ReadCounters* counters = is_data ? region_.counters() : nullptr;
  if (counters != nullptr) counters->pages_opened += std::ssize(uses);
  const std::span<const int64_t> starts = place_.blocklet_starts;
  // The uses from `unread` on are in no hot blocklet, as far as they have been looked at.
  auto unread = uses.begin();
  for (auto first = uses.begin(), end = first; first != uses.end(); first = end) {
    const auto next =
        is_data ? std::ranges::upper_bound(starts, first->info->first_row) : starts.end();
    const auto all = is_data ? PagesIn(list, next[-1], *next) : pages(list);
    end = std::find_if(first, uses.end(), [&](PageUse use) { return use.info > &all.back(); });
    const auto hot = FindHot(list, next - starts.begin() - 1, all, {first, end});
    if (!hot) continue;
    ARROW_RETURN_NOT_OK(VisitStored(list, {std::exchange(unread, end), first}, visit));
    int64_t size_bytes = 0;
    for (const PageUse use : std::span(first, end)) {
      size_bytes += use.info->block.size_bytes;
      ARROW_RETURN_NOT_OK(VisitPayload(list, use, hot->payload(use.info - all.data()), visit));
    }
    if (counters != nullptr) counters->bytes += size_bytes;
  }
  return VisitStored(list, {unread, uses.end()}, visit);
}

arrow::Result<std::shared_ptr<const encoding::StringDecoder>> PageSource::Strings() const {
  using encoding::StringDecoder;
  static const auto without_table = StringDecoder::Open({});
  if (directory_->shared_table.size_bytes == 0) return without_table;
  auto decoder = format::Cached<StringDecoder>(
      KeyOf(kStrings), [&]() -> arrow::Result<std::shared_ptr<StringDecoder>> {
        ARROW_ASSIGN_OR_RAISE(const auto table, region_.Read(directory_->shared_table));
        return StringDecoder::Open(table->span_as<uint8_t>());
      });
  ARROW_RETURN_NOT_OK(InContext(decoder.status(), "shared table"));
  return decoder;
}

std::vector<std::span<const PageUse>> PageSource::CutIntoRuns(std::span<const PageUse> uses) const {
  std::vector<std::span<const PageUse>> runs;
  const int64_t run_bytes = region_.is_remote() ? INT64_MAX : kRunBytes;
  while (!uses.empty()) {
    size_t count = 0;
    for (int64_t bytes = 0; count < uses.size() && bytes < run_bytes; ++count) {
      bytes += 2 * uses[count].info->block.size_bytes + uses[count].info->decoded_bytes;
    }
    runs.push_back(uses.first(count));
    uses = uses.subspan(count);
  }
  return runs;
}

arrow::Result<format::LeafData> PageSource::Decode(PageList list, const Selection& rows,
                                                   std::span<const PageUse> uses) const {
  std::shared_ptr<const encoding::StringDecoder> strings;
  if (TypeOf(list).is_bytes() && !uses.empty()) {
    ARROW_ASSIGN_OR_RAISE(strings, Strings());
  }
  const auto add = [&](std::span<const PageUse> run, LeafBuilder& builder) {
    return Visit(list, run,
                 [&](const PageView& page, int64_t count) { return builder.Add(page, count); });
  };
  LeafBuilder whole(LeafOf(list), TypeOf(list), rows, strings.get());
  ARROW_RETURN_NOT_OK(InContext(whole.Reserve(uses), "pages"));
  if (uses.size() <= 1) {
    ARROW_RETURN_NOT_OK(add(uses, whole));
    return whole.Finish();
  }
  const auto runs = CutIntoRuns(uses);
  // A run whose turn has come goes straight into the whole, and leaves no rows to append.
  format::InOrder<format::LeafData> queue(std::ssize(runs), [&](int64_t, const auto& part) {
    return part.rows == 0 ? arrow::Status::OK() : whole.Append(part);
  });
  ARROW_RETURN_NOT_OK(ShareParts(std::ssize(runs), [&](int64_t i) {
    if (queue.IsNext(i)) {
      ARROW_RETURN_NOT_OK(add(runs[i], whole));
      return queue.Add(i, {});
    }
    LeafBuilder apart(LeafOf(list), TypeOf(list), rows, strings.get());
    ARROW_RETURN_NOT_OK(apart.Reserve(runs[i]));
    ARROW_RETURN_NOT_OK(add(runs[i], apart));
    ARROW_ASSIGN_OR_RAISE(auto part, apart.Finish());
    return queue.Add(i, std::move(part));
  }));
  return whole.Finish();
}

arrow::Result<format::LeafData> PageSource::ReadStored(PageList list, const Selection& rows) const {
  std::vector<PageUse> uses;
  std::span<const PageInfo> rest = PagesIn(list, rows.first_row(), rows.end_row());
  CountPages(list, std::ssize(rest));
  for (int64_t row = rows.Next(rows.first_row()); row < rows.end_row();) {
    rest = {std::ranges::upper_bound(rest, row, {}, &PageInfo::end_row), rest.end()};
    const PageInfo& page = rest.front();
    uses.push_back({&page, rows.CountIn(page.first_row, page.end_row()), rows.is_list()});
    row = rows.Next(page.end_row());
  }

  ARROW_ASSIGN_OR_RAISE(format::LeafData data, Decode(list, rows, uses));
  const int64_t codes = list == PageList::kData ? info().num_codes() : 0;
  if (codes > 0 && data.values.count > 0 &&
      std::cmp_greater_equal(encoding::Summarize(data.values.view()).max_key, codes)) {
    return InContext(arrow::Status::Invalid("damaged: a code stands for nothing"), "pages");
  }
  return data;
}

}  // namespace quire::reader
