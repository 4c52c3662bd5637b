#pragma once

#include <memory>
#include <string>

#include <arrow/status.h>

#include "tools/convert/files.h"
#include "tools/convert/output.h"

/// Exporters write to a stream. `OpenOutput` publishes it, and adds the path to errors.
namespace quire::convert {

using StreamPtr = std::shared_ptr<arrow::io::OutputStream>;

arrow::Result<WriterPtr> ExportParquet(const StreamPtr& stream, const SchemaPtr& schema);
/// The IPC file format, or the stream format, which a pipe needs.
arrow::Result<WriterPtr> ExportArrow(const StreamPtr& stream, const SchemaPtr& schema,
                                     bool as_file);
arrow::Result<WriterPtr> ExportOrc(const StreamPtr& stream, const SchemaPtr& schema);
/// CSV, TSV, JSON Lines or a JSON array.
arrow::Result<WriterPtr> ExportText(const StreamPtr& stream, const SchemaPtr& schema, Format format,
                                    const OutputOptions& options);

/// Tells the user how many CSV cells got an apostrophe, if any did.
void ReportGuarded(int64_t cells, const OutputOptions& options);

/// A directory of `key=value` directories, each with files in `options.format`.
arrow::Result<WriterPtr> ExportPartitioned(const std::string& directory, const SchemaPtr& schema,
                                           const OutputOptions& options);

/// A writer whose `Finish` leaves publishing to the caller.
arrow::Result<WriterPtr> Export(const StreamPtr& stream, const SchemaPtr& schema, Format format,
                                const OutputOptions& options);

/// Gives the type that a format stores in place of one that it lacks, null to keep a type, or an
/// error if nothing holds it without loss. It sees a nested type before its children.
using Widening = arrow::Result<TypePtr> (*)(const arrow::DataType& type);

arrow::Result<SchemaPtr> Widen(const arrow::Schema& schema, Widening widening);
/// `schema` comes from `Widen`.
arrow::Result<BatchPtr> Widen(const arrow::RecordBatch& batch, const SchemaPtr& schema);

}  // namespace quire::convert
