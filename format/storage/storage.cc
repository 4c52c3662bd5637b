#include "format/storage/storage.h"

#include <cerrno>
#include <map>
#include <mutex>
#include <random>

#include <arrow/util/io_util.h>

#include "format/storage/s3/s3.h"

namespace quire::storage {
namespace {

struct Schemes {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<Storage>> storages = {{"s3", s3::MakeStorage()}};
};

Schemes& RegisteredSchemes() {
  static Schemes schemes;
  return schemes;
}

}  // namespace

arrow::Result<format::BufferPtr> Storage::ReadAll(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(auto file, Open(path));
  return ReadWhole(*file);
}

arrow::Result<format::BufferPtr> ReadWhole(const InputFile& file) {
  const Range all{0, file.size_bytes()};
  ARROW_ASSIGN_OR_RAISE(auto buffers, file.Read({&all, 1}));
  return buffers.front();
}

arrow::Status WriteFile(Storage& storage, const std::string& path, format::ByteSpan bytes,
                        IfExists if_exists, NameFlush flush) {
  ARROW_ASSIGN_OR_RAISE(const auto file, storage.Create(path, if_exists, flush));
  ARROW_RETURN_NOT_OK(file->Append(bytes));
  return file->Publish();
}

uint64_t RandomId() {
  std::random_device device("/dev/urandom");
  return (uint64_t{device()} << 32) | device();
}

arrow::Status CheckRange(const InputFile& file, Range range) {
  if (range.offset_bytes >= 0 && range.size_bytes >= 0 &&
      range.size_bytes <= file.size_bytes() - range.offset_bytes) {
    return arrow::Status::OK();
  }
  return arrow::Status::Invalid(file.path(), ": ", range.size_bytes, " bytes at offset ",
                                range.offset_bytes, " lie outside the file");
}

arrow::Status NotFound(const std::string& path) {
  return arrow::internal::IOErrorFromErrno(ENOENT, path, ": no such file or directory");
}

bool IsNotFound(const arrow::Status& status) {
  return arrow::internal::ErrnoFromStatus(status) == ENOENT;
}

arrow::Result<std::shared_ptr<Storage>> StorageFor(const std::string& path) {
  const size_t end = path.find("://");
  if (end == std::string::npos || path.find('/') < end) return LocalStorage();
  const std::string scheme = path.substr(0, end);
  Schemes& schemes = RegisteredSchemes();
  const std::lock_guard lock(schemes.mutex);
  const auto found = schemes.storages.find(scheme);
  if (found != schemes.storages.end() && found->second) return found->second;
  // The address is not repeated, since it may hold a password.
  return arrow::Status::Invalid("Quire has no storage for ", scheme, ":// addresses");
}

void RegisterStorage(const std::string& scheme, std::shared_ptr<Storage> storage) {
  Schemes& schemes = RegisteredSchemes();
  const std::lock_guard lock(schemes.mutex);
  schemes.storages[scheme] = std::move(storage);
}

}  // namespace quire::storage
