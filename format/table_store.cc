#include "format/table_store.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <arrow/buffer.h>
#include <fmt/format.h>

namespace quire::format {
namespace {

using arrow::Status;
using storage::IfExists;
using storage::NameFlush;

/// How far past a free number a first search looks, lest lost manifests hide newer ones.
constexpr int64_t kMaxGap = 1024;

std::string ManifestName(int64_t version) { return fmt::format("{:020}.manifest", version); }

}  // namespace

arrow::Result<std::shared_ptr<TableStore>> TableStore::Open(std::string path) {
  if (path.empty()) return Status::Invalid("the path of a table is empty");
  ARROW_ASSIGN_OR_RAISE(auto storage, storage::StorageFor(path));
  return std::make_shared<TableStore>(std::move(path), std::move(storage));
}

TableStore::TableStore(std::string path, std::shared_ptr<storage::Storage> storage)
    : path_(std::move(path)), storage_(std::move(storage)) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
}

std::string TableStore::versions_path() const {
  return fmt::format("{}/{}", path_, kVersionsFolder);
}

std::string TableStore::PathOf(int64_t version) const {
  return versions_path() + "/" + ManifestName(version);
}

std::optional<int64_t> TableStore::VersionOfName(std::string_view name) {
  int64_t version = 0;
  std::from_chars(name.data(), name.data() + name.size(), version);
  if (version <= 0 || ManifestName(version) != name) return std::nullopt;
  return version;
}

arrow::Result<bool> TableStore::IsTaken(int64_t version) {
  ARROW_ASSIGN_OR_RAISE(const auto kind, storage_->Find(PathOf(version)));
  return kind != storage::PathKind::kMissing;
}

arrow::Result<int64_t> TableStore::LastOfRun(int64_t taken) {
  int64_t step = 1;
  for (bool growing = true; step > 0; step = growing ? step * 2 : step / 2) {
    ARROW_ASSIGN_OR_RAISE(const bool found, IsTaken(taken + step));
    if (found) taken += step;
    growing = growing && found;
  }
  return taken;
}

arrow::Result<int64_t> TableStore::HighestListed() {
  ARROW_ASSIGN_OR_RAISE(const auto kind, storage_->Find(versions_path()));
  if (kind != storage::PathKind::kDirectory) return 0;
  ARROW_ASSIGN_OR_RAISE(const auto entries, storage_->List(versions_path()));
  int64_t highest = 0;
  for (const auto& entry : entries) {
    highest = std::max(highest, VersionOfName(entry.name).value_or(0));
  }
  return highest;
}

arrow::Result<int64_t> TableStore::NewestVersion() {
  const int64_t seen = seen_version_;
  int64_t newest = std::max<int64_t>(seen, 1);
  ARROW_ASSIGN_OR_RAISE(const bool taken, IsTaken(newest));
  if (!taken) {
    // There is no table, or someone has removed manifests by hand.
    ARROW_ASSIGN_OR_RAISE(newest, HighestListed());
    return seen_version_ = newest;
  }
  ARROW_ASSIGN_OR_RAISE(newest, LastOfRun(newest));
  for (int64_t gap = 2; seen == 0 && gap <= kMaxGap; gap *= 2) {
    ARROW_ASSIGN_OR_RAISE(const bool beyond, IsTaken(newest + gap));
    if (!beyond) continue;
    ARROW_ASSIGN_OR_RAISE(newest, LastOfRun(newest + gap));
    gap = 1;
  }
  return seen_version_ = newest;
}

arrow::Result<ManifestPtr> TableStore::Read(int64_t version) {
  const std::string path = PathOf(version);
  ARROW_ASSIGN_OR_RAISE(const auto bytes, storage_->ReadAll(path));
  if (bytes->size() == 0) return nullptr;
  auto manifest = ParseManifest(bytes->span_as<uint8_t>());
  if (!manifest.ok()) return manifest.status().WithMessage(path, ": ", manifest.status().message());
  if (manifest->version != version) {
    return Status::Invalid(path, ": damaged: it describes version ", manifest->version);
  }
  return std::make_shared<const Manifest>(*std::move(manifest));
}

ManifestPtr TableStore::LastGoodBefore(int64_t version) {
  while (--version > 0) {
    const auto manifest = Read(version);
    if (manifest.ok() && *manifest) return *manifest;
  }
  return nullptr;
}

arrow::Result<ManifestPtr> TableStore::Newest() {
  for (int64_t retired = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const int64_t version, NewestVersion());
    if (version == 0) return nullptr;
    // A version is retired only after a newer one is committed.
    auto manifest =
        version == retired ? Status::Invalid(PathOf(version), ": damaged: empty") : Read(version);
    if (manifest.status().IsInvalid()) {
      const ManifestPtr good = LastGoodBefore(version);
      return Status::Invalid(manifest.status().message(),
                             good ? fmt::format("; the last good version is {}, which can be read "
                                                "or restored by its number",
                                                good->version)
                                  : "; no earlier version can be read");
    }
    if (!manifest.ok() || *manifest) return manifest;
    retired = version;
  }
}

arrow::Result<ManifestPtr> TableStore::RequireNewest() {
  ARROW_ASSIGN_OR_RAISE(auto manifest, Newest());
  if (manifest) return manifest;
  ARROW_ASSIGN_OR_RAISE(const auto kind, storage_->Find(path_));
  if (kind == storage::PathKind::kMissing) return storage::NotFound(path_);
  return Status::Invalid(path_, ": not a Quire table");
}

arrow::Result<ManifestPtr> TableStore::Require(int64_t version) {
  auto manifest = Read(version);
  if (manifest.ok() ? *manifest != nullptr : !storage::IsNotFound(manifest.status())) {
    return manifest;
  }
  ARROW_ASSIGN_OR_RAISE(const auto newest, RequireNewest());
  return Status::Invalid(path_, ": version ", version,
                         manifest.ok() ? " was removed by a vacuum or purge" : " does not exist",
                         "; the table has versions ", std::max<int64_t>(newest->floor, 1), " to ",
                         newest->version);
}

Status TableStore::CreateDirectories() {
  ARROW_ASSIGN_OR_RAISE(const auto kind, storage_->Find(path_));
  if (kind == storage::PathKind::kFile) {
    return Status::Invalid(path_, ": is a file, and a table is a directory");
  }
  ARROW_ASSIGN_OR_RAISE(const auto entries, storage_->List(path_));
  for (const storage::Entry& entry : entries) {
    if (entry.name != kVersionsFolder && entry.name != "lost+found" &&
        !entry.name.starts_with('.') && !TableFile::FromName(entry.name)) {
      return Status::Invalid(path_, ": not a Quire table, and not empty: it holds ", entry.name);
    }
  }
  ARROW_RETURN_NOT_OK(storage_->CreateDirectory(path_));
  return storage_->CreateDirectory(versions_path());
}

arrow::Result<bool> TableStore::Publish(const Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, SerializeManifest(manifest));
  const Status put = storage::WriteFile(*storage_, PathOf(manifest.version), AsBytes(bytes),
                                        IfExists::kFail, NameFlush::kByCaller);
  if (put.IsAlreadyExists()) return false;
  if (!put.ok()) {
    // The put may have taken effect all the same, as when a reply is lost.
    const auto found = Read(manifest.version);
    if (!found.ok() || !*found) return put;
    if ((*found)->commit_id != manifest.commit_id) return false;
  }
  seen_version_ = manifest.version;
  ARROW_RETURN_NOT_OK(storage_->FlushDirectory(versions_path()));
  return true;
}

Status TableStore::Retire(int64_t version) {
  return storage::WriteFile(*storage_, PathOf(version), {}, IfExists::kReplace,
                            NameFlush::kByCaller);
}

}  // namespace quire::format
