#include "writer/table/keys.h"

#include <algorithm>
#include <mutex>
#include <span>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/row/grouper.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include "format/arrays.h"
#include "reader/expression/arrays.h"
#include "reader/expression/types.h"

namespace quire::writer {
namespace {

using arrow::Status;
using SnapshotPtr = std::shared_ptr<const reader::Snapshot>;

/// Up to this many keys go to the scan as a list, for its statistics and indexes. More would leave
/// it little to skip.
constexpr uint32_t kMaxListedKeys = 1 << 17;

Status NullKey(std::string_view name) {
  return Status::Invalid("a row has NULL in the key column '", name, "'");
}

/// Numbers the distinct keys from 0, in order of appearance.
class KeyNumbers {
 public:
  /// The number of each row's key.
  arrow::Result<std::shared_ptr<arrow::UInt32Array>> Add(const arrow::ArrayVector& columns) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, Plain(columns));
    if (!grouper_) {
      ARROW_ASSIGN_OR_RAISE(grouper_, arrow::compute::Grouper::Make(batch.GetTypes()));
    }
    ARROW_ASSIGN_OR_RAISE(const auto numbers, grouper_->Consume(arrow::compute::ExecSpan(batch)));
    return numbers.array_as<arrow::UInt32Array>();
  }

  /// The rows whose key was added. Threads may call it at once.
  arrow::Result<std::vector<uint32_t>> Match(const arrow::ArrayVector& columns) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, Plain(columns));
    std::unique_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const auto found, grouper_->Lookup(arrow::compute::ExecSpan(batch)));
    lock.unlock();
    const auto numbers = found.make_array();
    std::vector<uint32_t> rows;
    for (uint32_t row = 0; row < numbers->length(); ++row) {
      if (numbers->IsValid(row)) rows.push_back(row);
    }
    return rows;
  }

  uint32_t size() const { return grouper_ ? grouper_->num_groups() : 0; }
  arrow::Result<arrow::compute::ExecBatch> keys() { return grouper_->GetUniques(); }

 private:
  static arrow::Result<arrow::compute::ExecBatch> Plain(const arrow::ArrayVector& columns) {
    std::vector<arrow::Datum> plain(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(plain[i], expr::ToSqlType(columns[i]));
    }
    return arrow::compute::ExecBatch(std::move(plain), columns[0]->length());
  }

  std::unique_ptr<arrow::compute::Grouper> grouper_;
  std::mutex mutex_;
};

class HashedKeys final : public NewKeys {
 public:
  explicit HashedKeys(std::vector<int> key) : key_(std::move(key)) {}

  Status Load(const SnapshotPtr& segments) {
    repeated_.resize(segments->parts().size());
    ARROW_ASSIGN_OR_RAISE(const auto scan, reader::Scan::Make(segments, nullptr));
    // For each key: the part and row that have it last.
    std::vector<std::pair<int, uint32_t>> last;
    for (int64_t i = 0; i < scan->num_morsels(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto morsel, scan->Open(i));
      ARROW_ASSIGN_OR_RAISE(const auto columns, ReadKeys(*morsel));
      for (size_t k = 0; k < key_.size(); ++k) {
        if (columns[k]->ComputeLogicalNullCount() > 0) {
          return NullKey(segments->column_name(key_[k]));
        }
      }
      ARROW_ASSIGN_OR_RAISE(const auto numbers, numbers_.Add(columns));
      last.resize(numbers_.size(), {-1, 0});
      const int part = morsel->place().part;
      const std::vector<int64_t> rows = morsel->StoredRows();
      for (int64_t row = 0; row < numbers->length(); ++row) {
        const auto earlier = std::exchange(last[numbers->Value(row)], {part, rows[row]});
        if (earlier.first >= 0) repeated_[earlier.first].add(earlier.second);
      }
    }
    return MakeFilter(*segments).Value(&filter_);
  }

  const RowSets& repeated() const override { return repeated_; }

  arrow::Result<RowSets> Find(const SnapshotPtr& others) override {
    if (filter_ && key_.size() == 1) return FindRows(others, filter_);
    return FindRows(others, filter_, [&](reader::Morsel& morsel) {
      ARROW_ASSIGN_OR_RAISE(const auto columns, ReadKeys(morsel));
      ARROW_ASSIGN_OR_RAISE(const auto rows, numbers_.Match(columns));
      morsel.Keep(rows);
      return Status::OK();
    });
  }

 private:
  arrow::Result<arrow::ArrayVector> ReadKeys(reader::Morsel& morsel) const {
    arrow::ArrayVector columns(key_.size());
    for (size_t k = 0; k < key_.size(); ++k) {
      ARROW_ASSIGN_OR_RAISE(columns[k], morsel.Read({key_[k]}, reader::Layout::kAsWritten));
    }
    return columns;
  }

  /// Each key column is IN the values that it has; null if there are too many.
  arrow::Result<expr::ExprPtr> MakeFilter(const reader::Snapshot& segments) {
    if (numbers_.size() > kMaxListedKeys) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const auto keys, numbers_.keys());
    std::vector<expr::ExprPtr> terms;
    for (size_t k = 0; k < key_.size(); ++k) {
      ARROW_ASSIGN_OR_RAISE(const auto field, segments.field(key_[k]));
      std::vector<expr::ExprPtr> list = {expr::MakeColumn(key_[k], field->type())};
      const auto values = keys.values[k].make_array();
      for (int64_t i = 0; i < values->length(); ++i) {
        ARROW_ASSIGN_OR_RAISE(const auto value, values->GetScalar(i));
        ARROW_ASSIGN_OR_RAISE(list.emplace_back(), expr::MakeLiteral(value));
      }
      ARROW_ASSIGN_OR_RAISE(terms.emplace_back(), expr::MakeCall("in", std::move(list)));
    }
    return expr::MakeAnd(terms);
  }

  std::vector<int> key_;
  KeyNumbers numbers_;
  RowSets repeated_;
  expr::ExprPtr filter_;
};

/// The rows of `batch` that are the last with their key, given where each key is last.
arrow::Result<BatchPtr> KeepLast(const BatchPtr& batch, const arrow::UInt32Array& numbers,
                                 int64_t first_row, const std::vector<int64_t>& last) {
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < numbers.length(); ++row) {
    if (last[numbers.Value(row)] == first_row + row) kept.push_back(row);
  }
  if (std::ssize(kept) == batch->num_rows()) return batch;
  arrow::ArrayVector columns = batch->columns();
  for (auto& column : columns) {
    ARROW_ASSIGN_OR_RAISE(column, expr::Take(column, kept));
  }
  return arrow::RecordBatch::Make(batch->schema(), std::ssize(kept), std::move(columns));
}

}  // namespace

Status CheckKeyType(const arrow::Field& field) {
  const arrow::Type::type id = expr::SqlType(field.type())->id();
  if (id == arrow::Type::NA) return NullKey(field.name());
  if (arrow::is_nested(id) || arrow::is_floating(id) || arrow::is_interval(id)) {
    return Status::TypeError("column '", field.name(), "' cannot be a key: it is ",
                             field.type()->ToString());
  }
  return Status::OK();
}

Status CheckKeyValues(const arrow::RecordBatch& batch, const std::vector<int>& key) {
  for (const int column : key) {
    if (batch.column(column)->ComputeLogicalNullCount() > 0) {
      return NullKey(batch.column_name(column));
    }
  }
  return Status::OK();
}

arrow::Result<std::vector<BatchPtr>> TakeDistinct(const BatchSource& rows,
                                                  const std::vector<int>& key,
                                                  int64_t limit_bytes) {
  KeyNumbers keys;
  std::vector<BatchPtr> batches;
  std::vector<std::shared_ptr<arrow::UInt32Array>> numbers;
  std::vector<int64_t> last;
  for (int64_t count = 0; limit_bytes > 0;) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows());
    if (!batch) break;
    if (batch->num_rows() == 0) continue;
    arrow::ArrayVector columns;
    for (const int column : key) columns.push_back(batch->column(column));
    ARROW_ASSIGN_OR_RAISE(numbers.emplace_back(), keys.Add(columns));
    last.resize(keys.size());
    for (int64_t row = 0; row < batch->num_rows(); ++row)
      last[numbers.back()->Value(row)] = count++;
    for (const auto& column : batch->columns()) limit_bytes -= format::ShreddedBytes(*column);
    batches.push_back(batch);
  }
  int64_t first_row = 0;
  for (size_t i = 0; i < batches.size(); first_row += numbers[i++]->length()) {
    ARROW_ASSIGN_OR_RAISE(batches[i], KeepLast(batches[i], *numbers[i], first_row, last));
  }
  return batches;
}

arrow::Result<std::unique_ptr<NewKeys>> NewKeys::Read(const SnapshotPtr& segments,
                                                      std::vector<int> key) {
  auto keys = std::make_unique<HashedKeys>(std::move(key));
  ARROW_RETURN_NOT_OK(keys->Load(segments));
  return keys;
}

}  // namespace quire::writer
