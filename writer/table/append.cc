#include "writer/table/append.h"

#include <algorithm>
#include <set>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "format/parallel.h"
#include "reader/table_snapshot.h"
#include "writer/table/columns.h"
#include "writer/table/compact.h"
#include "writer/table/keys.h"

namespace quire {
namespace writer {
namespace {

using arrow::Status;

Status CheckProducer(const AppendOptions& options) {
  if (options.producer.empty() != options.sequence.has_value()) return Status::OK();
  return Status::Invalid("a producer and a sequence number must be given together");
}

bool IsRepeat(const Manifest& table, const AppendOptions& options) {
  const auto highest = table.producers.find(options.producer);
  return highest != table.producers.end() && *options.sequence <= highest->second;
}

/// Adds drafts to whichever version is the newest.
class Appender {
 public:
  Appender(Transaction& transaction, std::vector<Draft> drafts, const AppendOptions& options,
           std::optional<int64_t> last_sequence = {})
      : transaction_(transaction),
        drafts_(std::move(drafts)),
        options_(options),
        last_sequence_(last_sequence ? last_sequence : options.sequence),
        replacer_(transaction) {}

  arrow::Result<Change> Commit() {
    ARROW_ASSIGN_OR_RAISE(
        Change change,
        transaction_.Commit(
            options_.replace ? operation::kReplace : operation::kAppend,
            [&](const ManifestPtr& base, Manifest& next) { return Edit(*base, next); },
            Transaction::IfMissing::kCreate));
    if (change.committed && options_.merge) {
      const Status merged = MergeSmallSegments(transaction_.store(), transaction_.result());
      if (!merged.ok()) change.warning = "small segments were not merged: " + merged.message();
    }
    return change;
  }

 private:
  arrow::Result<bool> Edit(const Manifest& base, Manifest& next) {
    if (IsRepeat(base, options_)) return false;
    if (last_sequence_) next.producers[options_.producer] = *last_sequence_;
    if (options_.replace) {
      next.rows_deleted = next.live_rows();
      next.last_restore = next.version;
      ClearTable(next);
    }
    ARROW_RETURN_NOT_OK(CheckNeverCommitted(base));
    const auto old_count = std::ssize(next.segments);
    for (Draft& draft : drafts_) {
      ARROW_RETURN_NOT_OK(RaiseAboveFloor(transaction_, base, draft.segments));
      ARROW_ASSIGN_OR_RAISE(const auto segments, AdoptDraft(transaction_.store(), draft, next));
      next.segments.insert(next.segments.end(), segments.begin(), segments.end());
    }
    if (next.column_ids.empty()) return Status::Invalid("a table needs at least one draft");
    std::vector<SegmentEntryPtr> added(next.segments.begin() + old_count, next.segments.end());
    next.segments.resize(old_count);
    if (!added.empty() && !KeyColumns(next).empty()) {
      ARROW_RETURN_NOT_OK(ReplaceByKey(base, next, added));
    }
    for (const auto& segment : added) next.rows_added += segment->live_rows();
    next.segments.insert(next.segments.end(), added.begin(), added.end());
    return !added.empty() || options_.sequence || options_.replace || next.roles != base.roles ||
           !next.schema->Equals(*base.schema);
  }

  /// A draft that was handed over may be committed already, and merged or deleted since. If a
  /// version that could show it is forgotten, the draft lies below the floor and is refused anyway.
  Status CheckNeverCommitted(const Manifest& base) {
    std::set<uint64_t> ids;
    std::optional<TableFile> repeated;
    int64_t oldest = base.version;
    for (const Draft& draft : drafts_) {
      for (const NewSegment& segment : draft.segments) {
        if (segment.contents) continue;
        if (!ids.insert(segment.entry.file.id).second) repeated = segment.entry.file;
        oldest = std::min(oldest, segment.entry.file.base_version);
      }
    }
    const auto look = [&](int64_t /*version*/, const arrow::Result<ManifestPtr>& manifest) {
      if (!manifest.ok() || !*manifest) return;
      for (const auto& segment : (*manifest)->segments) {
        if (ids.contains(segment->file.id)) repeated = segment->file;
      }
    };
    const int64_t first = std::max({oldest + 1, base.floor, checked_version_ + 1});
    ARROW_RETURN_NOT_OK(VisitVersions(*transaction_.store(), first, base.version + 1, look));
    checked_version_ = base.version;
    if (!repeated) return Status::OK();
    return Status::Invalid(transaction_.store()->PathOf(*repeated), ": is committed twice");
  }

  /// Deletes, from the old segments in `next` and from `added`, the rows whose key comes later.
  Status ReplaceByKey(const Manifest& base, Manifest& next, std::vector<SegmentEntryPtr>& added) {
    if (!options_.replace) next.operation = operation::kUpsert;
    const std::vector<int> key = KeyColumns(next);
    if (!keys_ || key != keys_columns_ || !next.schema->Equals(*keys_schema_)) {
      ARROW_ASSIGN_OR_RAISE(
          keys_, NewKeys::Read(reader::TableSnapshot(transaction_.store(), next, added), key));
      keys_columns_ = key;
      keys_schema_ = next.schema;
    }
    ARROW_RETURN_NOT_OK(replacer_.Delete(base, keys_->repeated(), added));
    ARROW_ASSIGN_OR_RAISE(const RowSets replaced, replacer_.Find(next, [&](const auto& others) {
      return keys_->Find(others);
    }));
    ARROW_ASSIGN_OR_RAISE(const int64_t count, replacer_.Delete(base, replaced, next.segments));
    next.rows_deleted += count;
    return Status::OK();
  }

  Transaction& transaction_;
  std::vector<Draft> drafts_;
  const AppendOptions& options_;
  std::optional<int64_t> last_sequence_;
  int64_t checked_version_ = 0;
  Deleter replacer_;
  /// The new keys, and the columns that they were read under.
  std::unique_ptr<NewKeys> keys_;
  std::vector<int> keys_columns_;
  SchemaPtr keys_schema_;
};

}  // namespace

arrow::Result<Change> AppendRows(const StorePtr& store, std::span<const SchemaPtr> schemas,
                                 const BatchSource& rows, const AppendOptions& options,
                                 std::optional<int64_t> last_sequence) {
  ARROW_RETURN_NOT_OK(CheckProducer(options));
  Transaction transaction(store);
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr base, NewestOrBlank(*store));
  if (IsRepeat(*base, options)) return Unchanged(*store, Successor(*base, operation::kAppend));
  std::vector<Draft> drafts(1);
  ARROW_ASSIGN_OR_RAISE(drafts[0], WriteDraft(transaction, *base, schemas, rows, options));
  return Appender(transaction, std::move(drafts), options, last_sequence).Commit();
}

}  // namespace writer

using namespace writer;

arrow::Result<Change> Table::Append(arrow::RecordBatchReader& batches,
                                    const AppendOptions& options) const {
  const SchemaPtr schema = batches.schema();
  return AppendRows(store_, {&schema, 1}, [&] { return batches.Next(); }, options);
}

arrow::Result<std::string> Table::WriteSegments(arrow::RecordBatchReader& batches,
                                                const AppendOptions& options) const {
  Transaction transaction(store_);
  const SchemaPtr schema = batches.schema();
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr base, NewestOrBlank(*store_));
  ARROW_ASSIGN_OR_RAISE(
      Draft draft,
      WriteDraft(transaction, *base, {&schema, 1}, [&] { return batches.Next(); }, options));
  // Only this process has the bytes of a segment whose upload was aborted.
  if (std::ranges::any_of(draft.segments, &NewSegment::is_lost)) {
    ARROW_ASSIGN_OR_RAISE(const ManifestPtr newest, NewestOrBlank(*store_));
    ARROW_RETURN_NOT_OK(RaiseAboveFloor(transaction, *newest, draft.segments));
  }
  ARROW_RETURN_NOT_OK(transaction.HandOver());
  return SerializeDraft(draft);
}

arrow::Result<Change> Table::Commit(std::span<const std::string> drafts,
                                    const AppendOptions& options) const {
  ARROW_RETURN_NOT_OK(CheckProducer(options));
  ARROW_ASSIGN_OR_RAISE(const ManifestPtr base, NewestOrBlank(*store_));
  if (IsRepeat(*base, options)) return Unchanged(*store_, Successor(*base, operation::kAppend));
  std::vector<Draft> parsed;
  std::vector<std::string> paths;
  for (const std::string& bytes : drafts) {
    ARROW_ASSIGN_OR_RAISE(parsed.emplace_back(), ParseDraft(bytes));
    for (const NewSegment& segment : parsed.back().segments) {
      // One below the floor is refused for that reason.
      if (segment.entry.file.base_version < base->floor) continue;
      paths.push_back(store_->PathOf(segment.entry.file));
    }
  }
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(paths), kWaitingWorkers, [&](int64_t i, int) {
    ARROW_ASSIGN_OR_RAISE(const auto kind, store_->storage().Find(paths[i]));
    return kind == storage::PathKind::kFile ? arrow::Status::OK() : storage::NotFound(paths[i]);
  }));
  Transaction transaction(store_);
  return Appender(transaction, std::move(parsed), options).Commit();
}

}  // namespace quire
