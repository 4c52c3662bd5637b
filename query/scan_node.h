#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "query/node.h"
#include "reader/scan.h"

namespace quire::query {

/// A column that a scan computes from its morsels and does not read, such as a search score.
class DerivedColumn {
 public:
  virtual ~DerivedColumn() = default;

  /// Makes the scan for `filter`, which is bound to the snapshot's columns and may be null. If
  /// `greatest` is set, only that many rows will be used: those with the greatest values, and of
  /// equal ones the earliest. The scan may then leave out any others.
  virtual arrow::Result<std::shared_ptr<reader::Scan>> MakeScan(
      std::shared_ptr<const reader::Snapshot> snapshot, ExprPtr filter,
      std::optional<int64_t> greatest) = 0;
  /// Threads call it together.
  virtual arrow::Result<ArrayPtr> Read(reader::Morsel& morsel) const = 0;
};

/// The rows of a snapshot that pass the filters pushed into it, a blocklet to a morsel.
class ScanNode final : public Node {
 public:
  /// The snapshot's columns take the numbers from `first_column` on.
  ScanNode(std::string name, std::shared_ptr<const reader::Snapshot> snapshot, int first_column);

  const reader::Snapshot& snapshot() const { return *snapshot_; }
  /// The field that a column reads; nothing if it is not this scan's, or derived.
  std::optional<format::FieldPath> PathOf(int column) const;
  /// The column for a field within structs, so that its siblings are not read. It takes the number
  /// `unused_column` unless the field has one.
  int AddField(const format::FieldPath& path, int unused_column);
  /// A scan has at most one.
  void AddDerived(int column, std::unique_ptr<DerivedColumn> derived);
  bool has_derived() const { return derived_ != nullptr; }

  /// Says that any other column will be read in few rows, and so is not worth fetching ahead.
  /// With `together`, the rows that a chunk keeps will be read in all of them.
  void ExpectOnly(ColumnSet columns, bool together) {
    expected_ = std::move(columns);
    reads_together_ = together;
  }

  bool filtered() const { return !filters_.empty(); }
  /// Whether its rows already come in this order, whose columns are the plan's.
  arrow::Result<bool> SortedBy(std::span<const format::SortKey> keys) const;
  /// The statistics of a column over all live rows, if they are stored.
  arrow::Result<std::optional<format::Statistics>> ExactStatistics(int column) const;
  /// About how many values a column has, judging by the first row group; infinity if unknown.
  arrow::Result<double> EstimateDistinct(int column) const;
  /// `reader::Scan::Bounds`, once prepared.
  arrow::Result<std::optional<format::Statistics>> Bounds(int64_t morsel, int column) const;

  bool Provides(int column) const override { return column == derived_column_ || PathOf(column); }
  arrow::Result<bool> Absorb(const ExprPtr& predicate) override;
  int64_t EstimateRows() const override { return snapshot_->live_rows(); }
  std::vector<ExprPtr> TieBreakers() const override { return {}; }
  ScanNode* Spine() override { return this; }
  void WantGreatest(int column, int64_t rows) override;
  ColumnSet Uses(const ColumnSet& /*needed*/) const override { return {}; }
  int64_t num_morsels() const override { return scan_->num_morsels(); }
  int workers() const override { return scan_->workers(); }

 private:
  class MorselChunk;

  /// `predicate` bound to the snapshot's columns; null if it uses any others.
  arrow::Result<ExprPtr> OnStored(const ExprPtr& predicate) const;

  arrow::Status DoPrepare(const ColumnSet& needed) override;
  arrow::Result<Cursor> DoOpen(int64_t morsel) override;
  void Describe(QueryStep& step) const override;

  std::string name_;
  std::shared_ptr<const reader::Snapshot> snapshot_;
  int first_column_;
  std::map<int, format::FieldPath> fields_;
  /// Bound to the snapshot's columns.
  std::vector<ExprPtr> filters_;
  int derived_column_ = -1;
  std::unique_ptr<DerivedColumn> derived_;
  std::optional<int64_t> greatest_;
  std::optional<ColumnSet> expected_;
  bool reads_together_ = false;
  /// The other columns, if they are remote and read together.
  std::vector<int> late_;
  /// The columns whose written type is not their plain one.
  std::set<int> wrapped_;
  /// The nested columns that are used in part.
  ColumnSet nested_;
  std::shared_ptr<reader::Scan> scan_;
};

}  // namespace quire::query
