#include "reader/table_snapshot.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <roaring/roaring.hh>

#include "format/bitmap.h"
#include "format/checksum.h"
#include "format/parallel.h"

namespace quire::reader {
namespace {

using arrow::Status;
using format::ManifestPtr;
using format::SegmentEntry;
using format::TableFile;
using format::TableStore;
using InputPtr = std::shared_ptr<const storage::InputFile>;
/// By `TableFile::id`.
using OpenFiles = std::unordered_map<uint64_t, InputPtr>;

/// A snapshot of a local table opens up to this many segments at once, so that it outlives their
/// removal by a vacuum or purge.
constexpr size_t kMaxPinnedSegments = 256;
constexpr int kMaxOpenAttempts = 100;

/// Explains a file that a manifest lists and that is gone.
Status Explained(const Status& status) {
  if (!storage::IsNotFound(status)) return status;
  return status.WithMessage(status.message(),
                            ": the file is lost, or a vacuum or purge has removed this version");
}

arrow::Result<InputPtr> OpenFile(const TableStore& store, const TableFile& file) {
  auto input = store.storage().Open(store.PathOf(file));
  ARROW_RETURN_NOT_OK(Explained(input.status()));
  if ((*input)->size_bytes() != file.size_bytes) {
    return Status::Invalid((*input)->path(), ": damaged: it has ", (*input)->size_bytes(),
                           " bytes, and the manifest says ", file.size_bytes);
  }
  return *std::move(input);
}

/// `pinned` is the bitmap's file, if that is open already.
arrow::Result<roaring::Roaring> LoadDeletes(const TableStore& store, const SegmentEntry& segment,
                                            const InputPtr& pinned) {
  const format::DeleteBitmap& deletes = segment.deletes;
  if (deletes.rows == 0) return roaring::Roaring();
  std::string_view bytes = deletes.bytes;
  format::BufferPtr buffer;
  if (deletes.file) {
    const std::string path = store.PathOf(*deletes.file);
    auto read = pinned ? storage::ReadWhole(*pinned) : store.storage().ReadAll(path);
    ARROW_RETURN_NOT_OK(Explained(read.status()));
    buffer = *std::move(read);
    bytes = std::string_view(*buffer);
    if (format::Checksum(format::AsBytes(bytes)) != deletes.file->checksum) {
      return Status::Invalid(path, ": damaged: checksum mismatch");
    }
  }
  auto bitmap = format::ParseBitmap(format::AsBytes(bytes), segment.rows);
  if (bitmap.ok() && std::cmp_equal(bitmap->cardinality(), deletes.rows)) return bitmap;
  return Status::Invalid(store.PathOf(segment.file), ": damaged: its delete bitmap is malformed");
}

using ColumnsById = std::unordered_map<uint32_t, int>;

class TablePart final : public Part {
 public:
  TablePart(std::shared_ptr<TableStore> store, ManifestPtr manifest, const SegmentEntry& entry,
            const ColumnsById& columns)
      : store_(std::move(store)),
        manifest_(std::move(manifest)),
        entry_(entry),
        file_columns_(manifest_->column_ids.size(), -1) {
    for (int i = 0; i < std::ssize(entry_.column_ids); ++i) {
      const auto column = columns.find(entry_.column_ids[i]);
      if (column != columns.end()) file_columns_[column->second] = i;
    }
  }

  /// Opens its files, and reads nothing.
  Status Pin() {
    ARROW_ASSIGN_OR_RAISE(file_, OpenFile(*store_, entry_.file));
    if (!entry_.deletes.file) return Status::OK();
    return OpenFile(*store_, *entry_.deletes.file).Value(&deletes_file_);
  }

  /// Takes those of its files that are open already.
  void Adopt(const OpenFiles& files) {
    const auto find = [&](const TableFile& file) -> InputPtr {
      const auto found = files.find(file.id);
      const bool fits = found != files.end() && found->second->size_bytes() == file.size_bytes;
      return fits ? found->second : nullptr;
    };
    file_ = find(entry_.file);
    if (entry_.deletes.file) deletes_file_ = find(*entry_.deletes.file);
  }

  int64_t stored_rows() const override { return entry_.rows; }
  int64_t deleted_rows() const override { return entry_.deletes.rows; }

  arrow::Result<std::shared_ptr<const Segment>> segment() const override {
    const std::lock_guard lock(segment_mutex_);
    if (segment_) return segment_;
    if (!file_) {
      ARROW_ASSIGN_OR_RAISE(file_, OpenFile(*store_, entry_.file));
    }
    ARROW_ASSIGN_OR_RAISE(auto segment, Segment::Open(file_));
    if (segment->footer().rows() != entry_.rows ||
        segment->footer().column_names.size() != entry_.column_ids.size()) {
      return Status::Invalid(file_->path(), ": damaged: not the segment that the manifest lists");
    }
    return segment_ = std::move(segment);
  }

  arrow::Result<std::shared_ptr<const roaring::Roaring>> deletes() const override {
    if (entry_.deletes.rows == 0) return nullptr;
    const std::lock_guard lock(deletes_mutex_);
    if (deletes_) return deletes_;
    ARROW_ASSIGN_OR_RAISE(auto bitmap, LoadDeletes(*store_, entry_, deletes_file_));
    return deletes_ = std::make_shared<roaring::Roaring>(std::move(bitmap));
  }

  std::optional<int> FileColumn(int column) const override {
    if (file_columns_[column] < 0) return std::nullopt;
    return file_columns_[column];
  }

  const format::Statistics* KnownStatistics(int column) const override {
    const auto found = entry_.statistics.find(manifest_->column_ids[column]);
    return found == entry_.statistics.end() ? nullptr : &found->second;
  }

 private:
  std::shared_ptr<TableStore> store_;
  ManifestPtr manifest_;
  const SegmentEntry& entry_;
  std::vector<int> file_columns_;
  InputPtr deletes_file_;

  mutable std::mutex segment_mutex_;
  mutable InputPtr file_;
  mutable std::shared_ptr<const Segment> segment_;
  mutable std::mutex deletes_mutex_;
  mutable std::shared_ptr<const roaring::Roaring> deletes_;
};

class TableVersion final : public Snapshot {
 public:
  TableVersion(const std::shared_ptr<TableStore>& store, ManifestPtr manifest)
      : path_(store->path()), manifest_(std::move(manifest)) {
    ColumnsById columns;
    for (int i = 0; i < num_columns(); ++i) columns[manifest_->column_ids[i]] = i;
    for (const auto& entry : manifest_->segments) {
      own_parts_.push_back(std::make_shared<TablePart>(store, manifest_, *entry, columns));
      parts_.push_back(own_parts_.back());
    }
  }

  Status Pin() {
    if (own_parts_.size() > kMaxPinnedSegments) return Status::OK();
    for (const auto& part : own_parts_) ARROW_RETURN_NOT_OK(part->Pin());
    return Status::OK();
  }

  void Adopt(const OpenFiles& files) {
    for (const auto& part : own_parts_) part->Adopt(files);
  }

  const format::Manifest& manifest() const { return *manifest_; }
  const std::string& path() const override { return path_; }
  std::optional<int64_t> version() const override { return manifest_->version; }
  std::span<const std::shared_ptr<const Part>> parts() const override { return parts_; }
  arrow::Result<std::shared_ptr<arrow::Schema>> schema() const override {
    return manifest_->schema;
  }
  int num_columns() const override { return manifest_->schema->num_fields(); }
  std::string_view column_name(int column) const override {
    return manifest_->schema->field(column)->name();
  }
  arrow::Result<std::shared_ptr<arrow::Field>> field(int column) const override {
    return manifest_->schema->field(column);
  }

 private:
  std::string path_;
  ManifestPtr manifest_;
  std::vector<std::shared_ptr<TablePart>> own_parts_;
  std::vector<std::shared_ptr<const Part>> parts_;
};

arrow::Result<std::shared_ptr<const Snapshot>> OpenTable(const std::shared_ptr<TableStore>& store,
                                                         std::optional<int64_t> version) {
  int64_t tried = 0;
  for (int attempt = 1;; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(auto manifest,
                          version ? store->Require(*version) : store->RequireNewest());
    const bool same_again = std::exchange(tried, manifest->version) == manifest->version;
    auto snapshot = std::make_shared<TableVersion>(store, std::move(manifest));
    const Status pinned = store->storage().is_remote() ? Status::OK() : snapshot->Pin();
    if (pinned.ok()) return snapshot;
    // A vacuum may have passed since the manifest was read.
    if (!storage::IsNotFound(pinned) || same_again || attempt == kMaxOpenAttempts) return pinned;
  }
}

/// Reads the manifest, and opens the files that it is expected to list in the same round trip.
arrow::Result<std::shared_ptr<const Snapshot>> OpenHinted(const std::shared_ptr<TableStore>& store,
                                                          const std::vector<TableFile>& hinted) {
  OpenFiles files;
  std::mutex mutex;
  ManifestPtr manifest;
  const auto open = [&](int64_t task, int /*worker*/) {
    if (task == 0) return store->RequireNewest().Value(&manifest);
    const TableFile& file = hinted[task - 1];
    auto input = store->storage().Open(store->PathOf(file));
    const std::lock_guard lock(mutex);
    if (input.ok()) files[file.id] = *std::move(input);
    return Status::OK();
  };
  const int tasks = static_cast<int>(hinted.size()) + 1;
  ARROW_RETURN_NOT_OK(format::ParallelFor(tasks, format::ThreadCount() + tasks, open));
  auto snapshot = std::make_shared<TableVersion>(store, std::move(manifest));
  snapshot->Adopt(files);
  return snapshot;
}

arrow::Result<std::shared_ptr<const Snapshot>> OpenLoneFile(InputPtr file) {
  const std::string path = file->path();
  ARROW_ASSIGN_OR_RAISE(auto segment, Segment::Open(std::move(file)));
  const auto& metadata = segment->footer().metadata;
  if (metadata && metadata->Contains(format::kSegmentMark)) {
    return Status::Invalid(path,
                           ": this is a segment of a table, and may hold deleted or "
                           "replaced rows; give the table's directory instead");
  }
  return FileSnapshot(std::move(segment));
}

/// Asks in one round trip whether the path is a file or a table with a hint. Null if it is neither.
arrow::Result<std::shared_ptr<const Snapshot>> OpenRemote(
    const std::shared_ptr<TableStore>& store) {
  arrow::Result<std::shared_ptr<storage::InputFile>> file;
  arrow::Result<std::optional<std::vector<TableFile>>> hint;
  const auto ask = [&](int64_t task, int /*worker*/) {
    if (task == 0) file = store->storage().Open(store->path());
    if (task == 1) hint = store->FollowHint();
    return Status::OK();
  };
  const int tasks = store->path().ends_with(".quire") ? 1 : 2;
  ARROW_RETURN_NOT_OK(format::ParallelFor(tasks, format::ThreadCount() + 1, ask));
  if (hint.ok() && *hint) return OpenHinted(store, **hint);
  if (file.ok() && (*file)->size_bytes() > 0) return OpenLoneFile(*file);
  if (file.status().IsIOError() && !storage::IsNotFound(file.status())) return file.status();
  return nullptr;
}

}  // namespace

std::shared_ptr<const Snapshot> TableSnapshot(const std::shared_ptr<TableStore>& store,
                                              const format::Manifest& table,
                                              std::vector<format::SegmentEntryPtr> segments) {
  format::Manifest chosen{.version = table.version,
                          .schema = table.schema,
                          .column_ids = table.column_ids,
                          .segments = std::move(segments)};
  return std::make_shared<TableVersion>(store,
                                        std::make_shared<format::Manifest>(std::move(chosen)));
}

arrow::Result<roaring::Roaring> ReadDeletes(const TableStore& store, const SegmentEntry& segment) {
  return LoadDeletes(store, segment, nullptr);
}

arrow::Result<std::shared_ptr<const Snapshot>> OpenSnapshot(const std::string& path,
                                                            std::optional<int64_t> version) {
  ARROW_ASSIGN_OR_RAISE(auto storage, storage::StorageFor(path));
  const auto store = std::make_shared<TableStore>(path, storage);
  if (storage->is_remote() && !version) {
    ARROW_ASSIGN_OR_RAISE(auto snapshot, OpenRemote(store));
    if (snapshot) return snapshot;
  }
  ARROW_ASSIGN_OR_RAISE(const auto kind, storage->Find(path));
  if (kind == storage::PathKind::kMissing) return storage::NotFound(path);
  if (kind == storage::PathKind::kDirectory) return OpenTable(store, version);
  if (version) return Status::Invalid(path, ": is a file, and only a table has versions");
  ARROW_ASSIGN_OR_RAISE(auto file, storage->Open(path));
  return OpenLoneFile(std::move(file));
}

const format::Manifest* ManifestOf(const Snapshot& snapshot) {
  const auto* table = dynamic_cast<const TableVersion*>(&snapshot);
  return table != nullptr ? &table->manifest() : nullptr;
}

}  // namespace quire::reader
