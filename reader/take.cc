#include <algorithm>
#include <bit>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/chunk_resolver.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/type.h>
#include <roaring/roaring.hh>

#include "format/parallel.h"
#include "quire/interrupt.h"
#include "reader/part_reader.h"
#include "reader/scan.h"
#include "reader/sharing.h"

namespace quire::reader {
namespace {

/// Many rows are shared out in pieces, to give all threads work even when one column has most of
/// it.
/// Each has at least this many rows, or about this many stored bytes.
constexpr int64_t kMinPieceRows = 1 << 10;
constexpr int64_t kMinPieceBytes = 32 << 10;
constexpr int64_t kMaxPieceRows = 1 << 16;
/// With this many columns for each thread, they alone share out the work.
constexpr int64_t kAmpleFields = 16;

/// Ascending rows of one row group.
struct Piece {
  const PartReader* part = nullptr;
  int row_group = 0;
  std::vector<uint32_t> rows;
};

/// Rows from several blocklets can outgrow narrow dictionary indices or run ends, which the rows of
/// one never do.
arrow::Status ReadPiece(const Piece& piece, std::span<const uint32_t> rows,
                        const format::FieldPath& field, Layout layout, arrow::ArrayVector& out) {
  auto array = piece.part->Read(field, piece.row_group, Selection(rows), layout);
  if (!array.status().IsCapacityError() || rows.size() == 1) {
    return std::move(array).Value(&out.emplace_back());
  }
  ARROW_RETURN_NOT_OK(ReadPiece(piece, rows.first(rows.size() / 2), field, layout, out));
  return ReadPiece(piece, rows.subspan(rows.size() / 2), field, layout, out);
}

/// Appends the pieces for `rows`, which ascend and count the part's live rows from `first_row`.
arrow::Status CutPieces(const Part& part, const PartReader& reader, std::span<const int64_t> rows,
                        int64_t first_row, int64_t piece_rows, std::vector<Piece>& pieces) {
  ARROW_ASSIGN_OR_RAISE(const auto deletes, part.deletes());
  roaring::Roaring live;
  if (deletes) {
    live = *deletes;
    live.flip(0, part.stored_rows());
  }
  const auto& groups = reader.segment().footer().row_groups;
  for (int64_t row : rows) {
    row -= first_row;
    if (uint32_t stored = 0; deletes && live.select(row, &stored)) row = stored;
    const auto group =
        std::ranges::upper_bound(groups, row, {}, &format::RowGroupInfo::first_row) - 1;
    const auto index = static_cast<int>(group - groups.begin());
    if (pieces.empty() || pieces.back().part != &reader || pieces.back().row_group != index ||
        std::ssize(pieces.back().rows) == piece_rows) {
      pieces.push_back({&reader, index});
    }
    pieces.back().rows.push_back(row - group->first_row);
  }
  return arrow::Status::OK();
}

arrow::Result<std::shared_ptr<arrow::ChunkedArray>> Reorder(
    const std::shared_ptr<arrow::ChunkedArray>& column, const arrow::Int64Array& order) {
  if (column->length() == 0) {
    ARROW_ASSIGN_OR_RAISE(auto nulls, arrow::MakeArrayOfNull(column->type(), order.length()));
    return std::make_shared<arrow::ChunkedArray>(std::move(nulls));
  }
  const auto taken =
      arrow::compute::Take(column, order.data(), arrow::compute::TakeOptions::NoBoundsCheck());
  if (taken.ok()) return taken->chunked_array();
  // Arrow cannot gather every type, nor more than 2 GiB of strings. Slices hold anything.
  const arrow::ChunkResolver resolver(column->chunks());
  arrow::ArrayVector slices;
  for (int64_t i = 0; i < order.length(); ++i) {
    if (order.IsNull(i)) {
      ARROW_ASSIGN_OR_RAISE(slices.emplace_back(), arrow::MakeArrayOfNull(column->type(), 1));
      continue;
    }
    const arrow::ChunkLocation at = resolver.Resolve(order.Value(i));
    slices.push_back(column->chunk(static_cast<int>(at.chunk_index))->Slice(at.index_in_chunk, 1));
  }
  return std::make_shared<arrow::ChunkedArray>(std::move(slices), column->type());
}

/// The distinct rows among some, and the place of each among those.
class DistinctRows {
 public:
  DistinctRows(std::span<const int64_t> rows, int64_t live_rows) {
    if (live_rows / 64 > std::ssize(rows)) {
      std::ranges::remove_copy(rows, std::back_inserter(sorted_), kNoRow);
      std::ranges::sort(sorted_);
      sorted_.erase(std::ranges::unique(sorted_).begin(), sorted_.end());
      return;
    }
    // So many rows are marked and counted in a tenth of the time that sorting takes.
    words_.resize(live_rows / 64 + 1);
    for (const int64_t row : rows) {
      if (row != kNoRow) words_[row / 64].bits |= uint64_t{1} << row % 64;
    }
    sorted_.reserve(std::min(std::ssize(rows), live_rows));
    for (int64_t i = 0; i < std::ssize(words_); ++i) {
      words_[i].rows_before = std::ssize(sorted_);
      for (uint64_t bits = words_[i].bits; bits != 0; bits &= bits - 1) {
        sorted_.push_back(i * 64 + std::countr_zero(bits));
      }
    }
  }

  std::span<const int64_t> sorted() const { return sorted_; }

  /// Where each of `rows` is in `sorted`, or null for `kNoRow`; no array if they are the same.
  arrow::Result<std::shared_ptr<arrow::Int64Array>> OrderOf(std::span<const int64_t> rows) const {
    if (std::ranges::equal(rows, sorted_)) return nullptr;
    ARROW_ASSIGN_OR_RAISE(auto places, format::Allocate(rows.size_bytes()));
    ARROW_ASSIGN_OR_RAISE(auto valid, arrow::AllocateEmptyBitmap(std::ssize(rows)));
    auto* place = places->mutable_data_as<int64_t>();
    uint8_t* bits = valid->mutable_data();
    for (size_t i = 0; i < rows.size(); ++i) {
      place[i] = PlaceOf(std::max<int64_t>(rows[i], 0));
      bits[i / 8] |= (rows[i] != kNoRow ? 1 : 0) << i % 8;
    }
    return std::make_shared<arrow::Int64Array>(std::ssize(rows), std::move(places),
                                               std::move(valid));
  }

 private:
  struct Word {
    uint64_t bits = 0;
    int64_t rows_before = 0;
  };

  int64_t PlaceOf(int64_t row) const {
    if (words_.empty()) return std::ranges::lower_bound(sorted_, row) - sorted_.begin();
    const Word& word = words_[row / 64];
    return word.rows_before + std::popcount(word.bits & ((uint64_t{1} << row % 64) - 1));
  }

  std::vector<int64_t> sorted_;
  std::vector<Word> words_;
};

class Taker {
 public:
  explicit Taker(const Snapshot& snapshot) : snapshot_(snapshot) {}

  int64_t bytes_read() const { return counters_.bytes; }

  /// `rows` ascend.
  arrow::Status Locate(std::span<const int64_t> rows, int64_t fields) {
    const int64_t pieces =
        fields >= kAmpleFields * format::ThreadCount() ? 1 : 2 * format::ThreadCount();
    const int64_t even_rows = std::ssize(rows) / pieces + 1;

    std::vector<Share> shares;
    int64_t first_row = 0;
    for (int index = 0; !rows.empty(); ++index) {
      const int64_t end_row = first_row + snapshot_.parts()[index]->live_rows();
      const auto count = std::ranges::lower_bound(rows, end_row) - rows.begin();
      if (count > 0) shares.push_back({index, first_row, rows.first(count)});
      rows = rows.subspan(count);
      first_row = end_row;
    }
    if (shares.size() > 1) ARROW_RETURN_NOT_OK(OpenIfRemote(shares));
    for (const Share& share : shares) {
      ARROW_ASSIGN_OR_RAISE(parts_.emplace_back(),
                            PartReader::Open(snapshot_, share.part, &counters_));
      const Segment& segment = parts_.back()->segment();
      const int64_t row_bytes = segment.file().size_bytes() / segment.footer().rows() + 1;
      const int64_t piece_rows =
          std::clamp(even_rows, std::min(kMinPieceRows, kMinPieceBytes / row_bytes), kMaxPieceRows);
      ARROW_RETURN_NOT_OK(CutPieces(*snapshot_.parts()[share.part], *parts_.back(), share.rows,
                                    share.first_row, piece_rows, pieces_));
    }
    return arrow::Status::OK();
  }

  /// For each field, its pieces.
  arrow::Result<std::vector<arrow::ArrayVector>> Read(std::span<const format::FieldPath> fields,
                                                      Layout layout) const {
    std::vector<arrow::ArrayVector> tasks(fields.size() * pieces_.size());
    const auto count = std::ssize(pieces_);
    const auto read = [&](int64_t task) {
      ARROW_RETURN_NOT_OK(InterruptScope::Poll());
      const Piece& piece = pieces_[task % count];
      return ReadPiece(piece, piece.rows, fields[task / count], layout, tasks[task]);
    };
    const int workers = parts_.empty() ? 1 : WorkersFor(parts_[0]->segment());
    ARROW_RETURN_NOT_OK(ShareParts(std::ssize(tasks), read, workers));
    std::vector<arrow::ArrayVector> columns(fields.size());
    for (int64_t task = 0; task < std::ssize(tasks); ++task) {
      std::ranges::move(tasks[task], std::back_inserter(columns[task / count]));
    }
    return columns;
  }

 private:
  /// The wanted rows of one part.
  struct Share {
    int part = 0;
    int64_t first_row = 0;
    std::span<const int64_t> rows;
  };

  /// All at once, since each costs a round trip.
  arrow::Status OpenIfRemote(std::span<const Share> shares) const {
    const int workers = WorkersFor(snapshot_);
    if (workers == format::ThreadCount()) return arrow::Status::OK();
    return format::ParallelFor(2 * std::ssize(shares), workers, [&](int64_t i, int) {
      const Part& part = *snapshot_.parts()[shares[i / 2].part];
      return i % 2 == 0 ? part.segment().status() : part.deletes().status();
    });
  }

  const Snapshot& snapshot_;
  format::ReadCounters counters_;
  std::vector<std::unique_ptr<PartReader>> parts_;
  std::vector<Piece> pieces_;
};

}  // namespace

arrow::Result<arrow::ChunkedArrayVector> TakeRows(const Snapshot& snapshot,
                                                  std::span<const int64_t> rows,
                                                  std::span<const format::FieldPath> fields,
                                                  Layout layout, ScanReport* report) {
  const int64_t live_rows = snapshot.live_rows();
  for (const int64_t row : rows) {
    if (row >= 0 && row < live_rows) continue;
    return arrow::Status::IndexError(snapshot.path(), " has no row ", row, ": its ", live_rows,
                                     " rows are numbered from 0");
  }
  return TakeRowsOrNulls(snapshot, rows, fields, layout, report);
}

arrow::Result<arrow::ChunkedArrayVector> TakeRowsOrNulls(const Snapshot& snapshot,
                                                         std::span<const int64_t> rows,
                                                         std::span<const format::FieldPath> fields,
                                                         Layout layout, ScanReport* report) {
  const DistinctRows distinct(rows, snapshot.live_rows());
  Taker taker(snapshot);
  ARROW_RETURN_NOT_OK(taker.Locate(distinct.sorted(), std::ssize(fields)));
  ARROW_ASSIGN_OR_RAISE(auto pieces, taker.Read(fields, layout));
  if (report != nullptr) report->bytes_read += taker.bytes_read();

  ARROW_ASSIGN_OR_RAISE(const auto order, distinct.OrderOf(rows));
  const int workers = order && std::ssize(rows) > 1024 ? format::ThreadCount() : 1;
  arrow::ChunkedArrayVector columns(fields.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(fields), workers, [&](int64_t i, int) {
    ARROW_ASSIGN_OR_RAISE(const auto field, FieldAt(snapshot, fields[i]));
    columns[i] = std::make_shared<arrow::ChunkedArray>(std::move(pieces[i]),
                                                       TypeInLayout(field->type(), layout));
    return order ? Reorder(columns[i], *order).Value(&columns[i]) : arrow::Status::OK();
  }));
  return columns;
}

}  // namespace quire::reader
