#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <arrow/result.h>
#include <roaring/roaring.hh>

#include "reader/scan.h"
#include "writer/table/transaction.h"

namespace quire::writer {

/// Rows by their number in the file, for each segment of a list.
using RowSets = std::vector<roaring::Roaring>;

/// The live rows that pass `filter`, and that `narrow`, if given, then keeps. Runs on all cores.
arrow::Result<RowSets> FindRows(const std::shared_ptr<const reader::Snapshot>& snapshot,
                                const expr::ExprPtr& filter,
                                const std::function<arrow::Status(reader::Morsel&)>& narrow = {});

/// Writes the delete bitmaps of one transaction, and keeps its work from one attempt to the next.
class Deleter {
 public:
  using Finder =
      std::function<arrow::Result<RowSets>(const std::shared_ptr<const reader::Snapshot>&)>;

  explicit Deleter(Transaction& transaction) : transaction_(transaction) {}

  /// What `find` gives for the segments of `next`. It is shown only those that it has not seen.
  arrow::Result<RowSets> Find(const Manifest& next, const Finder& find);

  /// Deletes `rows` from `segments`, and drops the segments that have none left. Returns how many
  /// of the rows were live.
  arrow::Result<int64_t> Delete(const Manifest& base, const RowSets& rows,
                                std::vector<SegmentEntryPtr>& segments);

 private:
  arrow::Result<format::DeleteBitmap> Store(const Manifest& base, const SegmentEntry& segment,
                                            roaring::Roaring rows);

  Transaction& transaction_;
  /// By segment id, and the table that they were found in.
  std::map<uint64_t, roaring::Roaring> found_;
  Manifest searched_;
  std::mutex mutex_;
  /// By segment id.
  std::map<uint64_t, TableFile> written_;
};

}  // namespace quire::writer
