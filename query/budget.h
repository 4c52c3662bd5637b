#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include <arrow/status.h>

namespace quire::query {

/// The memory that the steps of one query may hold together. Threads may share it.
class Budget {
 public:
  explicit Budget(int64_t limit_bytes) : limit_bytes_(limit_bytes) {}

  int64_t limit_bytes() const { return limit_bytes_; }

 private:
  friend class Reservation;

  const int64_t limit_bytes_;
  std::atomic<int64_t> used_bytes_ = 0;
};

/// What one structure holds of a budget, given back on destruction.
class Reservation {
 public:
  /// `purpose` is a literal that names the work in an error, such as `grouping`.
  Reservation(Budget& budget, std::string_view purpose) : budget_(budget), purpose_(purpose) {}
  ~Reservation() { budget_.used_bytes_ -= size_bytes_; }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  /// Returns OutOfMemory if the query is then over its limit. Threads may share `Grow`.
  arrow::Status Grow(int64_t more_bytes);
  arrow::Status Resize(int64_t size_bytes) { return Grow(size_bytes - size_bytes_); }

 private:
  Budget& budget_;
  std::string_view purpose_;
  std::atomic<int64_t> size_bytes_ = 0;
};

}  // namespace quire::query
