#include "writer/table/batches.h"

#include <utility>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include "reader/snapshot.h"
#include "writer/sorting_writer.h"

namespace quire::writer {

BatchSource SourceOf(std::vector<BatchPtr> batches) {
  return [batches = std::move(batches), next = size_t{0}]() mutable {
    return next < batches.size() ? std::move(batches[next++]) : nullptr;
  };
}

arrow::Result<BatchPtr> ConformBatch(const arrow::RecordBatch& batch,
                                     const std::shared_ptr<arrow::Schema>& schema) {
  if (batch.num_columns() == 0 && batch.num_rows() > 0) {
    return arrow::Status::Invalid("the new rows have no columns");
  }
  arrow::ArrayVector columns;
  for (const auto& field : schema->fields()) {
    const auto given = batch.GetColumnByName(field->name());
    if (given && given->type()->Equals(*field->type())) {
      columns.push_back(given);
      continue;
    }
    auto array = given ? reader::Conform(given, field->type())
                       : arrow::MakeArrayOfNull(field->type(), batch.num_rows());
    if (!array.ok()) {
      return array.status().WithMessage("column '", field->name(), "': ", array.status().message());
    }
    columns.push_back(*std::move(array));
  }
  return arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
}

arrow::Result<BatchSource> Sorted(BatchSource rows, const std::shared_ptr<arrow::Schema>& schema,
                                  const std::vector<format::SortKey>& sort,
                                  const WriteOptions& sizes) {
  if (sort.empty()) return rows;
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<index::Sorter> sorter, MakeSorter(schema, sizes, sort));
  return
      [rows = std::move(rows), sorter = std::move(sorter),
       sorted = std::shared_ptr<arrow::RecordBatchReader>()]() mutable -> arrow::Result<BatchPtr> {
        if (sorted) return sorted->Next();
        ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows());
        if (batch) {
          ARROW_RETURN_NOT_OK(sorter->Add(batch));
          // The writer learns all dictionary entries here, since sorting keeps only those in use.
          return batch->Slice(0, 0);
        }
        ARROW_ASSIGN_OR_RAISE(sorted, sorter->Finish());
        return sorted->Next();
      };
}

}  // namespace quire::writer
