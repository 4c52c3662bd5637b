#include "cluster/share.h"

#include <algorithm>
#include <map>
#include <mutex>

#include <arrow/array/array_primitive.h>

#include "quire/query.h"

namespace quire::cluster {
namespace {

using query::ArrayPtr;
using query::ChunkPtr;
using query::ColumnSet;
using query::Cursor;
using query::ExprPtr;
using query::NodePtr;

/// A position is the morsel, and then this many bits for the row in it.
constexpr int kRowBits = 36;

/// Finds the morsels that cannot hold any of the first rows. Threads may share it.
class FirstRows {
 public:
  explicit FirstRows(int64_t wanted) : wanted_(wanted) {}

  void Count(int64_t morsel, int64_t rows) {
    const std::scoped_lock lock(mutex_);
    rows_[morsel] += rows;
    found_ += rows;
    while (found_ - rows_.rbegin()->second >= wanted_) {
      found_ -= rows_.rbegin()->second;
      rows_.erase(std::prev(rows_.end()));
    }
  }

  /// Whether further rows of a morsel may be among them.
  bool Wants(int64_t morsel) {
    const std::scoped_lock lock(mutex_);
    return found_ < wanted_ || morsel < rows_.rbegin()->first;
  }

 private:
  const int64_t wanted_;
  std::mutex mutex_;
  /// By morsel, up to the one that completes them.
  std::map<int64_t, int64_t> rows_;
  int64_t found_ = 0;
};

class Share final : public query::Node {
 public:
  Share(NodePtr input, Sharing sharing, ExprPtr position, const Running& running)
      : Node(std::move(input)),
        kind_(sharing.kind),
        first_rows_(sharing.first_rows),
        position_(std::move(position)),
        running_(running) {
    if (position_) query::AddColumns(*position_, added_);
  }

  bool Provides(int column) const override {
    return added_.contains(column) || input().Provides(column);
  }
  query::ScanNode* Spine() override {
    return kind_ == Sharing::Kind::kClaimed ? input().Spine() : nullptr;
  }
  void WantGreatest(int column, int64_t rows) override { input().WantGreatest(column, rows); }
  ColumnSet Uses(const ColumnSet& needed) const override {
    ColumnSet columns = needed;
    if (position_) columns.erase(position_->index);
    return columns;
  }
  arrow::Result<std::optional<int64_t>> Claim(int64_t turn) override {
    return kind_ == Sharing::Kind::kClaimed ? Deal() : std::optional(turn);
  }

 private:
  arrow::Status DoPrepare(const ColumnSet& needed) override {
    return input().Prepare(Uses(needed));
  }

  /// It has as many morsels as its input, and those that stand for none of them are empty.
  arrow::Result<std::optional<int64_t>> Deal() {
    if (exhausted_) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto next, running_.task->NextMorsel(num_morsels()));
    if (next) return next->morsel;
    exhausted_ = true;
    return std::nullopt;
  }

  /// Ends the cursor of a morsel once enough rows come before its next.
  Cursor Limited(Cursor cursor, int64_t morsel) {
    return [this, morsel, cursor = std::move(cursor)]() -> arrow::Result<ChunkPtr> {
      if (!first_rows_.Wants(morsel)) return nullptr;
      ARROW_ASSIGN_OR_RAISE(ChunkPtr chunk, cursor());
      if (chunk) first_rows_.Count(morsel, chunk->rows());
      return chunk;
    };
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
    ARROW_ASSIGN_OR_RAISE(const auto chosen,
                          kind_ == Sharing::Kind::kDealt ? Deal() : std::optional(morsel));
    if (!chosen || !first_rows_.Wants(*chosen)) return query::Once(nullptr);
    ARROW_ASSIGN_OR_RAISE(Cursor cursor, input().Open(*chosen));
    if (!position_) return cursor;
    return query::Map(Limited(std::move(cursor), *chosen),
                      [this, next = *chosen << kRowBits](ChunkPtr chunk) mutable {
                        const int64_t first = std::exchange(next, next + chunk->rows());
                        return Number(std::move(chunk), first);
                      });
  }

  void Describe(QueryStep& step) const override { step.name = "share"; }

  const Sharing::Kind kind_;
  FirstRows first_rows_;
  const ExprPtr position_;
  const Running& running_;
  ColumnSet added_;
  std::atomic<bool> exhausted_ = false;
};

}  // namespace

NodePtr MakeShare(NodePtr input, Sharing sharing, ExprPtr position, const Running& running) {
  return std::make_unique<Share>(std::move(input), sharing, std::move(position), running);
}

}  // namespace quire::cluster
