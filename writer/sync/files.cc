#include "writer/sync/files.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include <arrow/buffer.h>
#include <xxhash.h>

#include "format/storage/object_store.h"

namespace quire::sync {
namespace {

constexpr int64_t kCopyBytes = int64_t{16} << 20;
constexpr int64_t kListedAtOnce = 1000;

arrow::Result<int64_t> SizeOf(storage::Storage& storage, const std::string& path) {
  if (auto* objects = storage::ObjectStore::Of(storage)) return objects->SizeOf(path);
  ARROW_ASSIGN_OR_RAISE(const auto file, storage.Open(path));
  return file->size_bytes();
}

/// The sizes of the files whose names lie from `first` to `last`, and perhaps of more.
arrow::Result<std::map<std::string, int64_t>> ListSizes(storage::ObjectStore& objects,
                                                        const std::string& directory,
                                                        std::string first,
                                                        const std::string& last) {
  std::map<std::string, int64_t> sizes;
  first.pop_back();
  while (first < last) {
    ARROW_ASSIGN_OR_RAISE(const auto entries, objects.ListAfter(directory, first, kListedAtOnce));
    for (const storage::Entry& entry : entries) sizes[entry.name] = entry.size_bytes;
    if (std::ssize(entries) < kListedAtOnce) break;
    first = entries.back().name;
  }
  return sizes;
}

arrow::Status Send(TableStore& table, TableStore& copy, const TableFile& file,
                   storage::IfExists if_exists, const std::atomic<bool>& is_stopping) {
  ARROW_ASSIGN_OR_RAISE(const auto output, copy.storage().Create(copy.PathOf(file), if_exists,
                                                                 storage::NameFlush::kByCaller));
  ARROW_ASSIGN_OR_RAISE(const auto input, table.storage().Open(table.PathOf(file)));
  const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> hash(XXH3_createState(),
                                                                             XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  for (int64_t offset = 0; offset < input->size_bytes(); offset += kCopyBytes) {
    if (is_stopping) return arrow::Status::Cancelled("the sync was stopped");
    const storage::Range range{offset, std::min(kCopyBytes, input->size_bytes() - offset)};
    ARROW_ASSIGN_OR_RAISE(const auto buffers, input->Read({&range, 1}));
    XXH3_64bits_update(hash.get(), buffers[0]->data(), range.size_bytes);
    ARROW_RETURN_NOT_OK(output->Append(buffers[0]->span_as<uint8_t>()));
  }
  if (input->size_bytes() != file.size_bytes || XXH3_64bits_digest(hash.get()) != file.checksum) {
    return arrow::Status::Invalid(input->path(), ": damaged: checksum mismatch; it was not copied");
  }
  return output->Publish();
}

}  // namespace

arrow::Result<bool> HasFile(TableStore& copy, const TableFile& file) {
  const auto size_bytes = SizeOf(copy.storage(), copy.PathOf(file));
  if (storage::IsNotFound(size_bytes.status())) return false;
  ARROW_RETURN_NOT_OK(size_bytes);
  return *size_bytes == file.size_bytes;
}

arrow::Result<std::vector<TableFile>> MissingFiles(TableStore& copy, std::vector<TableFile> files) {
  auto* objects = storage::ObjectStore::Of(copy.storage());
  if (objects != nullptr && !files.empty()) {
    // Names start with a version, so those of new files lie together.
    const auto [first, last] = std::ranges::minmax(files, {}, &TableFile::name);
    ARROW_ASSIGN_OR_RAISE(auto sizes, ListSizes(*objects, copy.path(), first.name(), last.name()));
    std::erase_if(files, [&](const auto& file) { return sizes[file.name()] == file.size_bytes; });
    return files;
  }
  std::vector<TableFile> missing;
  for (const TableFile& file : files) {
    ARROW_ASSIGN_OR_RAISE(const bool has_file, HasFile(copy, file));
    if (!has_file) missing.push_back(file);
  }
  return missing;
}

arrow::Result<bool> CopyFile(TableStore& table, TableStore& copy, const TableFile& file,
                             const std::atomic<bool>& is_stopping) {
  arrow::Status sent = Send(table, copy, file, storage::IfExists::kFail, is_stopping);
  if (sent.IsAlreadyExists()) {
    ARROW_ASSIGN_OR_RAISE(const bool has_file, HasFile(copy, file));
    if (has_file) return false;
    // Another tool has left a part of it.
    sent = Send(table, copy, file, storage::IfExists::kReplace, is_stopping);
  }
  ARROW_RETURN_NOT_OK(sent);
  return true;
}

}  // namespace quire::sync
