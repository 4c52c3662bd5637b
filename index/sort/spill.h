#pragma once

#include <memory>
#include <string>

#include <arrow/io/type_fwd.h>
#include <arrow/result.h>

#include "index/sort/run.h"

namespace quire::index {

/// Runs on disk, as Arrow IPC streams in one file. The file has no name, so its space comes back
/// when the last of them is dropped, or however the process ends.
class SpillFile {
 public:
  static arrow::Result<SpillFile> Create(std::string directory);

  /// Writes out all of `run`, and returns a run that reads it back. That holds no memory until it
  /// is read.
  arrow::Result<RunPtr> Add(arrow::RecordBatchReader& run);

 private:
  SpillFile() = default;

  std::string directory_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  std::shared_ptr<arrow::io::RandomAccessFile> input_;
};

}  // namespace quire::index
