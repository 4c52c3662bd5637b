#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_reader.h>

#include "tools/convert/cells.h"
#include "tools/convert/exporter.h"
#include "tools/convert/importer.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using arrow::TimeUnit;
using ParquetReader = std::shared_ptr<parquet::arrow::FileReader>;

constexpr int64_t kBatchRows = int64_t{1} << 16;
constexpr int64_t kBatchBytes = int64_t{32} << 20;
constexpr int64_t kRowGroupBytes = int64_t{256} << 20;
/// Shared by the columns being read, so that neither a huge row group nor a wide one fills memory.
constexpr int64_t kReadBufferBytes = int64_t{64} << 20;

Result<ParquetReader> OpenReader(const Input& input, TimeUnit::type int96_unit, int columns) {
  parquet::ReaderProperties file_properties(format::Pool());
  // From afar, a row group's columns are fetched together. Otherwise a part of each at a time.
  const bool is_remote = input.is_remote();
  if (!is_remote) file_properties.enable_buffered_stream();
  file_properties.set_buffer_size(
      std::clamp<int64_t>(kReadBufferBytes / (columns + 1), 4096, 4 << 20));
  file_properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties properties(/*use_threads=*/true);
  properties.set_pre_buffer(is_remote);
  properties.set_arrow_extensions_enabled(true);
  properties.set_coerce_int96_timestamp_unit(int96_unit);

  ARROW_ASSIGN_OR_RAISE(auto file, input.Open());
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(std::move(file), file_properties));
  return builder.memory_pool(format::Pool())->properties(properties)->Build();
}

/// Which units hold every INT96 value seen so far. Arrow wraps the others without a word.
struct Int96Fit {
  bool nanoseconds = true;
  bool microseconds = true;

  void Add(const parquet::Int96& value) {
    constexpr int64_t kEpochJulianDay = 2'440'588;
    constexpr __int128 kNanosPerDay = 86'400'000'000'000;
    const auto day = static_cast<int32_t>(value.value[2]);
    const auto of_day = static_cast<int64_t>(uint64_t{value.value[1]} << 32 | value.value[0]);
    const __int128 nanos = (day - kEpochJulianDay) * kNanosPerDay + of_day;
    nanoseconds &= nanos == static_cast<int64_t>(nanos);
    // Arrow reads both parts as unsigned before it divides.
    microseconds &= day >= 0 && of_day >= 0 && of_day % 1000 == 0 &&
                    nanos / 1000 == static_cast<int64_t>(nanos / 1000);
  }

  void Add(parquet::Int96Reader& column) {
    constexpr int64_t kChunk = 4096;
    std::vector<parquet::Int96> values(kChunk);
    std::vector<int16_t> definitions(kChunk), repetitions(kChunk);
    while (column.HasNext()) {
      int64_t count = 0;
      column.ReadBatch(kChunk, definitions.data(), repetitions.data(), values.data(), &count);
      for (int64_t i = 0; i < count; ++i) Add(values[i]);
    }
  }
};

Result<TimeUnit::type> Int96Unit(parquet::ParquetFileReader& file, bool prefers_microseconds) {
  const auto metadata = file.metadata();
  Int96Fit fit;
  for (int column = 0; column < metadata->num_columns(); ++column) {
    const parquet::ColumnDescriptor& descriptor = *metadata->schema()->Column(column);
    if (descriptor.physical_type() != parquet::Type::INT96) continue;
    for (int group = 0; group < metadata->num_row_groups(); ++group) {
      fit.Add(static_cast<parquet::Int96Reader&>(*file.RowGroup(group)->Column(column)));
    }
    if (!fit.nanoseconds && !fit.microseconds) {
      return Status::Invalid(
          "column ", Quoted(descriptor.path()->ToDotString()),
          " has INT96 timestamps that no 64-bit timestamp holds: nanoseconds cover only the years "
          "1677 to 2262, and microseconds would change some of the values");
    }
  }
  return !fit.nanoseconds || (prefers_microseconds && fit.microseconds) ? TimeUnit::MICRO
                                                                        : TimeUnit::NANO;
}

/// Reads one row group at a time, its columns in parallel.
class ParquetStream {
 public:
  explicit ParquetStream(ParquetReader reader) : reader_(std::move(reader)) {}

  Result<BatchPtr> operator()() {
    return Caught([this] { return Next(); });
  }

 private:
  Result<BatchPtr> Next() {
    while (true) {
      reader_->set_batch_size(batch_rows_);
      if (!group_) {
        if (next_group_ == reader_->num_row_groups()) return nullptr;
        ARROW_ASSIGN_OR_RAISE(group_, reader_->GetRecordBatchReader({next_group_++}));
      }
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, group_->Next());
      if (batch) {
        Resize(*batch);
        return batch;
      }
      group_ = nullptr;
    }
  }

  /// The footer does not say how large dictionary-encoded values are, so batches start small.
  void Resize(const arrow::RecordBatch& last) {
    const int64_t row_bytes = BytesOf(last) / std::max<int64_t>(last.num_rows(), 1) + 1;
    batch_rows_ =
        std::clamp<int64_t>(kBatchBytes / row_bytes, 1, std::min(kBatchRows, batch_rows_ * 16));
  }

  ParquetReader reader_;
  ReaderPtr group_;
  int next_group_ = 0;
  int64_t batch_rows_ = 256;
};

Result<TypePtr> WidenForParquet(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::STRING_VIEW:
      return arrow::utf8();
    case arrow::Type::BINARY_VIEW:
      return arrow::binary();
    case arrow::Type::DICTIONARY: {
      const TypePtr& values = static_cast<const arrow::DictionaryType&>(type).value_type();
      return arrow::is_base_binary_like(values->id()) ? nullptr : values;
    }
    case arrow::Type::STRUCT:
      if (type.num_fields() > 0) return nullptr;
      [[fallthrough]];
    case arrow::Type::SPARSE_UNION:
    case arrow::Type::DENSE_UNION:
    case arrow::Type::INTERVAL_MONTHS:
    case arrow::Type::INTERVAL_DAY_TIME:
    case arrow::Type::INTERVAL_MONTH_DAY_NANO:
      return Status::Invalid("Parquet cannot hold ", type.ToString());
    default:
      return nullptr;
  }
}

class ParquetWriter final : public FileWriter {
 public:
  ParquetWriter(SchemaPtr schema, std::unique_ptr<parquet::arrow::FileWriter> writer)
      : schema_(std::move(schema)), writer_(std::move(writer)) {}

  Status Write(const BatchPtr& batch) override {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr widened, Widen(*batch, schema_));
    return Caught([&] {
      if (group_bytes_ >= kRowGroupBytes) {
        ARROW_RETURN_NOT_OK(writer_->NewBufferedRowGroup());
        group_bytes_ = 0;
      }
      group_bytes_ += BytesOf(*widened);
      return writer_->WriteRecordBatch(*widened);
    });
  }

  Status Finish() override {
    return Caught([&] { return writer_->Close(); });
  }

 private:
  const SchemaPtr schema_;
  const std::unique_ptr<parquet::arrow::FileWriter> writer_;
  int64_t group_bytes_ = 0;
};

}  // namespace

Result<Part> ImportParquet(const Input& input, const InputOptions&) {
  return Caught([&]() -> Result<Part> {
    ARROW_ASSIGN_OR_RAISE(ParquetReader reader, OpenReader(input, TimeUnit::NANO, 1));
    const auto metadata = reader->parquet_reader()->metadata();
    const int columns = metadata->num_columns();
    ARROW_ASSIGN_OR_RAISE(const TimeUnit::type unit,
                          Int96Unit(*reader->parquet_reader(), input.prefers_microseconds));
    if (unit != TimeUnit::NANO) {
      ARROW_ASSIGN_OR_RAISE(reader, OpenReader(input, unit, columns));
    }
    Part part{.rows = metadata->num_rows(), .needs_microseconds = unit != TimeUnit::NANO};
    ARROW_RETURN_NOT_OK(reader->GetSchema(&part.schema));
    part.open = [input, unit, columns]() -> Result<BatchStream> {
      ARROW_ASSIGN_OR_RAISE(ParquetReader again, OpenReader(input, unit, columns));
      return ParquetStream(std::move(again));
    };
    return part;
  });
}

Result<WriterPtr> ExportParquet(const StreamPtr& stream, const SchemaPtr& schema) {
  ARROW_ASSIGN_OR_RAISE(SchemaPtr widened, Widen(*schema, WidenForParquet));
  const auto properties = parquet::WriterProperties::Builder()
                              .memory_pool(format::Pool())
                              ->compression(arrow::Compression::ZSTD)
                              ->enable_page_checksum()
                              ->build();
  const auto arrow_properties =
      parquet::ArrowWriterProperties::Builder().store_schema()->set_use_threads(true)->build();
  ARROW_ASSIGN_OR_RAISE(
      auto writer, parquet::arrow::FileWriter::Open(*widened, format::Pool(), stream, properties,
                                                    arrow_properties));
  return std::make_unique<ParquetWriter>(std::move(widened), std::move(writer));
}

}  // namespace quire::convert
