// Callers' own Arrow streams as storage files.

#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "format/storage/storage.h"

namespace quire::storage {
namespace {

class ArrowInput final : public InputFile {
 public:
  ArrowInput(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string name,
             int64_t size_bytes)
      : file_(std::move(file)), name_(std::move(name)), size_bytes_(size_bytes) {}

  const std::string& path() const override { return name_; }
  int64_t size_bytes() const override { return size_bytes_; }

  arrow::Result<std::vector<format::BufferPtr>> Read(std::span<const Range> ranges) const override {
    std::vector<format::BufferPtr> buffers;
    for (const Range& range : ranges) {
      ARROW_RETURN_NOT_OK(CheckRange(*this, range));
      ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), ReadRange(range));
    }
    return buffers;
  }

 private:
  arrow::Result<format::BufferPtr> ReadRange(Range range) const {
    const auto [offset, size] = range;
    // Bytes in memory need no copy if the bytes after them can serve as slack.
    if (file_->supports_zero_copy() && offset + size + format::kSlackBytes <= size_bytes_) {
      ARROW_ASSIGN_OR_RAISE(auto shared, file_->ReadAt(offset, size + format::kSlackBytes));
      return arrow::SliceBufferSafe(std::move(shared), 0, size);
    }
    ARROW_ASSIGN_OR_RAISE(auto copy, format::Allocate(size));
    ARROW_ASSIGN_OR_RAISE(const int64_t count, file_->ReadAt(offset, size, copy->mutable_data()));
    if (count != size) return arrow::Status::IOError(name_, ": the stream ended early");
    return copy;
  }

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::string name_;
  int64_t size_bytes_;
};

class ArrowOutput final : public OutputFile {
 public:
  explicit ArrowOutput(std::shared_ptr<arrow::io::OutputStream> stream)
      : stream_(std::move(stream)) {}

  arrow::Status Append(format::ByteSpan bytes) override {
    if (bytes.empty()) return arrow::Status::OK();
    return stream_->Write(bytes.data(), static_cast<int64_t>(bytes.size()));
  }
  arrow::Status Publish() override { return stream_->Flush(); }

 private:
  std::shared_ptr<arrow::io::OutputStream> stream_;
};

}  // namespace

arrow::Result<std::shared_ptr<InputFile>> WrapInput(
    std::shared_ptr<arrow::io::RandomAccessFile> file, std::string name) {
  ARROW_ASSIGN_OR_RAISE(const int64_t size_bytes, file->GetSize());
  return std::make_shared<ArrowInput>(std::move(file), std::move(name), size_bytes);
}

std::unique_ptr<OutputFile> WrapOutput(std::shared_ptr<arrow::io::OutputStream> stream) {
  return std::make_unique<ArrowOutput>(std::move(stream));
}

}  // namespace quire::storage
