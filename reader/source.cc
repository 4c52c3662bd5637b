#include "quire/source.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "format/parallel.h"
#include "reader/coded_scan.h"
#include "reader/projection.h"
#include "reader/scan.h"
#include "reader/sharing.h"

namespace quire {
namespace {

using reader::Projection;

arrow::Result<int> CountRowGroups(const reader::Part& part) {
  ARROW_ASSIGN_OR_RAISE(const auto segment, part.segment());
  return static_cast<int>(segment->footer().row_groups.size());
}

arrow::Status CheckRowGroup(const reader::Snapshot& snapshot, RowGroup group) {
  if (group.segment >= 0 && group.segment < std::ssize(snapshot.parts()) && group.index >= 0) {
    ARROW_ASSIGN_OR_RAISE(const int count, CountRowGroups(*snapshot.parts()[group.segment]));
    if (group.index < count) return arrow::Status::OK();
  }
  return arrow::Status::IndexError(snapshot.path(), " has no row group ", group.index,
                                   " in segment ", group.segment);
}

/// Decodes a few morsels at a time on all cores, and hands them out in order.
class ScanReader : public arrow::RecordBatchReader {
 public:
  static arrow::Result<std::shared_ptr<ScanReader>> Make(
      const std::shared_ptr<const reader::Snapshot>& snapshot, const ReadOptions& options,
      std::span<const std::string> coded = {}) {
    if (options.limit.value_or(0) < 0) return arrow::Status::Invalid("the limit is negative");
    auto reader = std::make_shared<ScanReader>();
    ARROW_ASSIGN_OR_RAISE(reader->projection_, Projection::Make(*snapshot, options));
    reader->projection_.UseCodes(coded);
    expr::ExprPtr filter;
    if (!options.where.empty()) {
      ARROW_ASSIGN_OR_RAISE(filter,
                            expr::BindPredicate(options.where, *snapshot, options.parameters));
    }
    const RowGroup* only = options.row_group ? &*options.row_group : nullptr;
    if (only != nullptr) ARROW_RETURN_NOT_OK(CheckRowGroup(*snapshot, *only));
    ARROW_ASSIGN_OR_RAISE(reader->scan_,
                          reader::Scan::Make(snapshot, filter, only, reader->projection_.fields));
    reader->rows_left_ = options.limit.value_or(INT64_MAX);
    reader->window_ = options.limit ? 1 : reader->widest_window();
    return reader;
  }

  std::shared_ptr<arrow::Schema> schema() const override { return projection_.schema; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    while (ready_.empty() && rows_left_ > 0 && next_morsel_ < scan_->num_morsels()) {
      ARROW_RETURN_NOT_OK(Decode(std::min(window_, scan_->num_morsels() - next_morsel_)));
      window_ = std::min(2 * window_, widest_window());
    }
    *batch = ready_.empty() ? nullptr : std::move(ready_.front());
    if (*batch) ready_.pop_front();
    return arrow::Status::OK();
  }

  /// For a caller that keeps every batch anyway.
  void DecodeAtOnce() {
    if (rows_left_ == INT64_MAX) window_ = scan_->num_morsels();
  }

 private:
  int64_t widest_window() const { return 2 * int64_t{scan_->workers()}; }

  arrow::Status Decode(int64_t count) {
    arrow::RecordBatchVector batches(count);
    ARROW_RETURN_NOT_OK(format::ParallelFor(count, scan_->workers(), [&](int64_t i, int) {
      return DecodeMorsel(next_morsel_ + i).Value(&batches[i]);
    }));
    next_morsel_ += count;
    for (auto& batch : batches) {
      if (!batch || rows_left_ == 0) continue;
      if (batch->num_rows() > rows_left_) batch = batch->Slice(0, rows_left_);
      rows_left_ -= batch->num_rows();
      ready_.push_back(std::move(batch));
    }
    return arrow::Status::OK();
  }

  /// Null if no row passes.
  arrow::Result<std::shared_ptr<arrow::RecordBatch>> DecodeMorsel(int64_t index) const {
    ARROW_ASSIGN_OR_RAISE(const auto morsel, scan_->Open(index));
    if (morsel->rows() == 0) return nullptr;
    if (morsel->rows() > rows_left_) {
      std::vector<uint32_t> first(rows_left_);
      std::iota(first.begin(), first.end(), 0);
      morsel->Keep(first);
    }
    arrow::ArrayVector columns(projection_.fields.size());
    const auto read = [&](int64_t i) {
      return morsel->Read(projection_.fields[i], projection_.LayoutAt(i)).Value(&columns[i]);
    };
    ARROW_RETURN_NOT_OK(reader::ShareParts(std::ssize(columns), read, scan_->workers()));
    return arrow::RecordBatch::Make(projection_.schema, morsel->rows(), std::move(columns));
  }

  Projection projection_;
  std::shared_ptr<reader::Scan> scan_;
  int64_t next_morsel_ = 0;
  int64_t window_ = 1;
  int64_t rows_left_ = 0;
  std::deque<std::shared_ptr<arrow::RecordBatch>> ready_;
};

arrow::Result<Source> OpenStream(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                 const char* name) {
  ARROW_ASSIGN_OR_RAISE(auto input, storage::WrapInput(std::move(file), name));
  ARROW_ASSIGN_OR_RAISE(auto segment, reader::Segment::Open(std::move(input)));
  return Source(reader::FileSnapshot(std::move(segment)));
}

}  // namespace

Source::Source(std::shared_ptr<const reader::Snapshot> snapshot) : snapshot_(std::move(snapshot)) {}

arrow::Result<Source> Source::Open(const std::string& path, const OpenOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto snapshot, reader::OpenSnapshot(path, options.version));
  return Source(std::move(snapshot));
}

arrow::Result<Source> Source::Open(std::shared_ptr<arrow::io::RandomAccessFile> file) {
  return OpenStream(std::move(file), "<file>");
}

arrow::Result<Source> Source::Open(std::shared_ptr<arrow::Buffer> bytes) {
  return OpenStream(std::make_shared<arrow::io::BufferReader>(std::move(bytes)), "<buffer>");
}

const std::string& Source::path() const { return snapshot_->path(); }
std::optional<int64_t> Source::version() const { return snapshot_->version(); }
int64_t Source::num_rows() const { return snapshot_->live_rows(); }
arrow::Result<std::shared_ptr<arrow::Schema>> Source::schema() const { return snapshot_->schema(); }

arrow::Result<std::vector<RowGroup>> Source::RowGroups() const {
  std::vector<RowGroup> groups;
  for (int segment = 0; segment < std::ssize(snapshot_->parts()); ++segment) {
    ARROW_ASSIGN_OR_RAISE(const int count, CountRowGroups(*snapshot_->parts()[segment]));
    for (int index = 0; index < count; ++index) groups.push_back({segment, index});
  }
  return groups;
}

arrow::Result<std::shared_ptr<arrow::Table>> Source::Read(const ReadOptions& options) const {
  ARROW_ASSIGN_OR_RAISE(const auto reader, ScanReader::Make(snapshot_, options));
  reader->DecodeAtOnce();
  return reader->ToTable();
}

arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> Source::Batches(
    const ReadOptions& options) const {
  return ScanReader::Make(snapshot_, options);
}

arrow::Result<std::shared_ptr<arrow::RecordBatchReader>> reader::ScanCoded(
    const Source& source, const ReadOptions& options, std::span<const std::string> coded) {
  return ScanReader::Make(source.snapshot(), options, coded);
}

arrow::Result<std::shared_ptr<arrow::Table>> Source::Take(std::span<const int64_t> rows,
                                                          const ReadOptions& options) const {
  if (!options.where.empty() || options.limit || options.row_group) {
    return arrow::Status::Invalid("rows are chosen by number or by a filter and limit, not both");
  }
  ARROW_ASSIGN_OR_RAISE(const auto projection, Projection::Make(*snapshot_, options));
  ARROW_ASSIGN_OR_RAISE(auto columns,
                        reader::TakeRows(*snapshot_, rows, projection.fields, projection.layout));
  return arrow::Table::Make(projection.schema, std::move(columns), std::ssize(rows));
}

}  // namespace quire
