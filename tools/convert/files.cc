#include "tools/convert/files.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include <arrow/buffer.h>
#include <arrow/io/buffered.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>
#include <arrow/util/io_util.h>

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

constexpr int64_t kReadBytes = int64_t{1} << 20;

std::atomic<bool> reader_has_gone = false;

class StoredFile final : public arrow::io::RandomAccessFile {
 public:
  explicit StoredFile(std::shared_ptr<storage::InputFile> file) : file_(std::move(file)) {}

  using RandomAccessFile::ReadAt;
  Result<format::BufferPtr> ReadAt(int64_t position, int64_t size_bytes) override {
    if (position < 0 || size_bytes < 0 || position > file_->size_bytes()) {
      return Status::Invalid("the file is damaged or cut short");
    }
    const storage::Range range{position, std::min(size_bytes, file_->size_bytes() - position)};
    if (range.size_bytes == 0) return format::Allocate(0);
    ARROW_ASSIGN_OR_RAISE(auto buffers, file_->Read({&range, 1}));
    return std::move(buffers[0]);
  }
  Result<int64_t> ReadAt(int64_t position, int64_t size_bytes, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const auto buffer, ReadAt(position, size_bytes));
    if (buffer->size() > 0) std::memcpy(out, buffer->data(), buffer->size());
    return buffer->size();
  }
  Result<format::BufferPtr> Read(int64_t size_bytes) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, size_bytes));
    position_ += buffer->size();
    return buffer;
  }
  Result<int64_t> Read(int64_t size_bytes, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t read_bytes, ReadAt(position_, size_bytes, out));
    position_ += read_bytes;
    return read_bytes;
  }
  Status Seek(int64_t position) override {
    position_ = position;
    return Status::OK();
  }
  Result<int64_t> Tell() const override { return position_; }
  Result<int64_t> GetSize() override { return file_->size_bytes(); }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::shared_ptr<storage::InputFile> file_;
  int64_t position_ = 0;
};

arrow::Compression::type CompressionOfBytes(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) return arrow::Compression::GZIP;
  if (start.starts_with("\x28\xb5\x2f\xfd")) return arrow::Compression::ZSTD;
  if (start.starts_with("\x04\x22\x4d\x18")) return arrow::Compression::LZ4_FRAME;
  if (start.starts_with("BZh") && start.ends_with("1AY&SY")) return arrow::Compression::BZ2;
  return arrow::Compression::UNCOMPRESSED;
}

Status WriteAll(int descriptor, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd wanted{descriptor, POLLOUT, 0};
      poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      if (errno == EPIPE) reader_has_gone = true;
      return Status::IOError("cannot write to ", what, ": ", std::strerror(errno));
    }
  }
  return Status::OK();
}

}  // namespace

FilePtr AsArrowFile(std::shared_ptr<storage::InputFile> file) {
  return std::make_shared<StoredFile>(std::move(file));
}

Result<std::shared_ptr<storage::InputFile>> Spool(const std::string& path) {
  const arrow::internal::FileDescriptor pipe(path == "-" ? dup(STDIN_FILENO)
                                                         : open(path.c_str(), O_RDONLY));
  if (pipe.closed()) return Status::IOError("cannot open it: ", std::strerror(errno));
  const std::string directory = std::filesystem::temp_directory_path();
  std::string name = directory + "/quire-XXXXXX";
  arrow::internal::FileDescriptor copy(mkstemp(name.data()));
  if (copy.closed()) {
    return Status::IOError("cannot create a file in ", directory, ": ", std::strerror(errno));
  }
  unlink(name.c_str());
  std::string chunk(kReadBytes, '\0');
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const int64_t size_bytes,
                          arrow::internal::FileRead(
                              pipe.fd(), reinterpret_cast<uint8_t*>(chunk.data()), chunk.size()));
    if (size_bytes == 0) break;
    ARROW_RETURN_NOT_OK(WriteAll(copy.fd(), std::string_view(chunk).substr(0, size_bytes),
                                 "a temporary copy in " + directory + " (set TMPDIR)"));
  }
  ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(copy.Detach(), format::Pool()));
  return storage::WrapInput(std::move(file), path);
}

Result<std::shared_ptr<arrow::io::InputStream>> OpenDecompressed(const FilePtr& file,
                                                                 int64_t read_bytes) {
  ARROW_ASSIGN_OR_RAISE(const int64_t size_bytes, file->GetSize());
  ARROW_ASSIGN_OR_RAISE(const auto start, file->ReadAt(0, std::min<int64_t>(size_bytes, 10)));
  ARROW_RETURN_NOT_OK(file->Seek(0));
  const std::string_view magic(*start);
  if (magic.starts_with("PK\x03\x04")) {
    return Status::Invalid(
        "it is a zip archive or a workbook; unpack it, or save the sheet as CSV");
  }
  if (magic.starts_with("\xfd"
                        "7zXZ"))
    return Status::Invalid("it is packed with xz; unpack it first");
  const auto compression = CompressionOfBytes(magic);
  if (compression == arrow::Compression::UNCOMPRESSED) return file;
  // The stream takes its decompressor from the codec, and does not keep the codec.
  ARROW_ASSIGN_OR_RAISE(const auto codec, arrow::util::Codec::Create(compression));
  ARROW_ASSIGN_OR_RAISE(const auto buffered,
                        arrow::io::BufferedInputStream::Create(read_bytes, format::Pool(), file));
  return arrow::io::CompressedInputStream::Make(codec.get(), buffered, format::Pool());
}

Result<std::shared_ptr<Destination>> Destination::Open(const std::string& path, bool overwrite) {
  if (path == "-") return std::make_shared<Destination>(nullptr);
  ARROW_ASSIGN_OR_RAISE(const auto store, storage::StorageFor(path));
  const auto if_exists = overwrite ? storage::IfExists::kReplace : storage::IfExists::kFail;
  ARROW_ASSIGN_OR_RAISE(auto file, store->Create(path, if_exists));
  return std::make_shared<Destination>(std::move(file));
}

Status Destination::Publish() { return file_ ? file_->Publish() : Status::OK(); }

Status Destination::Write(const void* data, int64_t size_bytes) {
  position_ += size_bytes;
  if (abandoned_ || size_bytes == 0) return Status::OK();
  const std::string_view bytes(static_cast<const char*>(data), size_bytes);
  return file_ ? file_->Append(format::AsBytes(bytes)) : Print(bytes);
}

Status CheckVacant(const std::string& path, bool overwrite) {
  if (path == "-") return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto store, storage::StorageFor(path));
  ARROW_ASSIGN_OR_RAISE(const auto kind, store->Find(path));
  if (kind == storage::PathKind::kDirectory) return Status::IOError(path, " is a directory");
  if (kind == storage::PathKind::kMissing || overwrite) return Status::OK();
  return Status::AlreadyExists(path, " already exists; --force replaces it");
}

Status Print(std::string_view text) { return WriteAll(STDOUT_FILENO, text, "standard output"); }

bool ReaderHasGone() { return reader_has_gone; }

Status At(std::string_view place, const Status& status) {
  if (status.ok() || status.message().starts_with(place)) return status;
  return status.WithMessage(place, ": ", status.message());
}

}  // namespace quire::convert
