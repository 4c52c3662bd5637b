#include "format/table_store.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/util/string.h>
#include <fmt/format.h>

#include "format/parallel.h"
#include "format/storage/object_store.h"

namespace quire::format {
namespace {

using arrow::Status;
using storage::IfExists;
using storage::NameFlush;

/// How far past a free number a first search looks, lest lost manifests hide newer ones.
constexpr int64_t kMaxGap = 1024;
/// A reader opens all the files of a hint at once, before it knows which of them it needs.
constexpr size_t kMaxHintedFiles = 32;
/// One page of a listing.
constexpr int64_t kListedVersions = 1000;
/// Versions are retired a block at a time, so none is left below a block that was begun.
constexpr int64_t kRetiredBlock = 256;
constexpr int kRetiringWorkers = 16;
/// So many empty or missing manifests are no accident, but what a vacuum has left.
constexpr int kMaxVersionsGone = 64;

std::string ManifestName(int64_t version) { return fmt::format("{:020}.manifest", version); }

int64_t HighestOf(const std::vector<storage::Entry>& entries) {
  int64_t highest = 0;
  for (const auto& entry : entries) {
    highest = std::max(highest, TableStore::VersionOfName(entry.name).value_or(0));
  }
  return highest;
}

/// It holds no value of any row, so a stalled writer cannot undo a purge with it.
std::string HintOf(const Manifest& manifest) {
  std::string hint = std::to_string(manifest.version);
  const std::vector<TableFile> files = manifest.files();
  if (files.size() > kMaxHintedFiles) return hint;
  for (const TableFile& file : files) hint += "\n" + file.name();
  return hint;
}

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

arrow::Result<std::optional<std::vector<TableFile>>> TableStore::FollowHint() {
  const auto hint = storage_->ReadAll(hint_path());
  if (storage::IsNotFound(hint.status())) return std::nullopt;
  ARROW_RETURN_NOT_OK(hint);
  const auto lines =
      arrow::internal::SplitString(std::string_view(**hint), '\n', kMaxHintedFiles + 1);
  int64_t version = 0;
  std::from_chars(lines[0].data(), lines[0].data() + lines[0].size(), version);
  seen_version_ = std::clamp<int64_t>(version, 0, INT64_MAX / 4);
  std::vector<TableFile> files;
  for (const std::string_view line : lines) {
    if (const auto file = TableFile::FromName(line)) files.push_back(*file);
  }
  return files;
}

arrow::Result<bool> TableStore::IsTaken(int64_t version) {
  if (auto* objects = storage::ObjectStore::Of(*storage_)) {
    const Status found = objects->SizeOf(PathOf(version)).status();
    if (!found.ok() && !storage::IsNotFound(found)) return found;
    return found.ok();
  }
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

/// Only an object store leaves out the earlier ones.
arrow::Result<std::vector<storage::Entry>> TableStore::ListAfter(int64_t version) {
  auto* objects = storage::ObjectStore::Of(*storage_);
  if (objects == nullptr || version <= 0) return storage_->List(versions_path());
  return objects->ListAfter(versions_path(), ManifestName(version), INT64_MAX);
}

arrow::Result<std::vector<storage::Entry>> TableStore::ListVersions(int64_t floor) {
  if (storage::ObjectStore::Of(*storage_) == nullptr) floor = 0;
  for (int64_t back = 2 * kRetiredBlock;; back *= 4) {
    const int64_t after = floor - back;
    ARROW_ASSIGN_OR_RAISE(auto entries, ListAfter(after));
    const auto retired = std::ranges::count_if(entries, [&](const storage::Entry& entry) {
      const auto version = VersionOfName(entry.name);
      return version && *version <= after + 1 + kRetiredBlock && entry.size_bytes == 0;
    });
    if (after <= 0 || retired > kRetiredBlock) return entries;
  }
}

arrow::Result<int64_t> TableStore::HighestListed(int64_t after) {
  ARROW_ASSIGN_OR_RAISE(const auto kind, storage_->Find(versions_path()));
  if (kind != storage::PathKind::kDirectory) return 0;
  ARROW_ASSIGN_OR_RAISE(const auto entries, ListAfter(after));
  return std::max(after, HighestOf(entries));
}

arrow::Result<int64_t> TableStore::NewestVersion() {
  if (seen_version_ == 0 && storage_->is_remote()) ARROW_RETURN_NOT_OK(FollowHint());
  const int64_t seen = seen_version_;
  int64_t newest = std::max<int64_t>(seen, 1);
  ARROW_ASSIGN_OR_RAISE(const bool taken, IsTaken(newest));
  if (!taken) {
    // There is no table, or someone has removed manifests by hand.
    ARROW_ASSIGN_OR_RAISE(newest, HighestListed(0));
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

void TableStore::Remember(ManifestPtr manifest, std::string bytes) {
  const std::lock_guard lock(mutex_);
  last_.swap(manifest);
  last_bytes_.swap(bytes);
}

arrow::Result<ManifestPtr> TableStore::Parse(std::string_view bytes) {
  if (const std::lock_guard lock(mutex_); bytes == last_bytes_) return last_;
  ARROW_ASSIGN_OR_RAISE(Manifest parsed, ParseManifest(AsBytes(bytes)));
  auto manifest = std::make_shared<const Manifest>(std::move(parsed));
  Remember(manifest, std::string(bytes));
  return manifest;
}

arrow::Result<ManifestPtr> TableStore::Read(int64_t version) {
  const std::string path = PathOf(version);
  ARROW_ASSIGN_OR_RAISE(const auto bytes, storage_->ReadAll(path));
  if (bytes->size() == 0) return nullptr;
  auto manifest = Parse(std::string_view(*bytes));
  if (!manifest.ok()) return manifest.status().WithMessage(path, ": ", manifest.status().message());
  if ((*manifest)->version != version) {
    return Status::Invalid(path, ": damaged: it describes version ", (*manifest)->version);
  }
  return manifest;
}

ManifestPtr TableStore::LastGoodBefore(int64_t version) {
  for (int gone = 0; --version > 0 && gone < kMaxVersionsGone;) {
    const auto manifest = Read(version);
    if (manifest.ok() && *manifest) return *manifest;
    if (!manifest.status().IsInvalid()) ++gone;
  }
  return nullptr;
}

Status TableStore::NamingLastGood(const Status& damage, int64_t version) {
  const ManifestPtr good = LastGoodBefore(version);
  if (!good) return Status::Invalid(damage.message(), "; no earlier version can be read");
  return Status::Invalid(damage.message(), "; the last good version is ", good->version,
                         ", which can be read or restored by its number");
}

/// In one round trip. Null if the search must go on.
arrow::Result<ManifestPtr> TableStore::SeenIfNewest() {
  if (seen_version_ == 0) ARROW_RETURN_NOT_OK(FollowHint());
  const int64_t seen = seen_version_;
  if (seen == 0) return nullptr;
  ManifestPtr manifest;
  bool is_superseded = false;
  ARROW_RETURN_NOT_OK(ParallelFor(2, ThreadCount() + 1, [&](int64_t task, int) {
    if (task == 0) return IsTaken(seen + 1).Value(&is_superseded);
    manifest = Read(seen).ValueOr(nullptr);
    return Status::OK();
  }));
  return is_superseded ? nullptr : manifest;
}

arrow::Result<ManifestPtr> TableStore::Newest() {
  if (storage_->is_remote()) {
    ARROW_ASSIGN_OR_RAISE(auto seen, SeenIfNewest());
    if (seen) return seen;
  }
  if (auto* objects = storage::ObjectStore::Of(*storage_)) {
    // One listing of what follows the hint spares the round trips of a bisection.
    const int64_t seen = seen_version_;
    ARROW_ASSIGN_OR_RAISE(const auto later,
                          objects->ListAfter(versions_path(), ManifestName(seen), kListedVersions));
    const int64_t highest = HighestOf(later);
    if (highest == 0 && seen == 0) return nullptr;
    seen_version_ = std::max(seen, highest);
    if (highest > seen && std::ssize(later) < kListedVersions) {
      if (auto manifest = Read(highest).ValueOr(nullptr)) return manifest;
    }
  }
  for (int64_t retired = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const int64_t version, NewestVersion());
    if (version == 0) return nullptr;
    // A version is retired only after a newer one is committed, but in a copy the numbers between
    // them may be free.
    if (version == retired) {
      ARROW_ASSIGN_OR_RAISE(const int64_t highest, HighestListed(version));
      seen_version_ = highest;
      if (highest > version) continue;
    }
    auto manifest =
        version == retired ? Status::Invalid(PathOf(version), ": damaged: empty") : Read(version);
    if (manifest.status().IsInvalid()) return NamingLastGood(manifest.status(), version);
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
  if (manifest.status().IsInvalid()) return NamingLastGood(manifest.status(), version);
  if (manifest.ok() ? *manifest != nullptr : !storage::IsNotFound(manifest.status())) {
    return manifest;
  }
  ARROW_ASSIGN_OR_RAISE(const auto newest, RequireNewest());
  if (version >= std::max<int64_t>(newest->floor, 1) && version < newest->version &&
      manifest.ok()) {
    return NamingLastGood(Status::Invalid(PathOf(version), ": damaged: empty"), version);
  }
  return Status::Invalid(
      path_, ": version ", version,
      version >= 1 && version < newest->floor ? " was removed by a vacuum or purge"
                                              : " does not exist",
      "; the table has versions ", std::max<int64_t>(newest->floor, 1), " to ", newest->version);
}

Status TableStore::CreateDirectories() {
  ARROW_ASSIGN_OR_RAISE(const auto kind, storage_->Find(path_));
  if (kind == storage::PathKind::kFile) {
    return Status::Invalid(path_, ": is a file, and a table is a directory");
  }
  ARROW_ASSIGN_OR_RAISE(const auto entries, storage_->List(path_));
  for (const storage::Entry& entry : entries) {
    if (entry.name != kVersionsFolder && entry.name != kSyncFolder && entry.name != "lost+found" &&
        !entry.name.starts_with('.') && !TableFile::FromName(entry.name)) {
      return Status::Invalid(path_, ": not a Quire table, and not empty: it holds ", entry.name);
    }
  }
  ARROW_RETURN_NOT_OK(storage_->CreateDirectory(path_));
  return storage_->CreateDirectory(versions_path());
}

arrow::Result<bool> TableStore::Publish(const Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(std::string bytes, SerializeManifest(manifest));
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
  Remember(std::make_shared<const Manifest>(manifest), std::move(bytes));
  ARROW_RETURN_NOT_OK(storage_->FlushDirectory(versions_path()));
  if (storage_->is_remote()) {
    // Without it, readers only take longer.
    ARROW_UNUSED(storage::WriteFile(*storage_, hint_path(), AsBytes(HintOf(manifest)),
                                    IfExists::kReplace, NameFlush::kByCaller));
  }
  return true;
}

Status TableStore::Retire(std::span<const int64_t> versions) {
  while (!versions.empty()) {
    const int64_t block_end = (versions[0] / kRetiredBlock + 1) * kRetiredBlock;
    const int64_t count = std::ranges::lower_bound(versions, block_end) - versions.begin();
    ARROW_RETURN_NOT_OK(ParallelFor(count, kRetiringWorkers, [&](int64_t i, int) {
      return storage::WriteFile(*storage_, PathOf(versions[i]), {}, IfExists::kReplace,
                                NameFlush::kByCaller);
    }));
    versions = versions.subspan(count);
  }
  return Status::OK();
}

}  // namespace quire::format
