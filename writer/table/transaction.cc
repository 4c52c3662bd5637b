#include "writer/table/transaction.h"

#include <algorithm>
#include <thread>

#include <arrow/type.h>

#include "format/parallel.h"
#include "format/storage/local.h"
#include "quire/interrupt.h"

namespace quire::writer {
namespace {

using arrow::Status;

/// Each lost race is another writer's progress, so only extreme contention reaches this.
constexpr int kMaxAttempts = 10'000;
constexpr int kMaxBackOffSlots = 8;
constexpr int64_t kMaxHeldBytes = int64_t{32} << 20;
constexpr int64_t kMaxSpooledBytes = int64_t{2} << 30;

/// Spreads the losers of a race over a few times the length of one try.
void BackOff(int attempt, std::chrono::steady_clock::duration one_try) {
  const uint64_t slots = std::min(attempt, kMaxBackOffSlots);
  std::this_thread::sleep_for(one_try * (storage::RandomId() % slots));
}

}  // namespace

format::Time Now() {
  return std::chrono::time_point_cast<std::chrono::microseconds>(std::chrono::system_clock::now());
}

arrow::Result<ManifestPtr> NewestOrBlank(format::TableStore& store) {
  ARROW_ASSIGN_OR_RAISE(auto newest, store.Newest());
  if (newest) return newest;
  return std::make_shared<const Manifest>(Manifest{.schema = arrow::schema(arrow::FieldVector{})});
}

bool IsDamagedOrLost(const Status& failure) {
  return failure.IsInvalid() || storage::IsNotFound(failure);
}

Status VisitVersions(format::TableStore& store, int64_t first, int64_t end,
                     const std::function<void(int64_t, const arrow::Result<ManifestPtr>&)>& visit) {
  first = std::max<int64_t>(first, 1);
  std::mutex mutex;
  const int workers = store.storage().is_remote() ? 4 * kWaitingWorkers : format::ThreadCount();
  return format::ParallelFor(end - first, workers, [&](int64_t i, int) {
    const auto manifest = store.Read(first + i);
    if (!manifest.ok() && !IsDamagedOrLost(manifest.status())) return manifest.status();
    const std::lock_guard lock(mutex);
    visit(first + i, manifest);
    return Status::OK();
  });
}

Manifest Successor(const Manifest& base, std::string_view operation) {
  Manifest next = base;
  ++next.version;
  next.parent_id = base.commit_id;
  next.commit_id = storage::RandomId();
  if (base.version == 0) next.table_id = next.commit_id;
  next.time = std::max(Now(), base.time);
  next.operation = operation;
  next.rows_added = next.rows_deleted = 0;
  next.is_copy = false;
  if (base.is_copy) next.forks.push_back({base.version, base.commit_id, next.commit_id});
  return next;
}

Change ChangeOf(const Manifest& manifest) {
  return {.version = manifest.version,
          .committed = true,
          .operation = manifest.operation,
          .time = manifest.time,
          .rows_added = manifest.rows_added,
          .rows_deleted = manifest.rows_deleted,
          .rows = manifest.live_rows(),
          .segments = std::ssize(manifest.segments)};
}

arrow::Result<Change> Unchanged(format::TableStore& store, const Manifest& next) {
  // The answer rests on a version whose writer may have died before it flushed.
  ARROW_RETURN_NOT_OK(store.storage().FlushDirectory(store.versions_path()));
  Change nothing = ChangeOf(next);
  --nothing.version;
  nothing.committed = false;
  return nothing;
}

bool WasVacuumed(format::TableStore& store, const Status& failure, const Manifest& base) {
  if (!storage::IsNotFound(failure)) return false;
  const auto newest = store.Newest();
  return newest.ok() && *newest && (*newest)->floor > base.floor;
}

Transaction::~Transaction() {
  // A later vacuum takes whatever cannot be removed now.
  for (const auto& [id, file] : unlisted_) {
    ARROW_UNUSED(store_->storage().Remove(store_->PathOf(file)));
  }
}

Status Transaction::PrepareDirectory(int64_t base_version) {
  if (base_version > 0 || has_directory_) return Status::OK();
  ARROW_RETURN_NOT_OK(store_->CreateDirectories());
  has_directory_ = true;
  return Status::OK();
}

arrow::Result<std::unique_ptr<storage::OutputFile>> Transaction::CreateFile(TableFile& file) {
  file.id = storage::RandomId();
  {
    const std::lock_guard lock(mutex_);
    ARROW_RETURN_NOT_OK(PrepareDirectory(file.base_version));
    unlisted_[file.id] = file;
    needs_flush_ = true;
  }
  return storage::CreateUnlisted(store_->storage(), store_->PathOf(file));
}

bool Transaction::MaySpool(int64_t size_bytes) {
  const std::lock_guard lock(mutex_);
  return (spooled_bytes_ += size_bytes) <= kMaxSpooledBytes;
}

bool Transaction::MayHold(int64_t size_bytes) {
  const std::lock_guard lock(mutex_);
  return (held_bytes_ += size_bytes) <= kMaxHeldBytes;
}

Status Transaction::FlushFiles() {
  if (needs_flush_) ARROW_RETURN_NOT_OK(store_->storage().FlushDirectory(store_->path()));
  needs_flush_ = false;
  return Status::OK();
}

Status Transaction::HandOver() {
  ARROW_RETURN_NOT_OK(FlushFiles());
  unlisted_.clear();
  return Status::OK();
}

arrow::Result<bool> Transaction::Publish(const Manifest& next) {
  ARROW_RETURN_NOT_OK(PrepareDirectory(next.version - 1));
  ARROW_RETURN_NOT_OK(FlushFiles());
  auto published = store_->Publish(next);
  // After an error the manifest may be there, so its files must stay.
  if (!published.ok() || *published) {
    for (const TableFile& file : next.files()) unlisted_.erase(file.id);
  }
  return published;
}

arrow::Result<Change> Transaction::Commit(std::string_view operation, const Edit& edit,
                                          IfMissing if_missing) {
  for (int attempt = 1; attempt <= kMaxAttempts; ++attempt) {
    ARROW_RETURN_NOT_OK(InterruptScope::Poll());
    ARROW_ASSIGN_OR_RAISE(const ManifestPtr base, if_missing == IfMissing::kCreate
                                                      ? NewestOrBlank(*store_)
                                                      : store_->RequireNewest());
    ARROW_RETURN_NOT_OK(base->CheckWritable(store_->path()));
    Manifest next = Successor(*base, operation);
    const auto changed = edit(base, next);
    if (WasVacuumed(*store_, changed.status(), *base)) continue;
    ARROW_RETURN_NOT_OK(changed);
    if (!*changed) {
      result_ = base;
      return Unchanged(*store_, next);
    }
    // The edit may have taken long, and a version's time is when it superseded the one before.
    next.time = std::max(Now(), next.time);
    const auto start = std::chrono::steady_clock::now();
    ARROW_ASSIGN_OR_RAISE(const bool won, Publish(next));
    if (won) {
      result_ = std::make_shared<const Manifest>(std::move(next));
      return ChangeOf(*result_);
    }
    BackOff(attempt, std::chrono::steady_clock::now() - start);
  }
  return Status::IOError(store_->path(), ": other writers came first ", kMaxAttempts,
                         " times in a row; nothing was changed");
}

}  // namespace quire::writer
