#include "index/text/dictionary.h"

#include <algorithm>

#include "index/text/tokenizer.h"

namespace quire::index::text {
namespace {

std::string_view ReadString(format::ByteReader& in) {
  return format::AsText(in.Bytes(in.Varint()));
}

/// Reads the size of what starts at `offset_bytes`, which it moves on, up to `end_bytes`.
bool ReadExtent(format::ByteReader& in, int64_t& offset_bytes, int64_t end_bytes,
                format::Extent& extent) {
  const uint64_t size = in.Varint();
  if (size > static_cast<uint64_t>(end_bytes - offset_bytes)) return false;
  extent = {offset_bytes, static_cast<int64_t>(size)};
  offset_bytes += extent.size_bytes;
  return true;
}

}  // namespace

arrow::Result<std::shared_ptr<const Root>> Root::Parse(const format::StoredIndex& stored) {
  auto root = std::make_shared<Root>();
  format::ByteReader in(stored.root);
  root->same_tokenizer =
      in.Get<uint8_t>() == kTokenizerVersion && ReadString(in) == UnicodeVersion();
  if (in.ok() && !root->same_tokenizer) return root;

  const uint64_t rows = in.Varint();
  const uint64_t tokens = in.Varint();
  root->totals = {static_cast<int64_t>(rows), static_cast<int64_t>(tokens)};
  const int width = root->length_width = in.Get<uint8_t>();
  const int64_t end = stored.region.size_bytes();
  int64_t offset = 0;
  bool ok = rows <= static_cast<uint64_t>(stored.rows) && tokens <= kMaxTokens &&
            (width == 1 || width == 2 || width == 4) && ReadExtent(in, offset, end, root->lengths);
  while (ok && !in.rest().empty()) {
    Page page{ReadString(in), offset};
    format::Extent postings;
    ok = ReadExtent(in, offset, end, postings) && ReadExtent(in, offset, end, page.extent) &&
         (root->pages.empty() || root->pages.back().key < page.key);
    root->pages.push_back(page);
  }
  if (!ok || !in.ok() || offset != end) return Damaged("its root does not describe it");
  return root;
}

std::span<const Root::Page> Root::PagesFor(const Lookup& lookup) const {
  auto end = std::ranges::upper_bound(pages, lookup.text, {}, &Page::key);
  const auto begin = end == pages.begin() ? end : end - 1;
  while (end != pages.end() && lookup.Covers(end->key)) ++end;
  return {begin, end};
}

bool TermPage::ReadEntry(format::ByteReader& in, std::string& term, TermEntry& entry) const {
  const uint64_t shared = in.Varint();
  if (shared > term.size()) return false;
  term.resize(shared);
  term.append(ReadString(in));
  const uint64_t count = in.Varint();
  entry.count = count;
  entry.inline_postings = in.Bytes(in.Varint());
  if (entry.inline_postings.empty()) {
    int64_t offset = place_.postings_offset_bytes;
    format::Extent earlier_terms;
    if (!ReadExtent(in, offset, place_.extent.offset_bytes, earlier_terms)) return false;
    for (format::Extent& section : entry.sections) {
      if (!ReadExtent(in, offset, place_.extent.offset_bytes, section)) return false;
    }
  }
  return in.ok() && count > 0 && count <= group_rows_;
}

arrow::Result<std::shared_ptr<const TermPage>> TermPage::Parse(format::BufferPtr bytes,
                                                               const Root::Page& place,
                                                               uint32_t group_rows) {
  auto page = std::make_shared<TermPage>();
  format::ByteReader in({bytes->data(), static_cast<size_t>(bytes->size())});
  page->bytes_ = std::move(bytes);
  page->place_ = place;
  page->group_rows_ = group_rows;
  std::string term;
  TermEntry entry;
  while (!in.rest().empty()) {
    if (page->num_terms_++ % kRestartTerms == 0) {
      format::ByteReader ahead = in;
      ahead.Varint();
      page->restarts_.push_back({ReadString(ahead), in.rest()});
      term.clear();
    }
    if (!page->ReadEntry(in, term, entry)) return Damaged("a page of terms is malformed");
  }
  if (page->restarts_.empty() || !std::ranges::is_sorted(page->restarts_, {}, &Restart::term)) {
    return Damaged("a page of terms is empty or out of order");
  }
  return page;
}

arrow::Status TermPage::ForEach(
    const Lookup& lookup,
    const std::function<arrow::Status(std::string_view, const TermEntry&)>& visit) const {
  const auto after = std::ranges::upper_bound(restarts_, lookup.text, {}, &Restart::term);
  format::ByteReader in((after == restarts_.begin() ? after : after - 1)->entries);
  std::string term;
  TermEntry entry;
  while (!in.rest().empty() && ReadEntry(in, term, entry)) {
    if (term < lookup.text) continue;
    if (!lookup.Covers(term)) break;
    ARROW_RETURN_NOT_OK(visit(term, entry));
    if (!lookup.is_prefix) break;
  }
  return arrow::Status::OK();
}

}  // namespace quire::index::text
