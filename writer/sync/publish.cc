#include "writer/sync/publish.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "format/parallel.h"
#include "quire/interrupt.h"
#include "writer/sync/files.h"

namespace quire::sync {
namespace {

/// Records can outlive files, as when someone empties the copy and leaves `_sync`.
arrow::Status EnsureFiles(TableStore& table, TableStore& copy, const ManifestPtr& base,
                          const std::vector<ManifestPtr>& manifests, int concurrency,
                          SyncReport& report) {
  std::set<uint64_t> seen;
  if (base) {
    for (const TableFile& file : base->files()) seen.insert(file.id);
  }
  std::vector<TableFile> files;
  for (const ManifestPtr& manifest : manifests) {
    std::ranges::copy_if(manifest->files(), std::back_inserter(files),
                         [&](const TableFile& file) { return seen.insert(file.id).second; });
  }
  ARROW_ASSIGN_OR_RAISE(files, MissingFiles(copy, std::move(files)));
  const std::atomic<bool> is_stopping = false;
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(files), concurrency, [&](int64_t i, int) {
    return CopyFile(table, copy, files[i], is_stopping).status();
  }));
  report.files_copied += std::ssize(files);
  for (const TableFile& file : files) report.bytes_copied += file.size_bytes;
  return copy.storage().FlushDirectory(copy.path());
}

/// Elsewhere, a commit to the copy takes the next name. Beyond a gap it would be buried unseen.
arrow::Status CheckUnwritten(TableStore& copy, const ManifestPtr& expected) {
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr found, copy.Newest());
  if (!found || found->is_copy || (expected && found->commit_id == expected->commit_id))
    return arrow::Status::OK();
  return arrow::Status::Invalid(copy.path(), ": has diverged: its version ", found->version,
                                " was committed during the sync");
}

/// Half the round trips of `TableStore::Publish`, for a version that the next supersedes at once.
arrow::Result<bool> PublishUnhinted(TableStore& copy, const format::Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(const std::string bytes, format::SerializeManifest(manifest));
  const arrow::Status put = storage::WriteFile(copy.storage(), copy.PathOf(manifest.version),
                                               format::AsBytes(bytes), storage::IfExists::kFail);
  if (put.IsAlreadyExists()) return false;
  ARROW_RETURN_NOT_OK(put);
  return true;
}

/// Of manifests, by version.
using Sizes = std::map<int64_t, int64_t>;

/// The free numbers that a writer who saw an earlier version would take, and those that a search
/// from 1 tests on its way to the highest number or any later one. The highest come first.
std::vector<int64_t> NumbersToTake(const Sizes& sizes) {
  if (sizes.empty()) return {};
  const int64_t highest = sizes.rbegin()->first;
  std::set<int64_t> numbers;
  for (const auto& [version, size_bytes] : sizes) {
    if (size_bytes > 0 && version < highest) numbers.insert(version + 1);
  }
  for (int64_t power = 1; power <= highest / 2; power *= 2) numbers.insert(power);
  for (int64_t prefix = highest; prefix > 0; prefix &= prefix - 1) numbers.insert(prefix);
  std::erase_if(numbers, [&](int64_t number) { return sizes.contains(number); });
  return {numbers.rbegin(), numbers.rend()};
}

}  // namespace

arrow::Result<ManifestPtr> PublishVersions(TableStore& table, TableStore& copy, Log& log,
                                           int64_t last, int concurrency, SyncReport& report) {
  ManifestPtr newest = log.base();
  for (int64_t first = log.begin().version; first <= last;) {
    // The manifests are held, so that those published are those whose files were looked for.
    std::vector<ManifestPtr> manifests;
    int64_t end = first;
    for (; end <= last && end - first < Log::kWindowVersions; ++end) {
      ARROW_ASSIGN_OR_RAISE(ManifestPtr manifest, log.Read(end));
      if (manifest) manifests.push_back(std::move(manifest));
    }
    ARROW_RETURN_NOT_OK(EnsureFiles(table, copy, newest, manifests, concurrency, report));
    for (const ManifestPtr& manifest : manifests) {
      ARROW_RETURN_NOT_OK(InterruptScope::Poll());
      ARROW_RETURN_NOT_OK(manifest->CheckWritable(table.path()));
      auto copied = std::make_shared<format::Manifest>(*manifest);
      copied->is_copy = true;
      const bool leaves_gap = copied->version > (newest ? newest->version : 0) + 1;
      if (newest && !leaves_gap && copied->parent_id != newest->commit_id) {
        return arrow::Status::Invalid(table.path(), ": version ", copied->version,
                                      " does not follow the one before it");
      }
      if (leaves_gap) ARROW_RETURN_NOT_OK(CheckUnwritten(copy, newest));
      const bool tells_readers = leaves_gap || manifest == manifests.back();
      ARROW_ASSIGN_OR_RAISE(const bool won,
                            tells_readers ? copy.Publish(*copied) : PublishUnhinted(copy, *copied));
      // The winner may have died, and its version is hidden until the gap is bridged.
      if (leaves_gap) ARROW_RETURN_NOT_OK(BridgeGaps(copy, *copied, concurrency));
      if (!won) return newest;
      ++report.versions_published;
      newest = std::move(copied);
    }
    first = end;
  }
  return newest;
}

arrow::Result<int64_t> BridgeGaps(TableStore& copy, const format::Manifest& newest,
                                  int concurrency) {
  Sizes sizes;
  for (std::atomic<bool> has_changed = true; has_changed.exchange(false);) {
    ARROW_ASSIGN_OR_RAISE(const auto entries, copy.ListVersions(newest.floor));
    for (const storage::Entry& entry : entries) {
      if (const auto version = TableStore::VersionOfName(entry.name))
        sizes[*version] = entry.size_bytes;
    }
    const std::vector<int64_t> numbers = NumbersToTake(sizes);
    for (const int64_t number : numbers) sizes[number] = 0;
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(numbers), concurrency, [&](int64_t i, int) {
      arrow::Status put =
          storage::WriteFile(copy.storage(), copy.PathOf(numbers[i]), {}, storage::IfExists::kFail,
                             storage::NameFlush::kByCaller);
      if (!put.IsAlreadyExists()) return put;
      // A worker that lags may have published it, and then the gap starts later.
      has_changed = true;
      return arrow::Status::OK();
    }));
  }
  ARROW_RETURN_NOT_OK(copy.storage().FlushDirectory(copy.versions_path()));
  int64_t lacking = newest.version - 1;
  while (lacking > 0 && sizes[lacking] > 0) --lacking;
  return lacking;
}

}  // namespace quire::sync
