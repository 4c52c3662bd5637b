#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/result.h>

#include "format/leaf.h"

/// Stored values as Arrow arrays that have no children.
namespace quire::reader {

using DataPtr = std::shared_ptr<arrow::ArrayData>;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// Which of an array's elements are not null.
struct Validity {
  int64_t length = 0;
  int64_t nulls = 0;
  /// Unset if there are no nulls.
  format::BufferPtr bits;

  const uint64_t* words() const { return bits->data_as<uint64_t>(); }
};

/// The stored dictionaries last used, as Arrow arrays. Threads may share it.
class EntriesCache {
 public:
  arrow::Result<DataPtr> Get(const std::shared_ptr<const format::Values>& entries,
                             const TypePtr& type);

 private:
  struct Item {
    std::weak_ptr<const format::Values> entries;
    DataPtr array;
  };
  std::mutex mutex_;
  std::vector<Item> items_;
};

/// `values` in the elements that `validity` marks, which are as many.
arrow::Result<DataPtr> MakeValues(const TypePtr& type, const format::Values& values,
                                  const Validity& validity);

/// The same for a leaf, whether it holds values or codes.
arrow::Result<DataPtr> MakeLeafValues(const TypePtr& type, const format::LeafData& leaf,
                                      const Validity& validity, EntriesCache& cache);

/// A leaf that holds codes as an Arrow dictionary of `type`, with indices of `index_type`: either
/// int32 or, if null, whatever the codes are.
arrow::Result<DataPtr> MakeLeafCodes(const TypePtr& type, TypePtr index_type,
                                     const format::LeafData& leaf, const Validity& validity,
                                     EntriesCache& cache);

}  // namespace quire::reader
