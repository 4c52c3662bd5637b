#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "format/arrays.h"
#include "quire/table.h"
#include "writer/file_writer.h"
#include "writer/table/append.h"
#include "writer/table/keys.h"

namespace quire {
namespace writer {
namespace {

using arrow::Status;
using Clock = std::chrono::steady_clock;

/// What Arrow's objects take for each column of a batch, however short.
constexpr int64_t kColumnOverheadBytes = 512;

/// The rows of one commit.
struct Waiting {
  std::vector<BatchPtr> batches;
  /// For each batch, if the writer has a producer.
  std::vector<int64_t> sequences;
  int64_t size_bytes = 0;
  Clock::time_point since;

  void Add(const BatchPtr& batch, std::optional<int64_t> sequence) {
    batches.push_back(batch);
    if (sequence) sequences.push_back(*sequence);
    for (const auto& column : batch->columns()) {
      size_bytes += format::ShreddedBytes(*column) + kColumnOverheadBytes;
    }
  }

  void DropUpTo(int64_t sequence) {
    const auto count = std::ranges::upper_bound(sequences, sequence) - sequences.begin();
    sequences.erase(sequences.begin(), sequences.begin() + count);
    batches.erase(batches.begin(), batches.begin() + count);
  }

  std::vector<SchemaPtr> Schemas() const {
    std::vector<SchemaPtr> schemas;
    for (const BatchPtr& batch : batches) {
      if (schemas.empty() || !schemas.back()->Equals(*batch->schema())) {
        schemas.push_back(batch->schema());
      }
    }
    return schemas;
  }
};

class BackgroundWriter final : public TableWriter {
 public:
  BackgroundWriter(StorePtr store, const Manifest& table, TableWriterOptions options)
      : store_(std::move(store)), options_(std::move(options)), table_(table) {
    const auto highest = table.producers.find(options_.append.producer);
    if (highest != table.producers.end()) sequence_ = highest->second;
    thread_ = std::thread([this] { CommitUntilClosed(); });
  }

  ~BackgroundWriter() override {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    lock.unlock();
    changed_.notify_all();
    thread_.join();
  }

  Status Write(const std::vector<BatchPtr>& batches, std::optional<int64_t> sequence) override {
    if (options_.append.producer.empty() == sequence.has_value()) {
      return Status::Invalid("rows need a sequence number exactly if the writer has a producer");
    }
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !IsFull() || !failure_.ok(); });
    ARROW_RETURN_NOT_OK(failure_);
    if (batches.empty() || (sequence && sequence <= sequence_)) return Status::OK();
    if (Status refusal = Admit(batches); !refusal.ok()) {
      if (committed_ < written_) return refusal;
      // Someone else may have altered the table.
      ARROW_ASSIGN_OR_RAISE(const auto newest, NewestOrBlank(*store_));
      table_ = *newest;
      ARROW_RETURN_NOT_OK(Admit(batches));
    }
    const bool is_first = waiting_.batches.empty();
    if (is_first) waiting_.since = Clock::now();
    for (const BatchPtr& batch : batches) waiting_.Add(batch, sequence);
    sequence_ = sequence;
    ++written_;
    if (is_first || IsFull()) changed_.notify_all();
    return Status::OK();
  }

  Status Flush() override {
    std::unique_lock lock(mutex_);
    const int64_t wanted = flush_up_to_ = written_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return committed_ >= wanted || !failure_.ok(); });
    return failure_;
  }

 private:
  bool IsFull() const { return waiting_.size_bytes >= options_.commit_bytes; }

  /// Refuses now what would fail the commit later.
  Status Admit(const std::vector<BatchPtr>& batches) {
    Manifest table{.schema = table_.schema,
                   .column_ids = table_.column_ids,
                   .next_column_id = table_.next_column_id,
                   .roles = table_.roles};
    for (const BatchPtr& batch : batches) {
      ARROW_RETURN_NOT_OK(CheckBatch(*batch, *batch->schema()));
      ARROW_RETURN_NOT_OK(PrepareTable(table, {&batch->schema(), 1}, options_.append));
      ARROW_ASSIGN_OR_RAISE(const auto conformed, ConformBatch(*batch, table.schema));
      ARROW_RETURN_NOT_OK(CheckKeyValues(*conformed, KeyColumns(table)));
    }
    table_ = std::move(table);
    return Status::OK();
  }

  void CommitUntilClosed() {
    std::unique_lock lock(mutex_);
    while (failure_.ok()) {
      changed_.wait(lock, [&] { return is_closed_ || !waiting_.batches.empty(); });
      changed_.wait_until(lock, waiting_.since + options_.commit_interval,
                          [&] { return is_closed_ || IsFull() || flush_up_to_ > committed_; });
      if (waiting_.batches.empty()) return;
      Waiting rows = std::exchange(waiting_, {});
      const int64_t taken = written_;
      lock.unlock();
      changed_.notify_all();
      Status status = Commit(std::move(rows));
      lock.lock();
      failure_ = std::move(status);
      committed_ = taken;
      changed_.notify_all();
    }
  }

  Status Commit(Waiting rows) {
    AppendOptions options = options_.append;
    if (rows.sequences.empty()) {
      const std::vector<SchemaPtr> schemas = rows.Schemas();
      return AppendRows(store_, schemas, SourceOf(std::move(rows.batches)), options).status();
    }
    while (!rows.batches.empty()) {
      options.sequence = rows.sequences.front();
      ARROW_ASSIGN_OR_RAISE(const Change change,
                            AppendRows(store_, rows.Schemas(), SourceOf(rows.batches), options,
                                       rows.sequences.back()));
      if (change.committed) break;
      // Another writer for the producer, such as one thought dead, has sent some of them.
      ARROW_ASSIGN_OR_RAISE(const auto newest, store_->RequireNewest());
      const auto highest = newest->producers.find(options.producer);
      if (highest != newest->producers.end()) rows.DropUpTo(highest->second);
    }
    return Status::OK();
  }

  const StorePtr store_;
  const TableWriterOptions options_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The table's columns, with those of every batch admitted so far.
  Manifest table_;
  std::optional<int64_t> sequence_;
  Waiting waiting_;
  /// Counts of writes.
  int64_t written_ = 0;
  int64_t committed_ = 0;
  int64_t flush_up_to_ = 0;
  Status failure_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace
}  // namespace writer

arrow::Result<std::unique_ptr<TableWriter>> TableWriter::Open(const std::string& path,
                                                              const TableWriterOptions& options) {
  if (options.append.sequence || options.append.replace) {
    return arrow::Status::Invalid("a table writer takes neither one sequence number nor replace");
  }
  if (options.commit_bytes < 1 || options.commit_interval.count() < 0 ||
      options.commit_interval > std::chrono::days(365)) {
    return arrow::Status::Invalid(
        "a table writer needs a positive commit size, and a commit "
        "interval of at most a year");
  }
  ARROW_ASSIGN_OR_RAISE(auto store, format::TableStore::Open(path));
  ARROW_ASSIGN_OR_RAISE(const auto table, writer::NewestOrBlank(*store));
  return std::make_unique<writer::BackgroundWriter>(std::move(store), *table, options);
}

}  // namespace quire
