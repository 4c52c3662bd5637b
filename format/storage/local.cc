// Storage on a POSIX file system.

#include "format/storage/local.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/util/io_util.h>
#include <fmt/format.h>

namespace quire::storage {
namespace {

using arrow::Status;
using arrow::internal::FileDescriptor;

/// Smaller appends are gathered into one system call.
constexpr size_t kWriteBufferBytes = size_t{256} << 10;
constexpr size_t kWritebackBytes = size_t{1} << 20;
constexpr int kFewOpenFiles = 128;

/// The error in `errno`, as in `a.quire: cannot write: No space left on device`.
Status SystemError(const std::string& path, const char* action) {
  const int code = errno;
  if (code == ENOENT) return NotFound(path);
  return arrow::internal::IOErrorFromErrno(code, path, ": cannot ", action, ": ",
                                           std::generic_category().message(code));
}

Status Taken(const std::string& path) { return Status::AlreadyExists(path, ": already exists"); }

std::string ParentOf(const std::string& path) {
  std::filesystem::path name(path);
  if (!name.has_filename()) name = name.parent_path();
  return name.has_parent_path() ? name.parent_path().string() : ".";
}

Status SyncDirectory(const std::string& path) {
  const FileDescriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory.closed() || fsync(directory.fd()) != 0) return SystemError(path, "flush");
  return Status::OK();
}

/// A scan holds each segment of a table open, and the usual soft limit is only 1,024 files.
void MakeRoomAfter(int descriptor) {
  rlimit limit{};
  if (descriptor < kFewOpenFiles || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  const rlim_t wanted = std::min<rlim_t>(limit.rlim_max, rlim_t{2} * descriptor);
  if (wanted <= limit.rlim_cur) return;
  limit.rlim_cur = wanted;
  setrlimit(RLIMIT_NOFILE, &limit);
}

class LocalInput final : public InputFile {
 public:
  LocalInput(std::string path, FileDescriptor file, int64_t size_bytes)
      : path_(std::move(path)), file_(std::move(file)), size_bytes_(size_bytes) {}

  const std::string& path() const override { return path_; }
  int64_t size_bytes() const override { return size_bytes_; }

  arrow::Result<std::vector<format::BufferPtr>> Read(std::span<const Range> ranges) const override {
    std::vector<format::BufferPtr> buffers;
    buffers.reserve(ranges.size());
    for (const Range& range : ranges) {
      ARROW_RETURN_NOT_OK(CheckRange(*this, range));
      ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), format::Allocate(range.size_bytes));
      ARROW_RETURN_NOT_OK(ReadInto(range, buffers.back()->mutable_data()));
    }
    return buffers;
  }

 private:
  Status ReadInto(Range range, uint8_t* out) const {
    for (int64_t done = 0; done < range.size_bytes;) {
      const ssize_t count =
          pread(file_.fd(), out + done, range.size_bytes - done, range.offset_bytes + done);
      if (count == 0) return Status::IOError(path_, ": the file was cut short while it was open");
      if (count < 0 && errno != EINTR) return SystemError(path_, "read");
      if (count > 0) done += count;
    }
    return Status::OK();
  }

  std::string path_;
  FileDescriptor file_;
  int64_t size_bytes_;
};

/// Writes to a file without a name, which the kernel removes if the process dies. Where the file
/// system has none, it writes under a hidden name.
class LocalOutput final : public OutputFile {
 public:
  LocalOutput(std::string path, IfExists if_exists, NameFlush flush, bool is_unlisted = false)
      : path_(std::move(path)), if_exists_(if_exists), flush_(flush), is_unlisted_(is_unlisted) {}
  ~LocalOutput() override { RemoveTemporaryName(); }

  Status Open() {
    struct stat old{};
    const bool exists = stat(path_.c_str(), &old) == 0;
    if (exists && if_exists_ == IfExists::kFail) return Taken(path_);
    if (exists && !S_ISREG(old.st_mode)) {
      return Status::IOError(path_, ": exists and is not a regular file");
    }
    // Replacing a file keeps the symbolic links that lead to it, and its permissions.
    std::error_code error;
    if (exists && std::filesystem::is_symlink(path_, error)) {
      const std::string target = std::filesystem::canonical(path_, error);
      if (!error) path_ = target;
    }
    ARROW_RETURN_NOT_OK(OpenTemporary());
    if (exists && fchmod(file_.fd(), old.st_mode & 0777) != 0) return SystemError(path_, "create");
    return Status::OK();
  }

  Status Append(format::ByteSpan bytes) override {
    if (pending_.size() + bytes.size() > kWriteBufferBytes) ARROW_RETURN_NOT_OK(WritePending());
    if (bytes.size() > kWriteBufferBytes) return Write(bytes);
    pending_.append(format::AsText(bytes));
    return Status::OK();
  }

  Status Publish() override {
    ARROW_RETURN_NOT_OK(WritePending());
    if (!is_unlisted_ && fsync(file_.fd()) != 0) return SystemError(path_, "write");
    const bool is_unnamed = temporary_name_.empty();
    if (!Link(path_)) {
      if (errno == EEXIST && if_exists_ == IfExists::kFail) return Taken(path_);
      if (if_exists_ == IfExists::kFail || !Replace()) return SystemError(path_, "create");
    }
    RemoveTemporaryName();
    // A flush above recorded no link, and without a journal the directory's does not mend that.
    if ((is_unlisted_ || is_unnamed) && fsync(file_.fd()) != 0) return SystemError(path_, "write");
    return flush_ == NameFlush::kOnPublish ? SyncDirectory(ParentOf(path_)) : Status::OK();
  }

 private:
  std::string NewTemporaryName() const {
    return fmt::format("{}/.{:016x}{}", ParentOf(path_), RandomId(), kTemporarySuffix);
  }

  Status OpenTemporary() {
    const std::string directory = ParentOf(path_);
#ifdef O_TMPFILE
    file_ = FileDescriptor(open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
    if (!file_.closed()) return Status::OK();
#endif
    const std::string name = NewTemporaryName();
    file_ = FileDescriptor(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (file_.closed()) return SystemError(errno == ENOENT ? directory : path_, "create");
    temporary_name_ = name;
    return Status::OK();
  }

  bool Link(const std::string& name) const {
    const std::string from =
        temporary_name_.empty() ? fmt::format("/proc/self/fd/{}", file_.fd()) : temporary_name_;
    return linkat(AT_FDCWD, from.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  /// Only `rename` replaces a file in one step, and it needs a name to start from.
  bool Replace() {
    if (temporary_name_.empty()) {
      const std::string name = NewTemporaryName();
      if (!Link(name)) return false;
      temporary_name_ = name;
    }
    return rename(temporary_name_.c_str(), path_.c_str()) == 0;
  }

  void RemoveTemporaryName() {
    if (!temporary_name_.empty()) unlink(std::exchange(temporary_name_, {}).c_str());
  }

  Status WritePending() {
    ARROW_RETURN_NOT_OK(Write(format::AsBytes(pending_)));
    pending_.clear();
    return Status::OK();
  }

  /// The disk then works while the rest is encoded, and `Publish` has little left to wait for.
  void StartWriteback(size_t new_bytes) {
    unsent_bytes_ += new_bytes;
    if (unsent_bytes_ < kWritebackBytes) return;
    unsent_bytes_ = 0;
#ifdef SYNC_FILE_RANGE_WRITE
    sync_file_range(file_.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
  }

  Status Write(format::ByteSpan bytes) {
    for (format::ByteSpan rest = bytes; !rest.empty();) {
      const ssize_t count = write(file_.fd(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) return SystemError(path_, "write");
      if (count > 0) rest = rest.subspan(count);
    }
    StartWriteback(bytes.size());
    return Status::OK();
  }

  std::string path_;
  IfExists if_exists_;
  NameFlush flush_;
  bool is_unlisted_;
  FileDescriptor file_;
  std::string temporary_name_;
  std::string pending_;
  size_t unsent_bytes_ = 0;
};

class Local final : public Storage {
 public:
  arrow::Result<PathKind> Find(const std::string& path) override {
    struct stat info{};
    if (stat(path.c_str(), &info) == 0) {
      return S_ISDIR(info.st_mode) ? PathKind::kDirectory : PathKind::kFile;
    }
    if (errno == ENOENT || errno == ENOTDIR) return PathKind::kMissing;
    return SystemError(path, "open");
  }

  arrow::Result<std::shared_ptr<InputFile>> Open(const std::string& path) override {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat info{};
    if (file.closed() || fstat(file.fd(), &info) != 0) return SystemError(path, "open");
    if (!S_ISREG(info.st_mode)) return Status::IOError(path, ": not a regular file");
    MakeRoomAfter(file.fd());
    return std::make_shared<LocalInput>(path, std::move(file), info.st_size);
  }

  arrow::Result<std::unique_ptr<OutputFile>> Create(const std::string& path, IfExists if_exists,
                                                    NameFlush flush) override {
    auto output = std::make_unique<LocalOutput>(path, if_exists, flush);
    ARROW_RETURN_NOT_OK(output->Open());
    return output;
  }

  Status CreateDirectory(const std::string& path) override {
    const std::string parent = ParentOf(path);
    ARROW_ASSIGN_OR_RAISE(const PathKind kind, Find(parent));
    if (kind == PathKind::kMissing) ARROW_RETURN_NOT_OK(CreateDirectory(parent));
    if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) return SystemError(path, "create");
    return SyncDirectory(parent);
  }

  Status FlushDirectory(const std::string& path) override { return SyncDirectory(path); }

  arrow::Result<std::vector<Entry>> List(const std::string& directory) override {
    std::vector<Entry> entries;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(directory.c_str()), closedir);
    if (!listing && errno == ENOENT) return entries;
    if (!listing) return SystemError(directory, "list");
    while (true) {
      errno = 0;
      const dirent* item = readdir(listing.get());
      if (item == nullptr) break;
      const std::string name = item->d_name;
      if (name == "." || name == "..") continue;
      struct stat info{};
      if (fstatat(dirfd(listing.get()), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno == ENOENT) continue;  // Removed meanwhile.
        break;
      }
      entries.push_back({name, S_ISDIR(info.st_mode), info.st_size,
                         std::chrono::system_clock::from_time_t(info.st_mtime)});
    }
    if (errno != 0) return SystemError(directory, "list");
    return entries;
  }

  Status Remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) return SystemError(path, "remove");
    return Status::OK();
  }
};

}  // namespace

std::shared_ptr<Storage> LocalStorage() {
  static const auto storage = std::make_shared<Local>();
  return storage;
}

arrow::Result<std::unique_ptr<OutputFile>> CreateUnlisted(Storage& storage,
                                                          const std::string& path) {
  if (&storage != LocalStorage().get())
    return storage.Create(path, IfExists::kFail, NameFlush::kByCaller);
  auto output = std::make_unique<LocalOutput>(path, IfExists::kFail, NameFlush::kByCaller,
                                              /*is_unlisted=*/true);
  ARROW_RETURN_NOT_OK(output->Open());
  return output;
}

}  // namespace quire::storage
