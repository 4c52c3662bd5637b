#include "query/query.h"

#include <arrow/type.h>
#include <arrow/util/io_util.h>
#include <fmt/format.h>

#include "query/steps.h"

namespace quire {
namespace {

class Result final : public QueryResult {
 public:
  explicit Result(query::PlannedQuery query)
      : needed_(query.ResultColumns()),
        budget_(std::move(query.budget)),
        root_(std::move(query.plan.root)),
        reader_(*root_) {
    arrow::FieldVector fields;
    for (auto& [name, value] : query.plan.columns) {
      fields.push_back(arrow::field(std::move(name), query::ResultType(*value)));
      values_.push_back(std::move(value));
    }
    schema_ = arrow::schema(std::move(fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    *batch = nullptr;
    if (ready_.empty() && status_.ok()) status_ = Advance();
    if (ready_.empty()) return status_;
    *batch = std::move(ready_.back());
    ready_.pop_back();
    return arrow::Status::OK();
  }

  std::vector<QueryStep> Explain() const override {
    std::vector<QueryStep> steps;
    root_->Explain(0, steps);
    return steps;
  }

 private:
  arrow::Status Advance() try {
    if (!std::exchange(prepared_, true)) ARROW_RETURN_NOT_OK(root_->Prepare(needed_));
    ARROW_ASSIGN_OR_RAISE(ready_, reader_.NextBatches(values_, schema_));
    std::ranges::reverse(ready_);
    return arrow::Status::OK();
  } catch (const std::bad_alloc&) {
    return arrow::Status::OutOfMemory("the machine has no more memory for the query");
  }

  query::ColumnSet needed_;
  std::unique_ptr<query::Budget> budget_;
  query::NodePtr root_;
  query::OrderedReader reader_;
  std::vector<expr::ExprPtr> values_;
  std::shared_ptr<arrow::Schema> schema_;
  bool prepared_ = false;
  /// The last comes next.
  arrow::RecordBatchVector ready_;
  arrow::Status status_;
};

std::string FormatReads(const QueryStep::Reads& reads) {
  std::string text = "skipped";
  for (const auto& [count, unit] : {std::pair(reads.segments, "segments,"),
                                    {reads.row_groups, "row groups,"},
                                    {reads.blocklets, "blocklets,"},
                                    {reads.pages, "pages;"}}) {
    text += fmt::format(" {} of {} {}", count.skipped, count.total, unit);
  }
  text += fmt::format(" read {} bytes", reads.bytes);
  for (const std::string& index : reads.indexes) text += "; " + index;
  return text;
}

}  // namespace

query::ColumnSet query::PlannedQuery::ResultColumns() const {
  ColumnSet columns;
  for (const NamedColumn& column : plan.columns) AddColumns(*column.value, columns);
  return columns;
}

arrow::Result<query::PlannedQuery> query::PlanQuery(const Source& source, std::string_view sql,
                                                    const QueryOptions& options,
                                                    expr::Parameters named) {
  static const int64_t machine_bytes = arrow::internal::GetTotalMemoryBytes();
  const int64_t limit_bytes = options.memory_limit_bytes.value_or(machine_bytes / 2);
  if (limit_bytes <= 0) return arrow::Status::Invalid("the memory limit must be above 0");
  query::Sources sources = {{"t", source.snapshot()}};
  for (const auto& [name, other] : options.with) {
    if (expr::SameName(name, "t")) {
      return arrow::Status::Invalid("the name t belongs to the main source, ", source.path());
    }
    sources.emplace(name, other.snapshot());
  }
  for (size_t i = 0; i < options.parameters.size(); ++i) {
    named.emplace(fmt::to_string(i + 1), options.parameters[i]);
  }
  auto budget = std::make_unique<query::Budget>(limit_bytes);
  ARROW_ASSIGN_OR_RAISE(auto plan, query::MakePlan(sql, sources, std::move(named), *budget));
  // Groups come out in the order of their keys, not as threads happened to meet them.
  ARROW_ASSIGN_OR_RAISE(plan.root,
                        query::MakeOrdered(std::move(plan.root), {}, 0, std::nullopt, *budget));
  return PlannedQuery{std::move(budget), std::move(plan)};
}

std::shared_ptr<QueryResult> query::MakeResult(PlannedQuery query) {
  return std::make_shared<Result>(std::move(query));
}

arrow::Result<std::shared_ptr<QueryResult>> Query(const Source& source, std::string_view sql,
                                                  const QueryOptions& options) {
  return query::PlanQuery(source, sql, options).Map(query::MakeResult);
}

std::string FormatSteps(const std::vector<QueryStep>& steps) {
  std::string text;
  for (const QueryStep& step : steps) {
    const std::string indent(2 * static_cast<size_t>(step.depth), ' ');
    text += fmt::format("{}{}{}{}  [{} {}, {:.3f} ms]\n", indent, step.name,
                        step.detail.empty() ? "" : " ", step.detail, step.rows,
                        step.rows == 1 ? "row" : "rows", step.seconds * 1e3);
    if (step.reads) text += fmt::format("{}  {}\n", indent, FormatReads(*step.reads));
  }
  return text;
}

}  // namespace quire
