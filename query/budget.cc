#include "query/budget.h"

namespace quire::query {

arrow::Status Reservation::Grow(int64_t more_bytes) {
  if (more_bytes == 0) return arrow::Status::OK();
  size_bytes_ += more_bytes;
  const int64_t used_bytes = budget_.used_bytes_ += more_bytes;
  if (used_bytes <= budget_.limit_bytes_) return arrow::Status::OK();
  return arrow::Status::OutOfMemory("the query passed its memory limit of ", budget_.limit_bytes_,
                                    " bytes while ", purpose_,
                                    "; filter more rows out, or raise the limit");
}

}  // namespace quire::query
