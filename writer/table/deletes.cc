#include "writer/table/deletes.h"

#include <atomic>

#include <arrow/type.h>

#include "format/bitmap.h"
#include "format/checksum.h"
#include "format/parallel.h"
#include "reader/table_snapshot.h"

namespace quire::writer {
namespace {

using arrow::Status;
using roaring::Roaring;

/// A bitmap up to this size lies in the manifest, which spares a flush and a read.
constexpr size_t kMaxInlineBytes = 1024;

Roaring ToBitmap(const std::vector<int64_t>& ascending) {
  Roaring bitmap;
  if (ascending.back() - ascending.front() + 1 == std::ssize(ascending)) {
    bitmap.addRange(ascending.front(), ascending.back() + 1);
  } else {
    const std::vector<uint32_t> rows(ascending.begin(), ascending.end());
    bitmap.addMany(rows.size(), rows.data());
  }
  return bitmap;
}

}  // namespace

arrow::Result<RowSets> FindRows(const std::shared_ptr<const reader::Snapshot>& snapshot,
                                const expr::ExprPtr& filter,
                                const std::function<Status(reader::Morsel&)>& narrow) {
  ARROW_ASSIGN_OR_RAISE(const auto scan, reader::Scan::Make(snapshot, filter));
  RowSets found(snapshot->parts().size());
  std::mutex mutex;
  const auto search = [&](int64_t i, int /*worker*/) {
    ARROW_ASSIGN_OR_RAISE(const auto morsel, scan->Open(i));
    if (narrow && morsel->rows() > 0) ARROW_RETURN_NOT_OK(narrow(*morsel));
    if (morsel->rows() == 0) return Status::OK();
    const Roaring rows = ToBitmap(morsel->StoredRows());
    const std::lock_guard lock(mutex);
    found[morsel->place().part] |= rows;
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(format::ParallelFor(scan->num_morsels(), scan->workers(), search));
  return found;
}

arrow::Result<RowSets> Deleter::Find(const Manifest& next, const Finder& find) {
  // A restore revives rows that a search passed over, and other columns change its meaning.
  const bool is_first = !searched_.schema || searched_.last_restore != next.last_restore ||
                        searched_.column_ids != next.column_ids || searched_.roles != next.roles ||
                        !searched_.schema->Equals(*next.schema);
  if (is_first) found_.clear();
  std::vector<SegmentEntryPtr> unseen;
  for (const auto& segment : next.segments) {
    if (!found_.contains(segment->file.id)) unseen.push_back(segment);
  }
  if (is_first || !unseen.empty()) {
    ARROW_ASSIGN_OR_RAISE(RowSets rows,
                          find(reader::TableSnapshot(transaction_.store(), next, unseen)));
    for (size_t i = 0; i < unseen.size(); ++i) found_[unseen[i]->file.id] = std::move(rows[i]);
    searched_ = next;
  }
  RowSets all;
  for (const auto& segment : next.segments) all.push_back(found_[segment->file.id]);
  return all;
}

arrow::Result<int64_t> Deleter::Delete(const Manifest& base, const RowSets& rows,
                                       std::vector<SegmentEntryPtr>& segments) {
  std::vector<size_t> touched;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].isEmpty()) touched.push_back(i);
  }
  std::atomic<int64_t> deleted = 0;
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(touched), [&](int64_t task) {
    SegmentEntryPtr& segment = segments[touched[task]];
    ARROW_ASSIGN_OR_RAISE(Roaring all, reader::ReadDeletes(*transaction_.store(), *segment));
    all |= rows[touched[task]];
    const auto count = static_cast<int64_t>(all.cardinality());
    deleted += count - segment->deletes.rows;
    if (count == segment->rows) {
      segment = nullptr;
    } else if (count > segment->deletes.rows) {
      auto changed = std::make_shared<SegmentEntry>(*segment);
      ARROW_ASSIGN_OR_RAISE(changed->deletes, Store(base, *segment, std::move(all)));
      segment = std::move(changed);
    }
    return Status::OK();
  }));
  std::erase(segments, nullptr);
  return deleted.load();
}

arrow::Result<format::DeleteBitmap> Deleter::Store(const Manifest& base,
                                                   const SegmentEntry& segment, Roaring rows) {
  const auto count = static_cast<int64_t>(rows.cardinality());
  std::string bytes = format::SerializeBitmap(std::move(rows));
  if (bytes.size() <= kMaxInlineBytes) return format::DeleteBitmap{count, std::move(bytes)};

  std::unique_lock lock(mutex_);
  TableFile& last = written_[segment.file.id];
  lock.unlock();
  TableFile file{.kind = TableFile::Kind::kDeletes,
                 .base_version = base.version,
                 .size_bytes = std::ssize(bytes),
                 .checksum = format::Checksum(format::AsBytes(bytes))};
  if (last.checksum != file.checksum || last.base_version < base.floor) {
    ARROW_ASSIGN_OR_RAISE(const auto output, transaction_.CreateFile(file));
    ARROW_RETURN_NOT_OK(output->Append(format::AsBytes(bytes)));
    ARROW_RETURN_NOT_OK(output->Publish());
    last = file;
  }
  return format::DeleteBitmap{.rows = count, .file = last};
}

}  // namespace quire::writer
