#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <arrow/result.h>

#include "query/chunk.h"

namespace quire {
struct QueryStep;
}

namespace quire::query {

class Node;
class ScanNode;
struct Role;
using NodePtr = std::unique_ptr<Node>;

/// The chunks of one morsel in order, none of them empty, and then null.
using Cursor = std::function<arrow::Result<ChunkPtr>()>;

/// One step of a plan. Its rows come in numbered morsels, which any thread or process can run in
/// any order. A step either streams its first input, morsel for morsel, or consumes an input whole
/// in `Prepare`, which ends a stage.
class Node {
 public:
  virtual ~Node() = default;

  const std::vector<NodePtr>& inputs() const { return inputs_; }
  /// An input may be replaced, before `Prepare`, by a step that gives the columns that are used.
  std::vector<NodePtr>& inputs() { return inputs_; }

  // While planning.

  /// Whether its chunks have this column.
  virtual bool Provides(int column) const { return input().Provides(column); }
  /// Takes on a filter of its rows, if it or its inputs can do better than a step above it.
  virtual arrow::Result<bool> Absorb(const ExprPtr& /*predicate*/) { return false; }
  /// Counts live rows alone, so that no index or sort order changes the shape of a plan.
  virtual int64_t EstimateRows() const { return input().EstimateRows(); }
  /// Empty if its rows come in the same order on every run. Otherwise, the keys that settle one.
  virtual std::vector<ExprPtr> TieBreakers() const { return input().TieBreakers(); }
  /// The scan whose morsels it streams, if each of its rows depends on one row of that scan alone.
  virtual ScanNode* Spine() { return nullptr; }
  /// Tells it that only the `rows` rows with the greatest values of `column` will be used.
  virtual void WantGreatest(int /*column*/, int64_t /*rows*/) {}

  /// The columns that it reads from its inputs in order to give `needed`.
  virtual ColumnSet Uses(const ColumnSet& needed) const = 0;
  virtual Role role() const;

  // While running.

  /// Runs the stages below it, once. Only the columns in `needed` will be read.
  arrow::Status Prepare(const ColumnSet& needed);
  virtual int64_t num_morsels() const { return input().num_morsels(); }
  /// How many threads should run its morsels.
  virtual int workers() const;
  /// For a step above that visits the morsels in an order of its own: the place in that order to
  /// visit at this turn, or nothing if the rest are left to other processes.
  virtual arrow::Result<std::optional<int64_t>> Claim(int64_t turn) { return turn; }
  /// Threads may call it together, for different morsels.
  arrow::Result<Cursor> Open(int64_t morsel);

  /// Appends itself and the steps below it.
  void Explain(int depth, std::vector<QueryStep>& steps) const;

  /// Counts the time of this thread towards a step, and not towards the step that was running.
  class Timer {
   public:
    explicit Timer(const Node& node);
    ~Timer();
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;

   private:
    const Node* outer_;
  };

 protected:
  Node() = default;
  explicit Node(NodePtr input) { inputs_.push_back(std::move(input)); }

  Node& input() const { return *inputs_[0]; }

  /// Gives all chunks of one morsel of `from` to `consume`, timed as this step.
  arrow::Status Drain(Node& from, int64_t morsel,
                      const std::function<arrow::Status(ChunkPtr)>& consume) const;

  std::vector<NodePtr> inputs_;

 private:
  virtual arrow::Status DoPrepare(const ColumnSet& needed) = 0;
  /// Its cursor may give empty chunks.
  virtual arrow::Result<Cursor> DoOpen(int64_t morsel) = 0;
  /// Fills in the name, the detail and any reads.
  virtual void Describe(QueryStep& step) const = 0;

  std::atomic<int64_t> rows_ = 0;
  mutable std::atomic<int64_t> nanoseconds_ = 0;
};

/// The cursor of a morsel of one chunk.
Cursor Once(ChunkPtr chunk);
/// Applies `change` to each chunk of a cursor.
Cursor Map(Cursor cursor, std::function<arrow::Result<ChunkPtr>(ChunkPtr)> change);
/// Turns each chunk of a cursor into a cursor, and gives the chunks of those.
Cursor FlatMap(Cursor cursor, std::function<arrow::Result<Cursor>(ChunkPtr)> expand);

/// Reads a prepared step in order, running only as many morsels ahead as the caller wants rows.
class OrderedReader {
 public:
  explicit OrderedReader(Node& node) : node_(node) {}

  /// The next chunks, found on all cores; none at the end. Stops looking once it has `wanted_rows`
  /// or enough to keep every core busy.
  arrow::Result<std::vector<ChunkPtr>> Next(int64_t wanted_rows = INT64_MAX);
  /// The same, decoded on all cores by `ToBatch`.
  arrow::Result<arrow::RecordBatchVector> NextBatches(const std::vector<ExprPtr>& values,
                                                      const std::shared_ptr<arrow::Schema>& schema);

 private:
  struct Started {
    /// Null once it has ended.
    Cursor cursor;
    std::vector<ChunkPtr> ready;
  };
  class Quota;

  arrow::Status StartMorsels(Quota& quota);

  Node& node_;
  int64_t next_morsel_ = 0;
  std::deque<Started> started_;
};

/// Each of `values` makes a column of its `ResultType`.
arrow::Result<std::shared_ptr<arrow::RecordBatch>> ToBatch(
    Chunk& chunk, const std::vector<ExprPtr>& values, const std::shared_ptr<arrow::Schema>& schema);

/// The same on several threads. It uses the chunks up.
arrow::Result<arrow::RecordBatchVector> ToBatches(std::span<ChunkPtr> chunks,
                                                  const std::vector<ExprPtr>& values,
                                                  const std::shared_ptr<arrow::Schema>& schema,
                                                  int workers);

/// `a, b, c`, for `Describe`.
std::string ListOf(const std::vector<ExprPtr>& exprs);

}  // namespace quire::query
