#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "format/manifest.h"
#include "format/storage/storage.h"

namespace quire::format {

/// A table's directory:
///
///     0000000004-9f3a5c01d2e47b68.quire        segments and delete bitmaps: `TableFile::name`
///     _versions/00000000000000000005.manifest  one for each version; empty once it is retired
///     _versions/newest                         on remote storage, a hint that spares round trips
///     _sync/                                   in a copy, how far `quire sync` has come
///
/// Version numbers are never freed, so the newest is found by bisection, and a stalled writer can
/// never take a number again. Only a copy skips numbers, and it takes those that either would try.
/// Threads may share it.
class TableStore {
 public:
  static constexpr std::string_view kVersionsFolder = "_versions";
  static constexpr std::string_view kSyncFolder = "_sync";

  static arrow::Result<std::shared_ptr<TableStore>> Open(std::string path);
  TableStore(std::string path, std::shared_ptr<storage::Storage> storage);

  const std::string& path() const { return path_; }
  storage::Storage& storage() const { return *storage_; }
  std::string PathOf(const TableFile& file) const { return path_ + "/" + file.name(); }
  std::string PathOf(int64_t version) const;
  std::string versions_path() const;
  /// The version of the manifest with that name, if it is one.
  static std::optional<int64_t> VersionOfName(std::string_view name);

  /// Starts the next search at the version that the hint names, and returns that version's files
  /// if they are few. Nothing if there is no hint. It may be out of date.
  arrow::Result<std::optional<std::vector<TableFile>>> FollowHint();

  /// The highest number taken; 0 if there is no table.
  arrow::Result<int64_t> NewestVersion();
  /// Null if there is no table. If it is damaged, the error names the last good version.
  arrow::Result<ManifestPtr> Newest();
  /// The same, but an error if there is no table.
  arrow::Result<ManifestPtr> RequireNewest();
  /// Null if the version is retired. `storage::IsNotFound` if its number is free.
  arrow::Result<ManifestPtr> Read(int64_t version);
  /// The same, with an error for the user in both cases.
  arrow::Result<ManifestPtr> Require(int64_t version);
  /// The newest version below `version` that can be read; null if there is none since a vacuum.
  ManifestPtr LastGoodBefore(int64_t version);

  /// Makes the directories of a new table. Refuses a directory that holds something else.
  arrow::Status CreateDirectories();
  /// Takes the manifest's number, durably; false if another writer has. Its files must be durable
  /// already. After an error, the manifest may or may not be there.
  arrow::Result<bool> Publish(const Manifest& manifest);
  /// Empties the manifests of ascending `versions`, which are all that are left below some number,
  /// and keeps their numbers taken. Flush `versions_path()` afterwards.
  arrow::Status Retire(std::span<const int64_t> versions);
  /// What `versions_path()` holds. On an object store, it leaves out most of the manifests that
  /// were retired long before `floor`, so that the cost follows the history that is kept.
  arrow::Result<std::vector<storage::Entry>> ListVersions(int64_t floor);

 private:
  arrow::Result<bool> IsTaken(int64_t version);
  arrow::Result<int64_t> LastOfRun(int64_t taken);
  arrow::Result<int64_t> HighestListed(int64_t after);
  arrow::Result<std::vector<storage::Entry>> ListAfter(int64_t version);
  arrow::Result<ManifestPtr> SeenIfNewest();
  arrow::Result<ManifestPtr> Parse(std::string_view bytes);
  void Remember(ManifestPtr manifest, std::string bytes);
  arrow::Status NamingLastGood(const arrow::Status& damage, int64_t version);
  std::string hint_path() const { return versions_path() + "/newest"; }

  std::string path_;
  std::shared_ptr<storage::Storage> storage_;
  /// A number that was taken, from which to search.
  std::atomic<int64_t> seen_version_ = 0;
  /// The manifest that was last read or published, and its bytes, to spare parsing them again.
  std::mutex mutex_;
  ManifestPtr last_;
  std::string last_bytes_;
};

}  // namespace quire::format
