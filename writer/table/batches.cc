#include "writer/table/batches.h"

#include <utility>
#include <vector>

#include <arrow/array/array_dict.h>
#include <arrow/array/util.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>

#include "reader/expression/arrays.h"
#include "reader/snapshot.h"
#include "writer/sorting_writer.h"

namespace quire::writer {
namespace {

using DataPtr = std::shared_ptr<arrow::ArrayData>;

/// Follows one column, or one field within it, from batch to batch.
class EntryPruner {
 public:
  arrow::Result<DataPtr> Prune(const DataPtr& data) {
    DataPtr pruned = data->Copy();
    children_.resize(data->child_data.size());
    for (size_t i = 0; i < children_.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(pruned->child_data[i], children_[i].Prune(data->child_data[i]));
    }
    if (!data->dictionary) return pruned;
    // An extension type may wrap the dictionary.
    pruned->type = data->type->id() == arrow::Type::EXTENSION
                       ? static_cast<const arrow::ExtensionType&>(*data->type).storage_type()
                       : data->type;
    ARROW_ASSIGN_OR_RAISE(DataPtr result, PruneDictionary(arrow::DictionaryArray(pruned)));
    result->type = data->type;
    return result;
  }

 private:
  /// The entries of earlier batches stay, so that the last one gives the order of them all.
  arrow::Result<DataPtr> PruneDictionary(const arrow::DictionaryArray& array) {
    if (!entries_ || !entries_->Equals(*array.dictionary())) {
      entries_ = array.dictionary();
      is_used_.assign(entries_->length(), false);
    }
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsValid(row)) is_used_[array.GetValueIndex(row)] = true;
    }
    std::vector<int32_t> new_index(is_used_.size() + 1);
    std::vector<uint32_t> used;
    for (uint32_t entry = 0; entry < is_used_.size(); ++entry) {
      if (!is_used_[entry]) continue;
      new_index[entry] = static_cast<int32_t>(used.size());
      used.push_back(entry);
    }
    ARROW_ASSIGN_OR_RAISE(const auto kept, expr::Take(entries_, used));
    ARROW_ASSIGN_OR_RAISE(const auto pruned, array.Transpose(array.type(), kept, new_index.data()));
    return pruned->data();
  }

  std::vector<EntryPruner> children_;
  std::shared_ptr<arrow::Array> entries_;
  std::vector<bool> is_used_;
};

}  // namespace

BatchSource SourceOf(std::vector<BatchPtr> batches) {
  return [batches = std::move(batches), next = size_t{0}]() mutable {
    return next < batches.size() ? std::move(batches[next++]) : nullptr;
  };
}

arrow::Result<BatchPtr> ConformBatch(const arrow::RecordBatch& batch,
                                     const std::shared_ptr<arrow::Schema>& schema) {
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
          // Sorting keeps only the dictionary entries in use, so the writer learns all of them
          // here.
          return batch->Slice(0, 0);
        }
        ARROW_ASSIGN_OR_RAISE(sorted, sorter->Finish());
        return sorted->Next();
      };
}

BatchSource WithoutSpareEntries(BatchSource rows) {
  return [rows = std::move(rows),
          pruners = std::vector<EntryPruner>()]() mutable -> arrow::Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows());
    if (!batch) return batch;
    arrow::ArrayDataVector columns = batch->column_data();
    pruners.resize(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns[i], pruners[i].Prune(columns[i]));
    }
    return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
  };
}

}  // namespace quire::writer
