#include <map>

#include <arrow/array/array_dict.h>
#include <arrow/buffer.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "format/retype.h"
#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"
#include "tools/convert/importer.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using arrow::Type;
using DataPtr = std::shared_ptr<arrow::ArrayData>;

Result<Part> OpenIpc(const Input& input) {
  constexpr std::string_view kFileMagic = "ARROW1";
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.memory_pool = format::Pool();
  options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, input.Open());
  ARROW_ASSIGN_OR_RAISE(const auto start, file->ReadAt(0, kFileMagic.size()));
  if (std::string_view(*start) != kFileMagic) {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr reader,
                          arrow::ipc::RecordBatchStreamReader::Open(file, options));
    return Part{reader->schema(), -1, [reader] { return StreamOf(reader); }};
  }
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchFileReader::Open(file, options));
  BatchStream stream = [reader, next = 0]() mutable -> Result<BatchPtr> {
    if (next == reader->num_record_batches()) return nullptr;
    return reader->ReadRecordBatch(next++);
  };
  return Part{reader->schema(), -1, [stream = std::move(stream)] { return BatchStream(stream); }};
}

/// IPC has no checksums, and its reader trusts offsets and indices: a damaged file would be read
/// out of bounds. Arrow's full check also refuses values that are merely odd, such as a date64
/// within a day, and those must come back as they were.
Status Validate(const arrow::RecordBatch& batch) {
  ARROW_RETURN_NOT_OK(batch.Validate());
  for (int i = 0; i < batch.num_columns(); ++i) {
    const Type::type id = batch.column(i)->type_id();
    if (arrow::is_temporal(id) || arrow::is_decimal(id)) continue;
    ARROW_RETURN_NOT_OK(
        At("column " + Quoted(batch.column_name(i)), batch.column(i)->ValidateFull()));
  }
  return Status::OK();
}

/// The file format allows a dictionary to grow but not to be replaced, while every batch may come
/// with its own. So each one's entries are merged into a dictionary for the whole file.
class GrowingDictionaries {
 public:
  Result<BatchPtr> Recode(const arrow::RecordBatch& batch) {
    next_ = 0;
    arrow::ArrayDataVector columns = batch.column_data();
    for (int i = 0; i < batch.num_columns(); ++i) {
      ARROW_RETURN_NOT_OK(At("column " + Quoted(batch.column_name(i)), Recode(columns[i])));
    }
    return arrow::RecordBatch::Make(batch.schema(), batch.num_rows(), std::move(columns));
  }

 private:
  struct Dictionary {
    std::unique_ptr<arrow::DictionaryUnifier> unifier;
    std::shared_ptr<arrow::Array> entries;
    /// The last batch's own entries, and their places in `entries` unless those are the same.
    std::shared_ptr<arrow::Array> last;
    format::BufferPtr places;
  };

  Status Recode(DataPtr& data) {
    data = data->Copy();
    for (DataPtr& child : data->child_data) ARROW_RETURN_NOT_OK(Recode(child));
    if (data->type->id() != Type::DICTIONARY) return Status::OK();
    Dictionary& dictionary = dictionaries_[next_++];
    const arrow::DictionaryArray array(data);
    ARROW_RETURN_NOT_OK(Grow(dictionary, array));
    if (!dictionary.places) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const auto recoded,
        array.Transpose(data->type, dictionary.entries, dictionary.places->data_as<int32_t>()));
    data = recoded->data();
    return Status::OK();
  }

  static Status Grow(Dictionary& dictionary, const arrow::DictionaryArray& array) {
    const auto previous = std::exchange(dictionary.last, array.dictionary());
    if (!previous || previous->Equals(dictionary.last)) return Status::OK();
    if (!dictionary.unifier) {
      ARROW_ASSIGN_OR_RAISE(dictionary.unifier, arrow::DictionaryUnifier::Make(previous->type()));
      ARROW_RETURN_NOT_OK(dictionary.unifier->Unify(*previous));
    }
    ARROW_RETURN_NOT_OK(dictionary.unifier->Unify(*dictionary.last, &dictionary.places));
    return dictionary.unifier->GetResultWithIndexType(array.dict_type()->index_type(),
                                                      &dictionary.entries);
  }

  /// By their order in a walk of the schema.
  std::map<int, Dictionary> dictionaries_;
  int next_ = 0;
};

class IpcWriter final : public FileWriter {
 public:
  IpcWriter(std::shared_ptr<arrow::ipc::RecordBatchWriter> writer, bool as_file)
      : writer_(std::move(writer)), as_file_(as_file) {}

  Status Write(const BatchPtr& batch) override {
    if (!as_file_) return writer_->WriteRecordBatch(*format::ForIpc(*batch));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr recoded, dictionaries_.Recode(*batch));
    return writer_->WriteRecordBatch(*format::ForIpc(*recoded));
  }

  Status Finish() override { return writer_->Close(); }

 private:
  const std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
  const bool as_file_;
  GrowingDictionaries dictionaries_;
};

}  // namespace

Result<Part> ImportArrow(const Input& input, const InputOptions&) {
  ARROW_ASSIGN_OR_RAISE(Part part, OpenIpc(input));
  part.open = [input]() -> Result<BatchStream> {
    ARROW_ASSIGN_OR_RAISE(const Part again, OpenIpc(input));
    ARROW_ASSIGN_OR_RAISE(BatchStream stream, again.open());
    return [stream = std::move(stream)]() -> Result<BatchPtr> {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, stream());
      if (batch) ARROW_RETURN_NOT_OK(Validate(*batch));
      return batch;
    };
  };
  return part;
}

Result<WriterPtr> ExportArrow(const StreamPtr& stream, const SchemaPtr& schema, bool as_file) {
  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.emit_dictionary_deltas = as_file;
  ARROW_ASSIGN_OR_RAISE(auto writer, as_file
                                         ? arrow::ipc::MakeFileWriter(stream, schema, options)
                                         : arrow::ipc::MakeStreamWriter(stream, schema, options));
  return std::make_unique<IpcWriter>(std::move(writer), as_file);
}

}  // namespace quire::convert
