#pragma once

#include <functional>

#include <arrow/status.h>

namespace quire {

/// Lets a caller stop long work, as Ctrl-C does in Python. While a scope lives, work that its
/// thread started calls `check` on that thread between tasks, and ends with the first error that
/// it returns. A write that ends so leaves nothing behind.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<arrow::Status()> check);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

  /// What the check of this thread's innermost scope returns; OK without one.
  static arrow::Status Poll();

 private:
  std::function<arrow::Status()> check_;
  const InterruptScope* outer_;
};

}  // namespace quire
