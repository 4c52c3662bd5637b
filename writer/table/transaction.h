#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <arrow/result.h>

#include "format/manifest.h"
#include "format/table_store.h"
#include "quire/table.h"

namespace quire::writer {

using format::Manifest;
using format::ManifestPtr;
using format::SegmentEntry;
using format::SegmentEntryPtr;
using format::TableFile;
using StorePtr = std::shared_ptr<format::TableStore>;

/// The values of `Manifest::operation`.
namespace operation {
inline constexpr std::string_view kAppend = "append", kUpsert = "upsert", kReplace = "replace",
                                  kDelete = "delete", kAlter = "alter", kMerge = "merge",
                                  kCompact = "compact", kClaim = "claim", kRestore = "restore",
                                  kVacuum = "vacuum", kPurge = "purge", kDraft = "draft";
}

/// Threads for tasks that mostly wait for the disk or the network.
inline constexpr int kWaitingWorkers = 8;

format::Time Now();

/// The newest version, or an empty version 0 if the table has yet to be created.
arrow::Result<ManifestPtr> NewestOrBlank(format::TableStore& store);

/// Whether `TableStore::Read` failed for good, and not for a passing reason.
bool IsDamagedOrLost(const arrow::Status& failure);

/// Reads the versions from `first` up to `end`, several at once, and shows them to `visit` one at a
/// time in no order: null if retired, an error if damaged or lost.
arrow::Status VisitVersions(
    format::TableStore& store, int64_t first, int64_t end,
    const std::function<void(int64_t, const arrow::Result<ManifestPtr>&)>& visit);

/// The start of the version after `base`: the same contents, under a new number.
Manifest Successor(const Manifest& base, std::string_view operation);

Change ChangeOf(const Manifest& manifest);
/// The answer of an operation that found no need to commit `next`.
arrow::Result<Change> Unchanged(format::TableStore& store, const Manifest& next);

/// Whether the failure is that of a file which a vacuum has removed since `base`.
bool WasVacuumed(format::TableStore& store, const arrow::Status& failure, const Manifest& base);

/// The files of one change to a table, and its commit. Destroying it removes those of its files
/// that no version lists.
class Transaction {
 public:
  /// Turns `next`, the `Successor` of `base`, into the new version; or returns false if there is
  /// nothing to do. It runs again, on a newer base, whenever another writer commits first. The new
  /// files that it lists must not lie below `base.floor`.
  using Edit = std::function<arrow::Result<bool>(const ManifestPtr& base, Manifest& next)>;
  enum class IfMissing { kFail, kCreate };

  explicit Transaction(StorePtr store) : store_(std::move(store)) {}
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  const StorePtr& store() const { return store_; }

  /// Gives `file`, whose kind and base version are set, a new id and starts to write it.
  /// Threads may call this at once.
  arrow::Result<std::unique_ptr<storage::OutputFile>> CreateFile(TableFile& file);
  /// Whether the transaction may keep so many more bytes of its files in memory, or on local disk.
  bool MayHold(int64_t size_bytes);
  bool MaySpool(int64_t size_bytes);
  /// Makes the files durable and leaves them for another transaction to commit.
  arrow::Status HandOver();

  arrow::Result<Change> Commit(std::string_view operation, const Edit& edit,
                               IfMissing if_missing = IfMissing::kFail);
  /// What the last successful `Commit` published or, if it had nothing to do, found.
  const ManifestPtr& result() const { return result_; }

 private:
  arrow::Status PrepareDirectory(int64_t base_version);
  arrow::Status FlushFiles();
  /// False if another writer came first.
  arrow::Result<bool> Publish(const Manifest& next);

  StorePtr store_;
  ManifestPtr result_;
  std::mutex mutex_;
  std::map<uint64_t, TableFile> unlisted_;
  int64_t held_bytes_ = 0;
  int64_t spooled_bytes_ = 0;
  bool has_directory_ = false;
  bool needs_flush_ = false;
};

}  // namespace quire::writer
