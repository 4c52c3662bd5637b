#pragma once

#include <memory>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "writer/table/batches.h"
#include "writer/table/deletes.h"

/// Replacing rows by key.
namespace quire::writer {

/// Refuses a column whose values cannot identify rows exactly.
arrow::Status CheckKeyType(const arrow::Field& field);
/// Refuses a NULL in one of the `key` columns.
arrow::Status CheckKeyValues(const arrow::RecordBatch& batch, const std::vector<int>& key);

/// Takes about `limit_bytes` from `rows`, and keeps only the last row with each key. Empty at the
/// end.
arrow::Result<std::vector<BatchPtr>> TakeDistinct(const BatchSource& rows,
                                                  const std::vector<int>& key, int64_t limit_bytes);

/// The keys of some new segments, in memory.
class NewKeys {
 public:
  static arrow::Result<std::unique_ptr<NewKeys>> Read(
      const std::shared_ptr<const reader::Snapshot>& segments, std::vector<int> key);
  virtual ~NewKeys() = default;

  /// The rows of those segments whose key comes again later.
  virtual const RowSets& repeated() const = 0;
  /// The rows of other segments, under the same columns, that have one of the keys.
  virtual arrow::Result<RowSets> Find(const std::shared_ptr<const reader::Snapshot>& others) = 0;
};

}  // namespace quire::writer
