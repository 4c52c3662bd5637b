#include "tools/convert/streams.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include "tools/convert/files.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

constexpr int64_t kAheadBytes = int64_t{32} << 20;
/// What a column of a batch costs even when it is empty.
constexpr int64_t kColumnOverheadBytes = 512;

class AheadReader final : public arrow::RecordBatchReader {
 public:
  AheadReader(SchemaPtr schema, BatchStream stream)
      : schema_(std::move(schema)), stream_(std::move(stream)) {}

  ~AheadReader() override {
    {
      const std::lock_guard lock(mutex_);
      abandoned_ = true;
    }
    changed_.notify_all();
    if (thread_.joinable()) thread_.join();
  }

  SchemaPtr schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    if (!thread_.joinable()) thread_ = std::thread([this] { Produce(); });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !queue_.empty() || end_; });
    *batch = nullptr;
    if (queue_.empty()) return *end_;
    *batch = std::move(queue_.front().first);
    queued_bytes_ -= queue_.front().second;
    queue_.pop_front();
    changed_.notify_all();
    return Status::OK();
  }

 private:
  void Produce() {
    while (true) {
      const Result<BatchPtr> batch = Caught(stream_);
      const bool more = batch.ok() && *batch;
      const int64_t bytes = more ? arrow::util::TotalBufferSize(**batch) +
                                       kColumnOverheadBytes * (1 + schema_->num_fields())
                                 : 0;
      std::unique_lock lock(mutex_);
      changed_.notify_all();
      if (!more) {
        end_ = batch.status();
        return;
      }
      queue_.emplace_back(*batch, bytes);
      queued_bytes_ += bytes;
      changed_.wait(lock, [&] { return queued_bytes_ < kAheadBytes || abandoned_; });
      if (abandoned_) return;
    }
  }

  const SchemaPtr schema_;
  const BatchStream stream_;
  std::thread thread_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<BatchPtr, int64_t>> queue_;
  int64_t queued_bytes_ = 0;
  std::optional<Status> end_;
  bool abandoned_ = false;
};

}  // namespace

BatchStream StreamOf(ReaderPtr reader) {
  return [reader = std::move(reader)] { return reader->Next(); };
}

BatchStream Flatten(std::function<Result<std::vector<BatchPtr>>()> wave) {
  return [wave = std::move(wave), batches = std::vector<BatchPtr>(),
          next = size_t{0}]() mutable -> Result<BatchPtr> {
    if (next == batches.size()) {
      ARROW_ASSIGN_OR_RAISE(batches, wave());
      next = 0;
    }
    if (batches.empty()) return nullptr;
    return std::move(batches[next++]);
  };
}

ReaderPtr ReadAhead(SchemaPtr schema, BatchStream stream) {
  return std::make_shared<AheadReader>(std::move(schema), std::move(stream));
}

int64_t BytesOf(const arrow::RecordBatch& batch) {
  int64_t bytes = 0;
  for (const auto& column : batch.column_data()) {
    bytes += arrow::util::TotalBufferSize(*column);
    if (column->dictionary) bytes -= arrow::util::TotalBufferSize(*column->dictionary);
  }
  return bytes;
}

}  // namespace quire::convert
