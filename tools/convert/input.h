#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "tools/convert/formats.h"

namespace quire::convert {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using ReaderPtr = std::shared_ptr<arrow::RecordBatchReader>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// Receives what the user should know although nothing failed.
using Notify = std::function<void(const std::string& message)>;

/// A record of text input that cannot be read.
struct BadRecord {
  std::string path;
  /// From 1: where the record starts.
  int64_t line = 0;
  std::string cause;
  /// As it stood, without its line break.
  std::string text;
};

/// How `03/04/2025` reads.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

/// What becomes of CSV rows that hold nothing but delimiters.
enum class EmptyRows {
  /// Those that end a file are a spreadsheet's padding; the others are rows of NULLs.
  kSkipAtEnd,
  kKeep,
  kSkip
};

/// Callbacks may come from any thread, but one at a time for each.
struct InputOptions {
  /// By each file's extension if unset.
  std::optional<Format> format;
  /// The version to read of an input that is a table.
  std::optional<int64_t> version;

  // The rest concerns text. What is left at its default is worked out from the input.

  /// A name that iconv knows; UTF-8 if empty.
  std::string encoding;
  char delimiter = 0;
  /// A point or a comma.
  char decimal_mark = 0;
  DateOrder date_order = DateOrder::kUnknown;
  bool header = true;
  /// Lines to pass over before the header of a CSV file.
  std::optional<int64_t> skip_lines;
  EmptyRows empty_rows = EmptyRows::kSkipAtEnd;
  /// Unquoted CSV fields that mean NULL, as the empty one does.
  std::vector<std::string> nulls;
  /// Columns that must exist and get exactly these types.
  arrow::FieldVector types;
  /// The columns of a table that is being extended. Text is parsed by these types, which give way
  /// only to wider ones: larger integers, finer times, more struct fields.
  SchemaPtr known;
  /// Columns that no record may leave NULL or out, such as a table's key.
  std::vector<std::string> required;
  /// Takes bad records, in order. If unset, the first one is an error.
  std::function<arrow::Status(const BadRecord&)> reject;

  /// Text is shared out among threads in blocks of about this size, which changes no result.
  size_t block_bytes = size_t{2} << 20;

  Notify notify;
  /// `fraction` of `stage` is done; it is negative if the total is unknown.
  std::function<void(std::string_view stage, int64_t rows, double fraction)> progress;
};

/// The rows of all `paths` in order, with columns matched by name. A path is a file, a table, a
/// directory, a glob, or `-` for standard input. Text is read once here, for its types. The reader
/// works ahead of its caller on all cores, in bounded memory.
arrow::Result<ReaderPtr> OpenInputs(const std::vector<std::string>& paths,
                                    const InputOptions& options = {});

/// Gives `consume` the rows that `OpenInputs` would, and mostly reads large text only once: types
/// are guessed from its start, and every later value is checked against them. If one would have
/// made a difference, the reader fails and `consume` is called again, so a failed call must leave
/// no trace.
arrow::Status ReadInputs(const std::vector<std::string>& paths, const InputOptions& options,
                         const std::function<arrow::Status(arrow::RecordBatchReader&)>& consume);

/// A type as `--types` spells it: `int32`, `string`, `decimal(12,2)`, `timestamptz` and so on.
arrow::Result<TypePtr> ParseType(std::string_view name);

}  // namespace quire::convert
