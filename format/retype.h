#pragma once

#include <memory>

#include <arrow/type_fwd.h>

namespace quire::format {

/// At any depth.
bool HasDictionary(const arrow::DataType& type);

/// The same kind of nested type, of other children.
std::shared_ptr<arrow::DataType> WithFields(const std::shared_ptr<arrow::DataType>& type,
                                            const arrow::FieldVector& fields);

/// The batch to hand to Arrow's IPC writers: its own schema, over arrays without extension types.
/// Arrow 25 writes a validity bitmap for every extension array, which garbles the stream where its
/// storage has none, as a union.
std::shared_ptr<arrow::RecordBatch> ForIpc(const arrow::RecordBatch& batch);

}  // namespace quire::format
