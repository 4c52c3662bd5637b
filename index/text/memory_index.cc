#include <algorithm>

#include "format/parallel.h"
#include "index/text/text_index.h"

namespace quire::index::text {
namespace {

class MemoryIndex final : public TextIndex {
 public:
  MemoryIndex(Inversion inversion, std::vector<TermBatch> batches,
              std::shared_ptr<const Lengths> lengths)
      : totals_(inversion.totals),
        runs_(std::move(inversion.runs)),
        batches_(std::move(batches)),
        lengths_(std::move(lengths)) {
    for (Run& run : runs_) run.occurrences = nullptr;
  }

  uint32_t rows() const override { return lengths_->values().count; }
  Totals totals() const override { return totals_; }

  arrow::Status Find(std::span<Lookup> lookups,
                     std::shared_ptr<const Lengths>* lengths) const override {
    if (lengths != nullptr) *lengths = lengths_;
    for (Lookup& lookup : lookups) {
      for (const TermBatch& batch : batches_) {
        auto term = std::ranges::lower_bound(batch.terms, lookup.text, {}, &TermBatch::Term::text);
        for (; term != batch.terms.end() && lookup.Covers(term->text); ++term) {
          ARROW_ASSIGN_OR_RAISE(Postings postings, batch.Parse(*term, rows(), lookup.detail));
          lookup.found.push_back(std::move(postings));
        }
      }
    }
    return arrow::Status::OK();
  }

  arrow::Result<uint32_t> CountRows(std::string_view term) const override {
    Lookup lookup{term};
    ARROW_RETURN_NOT_OK(Find({&lookup, 1}, nullptr));
    return lookup.found.empty() ? 0 : lookup.found[0].rows->count();
  }

 private:
  Totals totals_;
  /// Owns the text of the terms.
  std::vector<Run> runs_;
  std::vector<TermBatch> batches_;
  std::shared_ptr<const Lengths> lengths_;
};

}  // namespace

arrow::Result<std::shared_ptr<const Lengths>> Lengths::Make(std::span<const uint32_t> lengths) {
  format::Values values{format::CodeType(int64_t{1} << PackedWidth(lengths)), std::ssize(lengths)};
  ARROW_ASSIGN_OR_RAISE(values.data, format::Allocate(values.count * values.type.width));
  // Each store's upper bytes are zero, and the next overwrites them.
  uint8_t* out = values.data->mutable_data();
  for (const uint32_t length : lengths) {
    std::memcpy(out, &length, sizeof(length));
    out += values.type.width;
  }
  return std::make_shared<Lengths>(std::move(values));
}

arrow::Result<std::unique_ptr<const TextIndex>> IndexInMemory(Inverter& inverter) {
  ARROW_ASSIGN_OR_RAISE(Inversion inversion, inverter.Finish());
  ARROW_ASSIGN_OR_RAISE(auto lengths, Lengths::Make(inversion.lengths));
  std::vector<TermBatch> batches(inversion.num_batches());
  ARROW_RETURN_NOT_OK(format::ParallelFor(inversion.num_batches(), [&](int64_t i) {
    batches[i] = inversion.Merge(i);
    return arrow::Status::OK();
  }));
  return std::make_unique<MemoryIndex>(std::move(inversion), std::move(batches),
                                       std::move(lengths));
}

}  // namespace quire::index::text
