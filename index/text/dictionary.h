#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "format/block.h"
#include "index/text/text_index.h"

/// The sorted terms of a stored index, and the root that leads to them.
///
///     region  lengths | (postings of the page's frequent terms | page)...
///     root    versions | totals | size of lengths | (first key, size of postings, size of page)...
///     page    (shared bytes, suffix, rows, postings or where they are)...
namespace quire::index::text {

/// Every 16th term of a page is spelt out, for binary search.
inline constexpr size_t kRestartTerms = 16;
/// A term's shared and further bytes are counted in 4 bits each. This count means that a varint
/// follows.
inline constexpr size_t kLongSize = 15;

struct TermEntry {
  uint32_t count = 0;
  /// A rare term's three sections. If empty, each is a block of its own.
  format::ByteSpan inline_postings;
  std::array<format::Extent, 3> sections;
};

/// Sorts as its text does, mostly without touching it.
struct TermKey {
  TermKey() = default;
  explicit TermKey(std::string_view term);
  auto operator<=>(const TermKey&) const = default;

  uint64_t head = 0;
  std::string_view text;
};

struct Root {
  struct Page {
    /// No term of this page is below it, and every term of earlier pages is.
    TermKey key;
    int64_t postings_offset_bytes = 0;
    format::Extent extent;
  };

  /// The result points into `stored.root`. If `same_tokenizer` is false, nothing else is set.
  static arrow::Result<std::shared_ptr<const Root>> Parse(const format::StoredIndex& stored);

  /// The pages that can hold terms of `lookup`.
  std::span<const Page> PagesFor(const Lookup& lookup) const;
  int64_t size_bytes() const { return static_cast<int64_t>(pages.size() * sizeof(Page)); }

  bool same_tokenizer = false;
  Totals totals;
  int length_width = 0;
  format::Extent lengths;
  std::vector<Page> pages;
};

/// Immutable: threads may share it.
class TermPage {
 public:
  static arrow::Result<std::shared_ptr<const TermPage>> Parse(format::BufferPtr bytes,
                                                              const Root::Page& place,
                                                              uint32_t group_rows);

  /// Calls `visit` for each term of `lookup`, in order, until one fails.
  arrow::Status ForEach(const Lookup& lookup,
                        const std::function<arrow::Status(const TermEntry&)>& visit) const;

  int64_t num_terms() const { return num_terms_; }
  const format::BufferPtr& bytes() const { return bytes_; }
  int64_t size_bytes() const {
    return bytes_->size() + static_cast<int64_t>(restarts_.size() * sizeof(Restart));
  }

 private:
  struct Restart {
    TermKey term;
    format::ByteSpan entries;
  };

  /// Reads what follows a term's spelling.
  bool ReadEntry(format::ByteReader& in, TermEntry& entry) const;

  format::BufferPtr bytes_;
  Root::Page place_;
  uint32_t group_rows_ = 0;
  size_t num_terms_ = 0;
  std::vector<Restart> restarts_;
};

}  // namespace quire::index::text
