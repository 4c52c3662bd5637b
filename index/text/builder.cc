#include <algorithm>

#include "encoding/byte_order.h"
#include "encoding/numbers.h"
#include "format/parallel.h"
#include "index/text/dictionary.h"
#include "index/text/tokenizer.h"

namespace quire::index::text {
namespace {

/// Pages grow with the dictionary, so that the root stays small and one read finds any term.
constexpr size_t kMinPageBytes = 4096;
constexpr size_t kTargetPages = 512;
constexpr size_t kMaxInlineBytes = 512;

bool IsInline(const TermBatch::Term& term) {
  return term.count <= kBlockRows && term.size_bytes() <= kMaxInlineBytes;
}

void PutString(std::string& out, std::string_view text) {
  format::PutVarint(out, text.size());
  out.append(text);
}

/// Judges by a few batches, which it leaves in their places in `batches`.
arrow::Result<size_t> PageBytes(const Inversion& inversion, std::vector<TermBatch>& batches) {
  constexpr int64_t kMaxSamples = 8;
  const int64_t count = inversion.num_batches();
  const int64_t samples = std::min(count, kMaxSamples);
  ARROW_RETURN_NOT_OK(format::ParallelFor(samples, [&](int64_t i) {
    const int64_t batch = (2 * i + 1) * count / (2 * samples);
    batches[batch] = inversion.Merge(batch);
    return arrow::Status::OK();
  }));
  size_t total = 0;
  for (const TermBatch& batch : batches) {
    for (const TermBatch::Term& term : batch.terms) {
      total += term.text.size() + 4 + (IsInline(term) ? term.size_bytes() : 0);
    }
  }
  return std::max(kMinPageBytes, total * count / std::max<int64_t>(samples, 1) / kTargetPages);
}

/// Writes one batch as a stretch of the region and of the root.
class PageWriter {
 public:
  void Write(const TermBatch& batch, std::string_view previous, size_t page_bytes) {
    for (const TermBatch::Term& term : batch.terms) {
      const size_t shared = encoding::SharedPrefixBytes(previous, term.text);
      if (page_terms_ == 0) PutString(built_.root, term.text.substr(0, shared + 1));
      Add(term, page_terms_++ % kRestartTerms == 0 ? 0 : shared, batch.postings);
      if (page_.size() >= page_bytes || &term == &batch.terms.back()) FlushPage();
      previous = term.text;
    }
  }

  format::BuiltIndex& built() { return built_; }

 private:
  void Add(const TermBatch::Term& term, size_t shared, std::string_view postings) {
    const size_t suffix = term.text.size() - shared;
    format::Put<uint8_t>(page_, std::min(shared, kLongSize) << 4 | std::min(suffix, kLongSize));
    for (const size_t size : {shared, suffix}) {
      if (size >= kLongSize) format::PutVarint(page_, size);
    }
    page_.append(term.text.substr(shared));
    format::PutVarint(page_, term.count);
    postings = postings.substr(term.offset_bytes, term.size_bytes());
    PutString(page_, IsInline(term) ? postings : "");
    if (IsInline(term)) return;
    format::PutVarint(page_, built_.region.size_bytes() - postings_offset_bytes_);
    for (const size_t size : term.section_bytes) {
      format::PutVarint(page_, AddBlock(postings.substr(0, size)));
      postings.remove_prefix(size);
    }
  }

  void FlushPage() {
    format::PutVarint(built_.root, built_.region.size_bytes() - postings_offset_bytes_);
    format::PutVarint(built_.root, AddBlock(page_));
    postings_offset_bytes_ = built_.region.size_bytes();
    page_.clear();
    page_terms_ = 0;
  }

  int64_t AddBlock(std::string_view bytes) {
    return built_.region.Add(format::AsBytes(bytes)).size_bytes;
  }

  format::BuiltIndex built_;
  std::string page_;
  size_t page_terms_ = 0;
  int64_t postings_offset_bytes_ = 0;
};

bool IsAscii(const format::LeafData& blocklet) {
  const format::ValuesView strings = blocklet.values.view();
  if (strings.count == 0) return true;
  uint8_t bits = 0;
  for (const uint8_t byte :
       format::ByteSpan(strings.data + strings.offsets[0], strings.size_bytes()))
    bits |= byte;
  return bits < 0x80;
}

/// Starts the region and the root.
arrow::Status WriteHeader(const Inversion& inversion, std::span<const format::LeafData> blocklets,
                          format::BuiltIndex& built) {
  ARROW_ASSIGN_OR_RAISE(const auto lengths, Lengths::Make(inversion.lengths));
  std::string encoded;
  encoding::EncodeNumbers(lengths->values().view(), encoded);
  format::Put(built.root, kTokenizerVersion);
  // Every version of Unicode splits ASCII alike, so its index outlives an upgrade of the tables.
  PutString(built.root, std::ranges::all_of(blocklets, IsAscii) ? "" : UnicodeVersion());
  format::PutVarint(built.root, inversion.totals.rows);
  format::PutVarint(built.root, inversion.totals.tokens);
  format::Put<uint8_t>(built.root, lengths->values().type.width);
  format::PutVarint(built.root, built.region.Add(format::AsBytes(encoded)).size_bytes);
  return arrow::Status::OK();
}

arrow::Result<format::BuiltIndex> StoreIndex(const Inversion& inversion,
                                             std::span<const format::LeafData> blocklets) {
  std::vector<TermBatch> batches(inversion.num_batches());
  ARROW_ASSIGN_OR_RAISE(const size_t page_bytes, PageBytes(inversion, batches));
  format::BuiltIndex built;
  std::vector<PageWriter> writers(batches.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(batches) + 1, [&](int64_t task) {
    if (task == 0) return WriteHeader(inversion, blocklets, built);
    const int64_t i = task - 1;
    const TermBatch batch = batches[i].terms.empty() ? inversion.Merge(i) : std::move(batches[i]);
    writers[i].Write(batch, inversion.TermBefore(i), page_bytes);
    return arrow::Status::OK();
  }));
  for (PageWriter& writer : writers) {
    built.root.append(writer.built().root);
    built.region.Splice(std::move(writer.built().region));
  }
  return built;
}

}  // namespace

arrow::Result<format::BuiltIndex> BuildIndex(const arrow::Field& field, const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets) {
  ARROW_ASSIGN_OR_RAISE(const Inversion inversion, Invert(field, leaf, blocklets));
  return StoreIndex(inversion, blocklets);
}

}  // namespace quire::index::text
