#pragma once

#include <atomic>
#include <memory>

#include <arrow/io/memory.h>

#include "format/storage/storage.h"
#include "tests/support/check.h"

namespace quire::testing {

/// One call is one round trip, so with one column the calls are the dependent reads.
class CountingFile : public storage::InputFile {
 public:
  explicit CountingFile(const std::shared_ptr<arrow::Buffer>& bytes)
      : file_(Ok(storage::WrapInput(std::make_shared<arrow::io::BufferReader>(bytes), "counted"))) {
  }

  const std::string& path() const override { return file_->path(); }
  int64_t size_bytes() const override { return file_->size_bytes(); }
  arrow::Result<std::vector<format::BufferPtr>> Read(
      std::span<const storage::Range> ranges) const override {
    ++calls;
    for (const storage::Range range : ranges) bytes += range.size_bytes;
    return file_->Read(ranges);
  }

  mutable std::atomic<int64_t> calls = 0;
  mutable std::atomic<int64_t> bytes = 0;

 private:
  std::shared_ptr<InputFile> file_;
};

}  // namespace quire::testing
