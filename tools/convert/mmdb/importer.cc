// A MaxMind DB file as one row for each network. Many networks share a record, so each is decoded
// once for the types, and once for each batch that uses it.

#include "tools/convert/importer.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include "format/parallel.h"
#include "tools/convert/mmdb/database.h"
#include "tools/convert/mmdb/shape.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using ArrayPtr = std::shared_ptr<arrow::Array>;

constexpr int64_t kBatchRows = 1 << 16;

std::vector<uint32_t> Distinct(std::span<const uint32_t> offsets) {
  std::vector<uint32_t> distinct(offsets.begin(), offsets.end());
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  return distinct;
}

class Importer {
 public:
  Status Open(const std::string& path) {
    ARROW_ASSIGN_OR_RAISE(database_, mmdb::Database::Open(path));
    ARROW_ASSIGN_OR_RAISE(tree_, database_->ReadTree());
    int64_t fields = 0;
    for (const uint32_t offset : Distinct(tree_.offsets)) {
      ARROW_ASSIGN_OR_RAISE(const mmdb::Record record, database_->ReadRecord(offset));
      mmdb::Cursor value = record.get();
      ARROW_RETURN_NOT_OK(shape_.Widen(value, fields));
    }
    ARROW_ASSIGN_OR_RAISE(record_type_, shape_.Type());
    schema_ = MakeSchema();
    return Status::OK();
  }

  const SchemaPtr& schema() const { return schema_; }
  int64_t rows() const { return std::ssize(tree_.networks); }

  Result<BatchPtr> Next() {
    if (ready_.empty()) {
      const int64_t batches_left = (rows() - next_row_ + kBatchRows - 1) / kBatchRows;
      ready_.resize(std::min<int64_t>(batches_left, format::ThreadCount()));
      ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(ready_), [&](int64_t i) {
        return MakeBatch(next_row_ + i * kBatchRows).Value(&ready_[i]);
      }));
      next_row_ = std::min(rows(), next_row_ + std::ssize(ready_) * kBatchRows);
    }
    if (ready_.empty()) return nullptr;
    BatchPtr batch = std::move(ready_.front());
    ready_.pop_front();
    return batch;
  }

 private:
  bool has_map_records() const { return record_type_->id() == arrow::Type::STRUCT; }

  SchemaPtr MakeSchema() const {
    const std::string aliases_key(index::network::kAliasesKey);
    arrow::FieldVector fields = {arrow::field(
        "network", arrow::utf8(), arrow::key_value_metadata({aliases_key}, {tree_.aliases}))};
    if (!has_map_records()) {
      fields.push_back(arrow::field("value", record_type_));
    } else {
      const auto& type = static_cast<const arrow::StructType&>(*record_type_);
      std::string free_name = "network";
      while (type.GetFieldIndex(free_name) >= 0) free_name.insert(0, "record_");
      for (const auto& field : type.fields()) {
        fields.push_back(field->name() == "network" ? field->WithName(free_name) : field);
      }
    }
    const MMDB_metadata_s& about = database_->metadata();
    return arrow::schema(
        std::move(fields),
        arrow::key_value_metadata({"mmdb.database_type", "mmdb.build_epoch"},
                                  {about.database_type, std::to_string(about.build_epoch)}));
  }

  Result<ArrayPtr> ReadRecords(std::span<const uint32_t> offsets) const {
    const std::vector<uint32_t> distinct = Distinct(offsets);
    ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(record_type_));
    for (const uint32_t offset : distinct) {
      ARROW_ASSIGN_OR_RAISE(const mmdb::Record record, database_->ReadRecord(offset));
      mmdb::Cursor value = record.get();
      ARROW_RETURN_NOT_OK(shape_.Append(value, *builder));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr records, builder->Finish());
    ARROW_RETURN_NOT_OK(records->ValidateFull());  // The library does not check UTF-8.
    std::vector<int32_t> order(offsets.size());
    std::ranges::transform(offsets, order.begin(), [&](uint32_t offset) {
      return std::ranges::lower_bound(distinct, offset) - distinct.begin();
    });
    return arrow::compute::Take(
        *records,
        arrow::Int32Array(std::ssize(offsets), arrow::Buffer::FromVector(std::move(order))));
  }

  Result<BatchPtr> MakeBatch(int64_t first_row) const {
    const int64_t count = std::min(kBatchRows, rows() - first_row);
    arrow::StringBuilder networks;
    for (const auto& network : std::span(tree_.networks).subspan(first_row, count)) {
      ARROW_RETURN_NOT_OK(networks.Append(ToString(network)));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr records,
                          ReadRecords(std::span(tree_.offsets).subspan(first_row, count)));
    arrow::ArrayVector columns = {records};
    if (has_map_records()) columns = static_cast<const arrow::StructArray&>(*records).fields();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr first_column, networks.Finish());
    columns.insert(columns.begin(), std::move(first_column));
    return arrow::RecordBatch::Make(schema_, count, std::move(columns));
  }

  std::shared_ptr<const mmdb::Database> database_;
  mmdb::Tree tree_;
  mmdb::Shape shape_;
  TypePtr record_type_;
  SchemaPtr schema_;
  int64_t next_row_ = 0;
  std::deque<BatchPtr> ready_;
};

}  // namespace

Result<Part> ImportMmdb(const Input& input, const InputOptions& /*options*/) {
  if (input.spooled || input.path.find("://") != std::string::npos) {
    return Status::Invalid("a MaxMind DB must be a local file; copy it to one first");
  }
  auto importer = std::make_shared<Importer>();
  ARROW_RETURN_NOT_OK(importer->Open(input.path));
  return Part{importer->schema(), importer->rows(), [importer]() -> Result<BatchStream> {
                return [importer] { return importer->Next(); };
              }};
}

}  // namespace quire::convert
