#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include <arrow/type_fwd.h>

#include "reader/expression/expression.h"

namespace quire::expr {

/// What a call gave for the entries of the dictionaries that it met last. Threads may share it.
class EntryCache {
 public:
  struct Slot {
    /// Held while the rest is read or filled, so that only one thread computes.
    std::mutex mutex;
    /// Rows computed one by one while they were too few to be worth the whole dictionary.
    int64_t rows_seen = 0;
    /// Whether some entry gives an error, which only a row that uses it may raise.
    bool failed = false;
    /// One for each entry and, unless NULL gives NULL, one more for that.
    ArrayPtr results;
  };

  /// The slot for these entries, known by their buffers, and this call, known by its arguments:
  /// copies of a call with other arguments share its kernel.
  std::shared_ptr<Slot> Find(const Expr& call, const std::shared_ptr<arrow::ArrayData>& entries);

 private:
  struct Item {
    // Both are kept alive so that their addresses are not used again.
    std::vector<ExprPtr> args;
    std::shared_ptr<arrow::ArrayData> entries;
    std::shared_ptr<Slot> slot;
  };

  std::mutex mutex_;
  /// The most recently used is last.
  std::vector<Item> items_;
};

}  // namespace quire::expr
