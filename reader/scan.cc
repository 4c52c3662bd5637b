#include "reader/scan.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

#include <arrow/array/array_base.h>
#include <roaring/roaring.hh>

#include "encoding/kernels.h"
#include "format/parallel.h"
#include "reader/chunk_reader.h"
#include "reader/part_reader.h"
#include "reader/predicate.h"
#include "reader/read_ahead.h"
#include "reader/used_parts.h"

namespace quire::reader {
namespace {

using format::Coverage;
using format::FieldPath;

/// A part that statistics did not rule out.
struct ScannedPart {
  int index = 0;
  std::unique_ptr<PartReader> reader;
  std::shared_ptr<const roaring::Roaring> deletes;
};

struct Blocklet {
  const ScannedPart* part = nullptr;
  int row_group = 0;
  int64_t first_row = 0;
  int64_t end_row = 0;
  /// What is left to test.
  RowFilterPtr filter;

  /// The row group's first row in the file.
  int64_t base() const { return part->reader->segment().footer().row_groups[row_group].first_row; }
  BlockletPlace place() const { return {part->index, row_group, base() + first_row}; }
  RowMask Deleted() const {
    return RowMask::Of(*part->deletes, base(), first_row, end_row - first_row);
  }
};

class BlockletMorsel : public Morsel {
 public:
  explicit BlockletMorsel(const Blocklet& blocklet)
      : blocklet_(blocklet), mask_(blocklet.first_row, blocklet.end_row - blocklet.first_row) {
    if (blocklet.part->deletes) mask_.Drop(blocklet.Deleted());
  }

  arrow::Status Apply(const RowFilter& filter) {
    ARROW_RETURN_NOT_OK(filter.Narrow(mask_));
    rows_ = mask_.Count();
    return arrow::Status::OK();
  }

  int64_t rows() const override { return rows_; }
  BlockletPlace place() const override { return blocklet_.place(); }

  arrow::Result<std::shared_ptr<arrow::Array>> Read(const FieldPath& field,
                                                    Layout layout) override {
    return blocklet_.part->reader->Read(field, blocklet_.row_group, selection(), layout);
  }

  arrow::Result<std::shared_ptr<arrow::Array>> ReadUsed(const FieldPath& field,
                                                        const expr::TypePtr& usage) override {
    return reader::ReadUsed(*blocklet_.part->reader, field, usage, blocklet_.row_group,
                            selection());
  }

  arrow::Result<arrow::ArrayVector> ReadShared(std::span<const FieldPath> fields) override {
    return blocklet_.part->reader->ReadShared(fields, blocklet_.row_group, selection());
  }

  arrow::Result<arrow::ArrayVector> ReadAll(std::span<const FieldPath> fields, Layout layout,
                                            int workers) override {
    arrow::ArrayVector arrays(fields.size());
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(fields), workers, [&](int64_t i, int) {
      return Read(fields[i], layout).Value(&arrays[i]);
    }));
    return arrays;
  }

  std::vector<int64_t> StoredRows() const override {
    const std::vector<uint32_t> positions = mask_.Positions();
    std::vector<int64_t> numbers(positions.size());
    std::ranges::transform(positions, numbers.begin(),
                           std::bind_front(std::plus(), place().first_stored_row));
    return numbers;
  }

  arrow::Status Narrow(const expr::ExprPtr& expression) override {
    ARROW_ASSIGN_OR_RAISE(const auto predicate, Predicate::From(expression));
    ARROW_ASSIGN_OR_RAISE(const auto filter,
                          PlanFilter(predicate, {*blocklet_.part->reader, blocklet_.row_group}));
    return Apply(*filter);
  }

  void Keep(std::span<const uint32_t> positions) override {
    std::vector<uint64_t> kept = MakeBits(rows_);
    for (const uint32_t position : positions) kept[position / 64] |= uint64_t{1} << (position % 64);
    mask_.KeepAmongWanted(kept.data());
    rows_ = std::ssize(positions);
  }

  Selection selection() const {
    return rows_ == mask_.rows() ? Selection(mask_.first_row(), mask_.end_row()) : Selection(mask_);
  }

 private:
  const Blocklet& blocklet_;
  RowMask mask_;
  int64_t rows_ = 0;
};

/// Turns bounds of codes into bounds of their values.
arrow::Status LookUpBounds(const ChunkReader& chunk, format::Statistics& bounds) {
  if (std::cmp_greater_equal(std::max(bounds.min_key, bounds.max_key),
                             chunk.info().dictionary_entries)) {
    return chunk.InContext(arrow::Status::Invalid("damaged: a bound is no code"), "page directory");
  }
  const uint32_t codes[format::kSlackBytes] = {static_cast<uint32_t>(bounds.min_key),
                                               static_cast<uint32_t>(bounds.max_key)};
  ARROW_ASSIGN_OR_RAISE(
      const auto values,
      chunk.LookUp({{format::Physical::kUnsigned, 4}, 2, reinterpret_cast<const uint8_t*>(codes)}));
  format::Statistics of_values = encoding::Summarize(values.view());
  of_values.values = bounds.values;
  of_values.nulls = bounds.nulls;
  bounds = std::move(of_values);
  return arrow::Status::OK();
}

class PlannedScan : public Scan {
 public:
  PlannedScan(std::shared_ptr<const Snapshot> snapshot, Predicate predicate)
      : snapshot_(std::move(snapshot)), predicate_(std::move(predicate)) {}

  arrow::Status Plan(const RowGroup* only, std::span<const FieldPath> expected) {
    ARROW_RETURN_NOT_OK(OpenParts(only));
    std::vector<std::pair<const ScannedPart*, int>> groups;
    for (const ScannedPart& part : parts_) {
      const auto& row_groups = part.reader->segment().footer().row_groups;
      for (int group = 0; group < std::ssize(row_groups); ++group) {
        if (only != nullptr && group != only->index) continue;
        groups.emplace_back(&part, group);
        report_.blocklets.total += row_groups[group].num_blocklets();
      }
      workers_ = std::max(workers_, WorkersFor(part.reader->segment()));
      if (!ahead_ && part.reader->segment().region().is_remote())
        ahead_ = std::make_unique<ReadAhead>(predicate_, expected);
    }
    const bool is_trivial = predicate_.kind == Predicate::Kind::kAnd && predicate_.terms.empty();
    std::vector<std::vector<Blocklet>> kept(groups.size());
    ARROW_RETURN_NOT_OK(
        format::ParallelFor(std::ssize(groups), is_trivial ? 1 : workers_, [&](int64_t i, int) {
          return PlanRowGroup(*groups[i].first, groups[i].second, i).Value(&kept[i]);
        }));
    for (const std::vector<Blocklet>& of_group : kept) {
      blocklets_.insert(blocklets_.end(), of_group.begin(), of_group.end());
      report_.row_groups.skipped += of_group.empty() ? 1 : 0;
    }
    report_.row_groups.total = std::ssize(groups);
    report_.blocklets.skipped = report_.blocklets.total - std::ssize(blocklets_);
    for (size_t i = 0; ahead_ && i < blocklets_.size(); ++i) {
      const auto& [part, row_group, first_row, end_row, filter] = blocklets_[i];
      ahead_->AddMorsel({part->reader.get(), row_group, first_row, end_row, filter.get()});
    }
    return arrow::Status::OK();
  }

  int64_t num_morsels() const override { return std::ssize(blocklets_); }
  int workers() const override { return workers_; }
  BlockletPlace place(int64_t morsel) const override { return blocklets_[morsel].place(); }

  arrow::Result<std::unique_ptr<Morsel>> Open(int64_t morsel) const override {
    auto opened = std::make_unique<BlockletMorsel>(blocklets_[morsel]);
    if (ahead_) ahead_->BeforeFilter(morsel);
    ARROW_RETURN_NOT_OK(opened->Apply(*blocklets_[morsel].filter));
    if (ahead_ && opened->rows() > 0) ahead_->AfterFilter(morsel, opened->selection());
    return opened;
  }

  arrow::Result<std::optional<format::Statistics>> Bounds(int64_t morsel,
                                                          const FieldPath& path) const override {
    const Blocklet& blocklet = blocklets_[morsel];
    const PartReader& part = *blocklet.part->reader;
    ARROW_ASSIGN_OR_RAISE(const StoredField* field, part.Find(path));
    if (!field->file_type)
      return format::Statistics{.nulls = blocklet.end_row - blocklet.first_row};
    if (!field->leaf) return std::nullopt;
    if (const auto& info = field->chunk(blocklet.row_group); info.stream) return info.statistics;
    ARROW_ASSIGN_OR_RAISE(const auto chunk, ChunkReader::Open(part.segment(), blocklet.row_group,
                                                              *field->leaf, &counters_));
    format::Statistics bounds;
    for (const auto& page : chunk.PagesIn(PageList::kData, blocklet.first_row, blocklet.end_row)) {
      bounds.Merge(page.statistics);
    }
    if (chunk.has_dictionary() && bounds.values > 0) {
      ARROW_RETURN_NOT_OK(LookUpBounds(chunk, bounds));
    }
    return bounds;
  }

  ScanReport report() const override {
    ScanReport report = report_;
    report.pages = {counters_.pages, counters_.pages - counters_.pages_opened};
    report.bytes_read = counters_.bytes;
    return report;
  }

 private:
  arrow::Status OpenParts(const RowGroup* only) {
    const auto parts = snapshot_->parts();
    for (int index = 0; index < std::ssize(parts); ++index) {
      if ((only == nullptr || index == only->segment) && parts[index]->live_rows() > 0 &&
          MayPass(predicate_, *parts[index])) {
        parts_.push_back({index});
      }
    }
    report_.segments = {std::ssize(parts), std::ssize(parts) - std::ssize(parts_)};
    const auto open = [&](int64_t i, int /*worker*/) {
      ScannedPart& part = parts_[i];
      ARROW_ASSIGN_OR_RAISE(part.reader, PartReader::Open(*snapshot_, part.index, &counters_));
      return parts[part.index]->deletes().Value(&part.deletes);
    };
    return parts_.size() == 1
               ? open(0, 0)
               : format::ParallelFor(std::ssize(parts_), WorkersFor(*snapshot_), open);
  }

  arrow::Result<std::vector<Blocklet>> PlanRowGroup(const ScannedPart& part, int row_group,
                                                    int64_t order) {
    const auto note_index = [&](std::string index) {
      const std::lock_guard lock(mutex_);
      report_.indexes.insert(std::move(index));
    };
    const FilterSite site{*part.reader, row_group, note_index};
    const auto fetches = ahead_ ? ahead_->BeforePlanning(site, order) : storage::Fetches();
    ARROW_ASSIGN_OR_RAISE(const auto filter, PlanFilter(predicate_, site));
    const auto& starts = part.reader->segment().footer().row_groups[row_group].blocklet_starts;
    std::vector<Blocklet> kept;
    for (size_t i = 0; i + 1 < starts.size(); ++i) {
      const Coverage coverage = filter->Cover(starts[i], starts[i + 1]);
      if (coverage == Coverage::kNone) continue;
      kept.push_back({&part, row_group, starts[i], starts[i + 1],
                      coverage == Coverage::kAll ? EveryRow() : filter});
    }
    return kept;
  }

  const std::shared_ptr<const Snapshot> snapshot_;
  const Predicate predicate_;
  mutable format::ReadCounters counters_;
  std::vector<ScannedPart> parts_;
  std::vector<Blocklet> blocklets_;
  /// Null for local files.
  std::unique_ptr<ReadAhead> ahead_;
  int workers_ = format::ThreadCount();
  std::mutex mutex_;
  ScanReport report_;
};

}  // namespace

arrow::Result<std::shared_ptr<Scan>> Scan::Make(std::shared_ptr<const Snapshot> snapshot,
                                                expr::ExprPtr filter, const RowGroup* only,
                                                std::span<const FieldPath> expected) {
  Predicate predicate;
  if (filter) {
    ARROW_ASSIGN_OR_RAISE(predicate, Predicate::From(std::exchange(filter, nullptr)));
  }
  auto scan = std::make_shared<PlannedScan>(std::move(snapshot), std::move(predicate));
  ARROW_RETURN_NOT_OK(scan->Plan(only, expected));
  return scan;
}

arrow::Result<std::optional<format::Statistics>> ExactStatistics(const Snapshot& snapshot, int part,
                                                                 const FieldPath& path) {
  const Part& stored = *snapshot.parts()[part];
  if (stored.deleted_rows() > 0) return std::nullopt;
  if (const auto* known = path.size() == 1 ? stored.KnownStatistics(path[0]) : nullptr)
    return *known;
  ARROW_ASSIGN_OR_RAISE(const auto reader, PartReader::Open(snapshot, part, nullptr));
  ARROW_ASSIGN_OR_RAISE(const StoredField* field, reader->Find(path));
  if (!field->file_type) return format::Statistics{.nulls = stored.stored_rows()};
  if (!field->leaf) return std::nullopt;
  format::Statistics statistics;
  for (const format::ChunkInfo& chunk : field->column->chunks[field->leaf->leaf]) {
    statistics.Merge(chunk.statistics);
  }
  return statistics;
}

}  // namespace quire::reader
