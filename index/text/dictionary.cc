#include "index/text/dictionary.h"

#include <algorithm>

#include "format/flat.h"
#include "index/text/tokenizer.h"

namespace quire::index::text {
namespace {

std::string_view ReadString(format::ByteReader& in) {
  return format::AsText(in.Bytes(in.Varint()));
}

/// A term, as what it adds to the start of the one before.
struct Spelling {
  uint64_t shared = 0;
  std::string_view suffix;
};

[[gnu::always_inline]] inline Spelling ReadSpelling(format::ByteReader& in) {
  const size_t sizes = in.Get<uint8_t>();
  const uint64_t shared = sizes >> 4 == kLongSize ? in.Varint() : sizes >> 4;
  const uint64_t suffix = (sizes & 15) == kLongSize ? in.Varint() : sizes & 15;
  return {shared, format::AsText(in.Bytes(suffix))};
}

/// Passes over what `TermPage::ReadEntry` has checked.
[[gnu::always_inline]] inline void SkipEntry(format::ByteReader& in) {
  in.Varint();
  if (!in.Bytes(in.Varint()).empty()) return;
  for (int i = 0; i < 4; ++i) in.Varint();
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

/// How many of `items`, which ascend, are not above `wanted`. A branch would be mispredicted at
/// every other step.
template <typename T>
size_t CountUpTo(const std::vector<T>& items, const TermKey& wanted, TermKey T::* key) {
  if (items.empty()) return 0;
  const auto reaches = [&](const T& item) {
    const TermKey& own = item.*key;
    if (own.head == wanted.head) [[unlikely]] {
      return own.text <= wanted.text;
    }
    return own.head < wanted.head;
  };
  size_t low = 0;
  for (size_t size = items.size(); size > 1; size -= size / 2) {
    low += size / 2 & -static_cast<size_t>(reaches(items[low + size / 2]));
  }
  return low + (reaches(items[low]) ? 1 : 0);
}

}  // namespace

TermKey::TermKey(std::string_view term) : text(term) {
  for (size_t i = 0; i < std::min(term.size(), sizeof(head)); ++i) {
    head |= uint64_t{static_cast<uint8_t>(term[i])} << (56 - 8 * i);
  }
}

arrow::Result<std::shared_ptr<const Root>> Root::Parse(const format::StoredIndex& stored) {
  auto root = std::make_shared<Root>();
  format::ByteReader in(stored.root);
  if (in.Get<uint8_t>() == kTokenizerVersion) {
    const std::string_view unicode = ReadString(in);
    root->same_tokenizer = unicode.empty() || unicode == UnicodeVersion();
  }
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
    Page page{TermKey(ReadString(in)), offset};
    format::Extent postings;
    ok = ReadExtent(in, offset, end, postings) && ReadExtent(in, offset, end, page.extent) &&
         (root->pages.empty() || root->pages.back().key < page.key);
    root->pages.push_back(page);
  }
  if (!ok || !in.ok() || offset != end) return format::Damaged("its root does not describe it");
  return root;
}

std::span<const Root::Page> Root::PagesFor(const Lookup& lookup) const {
  auto end = pages.begin() + CountUpTo(pages, TermKey(lookup.text), &Page::key);
  const auto begin = end == pages.begin() ? end : end - 1;
  while (end != pages.end() && lookup.is_prefix && lookup.Covers(end->key.text)) ++end;
  return {begin, end};
}

bool TermPage::ReadEntry(format::ByteReader& in, TermEntry& entry) const {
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
  size_t term_bytes = 0;
  TermEntry entry;
  while (!in.rest().empty()) {
    const format::ByteSpan entries = in.rest();
    const auto [shared, suffix] = ReadSpelling(in);
    const bool restarts = page->num_terms_++ % kRestartTerms == 0;
    if (restarts) page->restarts_.push_back({TermKey(suffix), entries});
    if (shared > (restarts ? 0 : term_bytes) || !page->ReadEntry(in, entry)) {
      return format::Damaged("a page of terms is malformed");
    }
    term_bytes = shared + suffix.size();
  }
  if (page->restarts_.empty() || !std::ranges::is_sorted(page->restarts_, {}, &Restart::term)) {
    return format::Damaged("a page of terms is empty or out of order");
  }
  return page;
}

arrow::Status TermPage::ForEach(const Lookup& lookup,
                                const std::function<arrow::Status(const TermEntry&)>& visit) const {
  const std::string_view wanted = lookup.text;
  const auto after = restarts_.begin() + CountUpTo(restarts_, TermKey(wanted), &Restart::term);
  format::ByteReader in((after == restarts_.begin() ? after : after - 1)->entries);
  // No term is spelt out: it is enough to know how far it agrees with the wanted one.
  size_t agreed = 0;
  bool covered = false;
  TermEntry entry;
  while (!in.rest().empty()) {
    const auto [shared, suffix] = ReadSpelling(in);
    format::ByteReader own = in;
    SkipEntry(in);
    if (shared <= agreed) {
      const std::string_view rest = wanted.substr(shared);
      const auto theirs = std::ranges::mismatch(rest, suffix).in2;
      agreed = shared + (theirs - suffix.begin());
      covered = agreed == wanted.size() && (lookup.is_prefix || theirs == suffix.end());
      const bool beyond = theirs != suffix.end() &&
                          (agreed == wanted.size() ||
                           static_cast<uint8_t>(*theirs) > static_cast<uint8_t>(wanted[agreed]));
      if (beyond && !covered) break;
    }
    if (!covered) continue;
    ReadEntry(own, entry);
    ARROW_RETURN_NOT_OK(visit(entry));
    if (!lookup.is_prefix) break;
  }
  return arrow::Status::OK();
}

}  // namespace quire::index::text
