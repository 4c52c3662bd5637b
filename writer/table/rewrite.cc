#include "writer/table/rewrite.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "quire/source.h"
#include "reader/table_snapshot.h"
#include "writer/table/columns.h"
#include "writer/table/roles.h"

namespace quire::writer {
namespace {

using roaring::Roaring;

/// Rows' places take a few bits each. Past this they are forgotten, to keep memory bounded.
constexpr size_t kMaxPlacesBytes = size_t{256} << 20;

std::shared_ptr<arrow::Field> OriginField() { return arrow::field("", arrow::int32()); }

std::optional<size_t> PlaceOf(const Manifest& table, const SegmentEntry& segment) {
  const auto found = std::ranges::find(table.segments, segment.file.id,
                                       [](const auto& other) { return other->file.id; });
  if (found == table.segments.end()) return std::nullopt;
  return found - table.segments.begin();
}

}  // namespace

arrow::Result<Rewrite> Rewrite::Run(Transaction& transaction, const Manifest& table,
                                    std::vector<SegmentEntryPtr> inputs,
                                    const RewriteOptions& options) {
  Rewrite rewrite(transaction);
  rewrite.table_ = table;
  rewrite.table_.segments = std::move(inputs);
  for (const auto& entry : rewrite.table_.segments) {
    ARROW_ASSIGN_OR_RAISE(Roaring deleted, reader::ReadDeletes(*transaction.store(), *entry));
    rewrite.inputs_.push_back({entry, std::move(deleted)});
  }
  // The sort is stable, so the rows of an input that has the order already stay in their order.
  ARROW_ASSIGN_OR_RAISE(rewrite.knows_places_, rewrite.InputsAreSorted());
  BatchSource rows = rewrite.ReadInputs();
  if (!rewrite.knows_places_ || rewrite.inputs_.size() > 1) {
    ARROW_ASSIGN_OR_RAISE(const auto schema,
                          table.schema->AddField(table.schema->num_fields(), OriginField()));
    ARROW_ASSIGN_OR_RAISE(rows, Sorted(std::move(rows), schema, SortOf(table), options.sizes));
  }
  const auto placed = [&]() -> arrow::Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows());
    return batch ? rewrite.NotePlaces(*batch, options.segment_rows) : batch;
  };
  ARROW_ASSIGN_OR_RAISE(rewrite.outputs_,
                        WriteSegments(transaction, table, placed, options.sizes,
                                      options.segment_rows, options.spare_entries));
  return rewrite;
}

arrow::Result<bool> Rewrite::InputsAreSorted() const {
  const std::vector<format::SortKey> wanted = SortOf(table_);
  if (wanted.empty()) return true;
  const auto snapshot = reader::TableSnapshot(store_, table_, table_.segments);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].entry->layout == LayoutOf(table_)) continue;
    const reader::Part& part = *snapshot->parts()[i];
    ARROW_ASSIGN_OR_RAISE(const auto segment, part.segment());
    const auto is_same = [&](format::SortKey key, format::SortKey stored) {
      return part.FileColumn(key.column) == stored.column && key.descending == stored.descending;
    };
    if (!std::ranges::equal(wanted, segment->footer().sort, is_same)) return false;
  }
  return true;
}

BatchSource Rewrite::ReadInputs() const {
  return
      [this, next = 0,
       batches = std::shared_ptr<arrow::RecordBatchReader>()]() mutable -> arrow::Result<BatchPtr> {
        while (true) {
          ARROW_ASSIGN_OR_RAISE(BatchPtr batch, batches ? batches->Next() : BatchPtr());
          if (batch) {
            ARROW_ASSIGN_OR_RAISE(
                const auto origin,
                arrow::MakeArrayFromScalar(arrow::Int32Scalar(next - 1), batch->num_rows()));
            return batch->AddColumn(batch->num_columns(), OriginField(), origin);
          }
          if (next == std::ssize(inputs_)) return batch;
          const Source input(reader::TableSnapshot(store_, table_, {inputs_[next++].entry}));
          ARROW_ASSIGN_OR_RAISE(batches, input.Batches());
        }
      };
}

arrow::Result<BatchPtr> Rewrite::NotePlaces(const arrow::RecordBatch& batch, int64_t segment_rows) {
  const int last = batch.num_columns() - 1;
  const int32_t* origins = batch.column_data(last)->GetValues<int32_t>(1);
  for (int64_t row = 0; knows_places_ && row < batch.num_rows();) {
    const int64_t output = rows_written_ / segment_rows;
    const int64_t start = rows_written_ % segment_rows;
    if (start == 0) {
      size_t size_bytes = 0;
      for (Input& input : inputs_) {
        input.places.resize(output + 1);
        for (const Roaring& places : input.places) size_bytes += places.getSizeInBytes();
      }
      knows_places_ = size_bytes <= kMaxPlacesBytes;
    }
    const int64_t most = std::min(batch.num_rows() - row, segment_rows - start);
    int64_t count = 1;
    while (count < most && origins[row + count] == origins[row]) ++count;
    Roaring& places = inputs_[origins[row]].places[output];
    count == 1 ? places.add(start) : places.addRange(start, start + count);
    row += count;
    rows_written_ += count;
  }
  return batch.RemoveColumn(last);
}

arrow::Result<bool> Rewrite::WasWhollyDeleted(const Input& input, int64_t missing_version) const {
  // Bisects for the version that dropped it.
  int64_t listed_version = table_.version;
  ARROW_ASSIGN_OR_RAISE(ManifestPtr missing, store_->Read(missing_version));
  while (missing && listed_version + 1 < missing->version) {
    const int64_t middle = listed_version + (missing->version - listed_version) / 2;
    ARROW_ASSIGN_OR_RAISE(ManifestPtr manifest, store_->Read(middle));
    if (manifest && PlaceOf(*manifest, *input.entry)) {
      listed_version = middle;
    } else {
      missing = std::move(manifest);
    }
  }
  return missing &&
         (missing->operation == operation::kDelete || missing->operation == operation::kUpsert);
}

void Rewrite::AddPlaces(const Input& input, const Roaring& rows, RowSets& places) const {
  size_t output = 0;
  uint64_t before = 0;
  uint64_t count = input.places[0].cardinality();
  for (const uint32_t row : rows) {
    const uint64_t rank = row - input.deleted.rank(row);
    while (rank >= before + count) {
      before += std::exchange(count, input.places[++output].cardinality());
    }
    uint32_t place = 0;
    input.places[output].select(static_cast<uint32_t>(rank - before), &place);
    places[output].add(place);
  }
}

arrow::Result<bool> Rewrite::Apply(const Manifest& base, Manifest& next, Deleter& deleter) {
  // The outputs may hold what a purge has erased.
  if (base.last_purge > table_.version || base.last_restore > table_.version) return false;
  RowSets deleted(outputs_.size());
  std::vector<size_t> places;
  for (Input& input : inputs_) {
    const auto place = PlaceOf(next, *input.entry);
    if (place) places.push_back(*place);
    if (place && next.segments[*place]->deletes.rows == input.entry->deletes.rows) continue;
    if (!knows_places_) return false;
    if (place) {
      ARROW_ASSIGN_OR_RAISE(const Roaring now,
                            reader::ReadDeletes(*store_, *next.segments[*place]));
      AddPlaces(input, now - input.deleted, deleted);
      continue;
    }
    // A purge knows such outputs by their base, so that must not rise.
    if (base.floor > table_.version) return false;
    if (!input.is_wholly_deleted) {
      ARROW_ASSIGN_OR_RAISE(input.is_wholly_deleted, WasWhollyDeleted(input, base.version));
      if (!input.is_wholly_deleted) return false;
    }
    for (size_t i = 0; i < deleted.size(); ++i) deleted[i] |= input.places[i];
  }
  const arrow::Status raised = RaiseAboveFloor(*transaction_, base, outputs_);
  if (storage::IsNotFound(raised)) return false;
  ARROW_RETURN_NOT_OK(raised);
  std::vector<SegmentEntryPtr> outputs;
  outputs.reserve(outputs_.size());
  for (const NewSegment& output : outputs_) {
    outputs.push_back(std::make_shared<SegmentEntry>(output.entry));
  }
  ARROW_RETURN_NOT_OK(deleter.Delete(base, deleted, outputs));
  ARROW_RETURN_NOT_OK(AdaptSegments(store_, table_, next, outputs));
  if (places.empty()) return true;
  // New segments only ever go last, so the inputs are still neighbours.
  const auto first = next.segments.begin() + static_cast<int64_t>(places.front());
  next.segments.insert(next.segments.erase(first, first + std::ssize(places)), outputs.begin(),
                       outputs.end());
  return true;
}

}  // namespace quire::writer
