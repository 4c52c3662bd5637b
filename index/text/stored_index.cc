#include <algorithm>

#include <arrow/buffer.h>

#include "encoding/numbers.h"
#include "format/flat.h"
#include "index/block_fetch.h"
#include "index/text/dictionary.h"

namespace quire::index::text {
namespace {

/// What the cache keeps under a block's offset. The root is kept under that of the lengths.
enum Form : uint8_t { kRoot = 16, kLengths, kPage, kRowList, kFrequencyList, kPositionList };

class StoredTextIndex final : public TextIndex {
 public:
  StoredTextIndex(format::StoredIndex stored, std::shared_ptr<const Root> root)
      : stored_(std::move(stored)), root_(std::move(root)) {}

  uint32_t rows() const override { return stored_.rows; }
  Totals totals() const override { return root_->totals; }

  arrow::Status Find(std::span<Lookup> lookups,
                     std::shared_ptr<const Lengths>* lengths) const override {
    Few<WantedPage, 4> pages;
    ARROW_RETURN_NOT_OK(FetchPages(lookups, pages));
    Few<FrequentTerm, 4> frequent;
    for (const WantedPage& wanted : pages) {
      ARROW_RETURN_NOT_OK(ReadTerms(*wanted.page, *wanted.lookup, frequent));
    }
    BlockFetch fetch(stored_.region);
    for (const FrequentTerm& term : frequent) WantPostings(term, fetch);
    const bool any_found =
        std::ranges::any_of(lookups, [](const Lookup& lookup) { return !lookup.found.empty(); });
    if (lengths != nullptr && (any_found || lookups.empty())) {
      fetch.Want(root_->lengths, CacheForm(kLengths, rows()), *lengths,
                 [this](const format::BufferPtr& bytes) { return ParseLengths(bytes); });
    }
    ARROW_RETURN_NOT_OK(fetch.Finish());
    // Two entries that name the same block would share its list in the cache.
    for (const FrequentTerm& term : frequent) {
      const Postings& postings = term.lookup->found[term.place];
      const auto fits = [&](const BlockList* list) {
        return list == nullptr || list->count() == term.entry.count;
      };
      if (!fits(postings.rows.get()) || !fits(postings.frequencies.get()) ||
          !fits(postings.positions.get())) {
        return format::Damaged("two terms share their postings");
      }
    }
    return arrow::Status::OK();
  }

  arrow::Result<uint32_t> CountRows(std::string_view term) const override {
    Lookup lookup{term};
    Few<WantedPage, 4> pages;
    ARROW_RETURN_NOT_OK(FetchPages({&lookup, 1}, pages));
    uint32_t count = 0;
    if (pages.empty()) return count;
    ARROW_RETURN_NOT_OK(pages[0].page->ForEach(lookup, [&](const TermEntry& entry) {
      count = entry.count;
      return arrow::Status::OK();
    }));
    return count;
  }

 private:
  struct WantedPage {
    Lookup* lookup;
    const Root::Page* place;
    std::shared_ptr<const TermPage> page;
  };

  /// A term whose postings lie outside its page.
  struct FrequentTerm {
    Lookup* lookup;
    size_t place;
    TermEntry entry;
  };

  arrow::Status FetchPages(std::span<Lookup> lookups, Few<WantedPage, 4>& pages) const {
    for (Lookup& lookup : lookups) {
      for (const Root::Page& place : root_->PagesFor(lookup)) pages.push_back({&lookup, &place});
    }
    BlockFetch fetch(stored_.region);
    for (WantedPage& wanted : pages) {
      fetch.Want(wanted.place->extent, CacheForm(kPage, rows()), wanted.page,
                 [this, place = wanted.place](const format::BufferPtr& bytes) {
                   return TermPage::Parse(bytes, *place, rows());
                 });
    }
    return fetch.Finish();
  }

  arrow::Status ReadTerms(const TermPage& page, Lookup& lookup,
                          Few<FrequentTerm, 4>& frequent) const {
    const auto visit = [&](const TermEntry& entry) {
      lookup.found.emplace_back();
      if (entry.inline_postings.empty()) {
        frequent.push_back({&lookup, lookup.found.size() - 1, entry});
        return arrow::Status::OK();
      }
      return ParsePostings(page.bytes(), entry.inline_postings, entry.count, rows(), lookup.detail)
          .Value(&lookup.found.back());
    };
    return page.ForEach(lookup, std::ref(visit));
  }

  void WantPostings(const FrequentTerm& term, BlockFetch& fetch) const {
    Postings& postings = term.lookup->found[term.place];
    const auto& [count, unused, sections] = term.entry;
    fetch.Want(sections[0], CacheForm(kRowList, rows()), postings.rows,
               [&, this](const format::BufferPtr& bytes) {
                 format::ByteReader in(bytes->span_as<uint8_t>());
                 return RowList::Parse(bytes, in, count, rows());
               });
    if (term.lookup->detail == Detail::kRows) return;
    fetch.Want(sections[1], kFrequencyList, postings.frequencies,
               [&](const format::BufferPtr& bytes) {
                 format::ByteReader in(bytes->span_as<uint8_t>());
                 return FrequencyList::Parse(bytes, in, count);
               });
    if (term.lookup->detail == Detail::kFrequencies) return;
    fetch.Want(sections[2], CacheForm(kPositionList, sections[1].size_bytes), postings.positions,
               [&](const format::BufferPtr& bytes) {
                 format::ByteReader in(bytes->span_as<uint8_t>());
                 return PositionList::Parse(bytes, in, *postings.frequencies);
               });
  }

  arrow::Result<std::shared_ptr<const Lengths>> ParseLengths(const format::BufferPtr& bytes) const {
    format::Values values{{format::Physical::kUnsigned, root_->length_width}, rows()};
    ARROW_ASSIGN_OR_RAISE(values.data, format::Allocate(values.count * values.type.width));
    ARROW_RETURN_NOT_OK(encoding::DecodeNumbers(
        {values.type, values.count, bytes->span_as<uint8_t>()}, values.data->mutable_data()));
    return std::make_shared<Lengths>(std::move(values));
  }

  format::StoredIndex stored_;
  std::shared_ptr<const Root> root_;
};

}  // namespace

arrow::Result<std::unique_ptr<const TextIndex>> OpenIndex(format::StoredIndex stored) {
  ARROW_ASSIGN_OR_RAISE(auto root,
                        format::Cached<Root>(stored.region.KeyOf({}, CacheForm(kRoot, stored.rows)),
                                             [&] { return Root::Parse(stored); }));
  if (!root->same_tokenizer) return nullptr;
  return std::make_unique<StoredTextIndex>(std::move(stored), std::move(root));
}

}  // namespace quire::index::text
