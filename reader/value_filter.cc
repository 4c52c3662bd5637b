#include "reader/value_filter.h"

#include <algorithm>
#include <utility>

#include <roaring/roaring.hh>

#include "index/value/value_index.h"
#include "reader/leaves.h"
#include "reader/page_filter.h"

namespace quire::reader {
namespace {

/// A row from the index costs about as much as this many rows scanned in their pages, or this many
/// rows whose lists must be assembled.
constexpr int64_t kScannedRowsPerHit = 32;
constexpr int64_t kAssembledRowsPerHit = 2;
/// This many cost less than reading one page.
constexpr int64_t kFewRows = 64;

}  // namespace

arrow::Result<IndexAnswer> AskValueIndex(const expr::ColumnFilter& filter, const FilterSite& site) {
  ARROW_ASSIGN_OR_RAISE(const StoredField* field, site.part.Find(filter.path));
  if (!field->leaf || filter.substring) return IndexAnswer{};
  const Segment& segment = site.part.segment();
  ARROW_ASSIGN_OR_RAISE(auto index,
                        segment.FindIndex(site.row_group, *field->leaf, format::IndexKind::kValue));
  if (!index) return IndexAnswer{};
  index->region = index->region.Counted(site.part.counters());

  const bool has_codes = field->chunk(site.row_group).dictionary_entries > 0;
  format::ValueSet codes{.null = filter.set.null};
  if (has_codes) {
    ARROW_ASSIGN_OR_RAISE(const auto chunk, ChunkReader::Open(segment, site.row_group, *field->leaf,
                                                              site.part.counters()));
    ARROW_ASSIGN_OR_RAISE(codes.keys, PassingCodes(chunk, filter));
  }
  const format::Leaf& leaf = field->column->leaves[field->leaf->leaf];
  const int64_t max_rows = std::max(
      kFewRows, index->rows / (leaf.one_per_row ? kScannedRowsPerHit : kAssembledRowsPerHit));
  const auto found = index::value::FindRows(*index, has_codes ? codes : filter.set, max_rows);
  if (!found.ok()) {
    return found.status().WithMessage(segment.path(), ": column '", leaf.name, "', row group ",
                                      site.row_group, ", value index: ", found.status().message());
  }
  if (!found->rows) return IndexAnswer{};
  site.note_index("value index on " + LeafName(site.part, filter.path[0], *field));
  return IndexAnswer{OnlyRows(std::move(*found->rows)),
                     found->exact && filter.exact && leaf.one_per_row};
}

arrow::Status VerifyValueIndex(const format::StoredIndex& index, const ChunkReader& chunk,
                               std::span<const format::LeafData> blocklets) {
  if (!chunk.has_dictionary()) return index::value::VerifyIndex(index, chunk.leaf(), blocklets);
  std::vector<format::LeafData> codes;
  int64_t first_row = 0;
  for (const format::LeafData& blocklet : blocklets) {
    ARROW_ASSIGN_OR_RAISE(
        codes.emplace_back(),
        chunk.ReadStored(PageList::kData, {first_row, first_row + blocklet.rows}));
    first_row += blocklet.rows;
  }
  return index::value::VerifyIndex(index, chunk.leaf(), codes);
}

}  // namespace quire::reader
