#include "index/sort/spill.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "format/limits.h"
#include "format/retype.h"
#include "index/sort/pump.h"

namespace quire::index {
namespace {

/// A map takes two levels of IPC for each of ours, and dictionaries and runs one more.
constexpr int kMaxIpcDepth = 4 * format::kMaxNesting;

arrow::Status SpillError(const std::string& directory, const std::string& cause) {
  return arrow::Status::IOError("cannot keep sorted rows in ", directory, ": ", cause);
}

class SpilledRun : public arrow::RecordBatchReader {
 public:
  SpilledRun(std::shared_ptr<arrow::Schema> schema, std::shared_ptr<arrow::io::InputStream> bytes)
      : schema_(std::move(schema)), bytes_(std::move(bytes)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(BatchPtr* batch) override {
    if (!reader_) {
      ARROW_ASSIGN_OR_RAISE(reader_,
                            arrow::ipc::RecordBatchStreamReader::Open(bytes_, SpillReadOptions()));
    }
    return reader_->ReadNext(batch);
  }

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::shared_ptr<arrow::io::InputStream> bytes_;
  RunPtr reader_;
};

}  // namespace

arrow::ipc::IpcWriteOptions SpillWriteOptions() {
  arrow::ipc::IpcWriteOptions options;
  options.allow_64bit = true;
  options.max_recursion_depth = kMaxIpcDepth;
  options.memory_pool = format::Pool();
  return options;
}

arrow::ipc::IpcReadOptions SpillReadOptions() {
  arrow::ipc::IpcReadOptions options;
  options.max_recursion_depth = kMaxIpcDepth;
  options.memory_pool = format::Pool();
  return options;
}

arrow::Result<SpillFile> SpillFile::Create(std::string directory) {
  if (directory.empty()) {
    const char* chosen = std::getenv("TMPDIR");
    // /tmp is often held in memory.
    directory = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
  }
  std::string path = directory + "/quire-sort-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return SpillError(directory, std::generic_category().message(errno));
  // Opened apart, so that reading never moves the place of writing.
  auto input = arrow::io::ReadableFile::Open(path, format::Pool());
  unlink(path.c_str());
  SpillFile file;
  file.directory_ = std::move(directory);
  ARROW_ASSIGN_OR_RAISE(file.output_, arrow::io::FileOutputStream::Open(descriptor));
  ARROW_ASSIGN_OR_RAISE(file.input_, std::move(input));
  return file;
}

arrow::Result<int64_t> SpillFile::AddBytes(const format::BufferPtr& bytes) {
  ARROW_ASSIGN_OR_RAISE(const int64_t start, output_->Tell());
  const arrow::Status written = output_->Write(bytes);
  if (!written.ok()) return SpillError(directory_, written.message());
  return start;
}

arrow::Result<RunPtr> SpillFile::Add(arrow::RecordBatchReader& run) {
  const auto named = [&](const arrow::Status& status) {
    return status.IsIOError() ? SpillError(directory_, status.message()) : status;
  };

  ARROW_ASSIGN_OR_RAISE(const int64_t start, output_->Tell());
  ARROW_ASSIGN_OR_RAISE(const auto writer,
                        arrow::ipc::MakeStreamWriter(output_, run.schema(), SpillWriteOptions()));
  ARROW_RETURN_NOT_OK(Pump(run, [&](const BatchPtr& batch) {
    return named(writer->WriteRecordBatch(*format::ForIpc(*batch)));
  }));
  ARROW_RETURN_NOT_OK(named(writer->Close()));
  ARROW_ASSIGN_OR_RAISE(const int64_t end, output_->Tell());
  ARROW_ASSIGN_OR_RAISE(auto bytes,
                        arrow::io::RandomAccessFile::GetStream(input_, start, end - start));
  return std::make_shared<SpilledRun>(run.schema(), std::move(bytes));
}

}  // namespace quire::index
