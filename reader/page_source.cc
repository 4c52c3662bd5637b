#include "reader/page_source.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "encoding/kernels.h"
#include "format/parallel.h"

namespace quire::reader {
namespace {

using format::PageInfo;

/// A blocklet's pages are kept once they have been read this many times over, so that one pass
/// through a file leaves the cache alone.
constexpr int64_t kPassesBeforeKeeping = 2;
/// The stored bytes, which count double, and the decoded text in one run of pages.
constexpr int64_t kRunBytes = 256 << 10;

/// Lets threads decode the runs of one read. A run whose turn has come goes straight into the
/// result, and any other is decoded apart and appended when its turn comes.
class RunQueue {
 public:
  RunQueue(LeafBuilder& whole, size_t runs) : whole_(whole), waiting_(runs + 1) {}

  bool IsNext(int64_t run) const { return next_ == run; }

  /// Without `part`, the run is already in the result.
  arrow::Status Finish(int64_t run, std::optional<format::LeafData> part) {
    const std::lock_guard lock(mutex_);
    if (!part) ++next_;
    for (waiting_[run] = std::move(part); waiting_[next_]; ++next_) {
      ARROW_RETURN_NOT_OK(whole_.Append(*std::exchange(waiting_[next_], std::nullopt)));
    }
    return arrow::Status::OK();
  }

 private:
  LeafBuilder& whole_;
  std::mutex mutex_;
  std::atomic<int64_t> next_ = 0;
  std::vector<std::optional<format::LeafData>> waiting_;
};

}  // namespace

struct PageSource::Directory : format::PageDirectory {
  Directory(PageDirectory pages, size_t blocklets)
      : PageDirectory(std::move(pages)), pages_read(blocklets) {}

  int64_t size_bytes() const {
    constexpr int64_t kPageBytes = sizeof(PageInfo) + format::kMaxBoundBytes;
    return (std::ssize(data) + std::ssize(dictionary)) * kPageBytes;
  }

  mutable std::atomic<int64_t> lookups = 0;
  /// For each blocklet, since it was last kept.
  mutable std::vector<std::atomic<int64_t>> pages_read;
};

struct PageSource::HotBlocklet {
  int64_t size_bytes() const { return blocks->size(); }

  format::ByteSpan PayloadOf(const PageInfo& page) const {
    return format::PayloadOf(blocks->span_as<uint8_t>().subspan(
        page.block.offset_bytes - offset_bytes, page.block.size_bytes));
  }

  int64_t offset_bytes = 0;
  format::BufferPtr blocks;
};

arrow::Result<PageSource> PageSource::Open(const format::Region& file, const ChunkPlace& place) {
  PageSource source;
  source.place_ = place;
  const format::ChunkInfo& info = *place.info;
  const auto load = [&]() -> arrow::Result<std::shared_ptr<Directory>> {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, source.region_.Read(format::Extent{
                                                info.region.size_bytes - info.directory_bytes,
                                                info.directory_bytes}));
    ARROW_ASSIGN_OR_RAISE(auto pages, format::ParseDirectory(bytes->span_as<uint8_t>(), *place.leaf,
                                                             info, place.blocklet_starts));
    return std::make_shared<Directory>(std::move(pages), place.blocklet_starts.size());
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

std::shared_ptr<const PageSource::HotBlocklet> PageSource::FindHot(
    std::span<const PageUse> uses) const {
  const auto end = std::ranges::upper_bound(place_.blocklet_starts, uses.front().info->first_row);
  const auto blocklet = end - place_.blocklet_starts.begin() - 1;
  const format::CacheKey key = KeyOf(kFirstBlocklet + blocklet);
  if (auto hot = format::FindCached(key)) return std::static_pointer_cast<const HotBlocklet>(hot);

  const std::span<const PageInfo> all = PagesIn(PageList::kData, end[-1], *end);
  std::atomic<int64_t>& pages_read = directory_->pages_read[blocklet];
  if (pages_read.fetch_add(std::ssize(uses)) < kPassesBeforeKeeping * std::ssize(all))
    return nullptr;
  pages_read = 0;
  const auto load = [&]() -> arrow::Result<std::shared_ptr<HotBlocklet>> {
    const int64_t start = all.front().block.offset_bytes;
    const format::Extent run{start,
                             all.back().block.offset_bytes + all.back().block.size_bytes - start};
    ARROW_ASSIGN_OR_RAISE(const auto blocks, region_.Counted(nullptr).ReadFramed({&run, 1}));
    for (const PageInfo& page : all) {
      ARROW_RETURN_NOT_OK(format::CheckBlock(blocks[0]->span_as<uint8_t>().subspan(
          page.block.offset_bytes - start, page.block.size_bytes)));
    }
    return std::make_shared<HotBlocklet>(HotBlocklet{start, blocks[0]});
  };
  // If that fails, the pages that are wanted may still be whole, or will say what is wrong.
  return format::Cached<HotBlocklet>(key, load).ValueOr(nullptr);
}

arrow::Status PageSource::Visit(PageList list, std::span<const PageUse> uses,
                                const Visitor& visit) const {
  if (uses.empty()) return arrow::Status::OK();
  format::ReadCounters* counters = list == PageList::kData ? region_.counters() : nullptr;
  if (counters != nullptr) counters->pages_opened += std::ssize(uses);
  const auto open = [&](PageUse use, format::ByteSpan payload) {
    const auto page = PageView::Split(*use.info, LeafOf(list), TypeOf(list), payload);
    return InPage(page.ok() ? visit(*page, use.rows) : page.status(), list, *use.info);
  };

  // For each use, the blocklet that keeps it; or else it is among the blocks to read.
  std::vector<std::shared_ptr<const HotBlocklet>> hot(uses.size());
  std::vector<format::Extent> blocks;
  for (size_t begin = 0, end = 0; begin < uses.size(); begin = end) {
    const bool is_data = list == PageList::kData;
    const int64_t end_row =
        is_data ? *std::ranges::upper_bound(place_.blocklet_starts, uses[begin].info->first_row)
                : INT64_MAX;
    while (end < uses.size() && uses[end].info->first_row < end_row) ++end;
    const auto kept = is_data ? FindHot(uses.subspan(begin, end - begin)) : nullptr;
    for (size_t i = begin; i < end; ++i) {
      hot[i] = kept;
      if (!kept) blocks.push_back(uses[i].info->block);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto framed, region_.ReadFramed(blocks));
  auto next = framed.begin();
  for (size_t i = 0; i < uses.size(); ++i) {
    if (hot[i]) {
      if (counters != nullptr) counters->bytes += uses[i].info->block.size_bytes;
      ARROW_RETURN_NOT_OK(open(uses[i], hot[i]->PayloadOf(*uses[i].info)));
      continue;
    }
    const format::ByteSpan block = (*next++)->span_as<uint8_t>();
    ARROW_RETURN_NOT_OK(InPage(format::CheckBlock(block), list, *uses[i].info));
    ARROW_RETURN_NOT_OK(open(uses[i], format::PayloadOf(block)));
  }
  return arrow::Status::OK();
}

arrow::Result<std::shared_ptr<const encoding::StringDecoder>> PageSource::Strings() const {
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
  RunQueue queue(whole, runs.size());
  ARROW_RETURN_NOT_OK(format::ParallelIfIdle(std::ssize(runs), [&](int64_t i) {
    if (queue.IsNext(i)) {
      ARROW_RETURN_NOT_OK(add(runs[i], whole));
      return queue.Finish(i, std::nullopt);
    }
    LeafBuilder apart(LeafOf(list), TypeOf(list), rows, strings.get());
    ARROW_RETURN_NOT_OK(apart.Reserve(runs[i]));
    ARROW_RETURN_NOT_OK(add(runs[i], apart));
    ARROW_ASSIGN_OR_RAISE(auto part, apart.Finish());
    return queue.Finish(i, std::move(part));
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
    uses.push_back({&page, rows.CountIn(page.first_row, page.end_row())});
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
