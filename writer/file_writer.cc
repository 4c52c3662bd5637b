#include "writer/file_writer.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "format/arrays.h"
#include "format/limits.h"
#include "format/parallel.h"
#include "writer/row_group_writer.h"

namespace quire::writer {
namespace {

/// A blocklet ends early when one column reaches this, so that long values still make enough
/// tasks for all threads, each within the caches.
constexpr int64_t kBlockletColumnBytes = 8 << 20;
/// Keeps the offsets of a whole column chunk, with one last large row, within 32 bits.
constexpr int64_t kMaxRowGroupBytes = int64_t{768} << 20;
/// Below this, shredding takes less time than waking a thread.
constexpr int64_t kParallelShredValues = 1 << 14;

arrow::Status CheckOptions(const WriteOptions& options) {
  const auto check = [](const char* name, int64_t value, int64_t most) {
    if (value >= 1 && value <= most) return arrow::Status::OK();
    return arrow::Status::Invalid(name, " must be from 1 to ", most, ", not ", value);
  };
  return check("blocklet_rows", options.blocklet_rows, format::kMaxBlockletRows) &
         check("row_group_rows", options.row_group_rows, format::kMaxRowGroupRows) &
         check("row_group_bytes", options.row_group_bytes, kMaxRowGroupBytes);
}

/// Cuts the incoming batches into blocklets and row groups.
class OrderedWriter : public FileWriter {
 public:
  OrderedWriter(std::shared_ptr<arrow::Schema> schema, WriteOptions options,
                std::vector<std::unique_ptr<Shredder>> shredders,
                std::unique_ptr<RowGroupWriter> output)
      : schema_(std::move(schema)),
        options_(std::move(options)),
        shredders_(std::move(shredders)),
        output_(std::move(output)) {}

  arrow::Status Write(const std::shared_ptr<arrow::RecordBatch>& batch) override {
    ARROW_RETURN_NOT_OK(state_);
    return EndIfFailed(Add(*batch));
  }

  arrow::Status Finish() override {
    ARROW_RETURN_NOT_OK(state_);
    ARROW_RETURN_NOT_OK(EndIfFailed(WriteRest()));
    state_ = arrow::Status::Invalid("the file is already finished");
    return arrow::Status::OK();
  }

 private:
  /// Columns may now differ in length, so nothing more can be written or published.
  arrow::Status EndIfFailed(arrow::Status status) {
    if (!status.ok()) output_.reset();
    return state_ = std::move(status);
  }

  arrow::Status Add(const arrow::RecordBatch& batch) {
    ARROW_RETURN_NOT_OK(CheckBatch(batch, *schema_));
    // Even without rows it may bring the entries of a dictionary.
    if (batch.num_rows() == 0) return Shred(batch);
    for (int64_t start = 0; start < batch.num_rows();) {
      const int64_t room =
          std::min(options_.blocklet_rows, options_.row_group_rows - group_.info.rows()) -
          blocklet_rows_;
      const int64_t offered = std::min(room, batch.num_rows() - start);
      ARROW_ASSIGN_OR_RAISE(const int64_t rows, RowsThatFit(batch, start, offered));
      if (rows > 0) ARROW_RETURN_NOT_OK(Shred(*batch.Slice(start, rows)));
      if (rows == room || rows < offered) ARROW_RETURN_NOT_OK(EndBlocklet());
      start += rows;
    }
    return arrow::Status::OK();
  }

  /// How many of `rows` the open blocklet has bytes for; an empty one takes at least one.
  arrow::Result<int64_t> RowsThatFit(const arrow::RecordBatch& batch, int64_t start,
                                     int64_t rows) const {
    while (rows > (blocklet_rows_ == 0 ? 1 : 0)) {
      ARROW_ASSIGN_OR_RAISE(const double share, ShareThatFits(*batch.Slice(start, rows)));
      if (share >= 1) break;
      rows = std::max(static_cast<int64_t>(rows * share * 0.9), int64_t{blocklet_rows_ == 0});
      if (rows > 1024) rows -= rows % 1024;
    }
    return rows;
  }

  arrow::Result<double> ShareThatFits(const arrow::RecordBatch& rows) const {
    double share = 1;
    int64_t held_bytes = 0;
    int64_t new_bytes = 0;
    for (int i = 0; i < rows.num_columns(); ++i) {
      const int64_t held = shredders_[i]->size_bytes();
      const int64_t added = std::max<int64_t>(1, format::ShreddedBytes(*rows.column(i)));
      share = std::min(share, static_cast<double>(kBlockletColumnBytes - held) / added);
      ARROW_ASSIGN_OR_RAISE(const bool fits, shredders_[i]->Fits(*rows.column(i)));
      if (!fits) return 0;
      held_bytes += held;
      new_bytes += added;
    }
    if (new_bytes == 0) return 1;
    const int64_t room_bytes = options_.row_group_bytes / 4 - held_bytes;
    return std::min(share, static_cast<double>(room_bytes) / new_bytes);
  }

  arrow::Status Shred(const arrow::RecordBatch& rows) {
    blocklet_rows_ += rows.num_rows();
    const bool is_small = rows.num_rows() * rows.num_columns() < kParallelShredValues;
    return format::ParallelFor(
        rows.num_columns(), is_small ? 1 : format::ThreadCount(),
        [&](int64_t i, int) { return shredders_[i]->Append(*rows.column(static_cast<int>(i))); });
  }

  arrow::Status EndBlocklet() {
    if (blocklet_rows_ == 0) return arrow::Status::OK();
    group_.leaves.resize(shredders_.size());
    for (size_t column = 0; column < shredders_.size(); ++column) {
      group_.size_bytes += shredders_[column]->size_bytes();
      ARROW_ASSIGN_OR_RAISE(auto leaves, shredders_[column]->Flush());
      group_.leaves[column].resize(leaves.size());
      for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
        group_.leaves[column][leaf].push_back(std::move(leaves[leaf]));
      }
    }
    group_.info.blocklet_starts.push_back(group_.info.rows() + std::exchange(blocklet_rows_, 0));
    const bool is_full = group_.info.rows() >= options_.row_group_rows ||
                         group_.size_bytes >= options_.row_group_bytes;
    return is_full ? EndRowGroup() : arrow::Status::OK();
  }

  arrow::Status EndRowGroup() {
    if (group_.info.rows() == 0) return arrow::Status::OK();
    return output_->Write(std::exchange(group_, {}));
  }

  arrow::Status WriteRest() {
    ARROW_RETURN_NOT_OK(EndBlocklet());
    ARROW_RETURN_NOT_OK(EndRowGroup());
    std::vector<format::BufferPtr> entries(shredders_.size());
    for (size_t column = 0; column < shredders_.size(); ++column) {
      ARROW_ASSIGN_OR_RAISE(entries[column], shredders_[column]->DictionaryEntries());
    }
    return output_->Finish(std::move(entries));
  }

  const std::shared_ptr<arrow::Schema> schema_;
  const WriteOptions options_;
  std::vector<std::unique_ptr<Shredder>> shredders_;
  std::unique_ptr<RowGroupWriter> output_;
  BufferedRowGroup group_;
  /// Rows that the shredders hold.
  int64_t blocklet_rows_ = 0;
  arrow::Status state_;
};

}  // namespace

arrow::Status CheckBatch(const arrow::RecordBatch& batch, const arrow::Schema& schema) {
  if (batch.num_columns() != schema.num_fields()) {
    return arrow::Status::Invalid("a batch has ", batch.num_columns(), " columns, not ",
                                  schema.num_fields());
  }
  for (int i = 0; batch.schema().get() != &schema && i < schema.num_fields(); ++i) {
    const arrow::Field& want = *schema.field(i);
    const arrow::Field& got = *batch.schema()->field(i);
    if (got.name() != want.name() || !got.type()->Equals(*want.type())) {
      return arrow::Status::TypeError("a batch has the column '", got.name(), "' (",
                                      got.type()->ToString(), ") in place of '", want.name(), "' (",
                                      want.type()->ToString(), ")");
    }
  }
  return batch.Validate();
}

arrow::Result<std::unique_ptr<FileWriter>> OpenOrderedWriter(
    std::unique_ptr<storage::OutputFile> file, std::shared_ptr<arrow::Schema> schema,
    const WriteOptions& options, std::vector<format::SortKey> order, SpareEntries spare) {
  ARROW_RETURN_NOT_OK(CheckOptions(options));
  if (schema->num_fields() > format::kMaxColumns) {
    return arrow::Status::Invalid("a file holds at most ", format::kMaxColumns, " columns");
  }
  std::vector<format::ColumnInfo> columns;
  std::vector<std::unique_ptr<Shredder>> shredders;
  for (const auto& field : schema->fields()) {
    ARROW_ASSIGN_OR_RAISE(auto leaves, format::LeavesOf(*field));
    columns.push_back({.field = field, .leaves = std::move(leaves)});
    ARROW_ASSIGN_OR_RAISE(shredders.emplace_back(), Shredder::Make(field, spare));
  }
  ARROW_ASSIGN_OR_RAISE(auto indexes, ResolveIndexes(columns, options));
  format::Footer footer{.column_names = schema->field_names(),
                        .metadata = schema->metadata(),
                        .sort = std::move(order)};
  auto output = std::make_unique<RowGroupWriter>(std::move(file), std::move(columns),
                                                 std::move(footer), std::move(indexes));
  return std::make_unique<OrderedWriter>(std::move(schema), options, std::move(shredders),
                                         std::move(output));
}

}  // namespace quire::writer
