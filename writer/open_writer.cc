#include <utility>

#include <arrow/record_batch.h>

#include "writer/file_writer.h"
#include "writer/sorting_writer.h"

namespace quire {

arrow::Result<std::unique_ptr<FileWriter>> writer::OpenWriter(
    std::unique_ptr<storage::OutputFile> file, std::shared_ptr<arrow::Schema> schema,
    const WriteOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto order, ParseSort(*schema, options.sort));
  return OpenSortingWriter(std::move(file), std::move(schema), options, order);
}

arrow::Result<std::unique_ptr<FileWriter>> FileWriter::Open(const std::string& path,
                                                            std::shared_ptr<arrow::Schema> schema,
                                                            const WriteOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto storage, storage::StorageFor(path));
  if (!options.overwrite) {
    // Publishing checks again. This one spares the work of writing in vain.
    ARROW_ASSIGN_OR_RAISE(const auto kind, storage->Find(path));
    if (kind != storage::PathKind::kMissing) {
      return arrow::Status::AlreadyExists(path, " already exists");
    }
  }
  ARROW_ASSIGN_OR_RAISE(auto file,
                        storage->Create(path, options.overwrite ? storage::IfExists::kReplace
                                                                : storage::IfExists::kFail));
  return writer::OpenWriter(std::move(file), std::move(schema), options);
}

arrow::Result<std::unique_ptr<FileWriter>> FileWriter::Open(
    std::shared_ptr<arrow::io::OutputStream> stream, std::shared_ptr<arrow::Schema> schema,
    const WriteOptions& options) {
  return writer::OpenWriter(storage::WrapOutput(std::move(stream)), std::move(schema), options);
}

arrow::Status Write(arrow::RecordBatchReader& batches, const std::string& path,
                    const WriteOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto writer, FileWriter::Open(path, batches.schema(), options));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, batches.Next());
    if (!batch) return writer->Finish();
    ARROW_RETURN_NOT_OK(writer->Write(batch));
  }
}

}  // namespace quire
