#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "format/memory.h"
#include "index/sort/spill.h"

namespace quire::cluster {

using format::BufferPtr;

/// A copy that is followed by `format::kSlackBytes`.
arrow::Result<BufferPtr> ToBuffer(std::string_view bytes);

/// Bytes that a task made, in memory or on disk. Copies share them.
class Blob {
 public:
  explicit Blob(BufferPtr bytes);
  Blob(std::shared_ptr<arrow::io::RandomAccessFile> file, int64_t offset, int64_t size_bytes)
      : file_(std::move(file)), offset_(offset), size_bytes_(size_bytes) {}

  int64_t size_bytes() const { return size_bytes_; }
  arrow::Result<BufferPtr> Load() const;

  /// Travels with it, for the receiver to order blobs by.
  int64_t label = 0;

 private:
  BufferPtr bytes_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t offset_ = 0;
  int64_t size_bytes_ = 0;
};

/// What one task gives to one other.
using Parcel = std::vector<Blob>;

/// Holds what a rank sends and receives in one statement: the first bytes in memory, and the rest
/// in a file without a name. Threads may share it, and its blobs may outlive it.
class Store {
 public:
  explicit Store(int64_t memory_bytes) : room_bytes_(memory_bytes) {}

  arrow::Result<Blob> Keep(BufferPtr bytes);

 private:
  std::mutex mutex_;
  int64_t room_bytes_;
  std::optional<index::SpillFile> file_;
};

}  // namespace quire::cluster
