#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "index/text/query.h"
#include "index/text/run.h"
#include "index/text/texts.h"

namespace quire::index::text {

/// Neighbouring terms in order, with their encoded postings.
struct TermBatch {
  struct Term {
    std::string_view text;
    uint32_t count = 0;
    /// Its three sections, one after another in `postings`.
    size_t offset_bytes = 0;
    std::array<size_t, 3> section_bytes = {};

    size_t size_bytes() const { return section_bytes[0] + section_bytes[1] + section_bytes[2]; }
  };

  /// The result points into `postings`.
  arrow::Result<Postings> Parse(const Term& term, uint32_t group_rows, Detail detail) const {
    const auto bytes = format::AsBytes(postings).subspan(term.offset_bytes, term.size_bytes());
    return ParsePostings(nullptr, bytes, term.count, group_rows, detail);
  }

  std::vector<Term> terms;
  /// Ends with `kSlackBytes` of padding.
  std::string postings;
};

/// What BM25 needs to know of a column's rows.
struct Totals {
  /// Those that are not NULL.
  int64_t rows = 0;
  int64_t tokens = 0;
};

/// One leaf of one row group, by term. The empty term lists the NULL rows. Terms are merged a batch
/// at a time, as they are needed: where most are rare, all at once would outweigh their text many
/// times. Threads may share it.
struct Inversion {
  /// In order, and none empty.
  int64_t num_batches() const { return std::ssize(batch_starts); }
  TermBatch Merge(int64_t batch) const;
  /// The last term of the batch before, or else the empty one.
  std::string_view TermBefore(int64_t batch) const;

  /// The tokens in each row.
  std::vector<uint32_t> lengths;
  Totals totals;
  /// Owns the terms' text.
  std::vector<Run> runs;
  /// Each is a batch's first term.
  std::vector<std::string_view> batch_starts;
};

/// Turns rows into postings, on all cores. Holds 4 bytes for each token until it finishes.
class Inverter {
 public:
  /// With a `query`, terms that it cannot need may be left out.
  explicit Inverter(int64_t rows, const Query* query = nullptr);

  /// Threads may add different rows at once, in any order. Rows never added are empty.
  arrow::Status Add(int64_t first_row, const Texts& texts);
  arrow::Result<Inversion> Finish();

 private:
  TermFilter filter_;
  std::mutex mutex_;
  Inversion result_;
};

/// All terms of a string leaf of `field` in one row group.
arrow::Result<Inversion> Invert(const arrow::Field& field, const format::Leaf& leaf,
                                std::span<const format::LeafData> blocklets);

}  // namespace quire::index::text
