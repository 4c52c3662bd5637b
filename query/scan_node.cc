#include "query/scan_node.h"

#include <algorithm>
#include <limits>

#include <arrow/type.h>

#include "format/parallel.h"
#include "quire/query.h"
#include "reader/used_parts.h"

namespace quire::query {

class ScanNode::MorselChunk final : public CachingChunk {
 public:
  MorselChunk(const ScanNode& node, std::unique_ptr<reader::Morsel> morsel)
      : node_(node), morsel_(std::move(morsel)) {}

  int64_t rows() const override { return morsel_->rows(); }

  arrow::Status Filter(const ExprPtr& predicate) override {
    const Timer timer(node_);
    ARROW_ASSIGN_OR_RAISE(const auto stored, node_.OnStored(predicate));
    if (!stored) return Chunk::Filter(predicate);
    Forget();
    late_.clear();
    return morsel_->Narrow(stored);
  }

  arrow::Result<std::vector<ArrayPtr>> ReadShared(std::span<const int> columns) override {
    const Timer timer(node_);
    std::vector<format::FieldPath> paths;
    paths.reserve(columns.size());
    for (const int column : columns)
      paths.push_back(node_.PathOf(column).value_or(format::FieldPath{}));
    return morsel_->ReadShared(paths);
  }

 private:
  arrow::Result<ArrayPtr> Load(int column, Form form) override {
    const Timer timer(node_);
    if (column == node_.derived_column_) return node_.derived_->Read(*morsel_);
    if (const auto usage = node_.nested_.find(column); usage != node_.nested_.end()) {
      return morsel_->ReadUsed(*node_.PathOf(column), usage->second);
    }
    const bool as_written = form == Form::kPlain && !node_.wrapped_.contains(column);
    if (as_written && std::ranges::count(node_.late_, column) > 0) return LoadLate(column);
    return morsel_->Read(*node_.PathOf(column),
                         as_written ? reader::Layout::kAsWritten : reader::Layout::kEncoded);
  }

  /// The rows that are left will be asked for every late column, which all fit one round trip.
  arrow::Result<ArrayPtr> LoadLate(int column) {
    if (late_.empty()) {
      std::vector<format::FieldPath> paths;
      paths.reserve(node_.late_.size());
      for (const int late : node_.late_) paths.push_back(*node_.PathOf(late));
      ARROW_ASSIGN_OR_RAISE(late_,
                            morsel_->ReadAll(paths, reader::Layout::kAsWritten, node_.workers()));
    }
    return late_[std::ranges::find(node_.late_, column) - node_.late_.begin()];
  }

  void Narrow(Positions positions) override {
    morsel_->Keep(positions);
    late_.clear();
  }

  const ScanNode& node_;
  std::unique_ptr<reader::Morsel> morsel_;
  std::vector<ArrayPtr> late_;
};

ScanNode::ScanNode(std::string name, std::shared_ptr<const reader::Snapshot> snapshot,
                   int first_column)
    : name_(std::move(name)), snapshot_(std::move(snapshot)), first_column_(first_column) {}

std::optional<format::FieldPath> ScanNode::PathOf(int column) const {
  if (column >= first_column_ && column - first_column_ < snapshot_->num_columns()) {
    return format::FieldPath{column - first_column_};
  }
  const auto field = fields_.find(column);
  if (field == fields_.end()) return std::nullopt;
  return field->second;
}

int ScanNode::AddField(const format::FieldPath& path, int unused_column) {
  for (const auto& [column, known] : fields_) {
    if (known == path) return column;
  }
  fields_.emplace(unused_column, path);
  return unused_column;
}

void ScanNode::AddDerived(int column, std::unique_ptr<DerivedColumn> derived) {
  derived_column_ = column;
  derived_ = std::move(derived);
}

void ScanNode::WantGreatest(int column, int64_t rows) {
  if (column == derived_column_) greatest_ = rows;
}

arrow::Result<bool> ScanNode::SortedBy(std::span<const format::SortKey> keys) const {
  if (snapshot_->parts().size() != 1) return false;
  const reader::Part& part = *snapshot_->parts()[0];
  ARROW_ASSIGN_OR_RAISE(const auto segment, part.segment());
  const std::vector<format::SortKey>& sort = segment->footer().sort;
  if (keys.size() > sort.size()) return false;
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto path = PathOf(keys[i].column);
    if (!path || path->size() != 1 || part.FileColumn(path->front()) != sort[i].column ||
        keys[i].descending != sort[i].descending) {
      return false;
    }
  }
  return true;
}

arrow::Result<std::optional<format::Statistics>> ScanNode::ExactStatistics(int column) const {
  const auto path = PathOf(column);
  if (!path) return std::nullopt;
  format::Statistics all;
  for (int part = 0; part < std::ssize(snapshot_->parts()); ++part) {
    ARROW_ASSIGN_OR_RAISE(const auto statistics, reader::ExactStatistics(*snapshot_, part, *path));
    if (!statistics) return std::nullopt;
    all.Merge(*statistics);
  }
  return all;
}

arrow::Result<double> ScanNode::EstimateDistinct(int column) const {
  constexpr double kUnknown = std::numeric_limits<double>::infinity();
  // Where values repeat this often in one row group, the others are taken to have the same ones.
  constexpr double kRepeats = 16;

  const auto path = PathOf(column);
  const auto parts = snapshot().parts();
  if (!path || path->size() != 1 || parts.empty()) return kUnknown;
  const std::optional<int> stored = parts[0]->FileColumn(path->front());
  if (!stored) return kUnknown;
  ARROW_ASSIGN_OR_RAISE(const auto segment, parts[0]->segment());
  ARROW_ASSIGN_OR_RAISE(const format::ColumnInfo* info, segment->column(*stored));
  if (info->chunks.size() != 1 || info->chunks[0].empty()) return kUnknown;
  const format::ChunkInfo& chunk = info->chunks[0][0];
  const format::Statistics& known = chunk.statistics;
  double distinct = chunk.num_codes() > 0 ? chunk.num_codes() : kUnknown;
  if (known.min_key <= known.max_key)
    distinct = std::min(distinct, 1.0 + (known.max_key - known.min_key));
  const double rows = segment->footer().row_groups[0].rows();
  return distinct * kRepeats <= rows ? distinct : distinct * EstimateRows() / rows;
}

arrow::Result<std::optional<format::Statistics>> ScanNode::Bounds(int64_t morsel,
                                                                  int column) const {
  const auto path = PathOf(column);
  if (!path) return std::nullopt;
  return scan_->Bounds(morsel, *path);
}

arrow::Result<ExprPtr> ScanNode::OnStored(const ExprPtr& predicate) const {
  for (const int column : expr::ColumnsOf(*predicate)) {
    if (!PathOf(column)) return nullptr;
  }
  const auto to_stored = [&](const ExprPtr& node) -> arrow::Result<ExprPtr> {
    if (node->kind != expr::Kind::kColumn) return nullptr;
    const format::FieldPath path = *PathOf(node->index);
    ARROW_ASSIGN_OR_RAISE(const auto field, snapshot_->field(path[0]));
    ExprPtr stored = expr::MakeColumn(path[0], expr::TypeInQueries(field->type()), field->name());
    for (const int child : std::span(path).subspan(1)) stored = expr::MakeField(stored, child);
    return stored;
  };
  return expr::Rewrite(predicate, to_stored);
}

arrow::Result<bool> ScanNode::Absorb(const ExprPtr& predicate) {
  ARROW_ASSIGN_OR_RAISE(auto filter, OnStored(predicate));
  if (!filter) return false;
  filters_.push_back(std::move(filter));
  return true;
}

arrow::Status ScanNode::DoPrepare(const ColumnSet& needed) {
  std::vector<format::FieldPath> expected;
  for (const auto& [column, type] : needed) {
    if (format::Unwrap(type) != type) wrapped_.insert(column);
    const auto path = PathOf(column);
    if (!path) continue;
    if (expr::HasParts(*type)) {
      ARROW_ASSIGN_OR_RAISE(const auto field, reader::FieldAt(*snapshot_, *path));
      if (!type->Equals(*field->type())) nested_.emplace(column, type);
    }
    if (!expected_ || expected_->contains(column)) {
      reader::AddUsedPaths(*path, type, expected);
    } else if (reads_together_ && !wrapped_.contains(column) && !nested_.contains(column)) {
      late_.push_back(column);
    }
  }
  const ExprPtr filter = filtered() ? expr::MakeAnd(filters_) : nullptr;
  ARROW_ASSIGN_OR_RAISE(scan_, derived_ ? derived_->MakeScan(snapshot_, filter, greatest_)
                                        : reader::Scan::Make(snapshot_, filter, nullptr, expected));
  if (workers() <= format::ThreadCount()) late_.clear();
  return arrow::Status::OK();
}

arrow::Result<Cursor> ScanNode::DoOpen(int64_t morsel) {
  ARROW_ASSIGN_OR_RAISE(auto opened, scan_->Open(morsel));
  return Once(std::make_unique<MorselChunk>(*this, std::move(opened)));
}

void ScanNode::Describe(QueryStep& step) const {
  step.name = "scan";
  step.detail = name_;
  if (filtered()) step.detail += " where " + expr::ToString(*expr::MakeAnd(filters_));
  if (!scan_) return;
  const reader::ScanReport report = scan_->report();
  const auto count = [](reader::ScanReport::Count from) {
    return QueryStep::Count{from.total, from.skipped};
  };
  step.reads = {count(report.segments),  count(report.row_groups),
                count(report.blocklets), count(report.pages),
                report.bytes_read,       {report.indexes.begin(), report.indexes.end()}};
}

}  // namespace quire::query
