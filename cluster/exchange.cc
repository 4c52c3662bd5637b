// A blob is an Arrow IPC stream of one batch, with the shipment's columns in order, or else a
// packet of query/group/shuffle.h.

#include "cluster/exchange.h"

#include <algorithm>
#include <mutex>

#include <arrow/array/array_dict.h>
#include <arrow/array/array_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "format/leaf.h"
#include "format/parallel.h"
#include "format/retype.h"
#include "index/sort/run.h"
#include "query/group/group.h"
#include "query/key_table.h"

namespace quire::cluster {
namespace {

using query::ArrayPtr;
using query::ChunkPtr;
using query::Cursor;

/// A thread holds rows until it has this many for each parcel, or this much in all.
constexpr int64_t kHeldRowsPerParcel = query::kChunkRows * 3 / 4;
constexpr int64_t kMaxHeldBytes = 16 << 20;
/// Text travels as codes where a blob has this many rows for each entry of their dictionary.
constexpr int64_t kMinRowsPerEntry = 4;
constexpr int64_t kMinCodedRows = 1024;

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
  return query::Keys(std::move(cells), chunk.rows());
}

index::BatchPtr BatchOf(int64_t rows, std::vector<ArrayPtr> arrays) {
  arrow::FieldVector fields;
  for (const ArrayPtr& array : arrays) fields.push_back(arrow::field("", array->type()));
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(arrays));
}

/// Whether IPC writes no more than its own rows, as it would for views or dictionaries.
bool IsCompact(const ArrayPtr& array) {
  return arrow::is_primitive(array->type_id()) || arrow::is_base_binary_like(array->type_id());
}

/// Collects the chunks of one thread into blobs.
class Packer {
 public:
  Packer(const Shipment& shipment, int parcels, Store& store)
      : output(parcels), shipment_(shipment), store_(store), rows_(parcels) {}

  arrow::Status Add(query::Chunk& chunk) {
    std::vector<ArrayPtr> arrays;
    std::vector<ArrayPtr> dictionaries;
    for (const auto& [column, type] : shipment_.columns) {
      const ExprPtr value = expr::MakeColumn(column, format::Unwrap(type));
      ARROW_ASSIGN_OR_RAISE(const auto coded, AsCodes(chunk, *value));
      dictionaries.push_back(coded ? coded->dictionary() : nullptr);
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(),
                            coded ? coded->indices() : chunk.Materialize(*value));
    }
    index::BatchPtr batch = BatchOf(chunk.rows(), std::move(arrays));
    if (!GoesWithHeld(*batch, dictionaries)) ARROW_RETURN_NOT_OK(Flush());
    ARROW_RETURN_NOT_OK(Route(chunk));
    batches_.push_back(std::move(batch));
    dictionaries_ = std::move(dictionaries);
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
  /// Null unless it is text with a dictionary small enough to go along with every blob.
  arrow::Result<std::shared_ptr<arrow::DictionaryArray>> AsCodes(query::Chunk& chunk,
                                                                 const expr::Expr& column) const {
    if (!arrow::is_binary_like(column.type->id()) || chunk.rows() < kMinCodedRows) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr array, chunk.Evaluate(column));
    const arrow::ArrayData* entries = query::EntriesOf(*array);
    const bool pays = entries != nullptr && entries->type->Equals(*column.type) &&
                      entries->length * kMinRowsPerEntry * std::ssize(rows_) <= chunk.rows();
    return pays ? std::static_pointer_cast<arrow::DictionaryArray>(array) : nullptr;
  }

  bool GoesWithHeld(const arrow::RecordBatch& batch,
                    const std::vector<ArrayPtr>& dictionaries) const {
    const auto same = [](const ArrayPtr& a, const ArrayPtr& b) {
      return a && b ? query::SameArray(*a->data(), *b->data()) : a == b;
    };
    return batches_.empty() || (std::ranges::equal(dictionaries, dictionaries_, same) &&
                                batch.schema()->Equals(*batches_[0]->schema()));
  }

  arrow::Status Route(query::Chunk& chunk) {
    const uint64_t source = batches_.size();
    if (shipment_.hashed_by.empty()) {
      for (uint32_t row = 0; row < chunk.rows(); ++row) rows_[0].push_back({row, source});
      return arrow::Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(const query::Keys keys, HashRows(chunk, shipment_.hashed_by));
    const auto parcels = static_cast<int>(rows_.size());
    for (uint32_t row = 0; row < keys.hashes.size(); ++row) {
      rows_[query::Partitioning::Across(keys.hashes[row], parcels)].push_back({row, source});
    }
    return arrow::Status::OK();
  }

  arrow::Status Pack(index::RowRefs rows, int64_t label, Parcel& parcel) const {
    std::deque<index::BatchPtr> gathered = {batches_[0]};
    const bool as_it_is = std::ssize(rows) == held_rows_ && batches_.size() == 1 &&
                          std::ranges::all_of(batches_[0]->columns(), IsCompact);
    if (!as_it_is) {
      ARROW_ASSIGN_OR_RAISE(gathered,
                            index::GatherBatches(batches_[0]->schema(), batches_, {&rows, 1}));
    }
    for (const index::BatchPtr& batch : gathered) {
      std::vector<ArrayPtr> arrays = batch->columns();
      for (size_t i = 0; i < arrays.size(); ++i) {
        if (!dictionaries_[i]) continue;
        arrays[i] = std::make_shared<arrow::DictionaryArray>(
            arrow::dictionary(arrays[i]->type(), dictionaries_[i]->type()), arrays[i],
            dictionaries_[i]);
      }
      ARROW_ASSIGN_OR_RAISE(BufferPtr bytes,
                            EncodeBatch(*BatchOf(batch->num_rows(), std::move(arrays))));
      ARROW_ASSIGN_OR_RAISE(Blob blob, store_.Keep(std::move(bytes)));
      blob.label = label;
      parcel.push_back(std::move(blob));
    }
    return arrow::Status::OK();
  }

  const Shipment& shipment_;
  Store& store_;
  std::vector<index::BatchPtr> batches_;
  /// By column: what the batches hold codes into, or null.
  std::vector<ArrayPtr> dictionaries_;
  /// By parcel.
  std::vector<std::vector<index::RowRef>> rows_;
  int64_t held_rows_ = 0;
  int64_t held_bytes_ = 0;
};

arrow::Result<Output> ShipGroups(query::Node& group, const Shipment& shipment, int parcels,
                                 Store& store) {
  Output output(parcels);
  std::mutex mutex;
  const auto keep = [&](int to, BufferPtr packet) -> arrow::Status {
    ARROW_ASSIGN_OR_RAISE(Blob blob, store.Keep(std::move(packet)));
    const std::scoped_lock lock(mutex);
    output[to].push_back(std::move(blob));
    return arrow::Status::OK();
  };
  query::GroupShuffle shuffle{.receivers = parcels, .send = keep};
  const std::vector<ExprPtr> keys = group.TieBreakers();
  for (const ExprPtr& key : shipment.hashed_by) {
    shuffle.hashed_keys.push_back(std::ranges::find(keys, key->index, &expr::Expr::index) -
                                  keys.begin());
  }
  ARROW_RETURN_NOT_OK(query::SendGroups(group, shipment.columns, std::move(shuffle)));
  return output;
}

}  // namespace

arrow::Result<Output> Ship(query::Node& root, const Shipment& shipment, int parcels, Store& store) {
  if (shipment.packets) return ShipGroups(root, shipment, parcels, store);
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
  if (keeps_runs_) {
    morsels_ = std::move(parcels);
    return;
  }
  for (Parcel& parcel : parcels) {
    for (Blob& blob : parcel) morsels_.push_back({std::move(blob)});
  }
  std::ranges::stable_sort(morsels_, {}, [](const Parcel& one) { return one[0].label; });
}

arrow::Result<Cursor> Received::DoOpen(int64_t morsel) {
  return Cursor([this, rest = std::span(morsels_[morsel])]() mutable -> arrow::Result<ChunkPtr> {
    if (rest.empty()) return nullptr;
    return Decode(std::exchange(rest, rest.subspan(1)).front());
  });
}

arrow::Result<ChunkPtr> Received::Decode(const Blob& blob) const {
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, blob.Load());
  arrow::ipc::IpcReadOptions options = index::SpillReadOptions();
  options.use_threads = false;
  ARROW_ASSIGN_OR_RAISE(const auto reader,
                        arrow::ipc::RecordBatchStreamReader::Open(
                            std::make_shared<arrow::io::BufferReader>(std::move(bytes)), options));
  ARROW_ASSIGN_OR_RAISE(const auto batch, reader->Next());
  std::map<int, ArrayPtr> arrays;
  for (const auto& [column, type] : columns_) arrays.emplace(column, batch->column(arrays.size()));
  return query::ArrayChunk(batch->num_rows(), std::move(arrays));
}

}  // namespace quire::cluster
