#include <algorithm>

#include <arrow/adapters/orc/adapter.h>
#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/type_traits.h>

#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"
#include "tools/convert/importer.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using arrow::Type;
using arrow::adapters::orc::ORCFileReader;
using arrow::adapters::orc::ORCFileWriter;

constexpr int64_t kOrcBatchRows = int64_t{1} << 14;

Result<std::shared_ptr<ORCFileReader>> OpenOrc(const Input& input) {
  ARROW_ASSIGN_OR_RAISE(const auto file, input.Open());
  return ORCFileReader::Open(file, format::Pool());
}

Result<BatchStream> OpenOrcStream(const Input& input) {
  ARROW_ASSIGN_OR_RAISE(const auto file, OpenOrc(input));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr batches, file->GetRecordBatchReader(kOrcBatchRows, {}));
  // As a pair, the batches are destroyed before the file that they read.
  return [open = std::pair(file, batches)] { return Caught([&] { return open.second->Next(); }); };
}

Result<TypePtr> WidenDecimal(const arrow::DecimalType& type) {
  constexpr int kMaxPrecision = 38;
  const int scale = std::max(type.scale(), 0);
  const int precision = std::max(type.precision() - type.scale(), 0) + scale;
  if (precision > kMaxPrecision) return Status::Invalid("ORC cannot hold ", type.ToString());
  const TypePtr wider = arrow::decimal128(precision, scale);
  return wider->Equals(type) ? nullptr : wider;
}

Result<TypePtr> WidenForOrc(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id()))
    return WidenDecimal(static_cast<const arrow::DecimalType&>(type));
  if (arrow::is_signed_integer(type.id()) || arrow::is_base_binary_like(type.id())) return nullptr;
  switch (type.id()) {
    case Type::UINT8:
      return arrow::int16();
    case Type::UINT16:
      return arrow::int32();
    case Type::UINT32:
      return arrow::int64();
    case Type::UINT64:
      return arrow::decimal128(20, 0);
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::NA:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::DATE64:
      return arrow::timestamp(arrow::TimeUnit::NANO);
    case Type::TIMESTAMP: {
      // Arrow reads ORC's timestamps as nanoseconds, so a value outside their range is refused.
      const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
      if (timestamp.unit() == arrow::TimeUnit::NANO) return nullptr;
      return arrow::timestamp(arrow::TimeUnit::NANO, timestamp.timezone());
    }
    case Type::DICTIONARY:
      return static_cast<const arrow::DictionaryType&>(type).value_type();
    case Type::EXTENSION:
      return static_cast<const arrow::ExtensionType&>(type).storage_type();
    case Type::BOOL:
    case Type::FLOAT:
    case Type::DOUBLE:
    case Type::DATE32:
    case Type::STRUCT:
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
    case Type::MAP:
      return nullptr;
    default:
      return Status::Invalid("ORC cannot hold ", type.ToString());
  }
}

/// ORC stores the last second before 1970 with the seconds of the first one after.
bool HasLostSecond(const arrow::ArrayData& data) {
  if (data.type->id() == Type::TIMESTAMP) {
    const auto* nanos = data.GetValues<int64_t>(1);
    for (int64_t row = 0; row < data.length; ++row) {
      if (nanos[row] < 0 && nanos[row] >= -999'000'000 && data.IsValid(row)) return true;
    }
  }
  return std::ranges::any_of(data.child_data,
                             [](const auto& child) { return HasLostSecond(*child); });
}

class OrcWriter final : public FileWriter {
 public:
  OrcWriter(SchemaPtr schema, StreamPtr stream, std::unique_ptr<ORCFileWriter> writer)
      : schema_(std::move(schema)), stream_(std::move(stream)), writer_(std::move(writer)) {}

  Status Write(const BatchPtr& batch) override {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr widened, Widen(*batch, schema_));
    for (int i = 0; i < schema_->num_fields(); ++i) {
      if (!HasLostSecond(*widened->column_data(i))) continue;
      return Status::Invalid("column ", Quoted(schema_->field(i)->name()),
                             ": ORC cannot hold a time within the last second of 1969");
    }
    return Caught([&] { return writer_->Write(*widened); });
  }

  Status Finish() override {
    // The adapter learns the schema from a batch, and writes no file without one.
    ARROW_ASSIGN_OR_RAISE(const BatchPtr empty, arrow::RecordBatch::MakeEmpty(schema_));
    return Caught([&] { return writer_->Write(*empty) & writer_->Close(); });
  }

 private:
  const SchemaPtr schema_;
  const StreamPtr stream_;
  const std::unique_ptr<ORCFileWriter> writer_;
};

}  // namespace

Result<Part> ImportOrc(const Input& input, const InputOptions&) {
  return Caught([&]() -> Result<Part> {
    ARROW_ASSIGN_OR_RAISE(const auto file, OpenOrc(input));
    ARROW_ASSIGN_OR_RAISE(SchemaPtr schema, file->ReadSchema());
    return Part{std::move(schema), file->NumberOfRows(),
                [input] { return Caught([&] { return OpenOrcStream(input); }); }};
  });
}

Result<WriterPtr> ExportOrc(const StreamPtr& stream, const SchemaPtr& schema) {
  ARROW_ASSIGN_OR_RAISE(SchemaPtr widened, Widen(*schema, WidenForOrc));
  arrow::adapters::orc::WriteOptions options;
  options.compression = arrow::Compression::ZSTD;
  options.dictionary_key_size_threshold = 0.8;
  ARROW_ASSIGN_OR_RAISE(auto writer, ORCFileWriter::Open(stream.get(), options));
  return std::make_unique<OrcWriter>(std::move(widened), stream, std::move(writer));
}

}  // namespace quire::convert
