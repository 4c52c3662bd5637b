#include <algorithm>
#include <array>
#include <atomic>

#include "format/flat.h"
#include "format/parallel.h"
#include "index/text/dictionary.h"
#include "index/text/word_cursor.h"

/// Compares meanings and not bytes, since another writer may choose other pages, widths and forms.
namespace quire::index::text {
namespace {

/// Whether both have the same rows and positions, and the impacts of `stored` bound them.
bool SamePostings(const Postings& stored, const Postings& expected, const Lengths& lengths) {
  if (stored.rows->count() != expected.rows->count()) return false;
  WordCursor stored_cursor(stored, {});
  WordCursor expected_cursor(expected, {});
  std::array<uint32_t, RowList::kScratchRows> scratch;
  std::vector<uint64_t> found;
  std::vector<uint64_t> wanted;
  for (uint32_t block = 0; block < expected.rows->blocks().size(); ++block) {
    const uint32_t* decoded = expected.rows->Decode(block, scratch.data());
    const Rows rows(decoded, decoded + expected.rows->RowsIn(block));
    if (!std::ranges::equal(stored_cursor.ListOccurrences(rows, 0, found),
                            expected_cursor.ListOccurrences(rows, 0, wanted))) {
      return false;
    }
    for (uint32_t i = 0; i < rows.size(); ++i) {
      const auto bounds = [&](const Impact& impact) {
        return impact.frequency >= (*stored.frequencies)[block * kBlockRows + i] &&
               impact.length <= std::max(lengths[rows[i]], 1U);
      };
      if (std::ranges::none_of(stored.frequencies->Impacts(block, block), bounds)) return false;
    }
  }
  return true;
}

arrow::Status VerifyBatch(const TextIndex& index, const TermBatch& batch, const Lengths& lengths) {
  for (const TermBatch::Term& term : batch.terms) {
    Lookup lookup{term.text, false, Detail::kPositions};
    ARROW_RETURN_NOT_OK(index.Find({&lookup, 1}, nullptr));
    ARROW_ASSIGN_OR_RAISE(const Postings expected, batch.Parse(term, index.rows(), lookup.detail));
    if (lookup.found.size() != 1 || !SamePostings(lookup.found[0], expected, lengths)) {
      return format::Damaged("a term's postings differ from the column");
    }
  }
  return arrow::Status::OK();
}

arrow::Result<int64_t> CountTerms(const format::StoredIndex& stored) {
  ARROW_ASSIGN_OR_RAISE(const auto root, Root::Parse(stored));
  int64_t count = 0;
  for (const Root::Page& place : root->pages) {
    ARROW_ASSIGN_OR_RAISE(format::BufferPtr bytes, stored.region.Read(place.extent));
    ARROW_ASSIGN_OR_RAISE(const auto page, TermPage::Parse(std::move(bytes), place, stored.rows));
    count += page->num_terms();
  }
  return count;
}

}  // namespace

arrow::Status VerifyIndex(const format::StoredIndex& stored, const arrow::Field& field,
                          const format::Leaf& leaf, std::span<const format::LeafData> blocklets) {
  if (!IsString(*leaf.type)) return format::Damaged("its column is not text");
  ARROW_ASSIGN_OR_RAISE(const auto index, OpenIndex(stored));
  if (!index) return arrow::Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Inversion expected, Invert(field, leaf, blocklets));
  std::shared_ptr<const Lengths> lengths;
  ARROW_RETURN_NOT_OK(index->Find({}, &lengths));
  bool same = index->totals().rows == expected.totals.rows &&
              index->totals().tokens == expected.totals.tokens;
  for (uint32_t row = 0; row < index->rows(); ++row)
    same &= (*lengths)[row] == expected.lengths[row];
  if (!same) return format::Damaged("its lengths differ from the column");

  ARROW_ASSIGN_OR_RAISE(const int64_t stored_terms, CountTerms(stored));
  std::atomic<int64_t> terms = 0;
  ARROW_RETURN_NOT_OK(format::ParallelFor(expected.num_batches(), [&](int64_t i) {
    const TermBatch batch = expected.Merge(i);
    terms += std::ssize(batch.terms);
    return VerifyBatch(*index, batch, *lengths);
  }));
  return terms == stored_terms ? arrow::Status::OK()
                               : format::Damaged("it has more terms than the column");
}

}  // namespace quire::index::text
