// A blob is an Arrow IPC stream of one batch, with the shipment's columns in order.

#include "cluster/exchange.h"

#include <algorithm>

#include <arrow/array/array_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "format/leaf.h"
#include "format/parallel.h"
#include "format/retype.h"
#include "index/sort/run.h"
#include "query/key_table.h"

namespace quire::cluster {
namespace {

using query::ArrayPtr;
using query::ChunkPtr;
using query::Cursor;

/// A thread holds rows until it has this many for each parcel, or this much in all.
constexpr int64_t kHeldRowsPerParcel = query::kChunkRows * 3 / 4;
constexpr int64_t kMaxHeldBytes = 16 << 20;
/// A position is the morsel, and then this many bits for the row in it.
constexpr int kRowBits = 36;

class Share final : public query::Node {
 public:
  Share(NodePtr input, Sharing sharing, ExprPtr position, const Running& running)
      : Node(std::move(input)),
        sharing_(sharing),
        position_(std::move(position)),
        running_(running) {
    if (position_) query::AddColumns(*position_, added_);
  }

  bool Provides(int column) const override {
    return added_.contains(column) || input().Provides(column);
  }
  query::ScanNode* Spine() override {
    return sharing_ == Sharing::kFixed ? input().Spine() : nullptr;
  }
  void WantGreatest(int column, int64_t rows) override { input().WantGreatest(column, rows); }
  ColumnSet Uses(const ColumnSet& needed) const override {
    ColumnSet columns = needed;
    if (position_) columns.erase(position_->index);
    return columns;
  }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
    return input().Prepare(Uses(needed));
  }

  /// It has as many morsels as its input, and those that stand for none of them are empty.
  arrow::Result<std::optional<int64_t>> Choose(int64_t morsel) {
    Task& task = *running_.task;
    if (sharing_ == Sharing::kStolen) {
      if (exhausted_) return std::nullopt;
      ARROW_ASSIGN_OR_RAISE(const auto next, task.NextMorsel(num_morsels()));
      if (!next) exhausted_ = true;
      return next;
    }
    const Span own = PieceOf(num_morsels(), task.partition, task.partitions);
    if (sharing_ == Sharing::kAll || (morsel >= own.begin && morsel < own.end)) return morsel;
    return std::nullopt;
  }

  ChunkPtr Number(ChunkPtr chunk, int64_t first) const {
    const auto gather = [first](int, query::Positions rows,
                                query::Form) -> arrow::Result<ArrayPtr> {
      ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, format::Allocate(rows.size() * sizeof(int64_t)));
      std::ranges::transform(rows, bytes->mutable_data_as<int64_t>(),
                             [&](uint32_t row) { return first + row; });
      return std::make_shared<arrow::Int64Array>(rows.size(), std::move(bytes));
    };
    ChunkPtr positions = query::GatheredChunk(gather, query::Range(0, chunk->rows()));
    return query::Beside(std::move(chunk), std::move(positions), added_);
  }

  arrow::Result<Cursor> DoOpen(int64_t morsel) override {
    ARROW_ASSIGN_OR_RAISE(const auto chosen, Choose(morsel));
    if (!chosen) return query::Once(nullptr);
    ARROW_ASSIGN_OR_RAISE(Cursor cursor, input().Open(*chosen));
    if (!position_) return cursor;
    return query::Map(std::move(cursor),
                      [this, next = *chosen << kRowBits](ChunkPtr chunk) mutable {
                        const int64_t first = std::exchange(next, next + chunk->rows());
                        return Number(std::move(chunk), first);
                      });
  }

  void Describe(QueryStep& step) const override { step.name = "share"; }

  const Sharing sharing_;
  const ExprPtr position_;
  const Running& running_;
  ColumnSet added_;
  std::atomic<bool> exhausted_ = false;
};

arrow::Result<BufferPtr> EncodeBatch(const arrow::RecordBatch& batch) {
  ARROW_ASSIGN_OR_RAISE(const auto stream, arrow::io::BufferOutputStream::Create(
                                               index::BatchBytes(batch), format::Pool()));
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeStreamWriter(
                                               stream, batch.schema(), index::SpillWriteOptions()));
  ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(*format::ForIpc(batch)));
  ARROW_RETURN_NOT_OK(writer->Close());
  return stream->Finish();
}

/// The hashes of rows, the same for equal values however they are stored.
arrow::Result<query::Keys> HashRows(query::Chunk& chunk, const std::vector<ExprPtr>& values) {
  ARROW_ASSIGN_OR_RAISE(auto arrays, chunk.Evaluate(values));
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrow::is_base_binary_like(expr::SqlType(values[i]->type)->id())) continue;
    ARROW_ASSIGN_OR_RAISE(arrays[i], expr::ToSqlType(arrays[i]));
  }
  ARROW_ASSIGN_OR_RAISE(auto cells, query::Cells::Make(arrays));
  query::Keys keys(std::move(cells), chunk.rows());
  // Mixed again, since the tables of the receiver use the same hashes.
  for (uint64_t& hash : keys.hashes) hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
  return keys;
}

/// Collects the chunks of one thread into blobs.
class Packer {
 public:
  Packer(const Shipment& shipment, int parcels, Store& store)
      : output(parcels), shipment_(shipment), store_(store), rows_(parcels) {}

  arrow::Status Add(query::Chunk& chunk) {
    ARROW_RETURN_NOT_OK(Route(chunk));
    arrow::FieldVector fields;
    std::vector<ArrayPtr> arrays;
    for (const auto& [column, type] : shipment_.columns) {
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(),
                            chunk.Materialize(*expr::MakeColumn(column, format::Unwrap(type))));
      fields.push_back(arrow::field("", arrays.back()->type()));
    }
    batches_.push_back(arrow::RecordBatch::Make(arrow::schema(std::move(fields)), chunk.rows(),
                                                std::move(arrays)));
    held_rows_ += chunk.rows();
    held_bytes_ += index::BatchBytes(*batches_.back());
    if (shipment_.label) {
      chunk.Keep(query::Range(0, 1));
      ARROW_ASSIGN_OR_RAISE(const auto first,
                            chunk.Read(shipment_.label->index, query::Form::kPlain));
      return Flush(static_cast<const arrow::Int64Array&>(*first).Value(0));
    }
    const bool full =
        held_rows_ >= kHeldRowsPerParcel * std::ssize(rows_) || held_bytes_ >= kMaxHeldBytes;
    return full ? Flush() : arrow::Status::OK();
  }

  arrow::Status Flush(int64_t label = 0) {
    for (size_t to = 0; to < rows_.size(); ++to) {
      const int64_t rows = std::ssize(rows_[to]);
      const int64_t blobs = (rows + query::kChunkRows - 1) / query::kChunkRows;
      for (int64_t blob = 0; blob < blobs; ++blob) {
        const Span piece = PieceOf(rows, blob, blobs);
        ARROW_RETURN_NOT_OK(
            Pack(index::RowRefs(rows_[to]).subspan(piece.begin, piece.size()), label, output[to]));
      }
      rows_[to].clear();
    }
    batches_.clear();
    held_rows_ = held_bytes_ = 0;
    return arrow::Status::OK();
  }

  Output output;

 private:
  arrow::Status Route(query::Chunk& chunk) {
    const uint64_t source = batches_.size();
    if (shipment_.hashed_by.empty()) {
      for (uint32_t row = 0; row < chunk.rows(); ++row) rows_[0].push_back({row, source});
      return arrow::Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(const query::Keys keys, HashRows(chunk, shipment_.hashed_by));
    const auto parcels = static_cast<int>(rows_.size());
    for (uint32_t row = 0; row < keys.hashes.size(); ++row) {
      rows_[query::Partitioning::Of(keys.hashes[row], parcels)].push_back({row, source});
    }
    return arrow::Status::OK();
  }

  arrow::Status Pack(index::RowRefs rows, int64_t label, Parcel& parcel) const {
    ARROW_ASSIGN_OR_RAISE(const auto gathered,
                          index::GatherBatches(batches_[0]->schema(), batches_, {&rows, 1}));
    for (const index::BatchPtr& batch : gathered) {
      ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, EncodeBatch(*batch));
      ARROW_ASSIGN_OR_RAISE(Blob blob, store_.Keep(std::move(bytes)));
      blob.label = label;
      parcel.push_back(std::move(blob));
    }
    return arrow::Status::OK();
  }

  const Shipment& shipment_;
  Store& store_;
  std::vector<index::BatchPtr> batches_;
  /// By parcel.
  std::vector<std::vector<index::RowRef>> rows_;
  int64_t held_rows_ = 0;
  int64_t held_bytes_ = 0;
};

}  // namespace

NodePtr MakeShare(NodePtr input, Sharing sharing, ExprPtr position, const Running& running) {
  return std::make_unique<Share>(std::move(input), sharing, std::move(position), running);
}

arrow::Result<Output> Ship(query::Node& root, const Shipment& shipment, int parcels, Store& store) {
  ColumnSet needed = shipment.columns;
  for (const ExprPtr& value : shipment.hashed_by) query::AddColumns(*value, needed);
  if (shipment.label) query::AddColumns(*shipment.label, needed);
  ARROW_RETURN_NOT_OK(root.Prepare(needed));

  const int workers = std::clamp<int64_t>(root.num_morsels(), 1, root.workers());
  std::vector<Packer> packers(workers, Packer(shipment, parcels, store));
  const auto pack = [&](int64_t morsel, int worker) -> arrow::Status {
    ARROW_ASSIGN_OR_RAISE(const Cursor cursor, root.Open(morsel));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const ChunkPtr chunk, cursor());
      if (!chunk) return arrow::Status::OK();
      ARROW_RETURN_NOT_OK(packers[worker].Add(*chunk));
    }
  };
  ARROW_RETURN_NOT_OK(format::ParallelFor(root.num_morsels(), workers, pack));
  ARROW_RETURN_NOT_OK(format::ParallelFor(workers, [&](int64_t i) { return packers[i].Flush(); }));
  Output output(parcels);
  for (Packer& packer : packers) {
    for (int to = 0; to < parcels; ++to)
      std::ranges::move(packer.output[to], std::back_inserter(output[to]));
  }
  return output;
}

void Received::Accept(std::vector<Parcel> parcels) {
  for (Parcel& parcel : parcels) std::ranges::move(parcel, std::back_inserter(blobs_));
  std::ranges::stable_sort(blobs_, {}, &Blob::label);
}

arrow::Result<Cursor> Received::DoOpen(int64_t morsel) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, blobs_[morsel].Load());
  arrow::ipc::IpcReadOptions options = index::SpillReadOptions();
  options.use_threads = false;
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        arrow::ipc::RecordBatchStreamReader::Open(
                            std::make_shared<arrow::io::BufferReader>(std::move(bytes)), options));
  ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
  std::map<int, ArrayPtr> arrays;
  for (const auto& [column, type] : columns_) arrays.emplace(column, batch->column(arrays.size()));
  return query::Once(query::ArrayChunk(batch->num_rows(), std::move(arrays)));
}

}  // namespace quire::cluster
