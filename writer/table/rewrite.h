#pragma once

#include <cstdint>
#include <vector>

#include <arrow/result.h>
#include <roaring/roaring.hh>

#include "quire/writer.h"
#include "writer/table/deletes.h"
#include "writer/table/segment_writer.h"

namespace quire::writer {

struct RewriteOptions {
  WriteOptions sizes;
  int64_t segment_rows = CompactOptions().segment_rows;
  SpareEntries spare_entries = SpareEntries::kKeep;
};

/// The live rows of some neighbouring segments, written anew. It knows where each row went, so
/// that rows deleted from the inputs meanwhile can be deleted from the outputs.
class Rewrite {
 public:
  /// `table` has the inputs, and the columns, sort and indexes to write.
  static arrow::Result<Rewrite> Run(Transaction& transaction, const Manifest& table,
                                    std::vector<SegmentEntryPtr> inputs,
                                    const RewriteOptions& options);

  /// Puts the outputs in the inputs' place in `next`, the successor of `base`. False if other
  /// writers have made that impossible. Each call has a newer base than the last.
  arrow::Result<bool> Apply(const Manifest& base, Manifest& next, Deleter& deleter);

 private:
  struct Input {
    SegmentEntryPtr entry;
    /// Those left out of the outputs.
    roaring::Roaring deleted;
    /// For each output, the rows that came from this input. They kept their order.
    RowSets places;
    bool is_wholly_deleted = false;
  };

  explicit Rewrite(Transaction& transaction)
      : transaction_(&transaction), store_(transaction.store()) {}

  arrow::Result<bool> InputsAreSorted() const;
  BatchSource ReadInputs() const;
  /// Takes the column that `ReadInputs` added off the batch, and notes what it says.
  arrow::Result<BatchPtr> NotePlaces(const arrow::RecordBatch& batch, int64_t segment_rows);
  arrow::Result<bool> WasWhollyDeleted(const Input& input, int64_t missing_version) const;
  void AddPlaces(const Input& input, const roaring::Roaring& rows, RowSets& places) const;

  Transaction* transaction_;
  StorePtr store_;
  Manifest table_;
  std::vector<Input> inputs_;
  std::vector<NewSegment> outputs_;
  int64_t rows_written_ = 0;
  bool knows_places_ = true;
};

}  // namespace quire::writer
