// Merges in steps. A step loads batches, always from the run whose loaded rows end first, and then
// sorts all rows up to that end. A heap would take one row at a time on one thread; this uses
// every core, whatever the number of runs.

#include <algorithm>
#include <ranges>
#include <utility>

#include "format/parallel.h"
#include "index/sort/run.h"

namespace quire::index {
namespace {

class Merge : public arrow::RecordBatchReader {
 public:
  Merge(SortPlan plan, std::vector<RunPtr> runs, int64_t step_bytes)
      : plan_(std::move(plan)), step_bytes_(step_bytes) {
    for (RunPtr& run : runs) inputs_.push_back({std::move(run)});
  }

  std::shared_ptr<arrow::Schema> schema() const override { return plan_.schema; }

  arrow::Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    while (true) {
      if (step_) ARROW_RETURN_NOT_OK(step_->ReadNext(batch));
      if (*batch || is_last_step_) return {};
      step_.reset();
      ARROW_ASSIGN_OR_RAISE(step_, NextStep());
    }
  }

 private:
  struct Input {
    /// Null once it has ended.
    RunPtr run;
    std::deque<KeyedRows> loaded;

    std::string last_key;
  };

  /// The first of the unfinished inputs whose loaded rows end soonest, or null.
  Input* FurthestBehind() {
    Input* behind = nullptr;
    for (Input& input : inputs_) {
      if (!input.run) continue;
      if (input.loaded.empty()) return &input;
      if (behind == nullptr || input.last_key < behind->last_key) behind = &input;
    }
    return behind;
  }

  /// Returns how many bytes it loaded. The keys but the last are left to `EncodeKeys`.
  arrow::Result<int64_t> Load(Input& input) const {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, input.run->Next());
    if (!batch) {
      input.run.reset();
      return 0;
    }
    ARROW_ASSIGN_OR_RAISE(const format::Values last,
                          EncodeSortKeys(*batch->Slice(batch->num_rows() - 1), plan_.columns));
    input.last_key = last.view().bytes(0);
    const int64_t size_bytes = BatchBytes(*batch);
    const int64_t sorting_bytes = SortingBytes(plan_, *batch);
    input.loaded.push_back({.batch = std::move(batch), .size_bytes = size_bytes});
    return size_bytes + sorting_bytes;
  }

  arrow::Status EncodeKeys() {
    std::vector<KeyedRows*> fresh;
    for (Input& input : inputs_) {
      for (KeyedRows& rows : input.loaded) {
        if (!rows.keys.data) fresh.push_back(&rows);
      }
    }
    return format::ParallelFor(std::ssize(fresh), [&](int64_t i) {
      return EncodeSortKeys(*fresh[i]->batch, plan_.columns).Value(&fresh[i]->keys);
    });
  }

  /// Moves to `parts` the loaded rows that `is_ready` accepts by their key.
  template <typename IsReady>
  static void TakeReady(Input& input, const IsReady& is_ready, std::vector<KeyedRows>& parts) {
    for (; !input.loaded.empty(); input.loaded.pop_front()) {
      KeyedRows& rest = input.loaded.front();
      const format::ValuesView keys = rest.key_view();
      const auto rows = std::views::iota(0, static_cast<int>(keys.count));
      const int64_t ready =
          std::ranges::partition_point(rows, [&](int row) { return is_ready(keys.bytes(row)); }) -
          rows.begin();
      if (ready == 0) return;
      const int64_t ready_bytes = rest.size_bytes * ready / keys.count;
      parts.push_back({rest.batch->Slice(0, ready), rest.keys, rest.first_key, ready_bytes});
      if (ready == keys.count) continue;
      rest = {rest.batch->Slice(ready), rest.keys, rest.first_key + ready,
              rest.size_bytes - ready_bytes};
      return;
    }
  }

  arrow::Result<RunPtr> NextStep() {
    Input* behind = FurthestBehind();
    for (int64_t bytes = 0; behind != nullptr && (bytes < step_bytes_ || behind->loaded.empty());) {
      ARROW_ASSIGN_OR_RAISE(const int64_t loaded_bytes, Load(*behind));
      bytes += loaded_bytes;
      behind = FurthestBehind();
    }
    ARROW_RETURN_NOT_OK(EncodeKeys());
    is_last_step_ = behind == nullptr;
    const std::string bound(is_last_step_ ? "" : behind->last_key);
    std::vector<KeyedRows> parts;
    for (Input& input : inputs_) {
      // Rows of later runs that equal the bound wait for those still to come from `behind`.
      const auto is_ready = [&](std::string_view key) {
        return is_last_step_ || (&input <= behind ? key <= bound : key < bound);
      };
      TakeReady(input, is_ready, parts);
    }
    return SortRows(plan_, std::move(parts));
  }

  const SortPlan plan_;
  const int64_t step_bytes_;
  std::vector<Input> inputs_;
  RunPtr step_;
  bool is_last_step_ = false;
};

}  // namespace

RunPtr MergeRuns(SortPlan plan, std::vector<RunPtr> runs, int64_t step_bytes) {
  if (runs.size() == 1) return runs[0];
  return std::make_shared<Merge>(std::move(plan), std::move(runs), step_bytes);
}

}  // namespace quire::index
