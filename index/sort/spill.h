#pragma once

#include <memory>
#include <string>

#include <arrow/io/type_fwd.h>
#include <arrow/ipc/type_fwd.h>
#include <arrow/result.h>

#include "index/sort/run.h"

namespace quire::index {

/// For Arrow IPC streams of any type that a file can hold.
arrow::ipc::IpcWriteOptions SpillWriteOptions();
arrow::ipc::IpcReadOptions SpillReadOptions();

/// Runs on disk, as Arrow IPC streams in one file. The file has no name, so its space comes back
/// when the last of them is dropped, or however the process ends.
class SpillFile {
 public:
  static arrow::Result<SpillFile> Create(std::string directory);

  /// Writes out all of `run`, and returns a run that reads it back. That holds no memory until it
  /// is read.
  arrow::Result<RunPtr> Add(arrow::RecordBatchReader& run);

  /// Writes plain bytes, and returns their offset in `input()`.
  arrow::Result<int64_t> AddBytes(const format::BufferPtr& bytes);
  const std::shared_ptr<arrow::io::RandomAccessFile>& input() const { return input_; }

 private:
  SpillFile() = default;

  std::string directory_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  std::shared_ptr<arrow::io::RandomAccessFile> input_;
};

}  // namespace quire::index
