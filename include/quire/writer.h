#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/io/type_fwd.h>
#include <arrow/result.h>
#include <arrow/type_fwd.h>

namespace quire {

/// Columns are given by name, or by a dotted path through structs and lists (`parts.label`).
struct WriteOptions {
  /// Orders the whole output, stably: `ts`, or `ts desc`.
  std::vector<std::string> sort;
  /// Columns that get a value index.
  std::vector<std::string> index;
  /// Columns that get a full-text index.
  std::vector<std::string> text;
  /// Columns of CIDR text that get a network index.
  std::vector<std::string> network;
  /// Replace the file if it exists.
  bool overwrite = false;

  /// A row group ends at either bound. The writer's memory is a small multiple of the second.
  int64_t row_group_rows = int64_t{1} << 22;
  int64_t row_group_bytes = int64_t{512} << 20;
  /// At most 65,536.
  int64_t blocklet_rows = int64_t{1} << 16;
};

/// Writes one file from batches of any size, in bounded memory, encoding on all cores.
/// Nothing appears at the path until `Finish` succeeds; after an error, or if the writer is
/// destroyed first, whatever was there stays as it was. Use it from one thread at a time.
class FileWriter {
 public:
  static arrow::Result<std::unique_ptr<FileWriter>> Open(const std::string& path,
                                                         std::shared_ptr<arrow::Schema> schema,
                                                         const WriteOptions& options = {});
  /// Writes to a stream, such as a pipe, which `Finish` flushes and leaves open.
  static arrow::Result<std::unique_ptr<FileWriter>> Open(
      std::shared_ptr<arrow::io::OutputStream> stream, std::shared_ptr<arrow::Schema> schema,
      const WriteOptions& options = {});
  virtual ~FileWriter() = default;

  virtual arrow::Status Write(const std::shared_ptr<arrow::RecordBatch>& batch) = 0;
  /// Writes what is buffered, flushes it to disk and publishes the file.
  virtual arrow::Status Finish() = 0;
};

/// Writes all of `batches` as one file.
arrow::Status Write(arrow::RecordBatchReader& batches, const std::string& path,
                    const WriteOptions& options = {});

}  // namespace quire
