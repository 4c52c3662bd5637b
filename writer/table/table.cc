// The operations that write no segment.

#include "quire/table.h"

#include <algorithm>

#include <arrow/type.h>

#include "writer/table/columns.h"
#include "writer/table/deletes.h"
#include "writer/table/roles.h"
#include "writer/table/transaction.h"

namespace quire {

using namespace writer;

namespace {

/// Puts the contents of `old` in the place of those of `next`.
void Revert(const Manifest& old, Manifest& next) {
  const int64_t rows_before = next.live_rows();
  next.schema = old.schema;
  next.column_ids = old.column_ids;
  next.roles = old.roles;
  next.producers = old.producers;
  next.segments = old.segments;
  next.last_restore = next.version;
  next.rows_added = std::max<int64_t>(0, next.live_rows() - rows_before);
  next.rows_deleted = std::max<int64_t>(0, rows_before - next.live_rows());
}

/// Restores past damaged manifests, from the last good one. They may have raised the floor, so it
/// checks that the files are still there.
arrow::Result<Change> RestorePastDamage(format::TableStore& store, int64_t version) {
  ARROW_ASSIGN_OR_RAISE(const auto old, store.Require(version));
  ARROW_ASSIGN_OR_RAISE(const int64_t damaged, store.NewestVersion());
  // A version that only failed to be read may have given column ids, or raised the floor.
  ManifestPtr good;
  for (int64_t later = damaged; !good && later > version; --later) {
    const arrow::Status read = store.Read(later).Value(&good);
    if (!IsDamagedOrLost(read)) ARROW_RETURN_NOT_OK(read);
  }
  Manifest base = good ? *good : *old;
  ARROW_RETURN_NOT_OK(base.CheckWritable(store.path()));
  // A copy may have the damaged versions whole, so the history forks here as it does on a copy.
  base.is_copy = true;
  Manifest next = Successor(base, operation::kRestore);
  next.version = damaged + 1;
  Revert(*old, next);
  // A vacuum retires the versions below its floor before it removes a file.
  for (int64_t first = std::max<int64_t>(next.floor, 1); first < version; ++first) {
    const auto manifest = store.Read(first);
    if (IsDamagedOrLost(manifest.status())) break;
    ARROW_RETURN_NOT_OK(manifest);
    if (*manifest) break;
    next.floor = first + 1;
  }
  for (const TableFile& file : next.files()) {
    ARROW_RETURN_NOT_OK(store.storage().Open(store.PathOf(file)));
  }
  ARROW_ASSIGN_OR_RAISE(const bool won, store.Publish(next));
  if (!won) return arrow::Status::IOError(store.path(), ": another writer is repairing the table");
  return ChangeOf(next);
}

}  // namespace

arrow::Result<Table> Table::Open(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(auto store, format::TableStore::Open(path));
  return Table(std::move(store));
}

const std::string& Table::path() const { return store_->path(); }

arrow::Result<std::optional<TableInfo>> Table::Info() const {
  ARROW_ASSIGN_OR_RAISE(const auto newest, store_->Newest());
  if (!newest) return std::nullopt;
  return TableInfo{newest->version, newest->schema, OptionsOf(*newest),
                   NamesOf(*newest, format::Role::kKey), newest->producers};
}

arrow::Result<std::vector<Change>> Table::History(std::optional<int64_t> limit) const {
  if (limit.value_or(0) < 0) return arrow::Status::Invalid("the limit is negative");
  ARROW_ASSIGN_OR_RAISE(const auto newest, store_->RequireNewest());
  std::vector<Change> changes;
  const int64_t end = newest->version + 1;
  ARROW_RETURN_NOT_OK(
      VisitVersions(*store_, std::max(newest->floor, end - limit.value_or(end)), end,
                    [&](int64_t version, const arrow::Result<ManifestPtr>& manifest) {
                      changes.push_back(manifest.ok() && *manifest
                                            ? ChangeOf(**manifest)
                                            : Change{.version = version, .operation = "damaged"});
                    }));
  // A vacuum may have retired some meanwhile.
  ARROW_ASSIGN_OR_RAISE(const auto now, store_->RequireNewest());
  std::erase_if(changes, [&](const Change& change) {
    return !change.committed && change.version < now->floor;
  });
  std::ranges::sort(changes, {}, &Change::version);
  return changes;
}

arrow::Result<Change> Table::Delete(const std::string& where, const DeleteOptions& options) const {
  if (where.find_first_not_of(" \t\r\n") == std::string::npos) {
    return arrow::Status::Invalid("a delete needs a predicate; 'true' deletes every row");
  }
  const auto find = [&](const auto& snapshot) -> arrow::Result<RowSets> {
    ARROW_ASSIGN_OR_RAISE(const auto filter,
                          expr::BindPredicate(where, *snapshot, options.parameters));
    return FindRows(snapshot, filter);
  };
  Transaction transaction(store_);
  Deleter deleter(transaction);
  const auto edit = [&](const ManifestPtr& base, Manifest& next) -> arrow::Result<bool> {
    ARROW_ASSIGN_OR_RAISE(const RowSets rows, deleter.Find(next, find));
    if (options.dry_run) {
      for (const auto& set : rows) next.rows_deleted += static_cast<int64_t>(set.cardinality());
      return false;
    }
    ARROW_ASSIGN_OR_RAISE(next.rows_deleted, deleter.Delete(*base, rows, next.segments));
    return next.rows_deleted > 0;
  };
  return transaction.Commit(operation::kDelete, edit);
}

arrow::Result<Change> Table::Alter(const AlterOptions& options) const {
  const auto edit = [&](const ManifestPtr& base, Manifest& next) -> arrow::Result<bool> {
    ARROW_RETURN_NOT_OK(AlterColumns(next, options));
    return !next.schema->Equals(*base->schema);
  };
  return Transaction(store_).Commit(operation::kAlter, edit);
}

arrow::Result<Change> Table::Restore(int64_t version) const {
  if (store_->Newest().status().IsInvalid()) return RestorePastDamage(*store_, version);
  const auto edit = [&](const ManifestPtr& base, Manifest& next) -> arrow::Result<bool> {
    if (version >= 1 && version < base->floor) {
      return arrow::Status::Invalid(path(), ": version ", version,
                                    " was removed by a vacuum or purge; the oldest is ",
                                    base->floor);
    }
    ARROW_ASSIGN_OR_RAISE(const auto old, store_->Require(version));
    Revert(*old, next);
    return version != base->version;
  };
  return Transaction(store_).Commit(operation::kRestore, edit);
}

}  // namespace quire
