#include "tools/convert/output.h"

#include <unistd.h>

#include <arrow/io/compressed.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/compression.h>
#include <arrow/util/key_value_metadata.h>

#include "index/network/address.h"
#include "tools/convert/exporter.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;

bool IsText(Format format) { return IsCsv(format) || IsJson(format); }

Result<Format> FormatOf(const std::string& path, const OutputOptions& options) {
  if (const auto format = options.format ? options.format : FormatOfPath(path)) return *format;
  return Status::Invalid(path == "-" ? "standard output" : path,
                         ": its name tells no format that can be written; give --to with quire, "
                         "parquet, arrow, orc, csv, tsv, jsonl or json");
}

/// Owns the destination of an exporter, and publishes it once the exporter has finished.
class PublishingWriter final : public FileWriter {
 public:
  explicit PublishingWriter(std::string path) : path_(std::move(path)) {}

  ~PublishingWriter() override {
    // Otherwise a pipe would get a footer that makes part of the rows look like all of them.
    if (destination_) destination_->Abandon();
  }

  Status Open(const SchemaPtr& schema, Format format, const OutputOptions& options) {
    ARROW_ASSIGN_OR_RAISE(destination_, Destination::Open(path_, options.write.overwrite));
    stream_ = destination_;
    if (const auto compression = CompressionOfPath(path_);
        compression != arrow::Compression::UNCOMPRESSED && IsText(format)) {
      // gzip's default in Arrow is its slowest level.
      const int level =
          compression == arrow::Compression::GZIP ? 4 : arrow::util::kUseDefaultCompressionLevel;
      ARROW_ASSIGN_OR_RAISE(codec_, arrow::util::Codec::Create(compression, level));
      ARROW_ASSIGN_OR_RAISE(stream_,
                            arrow::io::CompressedOutputStream::Make(codec_.get(), stream_));
    }
    const bool arrow_stream =
        format == Format::kArrow && (path_ == "-" || path_.ends_with(".arrows"));
    return Named((arrow_stream ? ExportArrow(stream_, schema, false)
                               : Export(stream_, schema, format, options))
                     .Value(&exporter_));
  }

  Status Write(const BatchPtr& batch) override { return Named(exporter_->Write(batch)); }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(Named(exporter_->Finish()));
    ARROW_RETURN_NOT_OK(Named(stream_->Close()));
    return destination_->Publish();
  }

 private:
  Status Named(const Status& status) const { return path_ == "-" ? status : At(path_, status); }

  const std::string path_;
  std::shared_ptr<Destination> destination_;
  std::unique_ptr<arrow::util::Codec> codec_;
  StreamPtr stream_;
  WriterPtr exporter_;
};

}  // namespace

Result<WriterPtr> Export(const StreamPtr& stream, const SchemaPtr& schema, Format format,
                         const OutputOptions& options) {
  switch (format) {
    case Format::kQuire:
      return FileWriter::Open(stream, schema, options.write);
    case Format::kParquet:
      return ExportParquet(stream, schema);
    case Format::kArrow:
      return ExportArrow(stream, schema, true);
    case Format::kOrc:
      return ExportOrc(stream, schema);
    default:
      return ExportText(stream, schema, format, options);
  }
}

Status CheckOutput(const std::string& path, const OutputOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const Format format, FormatOf(path, options));
  if (format == Format::kMmdb) return Status::Invalid("MaxMind DB files can be read, not written");
  const WriteOptions& write = options.write;
  if (format != Format::kQuire &&
      !(write.sort.empty() && write.index.empty() && write.text.empty() && write.network.empty())) {
    return Status::Invalid("--sort, --index, --text and --network apply to Quire output, not to ",
                           NameOf(format));
  }
  if (!IsText(format) && CompressionOfPath(path) != arrow::Compression::UNCOMPRESSED) {
    return Status::Invalid(path, ": only CSV and JSON output is compressed as a whole");
  }
  if (path == "-") {
    if (!options.partition_by.empty()) return Status::Invalid("--partition-by needs a directory");
    if (IsText(format) || write.overwrite || isatty(STDOUT_FILENO) == 0) return Status::OK();
    return Status::Invalid(NameOf(format),
                           " is binary; send it to a file or a pipe, not a terminal");
  }
  return options.partition_by.empty() ? CheckVacant(path, write.overwrite) : Status::OK();
}

Result<WriterPtr> OpenOutput(const std::string& path, const SchemaPtr& schema,
                             const OutputOptions& options) {
  ARROW_RETURN_NOT_OK(CheckOutput(path, options));
  ARROW_ASSIGN_OR_RAISE(const Format format, FormatOf(path, options));
  if (!options.partition_by.empty()) {
    OutputOptions settled = options;
    settled.format = format;
    return ExportPartitioned(path, schema, settled);
  }
  if (format == Format::kQuire && path != "-") return FileWriter::Open(path, schema, options.write);
  auto writer = std::make_unique<PublishingWriter>(path);
  ARROW_RETURN_NOT_OK(writer->Open(schema, format, options));
  return writer;
}

void IndexImportedNetworks(const std::string& path, const arrow::Schema& schema,
                           OutputOptions& options) {
  if (FormatOf(path, options) != Format::kQuire || !options.write.network.empty()) return;
  for (const auto& field : schema.fields()) {
    if (field->HasMetadata() && field->metadata()->Contains(index::network::kAliasesKey)) {
      options.write.network.push_back(field->name());
    }
  }
}

Status Copy(arrow::RecordBatchReader& batches, FileWriter& writer) {
  for (const auto& batch : batches) {
    ARROW_RETURN_NOT_OK(batch);
    ARROW_RETURN_NOT_OK(writer.Write(*batch));
  }
  return writer.Finish();
}

}  // namespace quire::convert
