#include "query/node.h"

#include <mutex>

#include "format/parallel.h"
#include "query/role.h"
#include "quire/interrupt.h"
#include "quire/query.h"

namespace quire::query {
namespace {

using Clock = std::chrono::steady_clock;

thread_local const Node* running_node = nullptr;
thread_local Clock::time_point running_since;

int64_t LapNanoseconds() {
  const Clock::time_point now = Clock::now();
  return std::chrono::nanoseconds(now - std::exchange(running_since, now)).count();
}

}  // namespace

Node::Timer::Timer(const Node& node) : outer_(std::exchange(running_node, &node)) {
  const int64_t lap = LapNanoseconds();
  if (outer_ != nullptr) outer_->nanoseconds_ += lap;
}

Node::Timer::~Timer() { std::exchange(running_node, outer_)->nanoseconds_ += LapNanoseconds(); }

arrow::Status Node::Prepare(const ColumnSet& needed) {
  const Timer timer(*this);
  return DoPrepare(needed);
}

Role Node::role() const { return {}; }

int Node::workers() const { return inputs_.empty() ? format::ThreadCount() : input().workers(); }

arrow::Result<Cursor> Node::Open(int64_t morsel) {
  const Timer opening(*this);
  ARROW_ASSIGN_OR_RAISE(Cursor cursor, DoOpen(morsel));
  return Cursor([this, cursor = std::move(cursor)]() -> arrow::Result<ChunkPtr> {
    const Timer timer(*this);
    while (true) {
      ARROW_RETURN_NOT_OK(InterruptScope::Poll());
      ARROW_ASSIGN_OR_RAISE(ChunkPtr chunk, cursor());
      if (chunk && chunk->rows() == 0) continue;
      if (chunk) rows_ += chunk->rows();
      return chunk;
    }
  });
}

arrow::Status Node::Drain(Node& from, int64_t morsel,
                          const std::function<arrow::Status(ChunkPtr)>& consume) const {
  const Timer timer(*this);
  ARROW_ASSIGN_OR_RAISE(const Cursor cursor, from.Open(morsel));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(ChunkPtr chunk, cursor());
    if (!chunk) return arrow::Status::OK();
    ARROW_RETURN_NOT_OK(consume(std::move(chunk)));
  }
}

void Node::Explain(int depth, std::vector<QueryStep>& steps) const {
  steps.push_back({.depth = depth, .rows = rows_, .seconds = nanoseconds_ * 1e-9});
  Describe(steps.back());
  for (const NodePtr& from : inputs_) from->Explain(depth + 1, steps);
}

Cursor Once(ChunkPtr chunk) {
  return [held = std::make_shared<ChunkPtr>(std::move(chunk))] { return std::move(*held); };
}

Cursor Map(Cursor cursor, std::function<arrow::Result<ChunkPtr>(ChunkPtr)> change) {
  return [cursor = std::move(cursor), change = std::move(change)]() -> arrow::Result<ChunkPtr> {
    ARROW_ASSIGN_OR_RAISE(ChunkPtr chunk, cursor());
    if (!chunk) return chunk;
    return change(std::move(chunk));
  };
}

Cursor FlatMap(Cursor cursor, std::function<arrow::Result<Cursor>(ChunkPtr)> expand) {
  return [cursor = std::move(cursor), expand = std::move(expand),
          inner = Once(nullptr)]() mutable -> arrow::Result<ChunkPtr> {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(ChunkPtr chunk, inner());
      if (chunk) return chunk;
      ARROW_ASSIGN_OR_RAISE(chunk, cursor());
      if (!chunk) return chunk;
      ARROW_ASSIGN_OR_RAISE(inner, expand(std::move(chunk)));
    }
  };
}

/// How much one call of `Next` has yet to find.
class OrderedReader::Quota {
 public:
  Quota(int64_t rows, int64_t chunks) : rows_(rows), chunks_(chunks) {}

  bool met() const { return rows_ <= 0 || chunks_ <= 0; }

  /// Reads at least one chunk, unless the morsel has ended.
  arrow::Status Fill(Started& morsel) {
    do {
      ARROW_ASSIGN_OR_RAISE(ChunkPtr chunk, morsel.cursor());
      if (!chunk) {
        morsel.cursor = nullptr;
        break;
      }
      rows_ -= chunk->rows();
      --chunks_;
      morsel.ready.push_back(std::move(chunk));
    } while (!met());
    return arrow::Status::OK();
  }

 private:
  std::atomic<int64_t> rows_;
  std::atomic<int64_t> chunks_;
};

arrow::Status OrderedReader::StartMorsels(Quota& quota) {
  const int64_t morsels = node_.num_morsels();
  const int workers = node_.workers();
  std::mutex mutex;
  const auto work = [&](int64_t, int) -> arrow::Status {
    while (!quota.met()) {
      std::unique_lock lock(mutex);
      if (next_morsel_ == morsels) break;
      const int64_t morsel = next_morsel_++;
      Started& started = started_.emplace_back();
      lock.unlock();
      ARROW_ASSIGN_OR_RAISE(started.cursor, node_.Open(morsel));
      ARROW_RETURN_NOT_OK(quota.Fill(started));
    }
    return arrow::Status::OK();
  };
  return format::ParallelFor(std::min<int64_t>(workers, morsels - next_morsel_), workers, work);
}

arrow::Result<std::vector<ChunkPtr>> OrderedReader::Next(int64_t wanted_rows) {
  const int64_t workers = node_.workers();
  Quota quota(std::min(wanted_rows, 4 * workers * kChunkRows), 32 * workers);
  std::vector<ChunkPtr> chunks;
  while (!started_.empty() || (chunks.empty() && next_morsel_ < node_.num_morsels())) {
    if (started_.empty()) ARROW_RETURN_NOT_OK(StartMorsels(quota));
    Started& first = started_.front();
    if (first.cursor && (!quota.met() || (chunks.empty() && first.ready.empty()))) {
      ARROW_RETURN_NOT_OK(quota.Fill(first));
    }
    std::ranges::move(first.ready, std::back_inserter(chunks));
    first.ready.clear();
    if (first.cursor) break;
    started_.pop_front();
  }
  return chunks;
}

arrow::Result<arrow::RecordBatchVector> OrderedReader::NextBatches(
    const std::vector<ExprPtr>& values, const std::shared_ptr<arrow::Schema>& schema) {
  ARROW_ASSIGN_OR_RAISE(auto chunks, Next());
  return ToBatches(chunks, values, schema, node_.workers());
}

arrow::Result<arrow::RecordBatchVector> ToBatches(std::span<ChunkPtr> chunks,
                                                  const std::vector<ExprPtr>& values,
                                                  const std::shared_ptr<arrow::Schema>& schema,
                                                  int workers) {
  arrow::RecordBatchVector batches(chunks.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(chunks), workers, [&](int64_t i, int) {
    const ChunkPtr chunk = std::move(chunks[i]);
    return ToBatch(*chunk, values, schema).Value(&batches[i]);
  }));
  return batches;
}

arrow::Result<std::shared_ptr<arrow::RecordBatch>> ToBatch(
    Chunk& chunk, const std::vector<ExprPtr>& values,
    const std::shared_ptr<arrow::Schema>& schema) {
  std::vector<ArrayPtr> columns(values.size());
  for (size_t column = 0; column < values.size(); ++column) {
    ARROW_ASSIGN_OR_RAISE(columns[column], chunk.Materialize(*values[column]));
  }
  return arrow::RecordBatch::Make(schema, chunk.rows(), std::move(columns));
}

std::string ListOf(const std::vector<ExprPtr>& exprs) {
  std::string list;
  for (const ExprPtr& expr : exprs) list += (list.empty() ? "" : ", ") + expr::ToString(*expr);
  return list;
}

}  // namespace quire::query
