#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include <arrow/result.h>

#include "encoding/strings.h"
#include "format/block.h"
#include "format/footer.h"
#include "format/page.h"
#include "reader/leaf_builder.h"
#include "reader/page_view.h"
#include "reader/selection.h"

namespace quire::reader {

class HotPages;

/// The two lists of pages in a chunk. The rows of the second are the dictionary's entries.
enum class PageList { kData, kDictionary };

/// What a chunk is, and where. Everything that it refers to belongs to an open segment.
struct ChunkPlace {
  /// For errors.
  std::string_view file;
  std::string_view column;
  int row_group = 0;

  const format::Leaf* leaf = nullptr;
  const format::ChunkInfo* info = nullptr;
  /// Where the blocklets of its data pages start, and the last one ends.
  std::span<const int64_t> blocklet_starts;
};

/// The pages of one chunk, as they are stored. Cheap to open again, because what it loads is
/// cached. Threads may share it. Its errors name the file, the column and the page.
class PageSource {
 public:
  /// What the cache keeps of a chunk. The hot pages of each blocklet, and then those of the
  /// dictionary, take the numbers from the last on.
  enum Cached : uint32_t { kDirectory, kStrings, kEntries, kTable, kFirstBlocklet };

  /// Where the cache keeps one of those. `region` is any part of the file.
  static format::CacheKey KeyOf(const format::Region& region, const format::ChunkInfo& chunk,
                                uint32_t cached);

  /// `file` is the region of the whole file.
  static arrow::Result<PageSource> Open(const format::Region& file, const ChunkPlace& place);

  const format::Leaf& leaf() const { return *place_.leaf; }
  const format::ChunkInfo& info() const { return *place_.info; }
  bool has_dictionary() const { return info().dictionary_entries > 0; }

  std::span<const format::PageInfo> pages(PageList list) const;
  /// Those that hold any of the rows from `begin` to `end`.
  std::span<const format::PageInfo> PagesIn(PageList list, int64_t begin, int64_t end) const;

  /// The selected rows as the pages hold them: values, or checked codes with no `dictionary` set.
  arrow::Result<format::LeafData> ReadStored(PageList list, const Selection& rows) const;

  using Visitor = std::function<arrow::Status(const PageView&, int64_t rows)>;
  /// Fetches pages, given in order, in as few reads as it can, and shows each to `visit`.
  arrow::Status Visit(PageList list, std::span<const PageUse> uses, const Visitor& visit) const;
  /// Cuts `uses` into runs to visit one by one: small enough to stay in the cache between reading
  /// and decoding, and large enough to give to a thread. Remote pages stay together.
  std::vector<std::span<const PageUse>> CutIntoRuns(std::span<const PageUse> uses) const;
  /// Notes pages that lay in the way of a scan, for its report.
  void CountPages(PageList list, int64_t pages) const;

  arrow::Result<std::shared_ptr<const encoding::StringDecoder>> Strings() const;
  /// `status` with the file, column and row group before its message.
  arrow::Status InContext(const arrow::Status& status, std::string_view place) const;

 protected:
  format::CacheKey KeyOf(uint32_t cached) const { return KeyOf(region_, info(), cached); }
  /// Adds to the dictionary lookups since the last `true`, and says whether they have come to cost
  /// as much as loading it whole.
  bool NoteLookups(int64_t lookups) const;

 private:
  struct Directory;

  const format::Leaf& LeafOf(PageList list) const;
  format::ValueType TypeOf(PageList list) const;
  arrow::Status InPage(const arrow::Status& status, PageList list,
                       const format::PageInfo& page) const;
  arrow::Result<format::LeafData> Decode(PageList list, const Selection& rows,
                                         std::span<const PageUse> uses) const;
  /// Notes `uses` among the pages of one blocklet, which are `all`, and gives them if they
  /// are read often; else null.
  std::shared_ptr<const HotPages> FindHot(PageList list, int64_t blocklet,
                                          std::span<const format::PageInfo> all,
                                          std::span<const PageUse> uses) const;
  /// Shows pages to `visit` that no `HotPages` hold.
  arrow::Status VisitStored(PageList list, std::span<const PageUse> uses,
                            const Visitor& visit) const;
  arrow::Status VisitPayload(PageList list, PageUse use, format::ByteSpan payload,
                             const Visitor& visit) const;

  ChunkPlace place_;
  format::Region region_;
  std::shared_ptr<const Directory> directory_;
};

}  // namespace quire::reader
