#include "query/chunk.h"

#include <mutex>

#include <arrow/array/array_base.h>

#include <arrow/extension_type.h>

#include "encoding/kernels.h"
#include "format/leaf.h"

namespace quire::query {
namespace {

class Gathered final : public CachingChunk {
 public:
  Gathered(Gather gather, Vector<uint32_t> positions)
      : gather_(std::move(gather)), positions_(std::move(positions)) {}

  int64_t rows() const override { return std::ssize(positions_); }

 private:
  arrow::Result<ArrayPtr> Load(int column, Form form) override {
    return gather_(column, positions_, form);
  }
  void Narrow(Positions positions) override { positions_ = Pick(positions_, positions); }

  Gather gather_;
  Vector<uint32_t> positions_;
};

class InMemory final : public CachingChunk {
 public:
  InMemory(int64_t rows, std::map<int, ArrayPtr> arrays)
      : all_rows_(rows), rows_(rows), arrays_(std::move(arrays)) {}

  int64_t rows() const override { return rows_; }

 private:
  arrow::Result<ArrayPtr> Load(int column, Form /*form*/) override {
    if (rows_ == all_rows_) return arrays_.at(column);
    return Take(arrays_.at(column), kept_);
  }
  void Narrow(Positions positions) override {
    kept_ = rows_ == all_rows_ ? Vector<uint32_t>(positions.begin(), positions.end())
                               : Pick(kept_, positions);
    rows_ = std::ssize(kept_);
  }

  const int64_t all_rows_;
  int64_t rows_;
  std::map<int, ArrayPtr> arrays_;
  Vector<uint32_t> kept_;
};

class SideBySide final : public Chunk {
 public:
  SideBySide(ChunkPtr left, ChunkPtr right, const ColumnSet& right_columns)
      : left_(std::move(left)), right_(std::move(right)), right_columns_(right_columns) {}

  int64_t rows() const override { return left_->rows(); }
  arrow::Result<ArrayPtr> Read(int column, Form form) override {
    return (right_columns_.contains(column) ? right_ : left_)->Read(column, form);
  }
  void Keep(Positions positions) override {
    left_->Keep(positions);
    right_->Keep(positions);
  }

 private:
  ChunkPtr left_;
  ChunkPtr right_;
  const ColumnSet& right_columns_;
};

}  // namespace

void AddColumns(const expr::Expr& expr, ColumnSet& columns) {
  expr::AddUsages(expr, expr.type, columns);
}

arrow::Result<ArrayPtr> Chunk::ReadOperand(int column) {
  ARROW_ASSIGN_OR_RAISE(auto array, Read(column, Form::kAny));
  const arrow::ArrayData* entries = EntriesOf(*array);
  const bool is_large = entries != nullptr && entries->length > kChunkRows;
  return is_large && arrow::is_fixed_width(entries->type->id()) ? Read(column, Form::kPlain)
                                                                : array;
}

arrow::Result<ArrayPtr> Chunk::EvaluateOperand(const expr::Expr& expr) {
  return expr.kind == expr::Kind::kColumn ? ReadOperand(expr.index) : Evaluate(expr);
}

arrow::Result<expr::Batch> Chunk::InputsOf(const expr::Expr& expr) {
  expr::Batch batch{rows()};
  for (const int column : expr::ColumnsOf(expr)) {
    batch.columns.resize(column + 1);
    ARROW_ASSIGN_OR_RAISE(batch.columns[column], ReadOperand(column));
  }
  return batch;
}

arrow::Result<ArrayPtr> Chunk::Evaluate(const expr::Expr& expr) {
  if (expr.kind == expr::Kind::kColumn) return Read(expr.index, Form::kAny);
  ARROW_ASSIGN_OR_RAISE(const auto batch, InputsOf(expr));
  return expr::Evaluate(expr, batch);
}

arrow::Result<std::vector<ArrayPtr>> Chunk::Evaluate(const std::vector<ExprPtr>& exprs) {
  std::vector<ArrayPtr> arrays(exprs.size());
  for (size_t i = 0; i < exprs.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(arrays[i], Evaluate(*exprs[i]));
  }
  return arrays;
}

arrow::Result<std::vector<ArrayPtr>> Chunk::EvaluateKeys(const std::vector<ExprPtr>& exprs) {
  std::vector<int> columns;
  columns.reserve(exprs.size());
  for (const ExprPtr& key : exprs)
    columns.push_back(key->kind == expr::Kind::kColumn ? key->index : -1);
  ARROW_ASSIGN_OR_RAISE(auto arrays, ReadShared(columns));
  for (size_t i = 0; i < exprs.size(); ++i) {
    if (!arrays[i]) ARROW_RETURN_NOT_OK(Evaluate(*exprs[i]).Value(&arrays[i]));
  }
  return arrays;
}

TypePtr ResultType(const expr::Expr& value) {
  if (value.kind != expr::Kind::kColumn) return expr::SqlType(value.type);
  TypePtr plain = format::Unwrap(value.type);
  const bool extends =
      value.type->id() == arrow::Type::EXTENSION &&
      static_cast<const arrow::ExtensionType&>(*value.type).storage_type() == plain;
  return extends ? value.type : plain;
}

arrow::Result<ArrayPtr> Chunk::Materialize(const expr::Expr& value) {
  if (value.kind != expr::Kind::kColumn) {
    ARROW_ASSIGN_OR_RAISE(const auto array, Evaluate(value));
    return expr::ToSqlType(array);
  }
  ARROW_ASSIGN_OR_RAISE(auto array, Read(value.index, Form::kPlain));
  ARROW_ASSIGN_OR_RAISE(array, AsType(array, format::Unwrap(value.type)));
  if (ResultType(value)->id() != arrow::Type::EXTENSION) return array;
  return arrow::ExtensionType::WrapArray(value.type, array);
}

arrow::Result<Vector<uint32_t>> Chunk::Select(const expr::Expr& predicate) {
  ARROW_ASSIGN_OR_RAISE(const auto batch, InputsOf(predicate));
  Vector<uint64_t> bits((batch.rows + 63) / 64);
  ARROW_RETURN_NOT_OK(expr::Select(predicate, batch, bits.data()));
  Vector<uint32_t> positions(batch.rows);
  positions.resize(encoding::SetPositions(bits.data(), batch.rows, positions.data()));
  return positions;
}

arrow::Status Chunk::Filter(const ExprPtr& predicate) {
  ARROW_ASSIGN_OR_RAISE(const auto passing, Select(*predicate));
  Keep(passing);
  return arrow::Status::OK();
}

arrow::Result<ArrayPtr> CachingChunk::Read(int column, Form form) {
  ArrayPtr& first = loaded_[{column, Form::kAny}];
  if (!first) ARROW_RETURN_NOT_OK(Load(column, form).Value(&first));
  if (form == Form::kAny) return first;
  ArrayPtr& plain = loaded_[{column, Form::kPlain}];
  if (!plain) ARROW_RETURN_NOT_OK(Decode(first).Value(&plain));
  return plain;
}

void CachingChunk::Keep(Positions positions) {
  if (std::ssize(positions) == rows()) return;
  Forget();
  Narrow(positions);
}

ChunkPtr GatheredChunk(Gather gather, Vector<uint32_t> positions) {
  return std::make_unique<Gathered>(std::move(gather), std::move(positions));
}

Gather GatherFrom(ChunkPtr chunk) {
  struct Shared {
    std::mutex mutex;
    ChunkPtr chunk;
  };
  const auto shared = std::make_shared<Shared>();
  shared->chunk = std::move(chunk);
  return [shared](int column, Positions positions, Form) -> arrow::Result<ArrayPtr> {
    std::unique_lock lock(shared->mutex);
    ARROW_ASSIGN_OR_RAISE(const auto array, shared->chunk->Read(column, Form::kAny));
    lock.unlock();
    return Take(array, positions);
  };
}

ChunkPtr ArrayChunk(int64_t rows, std::map<int, ArrayPtr> arrays) {
  return std::make_unique<InMemory>(rows, std::move(arrays));
}

ChunkPtr Beside(ChunkPtr left, ChunkPtr right, const ColumnSet& right_columns) {
  return std::make_unique<SideBySide>(std::move(left), std::move(right), right_columns);
}

}  // namespace quire::query
