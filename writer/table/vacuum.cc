#include "writer/table/vacuum.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "format/parallel.h"
#include "format/storage/object_store.h"
#include "writer/table/transaction.h"

namespace quire {
namespace writer {
namespace {

using arrow::Status;
using format::TableStore;

/// A temporary file that is younger may belong to a writer at work.
constexpr auto kTemporaryLife = std::chrono::days(1);

struct Garbage {
  std::vector<int64_t> versions;
  Cleanup report;
  /// The base versions of unlisted files that the floor still protects, and their times.
  std::vector<std::pair<int64_t, std::chrono::system_clock::time_point>> spared;

  void AddFile(std::string name, int64_t size_bytes) {
    report.files_removed.push_back(std::move(name));
    report.bytes_removed += size_bytes;
  }
};

/// The files of the versions that are kept.
struct Listed {
  std::set<uint64_t> ids;
  /// The first of those versions that is retired, damaged or lost.
  std::optional<int64_t> first_unread;

  void Add(const Manifest& manifest) {
    for (const TableFile& file : manifest.files()) ids.insert(file.id);
  }
};

arrow::Result<Listed> ListedFiles(TableStore& store, const Manifest& newest, int64_t floor) {
  Listed listed;
  listed.Add(newest);

  ARROW_RETURN_NOT_OK(VisitVersions(
      store, floor, newest.version,
      [&](int64_t version, const arrow::Result<ManifestPtr>& manifest) {
        if (manifest.ok() && *manifest) return listed.Add(**manifest);
        listed.first_unread = std::min(version, listed.first_unread.value_or(version));
      }));
  return listed;
}

bool IsTableFile(std::string_view name) { return TableFile::FromName(name).has_value(); }
bool IsManifest(std::string_view name) { return TableStore::VersionOfName(name).has_value(); }
bool IsTemporary(std::string_view name) {
  return name.starts_with('.') && name.ends_with(storage::kTemporarySuffix);
}

bool IsStaleTemporary(const storage::Entry& entry, format::Time stale) {
  // An empty one holds no secret, and may be about to retire a manifest.
  return !entry.is_directory && IsTemporary(entry.name) &&
         entry.modified <= (entry.size_bytes == 0 ? Now() - kTemporaryLife : stale);
}

/// What can go under the floor of the newest version, or under `floor` if that is higher.
arrow::Result<Garbage> Survey(TableStore& store, int64_t floor, format::Time stale,
                              bool lists_all = false) {
  Garbage garbage;
  Listed listed;
  ARROW_ASSIGN_OR_RAISE(ManifestPtr newest, store.RequireNewest());
  while (true) {
    floor = std::max(floor, newest->floor);
    ARROW_ASSIGN_OR_RAISE(listed, ListedFiles(store, *newest, floor));
    if (!listed.first_unread) break;
    // If it was retired meanwhile, a newer version may have restored it. If not, nobody can.
    ARROW_ASSIGN_OR_RAISE(ManifestPtr now, store.RequireNewest());
    if (now->floor <= *listed.first_unread) break;
    newest = std::move(now);
  }
  garbage.report.version = newest->version;
  // The source of a copy can still restore a version that the copy lacks.
  const bool spares_all = newest->is_copy && listed.first_unread;
  ARROW_ASSIGN_OR_RAISE(const auto files, store.storage().List(store.path()));
  for (const storage::Entry& entry : files) {
    // An unfinished upload shares the fate of a file that no version lists.
    const auto uploaded = storage::ObjectStore::UploadedName(entry.name);
    const auto file =
        entry.is_directory ? std::nullopt : TableFile::FromName(uploaded.value_or(entry.name));
    if (file && (spares_all || (!uploaded && listed.ids.contains(file->id)))) continue;
    if (file ? file->base_version < floor : IsStaleTemporary(entry, stale)) {
      garbage.AddFile(entry.name, entry.size_bytes);
    } else if (file) {
      garbage.spared.emplace_back(file->base_version, entry.modified);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto manifests, store.ListVersions(lists_all ? 0 : newest->floor));
  for (const storage::Entry& entry : manifests) {
    const auto version = TableStore::VersionOfName(entry.name);
    if (version && *version < floor && entry.size_bytes > 0) {
      garbage.versions.push_back(*version);
    } else if (IsStaleTemporary(entry, stale)) {
      garbage.AddFile(std::string(TableStore::kVersionsFolder) + "/" + entry.name,
                      entry.size_bytes);
    }
  }
  std::ranges::sort(garbage.versions);
  std::ranges::sort(garbage.report.files_removed);
  garbage.report.versions_removed = std::ssize(garbage.versions);
  return garbage;
}

/// The newest version that was committed by `cutoff`, and so had superseded all before it.
arrow::Result<int64_t> FloorAt(TableStore& store, const Manifest& newest, format::Time cutoff) {
  int64_t floor = newest.floor;
  for (int64_t too_new = newest.version + 1; floor + 1 < too_new;) {
    const int64_t version = floor + (too_new - floor) / 2;
    const auto manifest = store.Read(version);
    if (!manifest.ok() && !IsDamagedOrLost(manifest.status())) return manifest.status();
    const bool is_old = manifest.ok() && (!*manifest || (*manifest)->time <= cutoff);
    (is_old ? floor : too_new) = version;
  }
  return floor;
}

/// Whether a vacuum to `floor` brings the removal of anything nearer.
arrow::Result<bool> IsWorthACommit(TableStore& store, const Manifest& newest, int64_t floor,
                                   format::Time cutoff) {
  if (std::min(floor, newest.version) > std::max<int64_t>(newest.floor, 1)) return true;
  // A dead writer's files outlive the version that it saw, so that version must be superseded.
  ARROW_ASSIGN_OR_RAISE(const Garbage garbage, Survey(store, 0, cutoff));
  return std::ranges::any_of(garbage.spared, [&](const auto& file) {
    return file.first < floor || (file.first == newest.version && file.second <= cutoff);
  });
}

/// Commits nothing.
arrow::Result<Cleanup> Sweep(TableStore& store, Garbage garbage) {
  storage::Storage& storage = store.storage();
  // The floor is durable before anything goes, and a version goes before its files.
  ARROW_RETURN_NOT_OK(storage.FlushDirectory(store.versions_path()));
  ARROW_RETURN_NOT_OK(store.Retire(garbage.versions));
  ARROW_RETURN_NOT_OK(storage.FlushDirectory(store.versions_path()));
  const std::vector<std::string>& names = garbage.report.files_removed;
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(names), kWaitingWorkers, [&](int64_t i, int) {
    return storage.Remove(store.path() + "/" + names[i]);
  }));
  ARROW_RETURN_NOT_OK(storage.FlushDirectory(store.versions_path()));
  ARROW_RETURN_NOT_OK(storage.FlushDirectory(store.path()));
  return std::move(garbage.report);
}

}  // namespace

Status EraseRemovedFiles(TableStore& store) {
  auto* objects = storage::ObjectStore::Of(store.storage());
  return objects != nullptr ? objects->EraseOldVersions(store.path(), IsTableFile) : Status::OK();
}

arrow::Result<Cleanup> Erase(TableStore& store) {
  ARROW_ASSIGN_OR_RAISE(Garbage garbage, Survey(store, 0, Now(), /*lists_all=*/true));
  ARROW_ASSIGN_OR_RAISE(Cleanup cleanup, Sweep(store, std::move(garbage)));
  ARROW_RETURN_NOT_OK(EraseRemovedFiles(store));
  if (auto* objects = storage::ObjectStore::Of(store.storage())) {
    ARROW_RETURN_NOT_OK(objects->EraseOldVersions(store.versions_path(), IsManifest));
  }
  return cleanup;
}

}  // namespace writer

arrow::Result<Cleanup> Table::Vacuum(const VacuumOptions& options) const {
  using namespace writer;
  if (options.keep.count() < 0) return arrow::Status::Invalid("the time to keep is negative");
  const format::Time now = Now();
  const auto since_epoch = std::chrono::floor<std::chrono::milliseconds>(now.time_since_epoch());
  const format::Time cutoff = now - std::min(options.keep, since_epoch);
  const format::Time stale = std::min<format::Time>(cutoff, now - kTemporaryLife);
  int64_t floor = 0;
  const auto raise_floor = [&](const ManifestPtr& base, Manifest& next) -> arrow::Result<bool> {
    // A version of its own would make a copy diverge. It keeps what its source keeps.
    if (base->is_copy) return false;
    floor = next.version;
    if (options.keep.count() > 0) {
      ARROW_ASSIGN_OR_RAISE(floor, FloorAt(*store_, *base, cutoff));
    }
    ARROW_ASSIGN_OR_RAISE(const bool is_due, IsWorthACommit(*store_, *base, floor, cutoff));
    if (!is_due) floor = base->floor;
    next.floor = floor;
    return is_due && !options.dry_run;
  };
  ARROW_RETURN_NOT_OK(Transaction(store_).Commit(operation::kVacuum, raise_floor));
  ARROW_ASSIGN_OR_RAISE(auto garbage, Survey(*store_, options.dry_run ? floor : 0, stale));
  if (options.dry_run) return std::move(garbage.report);
  return Sweep(*store_, std::move(garbage));
}

}  // namespace quire
