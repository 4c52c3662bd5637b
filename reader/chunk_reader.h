#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <arrow/result.h>

#include "reader/page_source.h"
#include "reader/segment.h"

namespace quire::reader {

/// Reads one leaf column of one row group, through its dictionary or shared stream if it has one.
/// The segment and the counters must outlive it.
class ChunkReader : public PageSource {
 public:
  static arrow::Result<ChunkReader> Open(const Segment& segment, int row_group, format::LeafId leaf,
                                         format::ReadCounters* counters = nullptr);

  /// If set, it gives the combination of each row, and the rows of the chunk's own data pages are
  /// those combinations.
  const std::optional<PageSource>& stream() const { return stream_; }

  /// The selected rows. A chunk with a dictionary gives codes, unless so few rows are wanted that
  /// looking them up is cheaper than loading it.
  arrow::Result<format::LeafData> Read(const Selection& rows) const;
  /// The same, always as values.
  arrow::Result<format::LeafData> ReadValues(const Selection& rows) const;

  /// All entries of the dictionary.
  arrow::Result<std::shared_ptr<const format::Values>> Dictionary() const;
  /// The values of codes that are in range.
  arrow::Result<format::Values> LookUp(const format::ValuesView& codes) const;

 private:
  struct Table;

  explicit ChunkReader(PageSource pages) : PageSource(std::move(pages)) {}

  /// The selected rows, as codes if there is a dictionary.
  arrow::Result<format::LeafData> ReadRows(const Selection& rows) const;
  arrow::Result<std::shared_ptr<Table>> LoadTable() const;
  /// The dictionary, if it is at hand or worth loading for this many lookups; else null.
  arrow::Result<std::shared_ptr<const format::Values>> DictionaryFor(int64_t lookups) const;
  arrow::Result<format::Values> LookUpInPages(const format::ValuesView& codes) const;

  std::optional<PageSource> stream_;
};

}  // namespace quire::reader
