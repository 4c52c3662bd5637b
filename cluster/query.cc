// MilliQuery: each rank plans the statement by itself, and runs the stages of that plan.

#include <chrono>
#include <deque>

#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <fmt/ranges.h>

#include "cluster/fragments.h"
#include "cluster/session.h"
#include "format/bytes.h"

namespace quire {
namespace cluster {
namespace {

/// Rows whose first batch, and so all grouping and sorting, has been computed.
class Primed final : public arrow::RecordBatchReader {
 public:
  Primed(std::shared_ptr<arrow::RecordBatchReader> rows, index::BatchPtr first)
      : rows_(std::move(rows)), first_(std::move(first)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return rows_->schema(); }
  arrow::Status ReadNext(index::BatchPtr* batch) override {
    *batch = std::exchange(first_, nullptr);
    return *batch ? arrow::Status::OK() : rows_->ReadNext(batch);
  }

 private:
  std::shared_ptr<arrow::RecordBatchReader> rows_;
  index::BatchPtr first_;
};

std::string DescribeSteps(const Fragment& fragment) {
  std::vector<QueryStep> steps;
  fragment.root->Explain(0, steps);
  std::vector<std::string> parts;
  for (const QueryStep& step : steps) {
    if (step.name == "share" || step.name == "receive") continue;
    parts.insert(parts.begin(), step.name + (step.detail.empty() ? "" : " ") + step.detail);
  }
  const auto& keys = fragment.shipment.hashed_by;
  if (!keys.empty()) parts.push_back("hash by " + query::ListOf(keys));
  return fmt::to_string(fmt::join(parts, " | "));
}

class Statement {
 public:
  Statement(Session& session, Source source, std::string_view sql, QueryOptions options)
      : session_(session), source_(std::move(source)), sql_(sql), options_(std::move(options)) {
    options_.memory_limit_bytes =
        options_.memory_limit_bytes.value_or(*session.options().memory_bytes);
  }

  arrow::Status Compute() {
    std::vector<Source*> sources = {&source_};
    for (auto& [name, other] : options_.with) sources.push_back(&other);
    const auto now =
        std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
    std::string note;
    format::Put<int64_t>(note, now.time_since_epoch().count());
    arrow::Status error;
    ARROW_ASSIGN_OR_RAISE(note, session_.Align(sources, note, error));
    now_ = std::make_shared<arrow::TimestampScalar>(format::Load<int64_t>(note.data()),
                                                    arrow::TimeUnit::MICRO, "UTC");
    return session_.RunStatement(error.ok() ? Plan() : error);
  }

  arrow::Status Deliver(const std::function<arrow::Status(arrow::RecordBatchReader&)>& consume) {
    Lineage lineage = session_.NewLineage();
    const auto print = [&](Task&) -> arrow::Result<Output> {
      ARROW_RETURN_NOT_OK(consume(*result_));
      return Output();
    };
    lineage.Add(
        {"print", "", lineage.slots(), {}, print, "the rows that it gave may be incomplete"});
    return session_.RunQuietly(std::move(lineage));
  }

 private:
  /// A step runs once, so a rank that takes over another partition of a stage plans again.
  struct Copy {
    query::PlannedQuery query;
    std::vector<Fragment> fragments;
  };

  arrow::Status AddCopy() {
    ARROW_ASSIGN_OR_RAISE(auto planned,
                          query::PlanQuery(source_, sql_, options_, {{expr::kNowParameter, now_}}));
    ARROW_ASSIGN_OR_RAISE(auto fragments, CutPlan(planned, slots_, session_.options(), running_));
    copies_.push_back({std::move(planned), std::move(fragments)});
    return arrow::Status::OK();
  }

  arrow::Result<Lineage> Plan() {
    Lineage lineage = session_.NewLineage();
    slots_ = lineage.slots();
    ARROW_RETURN_NOT_OK(AddCopy());
    for (const Fragment& fragment : copies_[0].fragments) {
      lineage.Add({fragment.name, DescribeSteps(fragment), fragment.stride, fragment.inputs,
                   std::bind_front(&Statement::RunStage, this, lineage.size())});
    }
    return lineage;
  }

  arrow::Result<Output> RunStage(int stage, Task& task) {
    if (!copies_.back().fragments[stage].root) ARROW_RETURN_NOT_OK(AddCopy());
    Copy& copy = *std::ranges::find_if(
        copies_, [&](const Copy& each) { return each.fragments[stage].root != nullptr; });
    Fragment fragment = std::move(copy.fragments[stage]);
    running_.task = &task;
    for (size_t edge = 0; edge < fragment.receivers.size(); ++edge) {
      fragment.receivers[edge]->Accept(std::move(task.inputs[edge]));
    }
    if (stage + 1 < std::ssize(copy.fragments)) {
      return Ship(*fragment.root, fragment.shipment,
                  fragment.shipment.hashed_by.empty() ? 1 : slots_, *task.store);
    }
    copy.query.plan.root = std::move(fragment.root);
    rows_ = query::MakeResult(std::move(copy.query));
    ARROW_ASSIGN_OR_RAISE(auto first, rows_->Next());
    result_.emplace(rows_, std::move(first));
    return Output();
  }

  Session& session_;
  Source source_;
  const std::string_view sql_;
  QueryOptions options_;
  std::shared_ptr<arrow::Scalar> now_;
  int slots_ = 0;
  Running running_;
  /// It has the budget of its copy, which the steps that never ran still refer to.
  std::shared_ptr<arrow::RecordBatchReader> rows_;
  std::optional<Primed> result_;
  std::deque<Copy> copies_;
};

}  // namespace
}  // namespace cluster

arrow::Status Cluster::Query(
    const Source& source, std::string_view sql, const QueryOptions& options,
    const std::function<arrow::Status(arrow::RecordBatchReader&)>& consume) {
  cluster::Statement statement(*session_, source, sql, options);
  ARROW_RETURN_NOT_OK(statement.Compute());
  return statement.Deliver(consume);
}

}  // namespace quire
