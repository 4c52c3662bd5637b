#include "tools/cli/follow.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/util/io_util.h>
#include <fmt/format.h>

#include "tools/cli/shell/terminal.h"
#include "tools/convert/exporter.h"
#include "tools/convert/line_parser.h"

namespace quire::cli {
namespace {

using arrow::Status;
using Clock = std::chrono::steady_clock;

/// A signal may go to another thread, so a wait for input ends this often to look for one.
constexpr int kPollMilliseconds = 50;
constexpr size_t kReadBytes = size_t{1} << 20;

std::atomic<bool> is_stopping = false;

Status SystemError(const std::string& path) {
  return Status::IOError(path, ": ", std::generic_category().message(errno));
}

/// Whether the failure lies in the rows, so that nothing was committed and others may do better.
bool IsRefusal(const Status& failure) { return failure.IsInvalid() || failure.IsTypeError(); }

/// With the header, if the format has one.
arrow::Result<std::string> SpellRows(const convert::BatchPtr& rows, convert::Format format) {
  ARROW_ASSIGN_OR_RAISE(const auto text, arrow::io::BufferOutputStream::Create());
  ARROW_ASSIGN_OR_RAISE(const auto writer,
                        convert::Export(text, rows->schema(), format, {.raw = true}));
  ARROW_RETURN_NOT_OK(writer->Write(rows));
  ARROW_RETURN_NOT_OK(writer->Finish());
  ARROW_ASSIGN_OR_RAISE(const auto bytes, text->Finish());
  return bytes->ToString();
}

/// The file of bad lines, which exists only once there is one.
class Rejects {
 public:
  explicit Rejects(std::string path) : path_(std::move(path)) {}

  void Add(const std::string& text, const std::string& cause) { Add(text + "\n", 1, cause); }

  /// Rows that were parsed, and that the table did not take.
  Status Add(const convert::BatchPtr& rows, convert::Format format, const Status& failure) {
    ARROW_ASSIGN_OR_RAISE(const std::string header, SpellRows(rows->Slice(0, 0), format));
    ARROW_ASSIGN_OR_RAISE(const std::string text, SpellRows(rows, format));
    Add(text.substr(header.size()), rows->num_rows(),
        "a row that the table did not take: " + failure.message());
    return Status::OK();
  }

  Status Flush() {
    if (count_ == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::FileOutputStream::Open(path_, true));
    ARROW_RETURN_NOT_OK(file->Write(std::exchange(lines_, {})));
    // EINVAL is for a pipe or device, which keeps nothing.
    if (fsync(file->file_descriptor()) != 0 && errno != EINVAL) return SystemError(path_);
    Note(fmt::format("set {} aside in {}; the first is {}",
                     Counted(std::exchange(count_, 0), "bad line"), path_, first_cause_));
    return file->Close();
  }

 private:
  void Add(const std::string& lines, int64_t count, const std::string& cause) {
    if (count_ == 0) first_cause_ = cause;
    count_ += count;
    lines_ += lines;
  }

  std::string path_;
  std::string lines_;
  int64_t count_ = 0;
  std::string first_cause_;
};

class Follower {
 public:
  Follower(std::string name, int pipe, Table table, FollowOptions options)
      : name_(std::move(name)),
        pipe_(pipe),
        table_(std::move(table)),
        options_(std::move(options)),
        rejects_(options_.rejects_path) {}

  Status Run() {
    ARROW_RETURN_NOT_OK(Start());
    const Status status = Pump();
    // The pipe cannot give those lines again.
    if (unparsed_.ends_with('\n')) unparsed_.pop_back();
    if (!unparsed_.empty())
      rejects_.Add(unparsed_,
                   status.ok() ? "the last, which was cut short" : "one that was still waiting");
    ARROW_RETURN_NOT_OK(status & rejects_.Flush());
    Note(fmt::format("appended {} to {}", Counted(rows_, "row"), table_.path()));
    return Status::OK();
  }

 private:
  Status Pump() {
    while (!has_ended_ && !is_stopping) {
      pollfd ready{pipe_, POLLIN, 0};
      // An idle pipe is the time to learn that a commit has failed.
      ARROW_RETURN_NOT_OK(poll(&ready, 1, kPollMilliseconds) > 0 ? Read(kReadBytes).status()
                                                                 : Settle());
      if (new_bytes_ >= options_.commit_bytes ||
          (new_bytes_ > 0 && Clock::now() - since_ >= options_.commit_interval)) {
        ARROW_RETURN_NOT_OK(Submit());
      }
    }
    return Finish();
  }
  Status Start() {
    ARROW_ASSIGN_OR_RAISE(const auto info, table_.Info());
    convert::InputOptions input = options_.input;
    input.required = info && !info->key.empty() ? info->key : options_.append.key;
    input.reject = [this](const convert::BadRecord& record) {
      rejects_.Add(record.text, fmt::format("line {}: {}", record.line, record.cause));
      return Status::OK();
    };
    ARROW_ASSIGN_OR_RAISE(parser_, convert::LineParser::Make(*input.format, name_, input));
    return OpenWriter();
  }

  Status OpenWriter() {
    // Lines wait here as text, so the writer commits each batch at once, while more are read.
    return TableWriter::Open(table_.path(), {options_.append, std::chrono::milliseconds(0)})
        .Value(&writer_);
  }

  arrow::Result<int64_t> Read(size_t most_bytes) {
    const ssize_t count = read(pipe_, buffer_.data(), std::min(most_bytes, buffer_.size()));
    if (count < 0 && errno != EINTR && errno != EAGAIN) return SystemError(name_);
    has_ended_ = count == 0;
    if (count <= 0) return 0;
    const std::string_view bytes(buffer_.data(), count);
    parser_->Feed(bytes);
    unparsed_ += bytes;
    if (new_bytes_ == 0) since_ = Clock::now();
    new_bytes_ += count;
    return count;
  }

  /// Waits for the batch that the writer has. If the table refuses it, commits its good rows.
  Status Settle() {
    if (!submitted_) return Status::OK();
    const convert::BatchPtr rows = std::exchange(submitted_, nullptr);
    Status committed = admitted_ & writer_->Flush();
    if (committed.ok()) {
      rows_ += rows->num_rows();
      return committed;
    }
    // If even no rows are refused, the fault is in the columns, and halving would not find it.
    ARROW_ASSIGN_OR_RAISE(const auto none, arrow::RecordBatchReader::Make({rows->Slice(0, 0)}));
    const bool can_halve =
        IsRefusal(committed) && table_.WriteSegments(*none, options_.append).ok();
    ARROW_RETURN_NOT_OK(can_halve ? Salvage(rows, committed) : SetAside(rows, committed));
    ARROW_RETURN_NOT_OK(rejects_.Flush());
    return OpenWriter();
  }

  /// Appends each half of `rows`, which met with `failure`.
  Status Salvage(const convert::BatchPtr& rows, const Status& failure) {
    if (rows->num_rows() == 1 || !IsRefusal(failure)) return SetAside(rows, failure);
    const int64_t middle = rows->num_rows() / 2;
    Status status;
    for (const convert::BatchPtr& half : {rows->Slice(0, middle), rows->Slice(middle)}) {
      ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::RecordBatchReader::Make({half}));
      const Status appended =
          status.ok() ? table_.Append(*reader, options_.append).status() : status;
      if (appended.ok()) rows_ += half->num_rows();
      if (!appended.ok()) status = Salvage(half, appended);
    }
    return status;
  }

  /// Any failure but a refusal ends the run.
  Status SetAside(const convert::BatchPtr& rows, const Status& failure) {
    ARROW_RETURN_NOT_OK(rejects_.Add(rows, *options_.input.format, failure));
    return IsRefusal(failure) ? Status::OK() : failure;
  }

  /// Parses the whole lines by the table's present types, and hands them to the writer.
  Status Submit() {
    ARROW_RETURN_NOT_OK(Settle());
    ARROW_ASSIGN_OR_RAISE(const auto info, table_.Info());
    ARROW_ASSIGN_OR_RAISE(submitted_, parser_->Take(info ? info->schema : nullptr, has_ended_));
    new_bytes_ = 0;
    unparsed_.erase(0, std::max<int64_t>(0, std::ssize(unparsed_) - parser_->pending_bytes()));
    ARROW_RETURN_NOT_OK(rejects_.Flush());
    if (submitted_) admitted_ = writer_->Write({submitted_});
    return Status::OK();
  }

  Status Finish() {
    // What the producer has already written to the pipe counts as sent.
    int left = 0;
    if (!has_ended_ && lseek(pipe_, 0, SEEK_CUR) < 0) ioctl(pipe_, FIONREAD, &left);
    while (left > 0 && !has_ended_) {
      ARROW_ASSIGN_OR_RAISE(const int64_t count, Read(left));
      left -= static_cast<int>(count);
    }
    ARROW_RETURN_NOT_OK(Submit());
    return Settle();
  }

  const std::string name_;
  const int pipe_;
  const Table table_;
  const FollowOptions options_;
  Rejects rejects_;
  std::unique_ptr<convert::LineParser> parser_;
  std::unique_ptr<TableWriter> writer_;
  /// The batch whose commit is under way, and whether the writer took it.
  convert::BatchPtr submitted_;
  Status admitted_;
  std::string buffer_ = std::string(kReadBytes, '\0');
  std::string unparsed_;
  /// What has arrived since the last `Submit`, and when it began to.
  int64_t new_bytes_ = 0;
  Clock::time_point since_;
  int64_t rows_ = 0;
  bool has_ended_ = false;
};

}  // namespace

Status Follow(const std::string& pipe, const Table& table, FollowOptions options) {
  const arrow::internal::FileDescriptor input(pipe == "-" ? dup(STDIN_FILENO)
                                                          : open(pipe.c_str(), O_RDONLY));
  if (input.closed()) return SystemError(pipe);
  for (const int signal : {SIGTERM, SIGINT}) std::signal(signal, [](int) { is_stopping = true; });
  return Follower(pipe == "-" ? "standard input" : pipe, input.fd(), table, std::move(options))
      .Run();
}

}  // namespace quire::cli
