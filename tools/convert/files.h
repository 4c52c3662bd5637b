#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <string_view>

#include <arrow/io/interfaces.h>
#include <arrow/result.h>

#include "format/storage/storage.h"

/// Quire's storage as the streams that Arrow's readers and writers expect.
namespace quire::convert {

using FilePtr = std::shared_ptr<arrow::io::RandomAccessFile>;

/// Closing the result leaves `file` open.
FilePtr AsArrowFile(std::shared_ptr<storage::InputFile> file);

/// Copies the rest of a pipe to a temporary file that has no name, so that it can be read twice.
/// `-` is standard input.
arrow::Result<std::shared_ptr<storage::InputFile>> Spool(const std::string& path);

/// `file` itself, at its start, unless its first bytes say that it is compressed: then its
/// contents, for which it is read `read_bytes` at a time.
arrow::Result<std::shared_ptr<arrow::io::InputStream>> OpenDecompressed(const FilePtr& file,
                                                                        int64_t read_bytes);

/// A file that nobody sees before `Publish`, or standard output. `Close` changes nothing, since
/// Arrow's writers also call it when they are abandoned.
class Destination final : public arrow::io::OutputStream {
 public:
  static arrow::Result<std::shared_ptr<Destination>> Open(const std::string& path, bool overwrite);
  /// Standard output if `file` is null.
  explicit Destination(std::unique_ptr<storage::OutputFile> file) : file_(std::move(file)) {}

  arrow::Status Publish();

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size_bytes) override;
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  /// Drops whatever is written from now on, such as the footer that a failed writer still adds.
  void Abandon() { abandoned_ = true; }

 private:
  std::unique_ptr<storage::OutputFile> file_;
  int64_t position_ = 0;
  bool abandoned_ = false;
};

/// Fails, and names `--force`, if writing to `path` would lose a file.
arrow::Status CheckVacant(const std::string& path, bool overwrite);

/// Writes to standard output, unbuffered.
arrow::Status Print(std::string_view text);
/// Whether a `Print` failed because the reader of the pipe has gone.
bool ReaderHasGone();

/// `status` with `place` and a colon before its message, unless the message starts with it.
arrow::Status At(std::string_view place, const arrow::Status& status);

template <typename T>
arrow::Result<T> At(std::string_view place, arrow::Result<T> result) {
  if (result.ok()) return result;
  return At(place, result.status());
}

/// Runs `call`, and turns what it throws into an error: the Parquet and ORC libraries throw.
template <typename Call>
auto Caught(const Call& call) -> decltype(call()) {
  try {
    return call();
  } catch (const std::bad_alloc&) {
    return arrow::Status::OutOfMemory("out of memory");
  } catch (const std::exception& error) {
    return arrow::Status::Invalid(error.what());
  }
}

}  // namespace quire::convert
