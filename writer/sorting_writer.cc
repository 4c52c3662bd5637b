#include "writer/sorting_writer.h"

#include <algorithm>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/string.h>

#include "index/sort/order_check.h"
#include "index/sort/pump.h"
#include "reader/expression/syntax.h"
#include "writer/file_writer.h"

namespace quire::writer {
namespace {

/// The sorter's memory, as a multiple of a row group's.
constexpr double kSortMemoryShare = 2;

arrow::Result<format::SortKey> ParseKey(const arrow::Schema& schema, const std::string& text) {
  std::vector<int> found = schema.GetAllFieldIndices(text);
  std::string name = text;
  bool descending = false;
  if (const size_t space = text.rfind(' '); found.empty() && space != std::string::npos) {
    const std::string direction = arrow::internal::AsciiToLower(text.substr(space + 1));
    descending = direction == "desc";
    if (descending || direction == "asc") name = arrow::internal::TrimString(text.substr(0, space));
    found = schema.GetAllFieldIndices(name);
  }
  if (found.size() == 1) return format::SortKey{found[0], descending};
  const std::vector<std::string> names = schema.field_names();
  return arrow::Status::Invalid("cannot sort by '", name, "': ",
                                found.empty()
                                    ? "there is no such top-level column" +
                                          expr::Suggestion(name, {names.begin(), names.end()})
                                    : "several columns have that name");
}

class SortingWriter : public FileWriter {
 public:
  SortingWriter(std::shared_ptr<arrow::Schema> schema, std::unique_ptr<index::Sorter> sorter,
                std::unique_ptr<FileWriter> output)
      : schema_(std::move(schema)), sorter_(std::move(sorter)), output_(std::move(output)) {}

  arrow::Status Write(const std::shared_ptr<arrow::RecordBatch>& batch) override {
    ARROW_RETURN_NOT_OK(state_);
    return EndIfFailed(Add(batch));
  }

  arrow::Status Finish() override {
    ARROW_RETURN_NOT_OK(state_);
    ARROW_RETURN_NOT_OK(EndIfFailed(WriteSorted()));
    state_ = arrow::Status::Invalid("the file is already finished");
    return {};
  }

 private:
  arrow::Status EndIfFailed(arrow::Status status) {
    if (status.ok()) return status;
    sorter_.reset();
    output_.reset();
    return state_ = std::move(status);
  }

  arrow::Status Add(const std::shared_ptr<arrow::RecordBatch>& batch) {
    ARROW_RETURN_NOT_OK(CheckBatch(*batch, *schema_));
    // Sorting keeps only the dictionary entries in use, so the output learns all of them here.
    ARROW_RETURN_NOT_OK(output_->Write(batch->Slice(0, 0)));
    return sorter_->Add(batch);
  }

  arrow::Status WriteSorted() {
    ARROW_ASSIGN_OR_RAISE(auto sorted, sorter_->Finish());
    ARROW_RETURN_NOT_OK(
        index::Pump(*sorted, [&](const auto& batch) { return output_->Write(batch); }));
    sorted.reset();
    return output_->Finish();
  }

  const std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<index::Sorter> sorter_;
  std::unique_ptr<FileWriter> output_;
  arrow::Status state_;
};

}  // namespace

arrow::Result<std::vector<format::SortKey>> ParseSort(const arrow::Schema& schema,
                                                      std::span<const std::string> sort) {
  std::vector<format::SortKey> order;
  for (const std::string& text : sort) {
    ARROW_ASSIGN_OR_RAISE(const format::SortKey key, ParseKey(schema, text));
    if (std::ranges::find(order, key.column, &format::SortKey::column) != order.end()) {
      return arrow::Status::Invalid("cannot sort by '", schema.field(key.column)->name(),
                                    "' twice");
    }
    order.push_back(key);
  }
  ARROW_RETURN_NOT_OK(index::CheckSortColumns(schema, index::ColumnsOf(order)));
  return order;
}

arrow::Result<std::unique_ptr<index::Sorter>> MakeSorter(std::shared_ptr<arrow::Schema> schema,
                                                         const WriteOptions& options,
                                                         std::span<const format::SortKey> order) {
  const auto memory_bytes =
      static_cast<int64_t>(kSortMemoryShare * static_cast<double>(options.row_group_bytes));
  return index::Sorter::Make(std::move(schema), index::ColumnsOf(order), {memory_bytes});
}

arrow::Result<std::unique_ptr<FileWriter>> OpenSortingWriter(
    std::unique_ptr<storage::OutputFile> file, std::shared_ptr<arrow::Schema> schema,
    const WriteOptions& options, const std::vector<format::SortKey>& order) {
  ARROW_ASSIGN_OR_RAISE(auto output, OpenOrderedWriter(std::move(file), schema, options, order));
  if (order.empty()) return output;
  ARROW_ASSIGN_OR_RAISE(auto sorter, MakeSorter(schema, options, order));
  return std::make_unique<SortingWriter>(std::move(schema), std::move(sorter), std::move(output));
}

}  // namespace quire::writer
