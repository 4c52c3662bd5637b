#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "quire/query.h"
#include "quire/source.h"
#include "quire/writer.h"
#include "tools/cli/shell/command.h"
#include "tools/convert/input.h"

namespace quire::convert {
class Destination;
}

/// Groups of options that several commands share. A command holds each as a member, and passes
/// itself to the constructor, which adds the options.
namespace quire::cli {

/// SOURCE and `--at`.
class SourceArguments {
 public:
  explicit SourceArguments(Command& command);
  /// `-` is a Quire file on standard input.
  arrow::Result<Source> Open() const;

 private:
  std::string path_;
  std::optional<int64_t> version_;
};

/// `--format` and `--raw`.
class PrintArguments {
 public:
  explicit PrintArguments(Command& command);
  /// Writes the rows to standard output.
  arrow::Status Print(arrow::RecordBatchReader& batches) const;
  arrow::Status Print(const arrow::Table& table) const;
  bool is_table() const { return format_ == "table"; }

  /// Whether a binary format may go to a terminal.
  bool forced = false;

 private:
  std::string format_ = "table";
  bool raw_ = false;
};

/// Adds `--sort`, `--index`, `--text` and `--network`.
void AddWriteOptions(Command& command, WriteOptions& options);

/// `--from` and the options for reading text. The command adds the paths itself.
class InputArguments {
 public:
  explicit InputArguments(Command& command);

  /// With progress and notes on standard error, and bad records kept for `--rejects`, which must be
  /// none of the command's other `paths`.
  arrow::Result<convert::InputOptions> Options(const std::vector<std::string>& paths);
  /// Once all input has been read: publishes the rejected records, if any, and reports their count.
  arrow::Status Finish();

  /// The value of `--rejects`, or empty.
  const std::string& rejects_path() const { return rejects_path_; }
  /// Whether that file may be replaced.
  bool overwrite = false;

 private:
  arrow::Status Reject(const convert::BadRecord& record);

  std::string format_, encoding_, delimiter_, decimal_, date_order_, empty_rows_, rejects_path_;
  std::vector<std::string> types_, nulls_;
  std::optional<int64_t> skip_lines_;
  bool no_header_ = false;
  std::shared_ptr<convert::Destination> rejects_;
  int64_t rejected_ = 0;
  std::string first_rejected_;
};

/// `--with NAME=SOURCE` and `--memory-limit`.
class QueryArguments {
 public:
  explicit QueryArguments(Command& command);
  arrow::Result<QueryOptions> Options() const;

 private:
  std::vector<std::string> with_;
  std::string memory_limit_;
};

/// `512M`, `2GB`, `1.5GiB` or plain bytes. A unit is a power of 1,000, or of 1,024 with an `i`.
arrow::Result<int64_t> ParseBytes(const std::string& text);

/// `500ms`, `5s`, `10m`, `12h`, `7d`, or `0`.
arrow::Result<std::chrono::milliseconds> ParseDuration(const std::string& option,
                                                       const std::string& text);

}  // namespace quire::cli
