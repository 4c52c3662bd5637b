#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "cluster/lineage.h"
#include "query/node.h"

/// The steps by which rows enter and leave one stage of a query.
namespace quire::cluster {

using query::ColumnSet;
using query::ExprPtr;
using query::NodePtr;

/// What an earlier stage sends.
struct Shipment {
  ColumnSet columns;
  /// What it is shuffled by; if empty, all rows go in one parcel.
  std::vector<ExprPtr> hashed_by;
  /// If not null, a position column, by which the receiver puts whole chunks back in order.
  ExprPtr label;
  /// Whether the stage ends in a grouping whose groups travel as packets, hashed by some keys.
  bool packets = false;
};

/// Runs a stage's steps, and divides their rows among `parcels`.
arrow::Result<Output> Ship(query::Node& root, const Shipment& shipment, int parcels, Store& store);

/// The rows that a stage receives.
class Received final : public query::Node {
 public:
  Received(ColumnSet columns, std::vector<ExprPtr> tie_breakers, int64_t estimated_rows)
      : columns_(std::move(columns)),
        tie_breakers_(std::move(tie_breakers)),
        estimated_rows_(estimated_rows) {}

  /// Makes all rows of a sender one morsel. Otherwise each blob is one.
  void KeepRuns() { keeps_runs_ = true; }
  /// Before it is prepared.
  void Accept(std::vector<Parcel> parcels);
  /// In place of `Open`, if it receives packets.
  arrow::Result<BufferPtr> Packet(int64_t morsel) const { return morsels_[morsel][0].Load(); }

  bool Provides(int column) const override { return columns_.contains(column); }
  int64_t EstimateRows() const override { return estimated_rows_; }
  std::vector<ExprPtr> TieBreakers() const override { return tie_breakers_; }
  ColumnSet Uses(const ColumnSet& /*needed*/) const override { return {}; }
  int64_t num_morsels() const override { return std::ssize(morsels_); }

 private:
  arrow::Status DoPrepare(const ColumnSet& /*needed*/) override { return arrow::Status::OK(); }
  arrow::Result<query::Cursor> DoOpen(int64_t morsel) override;
  arrow::Result<query::ChunkPtr> Decode(const Blob& blob) const;
  void Describe(QueryStep& step) const override { step.name = "receive"; }

  const ColumnSet columns_;
  const std::vector<ExprPtr> tie_breakers_;
  const int64_t estimated_rows_;
  bool keeps_runs_ = false;
  std::vector<Parcel> morsels_;
};

}  // namespace quire::cluster
