#include "writer/sync/log.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "format/checksum.h"
#include "format/parallel.h"
#include "writer/table/transaction.h"

namespace quire::sync {
namespace {

arrow::Result<ManifestPtr> ReadIfWhole(TableStore& table, int64_t version) {
  auto manifest = table.Read(version);
  if (writer::IsDamagedOrLost(manifest.status())) return nullptr;
  return manifest;
}

}  // namespace

int OwnerOf(const TableFile& file, int workers) {
  return static_cast<int>(format::Checksum(format::AsBytes(file.name())) % workers);
}

arrow::Result<Log> Log::Open(TableStore& table, TableStore& copy) {
  Log log(table);
  // In this order, lest another worker put the copy ahead of what was read of the table.
  ARROW_ASSIGN_OR_RAISE(log.base_, copy.Newest());
  ARROW_ASSIGN_OR_RAISE(log.newest_, table.RequireNewest());
  if (table.path() == copy.path()) {
    return arrow::Status::Invalid(copy.path(), ": a table cannot be its own copy");
  }
  ARROW_RETURN_NOT_OK(log.newest_->CheckWritable(table.path()));
  if (!log.base_) return log;
  if (log.base_->table_id != log.newest_->table_id) {
    return arrow::Status::Invalid(copy.path(), ": holds another table, not a copy of ",
                                  table.path());
  }
  ARROW_ASSIGN_OR_RAISE(const bool holds_base, log.HoldsBase());
  if (holds_base) return log;
  return arrow::Status::Invalid(copy.path(), ": has diverged: its version ", log.base_->version,
                                " (", log.base_->operation, ") is not in the history of ",
                                table.path(), "; sync to an empty directory instead");
}

arrow::Result<bool> Log::HoldsBase() {
  if (base_->version >= newest_->version) return base_->commit_id == newest_->commit_id;
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr next, Read(base_->version + 1));
  if (next) return next->parent_id == base_->commit_id;
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr same, ReadIfWhole(*table_, base_->version));
  if (same) return same->commit_id == base_->commit_id;
  // The table has forgotten that part of its history, but not where it forked.
  std::vector<format::Fork> earlier;
  for (const format::Fork& fork : newest_->forks) {
    if (fork.after_version == base_->version) return fork.parent_id == base_->commit_id;
    if (fork.after_version < base_->version) earlier.push_back(fork);
  }
  // A version that no sync published may be a commit that only the copy has.
  return base_->is_copy && earlier == base_->forks;
}

Position Log::begin() const {
  return Position::After(std::max(base_version(), newest_->floor - 1));
}

Position Log::Clamp(Position position) const { return std::clamp(position, begin(), end()); }

arrow::Result<ManifestPtr> Log::Read(int64_t version) {
  if (version == newest_->version) return newest_;
  const std::lock_guard lock(window_->mutex);
  auto& held = window_->manifests;
  if (const auto found = held.find(version); found != held.end()) return found->second;
  // A local one is parsed while the files of the one before it are on their way.
  const int64_t ahead = table_->storage().is_remote() ? kWindowVersions : 1;
  std::vector<ManifestPtr> read(std::min(ahead, newest_->version - version));
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(read), kWindowVersions, [&](int64_t i, int) {
    return ReadIfWhole(*table_, version + i).Value(&read[i]);
  }));
  std::erase_if(
      held, [&](const auto& other) { return std::abs(other.first - version) > kWindowVersions; });
  for (int64_t i = 0; i < std::ssize(read); ++i) held[version + i] = read[i];
  return read[0];
}

arrow::Status LogReader::ReadVersion() {
  if (!previous_ && from_.version > log_.begin().version) {
    ARROW_ASSIGN_OR_RAISE(previous_, log_.Read(from_.version - 1));
  }
  if (!previous_) previous_ = log_.base();
  ARROW_ASSIGN_OR_RAISE(ManifestPtr manifest, log_.Read(from_.version));
  Position position = std::exchange(from_, Position::After(from_.version));
  if (!manifest) return arrow::Status::OK();

  std::unordered_set<uint64_t> known;
  if (previous_) {
    for (const TableFile& file : previous_->files()) known.insert(file.id);
  }
  const std::vector<TableFile> files = manifest->files();
  for (; position.file < std::ssize(files) && position < to_; ++position.file) {
    const TableFile& file = files[position.file];
    if (!known.contains(file.id)) ready_.push_back({file, position});
  }
  previous_ = std::move(manifest);
  return arrow::Status::OK();
}

arrow::Result<std::vector<LogEntry>> LogReader::NextBatch() {
  while (ready_.size() < kBatchFiles && from_ < to_) ARROW_RETURN_NOT_OK(ReadVersion());
  const auto end = ready_.begin() + std::min(ready_.size(), kBatchFiles);
  std::vector<LogEntry> batch(ready_.begin(), end);
  ready_.erase(ready_.begin(), end);
  return batch;
}

}  // namespace quire::sync
