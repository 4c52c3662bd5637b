#include "reader/snapshot.h"

#include <mutex>
#include <utility>

#include <arrow/type.h>

namespace quire::reader {
namespace {

class WholeFile : public Part {
 public:
  explicit WholeFile(std::shared_ptr<const Segment> segment) : segment_(std::move(segment)) {}

  int64_t stored_rows() const override { return segment_->footer().rows(); }
  int64_t deleted_rows() const override { return 0; }
  arrow::Result<std::shared_ptr<const Segment>> segment() const override { return segment_; }
  arrow::Result<std::shared_ptr<const roaring::Roaring>> deletes() const override {
    return nullptr;
  }
  std::optional<int> FileColumn(int column) const override { return column; }
  const format::Statistics* KnownStatistics(int /*column*/) const override { return nullptr; }

 private:
  std::shared_ptr<const Segment> segment_;
};

class OneFile : public Snapshot {
 public:
  explicit OneFile(std::shared_ptr<const Segment> segment)
      : segment_(std::move(segment)), part_(std::make_shared<WholeFile>(segment_)) {}

  const std::string& path() const override { return segment_->path(); }
  std::optional<int64_t> version() const override { return std::nullopt; }
  std::span<const std::shared_ptr<const Part>> parts() const override { return {&part_, 1}; }

  int num_columns() const override {
    return static_cast<int>(segment_->footer().column_names.size());
  }
  std::string_view column_name(int column) const override {
    return segment_->footer().column_names[column];
  }
  arrow::Result<std::shared_ptr<arrow::Field>> field(int column) const override {
    ARROW_ASSIGN_OR_RAISE(const auto* info, segment_->column(column));
    return info->field;
  }

  arrow::Result<std::shared_ptr<arrow::Schema>> schema() const override {
    const std::lock_guard lock(mutex_);
    if (schema_) return schema_;
    ARROW_RETURN_NOT_OK(segment_->LoadColumns());
    arrow::FieldVector fields(num_columns());
    for (int i = 0; i < num_columns(); ++i) {
      ARROW_ASSIGN_OR_RAISE(fields[i], field(i));
    }
    return schema_ = arrow::schema(std::move(fields), segment_->footer().metadata);
  }

 private:
  std::shared_ptr<const Segment> segment_;
  std::shared_ptr<const Part> part_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

int64_t Snapshot::live_rows() const {
  int64_t rows = 0;
  for (const auto& part : parts()) rows += part->live_rows();
  return rows;
}

std::shared_ptr<const Snapshot> FileSnapshot(std::shared_ptr<const Segment> segment) {
  return std::make_shared<OneFile>(std::move(segment));
}

}  // namespace quire::reader
