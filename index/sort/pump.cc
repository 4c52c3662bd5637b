#include "index/sort/pump.h"

#include <utility>

#include <arrow/record_batch.h>

#include "format/parallel.h"

namespace quire::index {

arrow::Status Pump(
    arrow::RecordBatchReader& from,
    const std::function<arrow::Status(const std::shared_ptr<arrow::RecordBatch>&)>& consume) {
  // A sorted run makes a batch for each thread at a time, so as many make a steady step.
  arrow::RecordBatchVector next;
  bool ended = false;
  const auto read = [&]() -> arrow::Status {
    while (!ended && std::ssize(next) < format::ThreadCount()) {
      ARROW_ASSIGN_OR_RAISE(auto batch, from.Next());
      ended = !batch;
      if (batch) next.push_back(std::move(batch));
    }
    return {};
  };
  while (!ended || !next.empty()) {
    const arrow::RecordBatchVector ready = std::exchange(next, {});
    ARROW_RETURN_NOT_OK(format::ParallelFor(2, [&](int64_t task) -> arrow::Status {
      if (task == 1) return read();
      for (const auto& batch : ready) ARROW_RETURN_NOT_OK(consume(batch));
      return {};
    }));
  }
  return {};
}

}  // namespace quire::index
