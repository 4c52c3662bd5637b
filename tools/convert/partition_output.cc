#include <algorithm>
#include <cctype>
#include <csignal>
#include <filesystem>
#include <map>
#include <unordered_map>

#include <arrow/buffer.h>
#include <arrow/compute/exec.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/io_util.h>
#include <fmt/format.h>

#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"
#include "tools/convert/importer.h"

/// Hive's layout: `level=WARN/day=2026-01-01/part-00000.parquet`.
namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
namespace fs = std::filesystem;

constexpr std::string_view kDoneMarker = "_SUCCESS";
/// Rows wait in memory until they reach this; then the largest partitions become files.
constexpr int64_t kWaitingBytes = int64_t{512} << 20;
constexpr int64_t kArrayOverheadBytes = 512;
constexpr size_t kMaxPartitions = 100'000;

/// Percent-encodes what could end a name, hide a file, or mean something to a shell or a store.
void AppendEscaped(std::string_view text, std::string& out) {
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<uint8_t>(text[i]);
    const bool is_plain =
        std::isalnum(c) != 0 || c >= 0x80 || c == '-' || c == '_' || (c == '.' && i > 0);
    if (is_plain && (i > 0 || text != kNullPartition)) {
      out += text[i];
    } else {
      out += fmt::format("%{:02X}", c);
    }
  }
}

volatile std::sig_atomic_t caught_signal = 0;

/// Holds back the signals that ask a process to end, until it has cleaned up.
class DeferredSignals {
 public:
  DeferredSignals() {
    for (auto& [number, previous] : handlers_) {
      previous = std::signal(number, [](int caught) { caught_signal = caught; });
      if (previous == SIG_IGN) std::signal(number, SIG_IGN);
    }
  }
  ~DeferredSignals() {
    for (const auto& [number, previous] : handlers_) std::signal(number, previous);
    if (caught_signal != 0) std::raise(caught_signal);
  }

  static Status Check() {
    return caught_signal == 0 ? Status::OK() : Status::Cancelled("interrupted");
  }

 private:
  std::pair<int, void (*)(int)> handlers_[3] = {
      {SIGINT, nullptr}, {SIGTERM, nullptr}, {SIGHUP, nullptr}};
};

/// A directory of files that appears whole. On disk it is built under a hidden name and renamed.
/// An object store has no rename: there the marker comes last, and a failure removes the files.
class Directory {
 public:
  ~Directory() {
    std::error_code ignored;
    if (staging_ != path_) {
      fs::remove_all(staging_, ignored);
    } else {
      for (const std::string& file : unfinished_) std::ignore = store_->Remove(file);
    }
  }

  Status Open(std::string path, bool overwrite) {
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    ARROW_ASSIGN_OR_RAISE(store_, storage::StorageFor(path));
    ARROW_ASSIGN_OR_RAISE(const auto kind, store_->Find(path));
    if (kind == storage::PathKind::kFile)
      return Status::AlreadyExists(path, " is a file, not a directory");
    ARROW_ASSIGN_OR_RAISE(const auto entries, store_->List(path));
    replaces_ = !entries.empty();
    if (replaces_) ARROW_RETURN_NOT_OK(CheckReplaceable(path, entries, overwrite));
    staging_ = path_ =
        store_->is_remote() ? path : fs::weakly_canonical(fs::absolute(path)).string();
    if (!store_->is_remote())
      staging_ = fmt::format("{}/.quire-{:x}.tmp", fs::path(path_).parent_path().string(),
                             static_cast<uint64_t>(arrow::internal::GetRandomSeed()));
    return Status::OK();
  }

  /// Makes the directories on the way to a new file, and gives its path.
  Result<std::string> Prepare(const std::string& name) {
    const std::string file = staging_ + "/" + name;
    ARROW_RETURN_NOT_OK(store_->CreateDirectory(file.substr(0, file.rfind('/'))));
    return unfinished_.emplace_back(file);
  }

  Status Publish() {
    ARROW_ASSIGN_OR_RAISE(const std::string marker, Prepare(std::string(kDoneMarker)));
    ARROW_RETURN_NOT_OK(storage::WriteFile(*store_, marker, {}, storage::IfExists::kFail));
    unfinished_.clear();
    if (staging_ == path_) return Status::OK();
    const std::string old = staging_ + ".old";
    if (replaces_) fs::rename(path_, old);
    fs::rename(staging_, path_);
    ARROW_RETURN_NOT_OK(store_->FlushDirectory(fs::path(path_).parent_path()));
    if (replaces_) fs::remove_all(old);
    return Status::OK();
  }

 private:
  Status CheckReplaceable(const std::string& path, const std::vector<storage::Entry>& entries,
                          bool overwrite) const {
    const auto is_exported = [](const storage::Entry& entry) {
      return entry.is_directory ? entry.name.find('=') != std::string::npos
                                : entry.name == kDoneMarker || entry.name.starts_with("part-");
    };
    if (store_->is_remote() || !std::ranges::all_of(entries, is_exported) ||
        std::ranges::count(entries, kDoneMarker, &storage::Entry::name) == 0) {
      return Status::AlreadyExists(path, " is not empty; name a new directory");
    }
    return overwrite ? Status::OK()
                     : Status::AlreadyExists(path, " already exists; --force replaces it");
  }

  std::shared_ptr<storage::Storage> store_;
  std::string path_, staging_;
  std::vector<std::string> unfinished_;
  bool replaces_ = false;
};

class PartitionWriter final : public FileWriter {
 public:
  explicit PartitionWriter(OutputOptions options) : options_(std::move(options)) {
    options_.guarded_cells = &guarded_cells_;
  }

  Status Open(const std::string& path, const SchemaPtr& schema) {
    for (const std::string& name : std::exchange(options_.partition_by, {})) {
      const int key = schema->GetFieldIndex(name);
      if (key < 0 || name.empty() || std::ranges::count(keys_, key) > 0) {
        return Status::Invalid("--partition-by: ", Quoted(name), " must name one column, once");
      }
      if (schema->field(key)->type()->num_fields() > 0) {
        return Status::Invalid("--partition-by: column ", Quoted(name), " is nested");
      }
      keys_.push_back(key);
    }
    for (int i = 0; i < schema->num_fields(); ++i) {
      if (std::ranges::count(keys_, i) == 0) others_.push_back(i);
    }
    if (others_.empty()) return Status::Invalid("--partition-by leaves no column for the files");
    schema_ = schema;
    return directory_.Open(path, options_.write.overwrite);
  }

  Status Write(const BatchPtr& batch) override {
    ARROW_RETURN_NOT_OK(DeferredSignals::Check());
    ARROW_ASSIGN_OR_RAISE(BatchPtr values, batch->SelectColumns(others_));
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr plain, Widen(*values->schema(), WithoutViews));
    ARROW_ASSIGN_OR_RAISE(values, Widen(*values, plain));
    for (auto& [name, rows] : Group(*batch)) {
      const auto count = std::ssize(rows);
      const auto indices = arrow::ArrayData::Make(
          arrow::int64(), count, {nullptr, arrow::Buffer::FromVector(std::move(rows))});
      ARROW_ASSIGN_OR_RAISE(const auto taken,
                            arrow::compute::CallFunction("take", {values, indices}));
      const int64_t bytes =
          BytesOf(*taken.record_batch()) + kArrayOverheadBytes * std::ssize(others_);
      Partition& partition = partitions_[name];
      partition.batches.push_back(taken.record_batch());
      partition.bytes += bytes;
      waiting_bytes_ += bytes;
    }
    if (partitions_.size() > kMaxPartitions) {
      return Status::Invalid("--partition-by gives over ", Grouped(kMaxPartitions),
                             " directories; choose coarser columns");
    }
    return waiting_bytes_ > kWaitingBytes ? FlushDownTo(kWaitingBytes / 2) : Status::OK();
  }

  Status Finish() override {
    // With no rows, one file keeps the schema.
    if (partitions_.empty()) ARROW_RETURN_NOT_OK(WriteFile(FileName("", 0), schema_, {}));
    ARROW_RETURN_NOT_OK(FlushDownTo(0));
    options_.guarded_cells = nullptr;
    ReportGuarded(guarded_cells_, options_);
    return directory_.Publish();
  }

 private:
  struct Partition {
    std::vector<BatchPtr> batches;
    int64_t bytes = 0;
    int files = 0;
  };

  /// Arrow's `take` lacks them.
  static Result<TypePtr> WithoutViews(const arrow::DataType& type) {
    if (type.id() == arrow::Type::STRING_VIEW) return arrow::utf8();
    return type.id() == arrow::Type::BINARY_VIEW ? arrow::binary() : nullptr;
  }

  /// Row numbers by the directory that they belong in.
  std::unordered_map<std::string, std::vector<int64_t>> Group(
      const arrow::RecordBatch& batch) const {
    std::vector<CellReader> cells;
    cells.reserve(keys_.size());
    for (const int key : keys_) cells.push_back(CellsOf(*batch.column_data()[key]));
    std::unordered_map<std::string, std::vector<int64_t>> groups;
    std::string name;
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      name.clear();
      for (size_t i = 0; i < keys_.size(); ++i) {
        AppendEscaped(batch.column_name(keys_[i]), name);
        name += '=';
        const Cell cell = cells[i](row);
        if (cell.kind == Cell::kNull) name += kNullPartition;
        AppendEscaped(cell.text, name);
        name += '/';
      }
      groups[name].push_back(row);
    }
    return groups;
  }

  std::string FileName(const std::string& partition, int number) const {
    return fmt::format("{}part-{:05}.{}", partition, number, NameOf(*options_.format));
  }

  Status WriteFile(const std::string& name, const SchemaPtr& schema,
                   const std::vector<BatchPtr>& batches) {
    ARROW_RETURN_NOT_OK(DeferredSignals::Check());
    ARROW_ASSIGN_OR_RAISE(const std::string path, directory_.Prepare(name));
    ARROW_ASSIGN_OR_RAISE(const WriterPtr writer, OpenOutput(path, schema, options_));
    for (const BatchPtr& batch : batches) ARROW_RETURN_NOT_OK(writer->Write(batch));
    return writer->Finish();
  }

  Status FlushDownTo(int64_t bytes) {
    std::multimap<int64_t, std::string, std::greater<>> by_size;
    for (const auto& [name, partition] : partitions_) by_size.emplace(partition.bytes, name);
    for (const auto& [size, name] : by_size) {
      if (waiting_bytes_ <= bytes) break;
      Partition& partition = partitions_[name];
      const auto batches = std::exchange(partition.batches, {});
      ARROW_RETURN_NOT_OK(
          WriteFile(FileName(name, partition.files++), batches[0]->schema(), batches));
      waiting_bytes_ -= std::exchange(partition.bytes, 0);
    }
    return Status::OK();
  }

  /// First, so that it is destroyed after the directory has been cleaned up.
  DeferredSignals signals_;
  Directory directory_;
  OutputOptions options_;
  SchemaPtr schema_;
  std::vector<int> keys_, others_;
  std::unordered_map<std::string, Partition> partitions_;
  int64_t waiting_bytes_ = 0;
  int64_t guarded_cells_ = 0;
};

}  // namespace

Result<WriterPtr> ExportPartitioned(const std::string& directory, const SchemaPtr& schema,
                                    const OutputOptions& options) {
  auto writer = std::make_unique<PartitionWriter>(options);
  ARROW_RETURN_NOT_OK(writer->Open(directory, schema));
  return writer;
}

}  // namespace quire::convert
