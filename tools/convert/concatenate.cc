#include <algorithm>
#include <map>
#include <unordered_map>

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "format/parallel.h"
#include "format/retype.h"
#include "tools/convert/cells.h"
#include "tools/convert/importer.h"

namespace quire::convert {
namespace {

using arrow::Result;
using arrow::Status;
using ArrayPtr = std::shared_ptr<arrow::Array>;

/// Small batches that lack most columns are joined up to these sizes, since every column of a batch
/// takes time whether or not it holds anything.
constexpr int64_t kJoinedRows = 4096;
constexpr int64_t kJoinedBytes = int64_t{16} << 20;

/// Parts of fewer rows have too little to share out, so this many of them are started side by side.
constexpr int64_t kSmallPartRows = 16'384;
constexpr size_t kPartsAtOnce = 32;

/// Opens `part` and reads its first batch now. An error waits for the part's turn.
void Start(Part& part) {
  Result<BatchStream> stream = part.open();
  std::optional<Result<BatchPtr>> first;
  if (stream.ok()) first = (*stream)();
  part.open = [stream = std::move(stream), first = std::move(first)]() -> Result<BatchStream> {
    ARROW_RETURN_NOT_OK(stream);
    return [rest = *stream, held = first]() mutable {
      return held ? *std::exchange(held, std::nullopt) : rest();
    };
  };
}

/// A value that `type` cannot hold is an error, unless it is rounded to a float.
Result<ArrayPtr> CastExactly(const arrow::Array& values, const TypePtr& type) {
  using arrow::compute::Cast;
  const arrow::Type::type from = values.type_id(), to = type->id();
  // Arrow would round floats to decimals, cut a timestamp in two, and take any number for a bool.
  if (arrow::is_floating(from) && arrow::is_decimal(to)) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr digits, Cast(values, arrow::utf8()));
    return Cast(*digits, type);
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr cast, Cast(values, type));
  if (!arrow::is_primitive(from) ||
      (to != arrow::Type::BOOL && to != arrow::Type::DATE32 && !arrow::is_time(to))) {
    return cast;
  }
  const Result<ArrayPtr> back = Cast(*cast, values.type());
  if (back.ok() && (*back)->Equals(values)) return cast;
  return Status::Invalid(type->ToString(), " would change some of its values");
}

/// Rows of which each column holds values in some stretches, and is NULL elsewhere.
class SparseRows {
 public:
  /// Starts a stretch.
  void Extend(int64_t rows) { start_ = std::exchange(rows_, rows_ + rows); }
  /// Gives the stretch its values in one column; false if it has them already.
  bool Fill(int column, ArrayPtr values) {
    return pieces_.emplace(std::pair(column, start_), std::move(values)).second;
  }
  int64_t rows() const { return rows_; }

  Result<BatchPtr> Finish(const SchemaPtr& schema) {
    arrow::ArrayVector columns;
    for (const auto& field : schema->fields()) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr column, Join(static_cast<int>(columns.size()), field->type()));
      columns.push_back(std::move(column));
    }
    return arrow::RecordBatch::Make(schema, rows_, std::move(columns));
  }

 private:
  Result<ArrayPtr> NullsOf(const TypePtr& type) {
    ArrayPtr& nulls = nulls_[type.get()];
    if (!nulls) ARROW_RETURN_NOT_OK(arrow::MakeArrayOfNull(type, rows_).Value(&nulls));
    return nulls;
  }

  Result<ArrayPtr> Join(int column, const TypePtr& type) {
    auto piece = pieces_.lower_bound({column, 0});
    const auto end = pieces_.lower_bound({column + 1, 0});
    if (piece != end && piece->second->length() == rows_) return piece->second;
    ARROW_ASSIGN_OR_RAISE(ArrayPtr nulls, NullsOf(type));
    if (piece == end) return nulls;
    arrow::ArrayVector stretches;
    int64_t row = 0;
    for (; piece != end; ++piece) {
      const int64_t start = piece->first.second;
      if (start > row) stretches.push_back(nulls->Slice(0, start - row));
      stretches.push_back(piece->second);
      row = start + piece->second->length();
    }
    stretches.push_back(nulls->Slice(row));
    return arrow::Concatenate(stretches, format::Pool());
  }

  /// By column and first row.
  std::map<std::pair<int, int64_t>, ArrayPtr> pieces_;
  std::unordered_map<const arrow::DataType*, ArrayPtr> nulls_;
  int64_t start_ = 0, rows_ = 0;
};

class Concatenation {
 public:
  Concatenation(std::vector<Input> inputs, std::vector<Part> parts, BatchPtr partitions,
                SchemaPtr schema, const InputOptions& options)
      : inputs_(std::move(inputs)),
        parts_(std::move(parts)),
        partitions_(std::move(partitions)),
        schema_(std::move(schema)),
        // Two dictionaries may have more entries together than their codes can tell apart.
        can_join_(!format::HasDictionary(arrow::StructType(schema_->fields()))),
        // Bad records are to be reported in order.
        started_(options.reject ? parts_.size() : 0),
        progress_(options.progress) {
    for (const Part& part : parts_) {
      total_rows_ = part.rows < 0 || total_rows_ < 0 ? -1 : total_rows_ + part.rows;
    }
  }

  Result<BatchPtr> operator()() {
    if (!next_) ARROW_RETURN_NOT_OK(Advance());
    if (!next_) return nullptr;
    if (next_->schema()->Equals(schema_)) {
      const BatchPtr batch = std::exchange(next_, nullptr);
      return arrow::RecordBatch::Make(schema_, batch->num_rows(), batch->column_data());
    }
    SparseRows rows;
    const bool joins = IsSparse(*next_);
    for (int64_t bytes = 0;;) {
      bytes += BytesOf(*next_);
      ARROW_RETURN_NOT_OK(At(inputs_[index_].path, Place(*std::exchange(next_, nullptr), rows)));
      if (!joins || bytes >= kJoinedBytes) break;
      ARROW_RETURN_NOT_OK(Advance());
      if (!next_ || !IsSparse(*next_) || rows.rows() + next_->num_rows() > kJoinedRows) break;
    }
    return rows.Finish(schema_);
  }

 private:
  bool IsSparse(const arrow::RecordBatch& batch) const {
    return can_join_ && batch.num_rows() < kJoinedRows &&
           2 * (batch.num_columns() + partitions_->num_columns()) < schema_->num_fields();
  }

  Status StartSmallParts() {
    const auto is_small = [](const Part& part) {
      return part.rows >= 0 && part.rows < kSmallPartRows;
    };
    const auto ahead =
        std::span(parts_).subspan(index_, std::min(kPartsAtOnce, parts_.size() - index_));
    const int64_t count = std::ranges::find_if_not(ahead, is_small) - ahead.begin();
    started_ = index_ + count;
    if (count < 2) return Status::OK();
    // More workers than cores stay out of Arrow's pool, on which its readers wait.
    const int workers = format::ThreadCount() + (inputs_[index_].is_remote() ? kPartsAtOnce : 1);
    return format::ParallelFor(count, workers, [&](int64_t i, int) {
      Start(ahead[i]);
      return Status::OK();
    });
  }

  /// Sets `next_`, which is of the part at `index_`, unless all have ended.
  Status Advance() {
    for (; index_ < parts_.size(); ++index_) {
      const std::string& path = inputs_[index_].path;
      if (!stream_) {
        if (index_ >= started_) ARROW_RETURN_NOT_OK(StartSmallParts());
        ARROW_ASSIGN_OR_RAISE(stream_, At(path, std::exchange(parts_[index_].open, {})()));
      }
      ARROW_ASSIGN_OR_RAISE(next_, At(path, stream_()));
      if (next_) break;
      stream_ = nullptr;
      parts_[index_] = {};
    }
    if (next_ && progress_) {
      rows_ += next_->num_rows();
      progress_("converting", rows_,
                total_rows_ > 0 ? static_cast<double>(rows_) / total_rows_ : -1);
    }
    return Status::OK();
  }

  Status Place(const arrow::RecordBatch& batch, SparseRows& rows) const {
    // A stretch without rows would share its start with the next.
    if (batch.num_rows() == 0 && IsSparse(batch)) return Status::OK();
    rows.Extend(batch.num_rows());
    for (int i = 0; i < batch.num_columns(); ++i) {
      ARROW_RETURN_NOT_OK(Place(batch.column_name(i), batch.column(i), rows));
    }
    for (int i = 0; i < partitions_->num_columns(); ++i) {
      const std::string& name = partitions_->column_name(i);
      if (!batch.schema()->GetAllFieldIndices(name).empty()) continue;
      ARROW_ASSIGN_OR_RAISE(const auto value, partitions_->column(i)->GetScalar(index_));
      ARROW_ASSIGN_OR_RAISE(ArrayPtr values, arrow::MakeArrayFromScalar(*value, batch.num_rows()));
      ARROW_RETURN_NOT_OK(Place(name, std::move(values), rows));
    }
    return Status::OK();
  }

  Status Place(const std::string& name, ArrayPtr values, SparseRows& rows) const {
    const int column = schema_->GetFieldIndex(name);
    if (column >= 0 && values->type_id() == arrow::Type::NA) return Status::OK();
    if (column >= 0 && !values->type()->Equals(schema_->field(column)->type())) {
      const Status cast = CastExactly(*values, schema_->field(column)->type()).Value(&values);
      if (!cast.ok()) {
        return Status::Invalid("column ", Quoted(name), ": ", cast.message(),
                               "; --types can give the column another type");
      }
    }
    if (column >= 0 && rows.Fill(column, std::move(values))) return Status::OK();
    return Status::Invalid("two columns are called ", Quoted(name));
  }

  std::vector<Input> inputs_;
  std::vector<Part> parts_;
  BatchPtr partitions_;
  SchemaPtr schema_;
  bool can_join_;
  /// The parts before this one need no `Start`.
  size_t started_;
  decltype(InputOptions::progress) progress_;
  size_t index_ = 0;
  BatchStream stream_;
  BatchPtr next_;
  int64_t rows_ = 0;
  int64_t total_rows_ = 0;
};

}  // namespace

BatchStream Concatenate(std::vector<Input> inputs, std::vector<Part> parts, BatchPtr partitions,
                        SchemaPtr schema, const InputOptions& options) {
  return Concatenation(std::move(inputs), std::move(parts), std::move(partitions),
                       std::move(schema), options);
}

}  // namespace quire::convert
