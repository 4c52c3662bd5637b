#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include <arrow/result.h>

#include "encoding/strings.h"
#include "format/block.h"
#include "format/footer.h"
#include "format/page.h"
#include "reader/leaf_builder.h"
#include "reader/page_view.h"
#include "reader/segment.h"
#include "reader/selection.h"

namespace quire::reader {

/// The two lists of pages in a chunk. The rows of the second are the dictionary's entries.
enum class PageList { kData, kDictionary };

/// Reads one leaf column of one row group. Cheap to open again, because what it loads is cached.
/// Threads may share it; the segment and the counters must outlive it. Its errors name the file,
/// the column and the page.
class ChunkReader {
 public:
  static arrow::Result<ChunkReader> Open(const Segment& segment, int row_group, format::LeafId leaf,
                                         format::ReadCounters* counters = nullptr);

  const format::Leaf& leaf() const { return *leaf_; }
  const format::ChunkInfo& info() const { return *info_; }
  bool has_dictionary() const { return info_->dictionary_entries > 0; }

  std::span<const format::PageInfo> pages(PageList list) const;
  /// Those that hold any of the rows from `begin` to `end`.
  std::span<const format::PageInfo> PagesIn(PageList list, int64_t begin, int64_t end) const;

  /// The selected rows. A chunk with a dictionary gives codes, unless so few rows are wanted that
  /// looking them up is cheaper than loading it.
  arrow::Result<format::LeafData> Read(const Selection& rows) const;
  /// The same, always as values.
  arrow::Result<format::LeafData> ReadValues(const Selection& rows) const;
  /// The same, as the pages hold them: values, or checked codes with no `dictionary` set.
  arrow::Result<format::LeafData> ReadStored(PageList list, const Selection& rows) const;

  /// All entries of the dictionary.
  arrow::Result<std::shared_ptr<const format::Values>> Dictionary() const;
  /// The values of codes that are in range.
  arrow::Result<format::Values> LookUp(const format::ValuesView& codes) const;

  /// Fetches pages, given in order, in one round trip, and shows each to `visit`.
  arrow::Status Visit(PageList list, std::span<const PageUse> pages,
                      const std::function<arrow::Status(const PageView&, int64_t rows)>& visit) const;
  /// Notes pages that lay in the way of a scan, for its report.
  void CountPages(PageList list, int64_t pages) const;

  arrow::Result<std::shared_ptr<const encoding::StringDecoder>> Strings() const;
  /// `status` with the file, column and row group before its message.
  arrow::Status InContext(const arrow::Status& status, std::string_view place) const;

 private:
  struct Directory;

  format::Extent directory_block() const;
  format::CacheKey KeyOf(uint32_t form) const;
  const format::Leaf& LeafOf(PageList list) const;
  format::ValueType TypeOf(PageList list) const;
  /// The dictionary, if it is at hand or worth loading for this many lookups; else null.
  arrow::Result<std::shared_ptr<const format::Values>> DictionaryFor(int64_t lookups) const;
  arrow::Result<format::Values> LookUpInPages(const format::ValuesView& codes) const;

  const Segment* segment_ = nullptr;
  int row_group_ = 0;
  const format::Leaf* leaf_ = nullptr;
  const format::ChunkInfo* info_ = nullptr;
  format::Region region_;
  std::shared_ptr<const Directory> directory_;
};

}  // namespace quire::reader
