#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "quire/writer.h"
#include "tools/convert/input.h"

namespace quire::convert {

struct OutputOptions {
  /// By the path's extension if unset.
  std::optional<Format> format;
  /// `overwrite` holds for every format, the rest for Quire alone.
  WriteOptions write;
  /// Makes the output a directory with a `key=value` level for each of these columns.
  std::vector<std::string> partition_by;
  /// Leaves alone the CSV cells that a spreadsheet would run as formulas.
  bool raw = false;
  Notify notify;
  /// If set, the count of guarded cells is added to it, and not reported.
  int64_t* guarded_cells = nullptr;
};

/// Every format is written as a Quire file is: nothing appears at the path before `Finish`.
using WriterPtr = std::unique_ptr<FileWriter>;

/// `path` may be `-`, for standard output.
arrow::Result<WriterPtr> OpenOutput(const std::string& path, const SchemaPtr& schema,
                                    const OutputOptions& options = {});

/// The failure that `OpenOutput` would give whatever the schema, known before any input is read.
arrow::Status CheckOutput(const std::string& path, const OutputOptions& options);

/// Asks for an index on the networks of a MaxMind DB, if the output is Quire and names no others.
void IndexImportedNetworks(const std::string& path, const arrow::Schema& schema,
                           OutputOptions& options);

/// Writes every batch and finishes.
arrow::Status Copy(arrow::RecordBatchReader& batches, FileWriter& writer);

}  // namespace quire::convert
