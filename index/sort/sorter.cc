#include "index/sort/sorter.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <arrow/array/array_base.h>

#include "format/arrays.h"
#include "format/limits.h"
#include "index/sort/run.h"
#include "index/sort/spill.h"

namespace quire::index {
namespace {

/// A merge holds a batch of each of at most this many runs, which take half of the memory.
constexpr size_t kMaxMergedRuns = 64;
constexpr int64_t kMinBatchBytes = 4 << 10;
constexpr int64_t kMaxBatchBytes = 8 << 20;
/// A step of a merge takes this share of the memory, but little more than the caches hold.
constexpr int64_t kStepsInMemory = 8;
constexpr int64_t kMaxStepBytes = 32 << 20;
constexpr int64_t kMaxRunRows = int64_t{1} << 30;
/// Copying rows costs something for each batch that is held, so small ones are joined.
constexpr int64_t kSmallBatchBytes = 128 << 10;
constexpr size_t kJoinedBatches = 64;

class ExternalSorter : public Sorter {
 public:
  ExternalSorter(SortPlan plan, SortOptions options)
      : plan_(std::move(plan)), options_(std::move(options)) {}

  arrow::Status Add(const BatchPtr& batch) override {
    const int64_t rows = batch->num_rows();
    for (int64_t first = 0; first < rows; first += format::kMaxBlockletRows) {
      ARROW_RETURN_NOT_OK(AddSlice(batch->Slice(first, format::kMaxBlockletRows)));
    }
    return {};
  }

  arrow::Result<RunPtr> Finish() override {
    // The last rows stay in memory if the merge has room beside them.
    const auto merge_bytes = static_cast<int64_t>(runs_.size()) * plan_.batch_bytes + step_bytes();
    if (!runs_.empty() &&
        (held_bytes_ + merge_bytes > options_.memory_bytes || runs_.size() >= kMaxMergedRuns)) {
      ARROW_RETURN_NOT_OK(Spill());
      while (runs_.size() > kMaxMergedRuns) ARROW_RETURN_NOT_OK(MergeOnDisk());
    } else {
      ARROW_ASSIGN_OR_RAISE(runs_.emplace_back(), SortHeld());
    }
    file_.reset();
    return MergeRuns(plan_, std::exchange(runs_, {}), step_bytes());
  }

 private:
  int64_t step_bytes() const {
    return std::min(kMaxStepBytes, options_.memory_bytes / kStepsInMemory);
  }

  arrow::Status AddSlice(const BatchPtr& batch) {
    const int64_t rows = batch->num_rows();
    const int64_t size_bytes = BatchBytes(*batch);
    const int64_t all_bytes = size_bytes + SortingBytes(plan_, *batch);
    if (rows > 1 && all_bytes > std::max(kMinBatchBytes * batch->num_columns(), step_bytes())) {
      ARROW_RETURN_NOT_OK(AddSlice(batch->Slice(0, rows / 2)));
      return AddSlice(batch->Slice(rows / 2));
    }
    if (held_bytes_ + all_bytes > options_.memory_bytes || held_rows_ + rows > kMaxRunRows) {
      ARROW_RETURN_NOT_OK(Spill());
    }
    held_.push_back({.batch = batch, .size_bytes = size_bytes});
    held_bytes_ += all_bytes;
    held_rows_ += rows;
    small_batches_ = size_bytes < kSmallBatchBytes ? small_batches_ + 1 : 0;
    return small_batches_ == kJoinedBatches ? JoinSmallBatches() : arrow::Status::OK();
  }

  arrow::Status JoinSmallBatches() {
    std::vector<BatchPtr> small;
    std::vector<RowRef> rows;
    for (KeyedRows& part : std::span(held_).last(small_batches_)) {
      for (int64_t row = 0; row < part.batch->num_rows(); ++row) {
        rows.push_back({static_cast<uint64_t>(row), small.size()});
      }
      held_bytes_ -= part.size_bytes;
      small.push_back(std::move(part.batch));
    }
    held_.resize(held_.size() - small_batches_);
    const RowRefs all = rows;
    ARROW_ASSIGN_OR_RAISE(const auto joined, GatherBatches(plan_.schema, small, {&all, 1}));
    for (const BatchPtr& batch : joined) {
      held_.push_back({.batch = batch, .size_bytes = BatchBytes(*batch)});
      held_bytes_ += held_.back().size_bytes;
    }
    small_batches_ = joined.size() == 1 && held_.back().size_bytes < kSmallBatchBytes ? 1 : 0;
    return {};
  }

  arrow::Result<RunPtr> SortHeld() {
    held_bytes_ = held_rows_ = 0;
    small_batches_ = 0;
    return SortRows(plan_, std::exchange(held_, {}));
  }

  arrow::Status Spill() {
    if (held_.empty()) return {};
    if (!file_) {
      ARROW_ASSIGN_OR_RAISE(file_, SpillFile::Create(options_.spill_directory));
    }
    ARROW_ASSIGN_OR_RAISE(const RunPtr sorted, SortHeld());
    return file_->Add(*sorted).Value(&runs_.emplace_back());
  }

  /// Replaces the runs with fewer and longer ones, in a new file.
  arrow::Status MergeOnDisk() {
    ARROW_ASSIGN_OR_RAISE(file_, SpillFile::Create(options_.spill_directory));
    std::vector<RunPtr> longer;
    for (size_t first = 0; first < runs_.size(); first += kMaxMergedRuns) {
      std::vector<RunPtr> group;
      for (size_t i = first; i < std::min(runs_.size(), first + kMaxMergedRuns); ++i) {
        group.push_back(std::move(runs_[i]));
      }
      ARROW_ASSIGN_OR_RAISE(longer.emplace_back(),
                            file_->Add(*MergeRuns(plan_, std::move(group), step_bytes())));
    }
    runs_ = std::move(longer);
    return {};
  }

  const SortPlan plan_;
  const SortOptions options_;
  std::vector<KeyedRows> held_;
  int64_t held_bytes_ = 0;
  int64_t held_rows_ = 0;
  /// How many batches at the end of `held_` are small.
  size_t small_batches_ = 0;
  std::optional<SpillFile> file_;
  std::vector<RunPtr> runs_;
};

}  // namespace

arrow::Result<std::unique_ptr<Sorter>> Sorter::Make(std::shared_ptr<arrow::Schema> schema,
                                                    std::vector<SortColumn> columns,
                                                    SortOptions options) {
  ARROW_RETURN_NOT_OK(CheckSortColumns(*schema, columns));
  const int64_t batch_bytes = std::clamp<int64_t>(
      options.memory_bytes / int64_t{2 * kMaxMergedRuns}, kMinBatchBytes, kMaxBatchBytes);
  return std::make_unique<ExternalSorter>(
      SortPlan{std::move(schema), std::move(columns), batch_bytes}, std::move(options));
}

}  // namespace quire::index
