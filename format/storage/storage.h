#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/type_fwd.h>
#include <arrow/result.h>

#include "format/memory.h"

/// Where files live. Arrow's file systems can neither flush to disk nor put-if-absent.
/// Errors name the path.
namespace quire::storage {

struct Range {
  int64_t offset_bytes = 0;
  int64_t size_bytes = 0;
};

/// An open file that never changes. Threads may share it.
class InputFile {
 public:
  virtual ~InputFile() = default;

  virtual const std::string& path() const = 0;
  virtual int64_t size_bytes() const = 0;
  /// Whether a read costs a network round trip, so that fewer and larger ones pay.
  virtual bool is_remote() const { return false; }
  /// One buffer for each range, whole and followed by `kSlackBytes` that can be read. The ranges
  /// are sorted, and are fetched together: one call is one round trip.
  virtual arrow::Result<std::vector<format::BufferPtr>> Read(
      std::span<const Range> ranges) const = 0;
};

/// Fails unless `range` lies within `file`.
arrow::Status CheckRange(const InputFile& file, Range range);

arrow::Result<format::BufferPtr> ReadWhole(const InputFile& file);

/// A file being written, which nobody sees before `Publish`. Destroying it earlier leaves nothing.
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual arrow::Status Append(format::ByteSpan bytes) = 0;
  /// Makes the bytes durable, then the file visible all at once, then its name durable.
  virtual arrow::Status Publish() = 0;
};

/// What `Publish` does if the path is taken: replace the file, or return `AlreadyExists`.
enum class IfExists { kReplace, kFail };

struct Entry {
  std::string name;
  bool is_directory = false;
  int64_t size_bytes = 0;
  std::chrono::system_clock::time_point modified;
};

/// Whether `Publish` flushes the directory, or the caller will, once for several files.
enum class NameFlush { kOnPublish, kByCaller };

enum class PathKind { kMissing, kFile, kDirectory };

/// Threads may share one.
class Storage {
 public:
  virtual ~Storage() = default;

  /// Whether each call costs a network round trip.
  virtual bool is_remote() const { return false; }

  virtual arrow::Result<PathKind> Find(const std::string& path) = 0;
  /// A missing file gives a status that `IsNotFound`, here and in `ReadAll`.
  virtual arrow::Result<std::shared_ptr<InputFile>> Open(const std::string& path) = 0;
  /// The whole of a small file, in one round trip, aligned as by `format::Allocate`.
  virtual arrow::Result<format::BufferPtr> ReadAll(const std::string& path);

  virtual arrow::Result<std::unique_ptr<OutputFile>> Create(
      const std::string& path, IfExists if_exists, NameFlush flush = NameFlush::kOnPublish) = 0;
  /// Creates it durably, with its parents. Succeeds if it exists.
  virtual arrow::Status CreateDirectory(const std::string& path) = 0;
  /// Makes the names added to and removed from the directory so far durable.
  virtual arrow::Status FlushDirectory(const std::string& path) = 0;
  /// In no order. A missing directory is empty.
  virtual arrow::Result<std::vector<Entry>> List(const std::string& directory) = 0;
  /// Succeeds if the file is already gone.
  virtual arrow::Status Remove(const std::string& path) = 0;
};

/// Creates, fills and publishes a small file.
arrow::Status WriteFile(Storage& storage, const std::string& path, format::ByteSpan bytes,
                        IfExists if_exists, NameFlush flush = NameFlush::kOnPublish);

/// For names that no other process will choose, even one forked from this.
uint64_t RandomId();

arrow::Status NotFound(const std::string& path);
bool IsNotFound(const arrow::Status& status);

/// Where a file system has no unnamed files, a killed writer leaves one whose name ends so.
inline constexpr std::string_view kTemporarySuffix = ".quire-tmp";

std::shared_ptr<Storage> LocalStorage();

/// The storage that serves `path`.
arrow::Result<std::shared_ptr<Storage>> StorageFor(const std::string& path);

/// Makes `StorageFor` give `storage` for paths that start with `scheme://`. Null undoes it.
void RegisterStorage(const std::string& scheme, std::shared_ptr<Storage> storage);

/// Adapters for callers' own Arrow streams. `name` stands for the path in errors.
arrow::Result<std::shared_ptr<InputFile>> WrapInput(
    std::shared_ptr<arrow::io::RandomAccessFile> file, std::string name);
std::unique_ptr<OutputFile> WrapOutput(std::shared_ptr<arrow::io::OutputStream> stream);

}  // namespace quire::storage
