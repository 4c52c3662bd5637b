#include "reader/sharing.h"

#include <chrono>

#include "format/parallel.h"

namespace quire::reader {
namespace {

constexpr std::chrono::microseconds kWorthSharing(150);

}  // namespace

arrow::Status ShareParts(int64_t count, const std::function<arrow::Status(int64_t)>& part,
                         int workers) {
  using Clock = std::chrono::steady_clock;
  if (count == 1) return part(0);
  if (workers > 1 && workers > format::ThreadCount()) {
    return format::ParallelFor(count, workers, [&](int64_t i, int) { return part(i); });
  }
  const Clock::time_point start = Clock::now();
  for (int64_t done = 0; done < count;) {
    ARROW_RETURN_NOT_OK(part(done++));
    // A last part cannot be shared.
    if (count - done < 2 || (Clock::now() - start) / done * (count - done) < kWorthSharing)
      continue;
    return format::ParallelIfIdle(count - done, [&](int64_t i) { return part(done + i); });
  }
  return arrow::Status::OK();
}

}  // namespace quire::reader
