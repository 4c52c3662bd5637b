// ORDER BY with LIMIT. Morsels are visited from the most promising bounds on, the worst row kept so
// far rules out later rows and whole morsels, and only the winners' other columns are decoded.

#include <mutex>
#include <tuple>

#include <arrow/array/array_base.h>
#include <fmt/format.h>

#include "format/leaf.h"
#include "format/parallel.h"
#include "query/bounds.h"
#include "query/cells.h"
#include "query/order/order.h"
#include "query/role.h"
#include "query/scan_node.h"
#include "quire/query.h"

namespace quire::query {
namespace {

/// Up to this many leaders may each keep a chunk open. More are decoded as they are found.
constexpr int64_t kMaxOpenChunks = 1024;

using KeyCells = std::vector<Cells>;

int Compare(const OrderKey& key, const Cells& a, int64_t i, const Cells& b, int64_t j) {
  const int nulls = static_cast<int>(a.is_null(i)) - static_cast<int>(b.is_null(j));
  if (nulls != 0) return key.nulls_first ? -nulls : nulls;
  return key.descending ? b.Compare(j, a, i) : a.Compare(i, b, j);
}

/// By as many keys as `a` has.
int Compare(const std::vector<OrderKey>& keys, const KeyCells& a, int64_t i, const KeyCells& b,
            int64_t j) {
  for (size_t key = 0; key < a.size(); ++key) {
    if (const int order = Compare(keys[key], a[key], i, b[key], j); order != 0) return order;
  }
  return 0;
}

/// The first `count` of `rows` rows, in linear time, with the last of them at the end.
template <typename Less>
Vector<uint32_t> First(int64_t count, int64_t rows, const Less& less) {
  Vector<uint32_t> first;
  uint32_t last = kNoRow;
  const auto trim = [&] {
    if (std::ssize(first) < count) return;
    std::nth_element(first.begin(), first.begin() + count - 1, first.end(), less);
    first.resize(count);
    last = first.back();
  };
  for (uint32_t row = 0; row < rows; ++row) {
    if (last != kNoRow && !less(row, last)) continue;
    first.push_back(row);
    if (std::ssize(first) == 2 * count) trim();
  }
  trim();
  return first;
}

/// Copies that outlive the cells which they came from.
void AppendRows(const KeyCells& from, Positions rows, KeyCells& to) {
  for (size_t key = 0; key < from.size(); ++key) {
    if (key == to.size()) to.emplace_back(from[key].type());
    to[key].Append(from[key], rows);
  }
}

/// The predicate that a key is no later than the one value of `last`; null if that rules out none.
arrow::Result<ExprPtr> NoLaterThan(const OrderKey& key, const Cells& last) {
  ARROW_ASSIGN_OR_RAISE(auto is_null, expr::MakeCall("is null", {key.expr}));
  if (last.is_null(0)) return key.nulls_first ? is_null : nullptr;
  // Intervals with parts of both signs sort and compare differently.
  if (arrow::is_interval(last.type()->id())) return nullptr;
  ARROW_ASSIGN_OR_RAISE(const auto array, last.ToArray(Range(0, 1)));
  ARROW_ASSIGN_OR_RAISE(const auto value, array->GetScalar(0));
  ARROW_ASSIGN_OR_RAISE(auto within,
                        expr::MakeComparison(key.descending ? ">=" : "<=", key.expr, value));
  return key.nulls_first ? expr::MakeOr({std::move(is_null), std::move(within)}) : within;
}

class Top final : public Node {
 public:
  Top(NodePtr input, std::vector<OrderKey> keys, int64_t count, Budget& budget)
      : Node(std::move(input)), keys_(std::move(keys)), count_(count), budget_(budget) {}

  int64_t EstimateRows() const override { return std::min(input().EstimateRows(), count_); }
  std::vector<ExprPtr> TieBreakers() const override { return {}; }
  ColumnSet Uses(const ColumnSet& needed) const override { return WithKeys(needed, keys_); }
  Role role() const override {
    return {.kind = Role::Kind::kKeepsFirst, .order = keys_, .count = count_};
  }
  int64_t num_morsels() const override { return (rows_kept_ + kChunkRows - 1) / kChunkRows; }

 private:
  /// A chunk that has leaders in it.
  struct Held {
    int64_t morsel = 0;
    int64_t sequence = 0;
    ChunkPtr chunk;
    std::optional<Reservation> memory;
  };
  struct Leader {
    std::shared_ptr<Held> held;
    uint32_t position = 0;

    auto origin() const { return std::tuple(held->morsel, held->sequence, position); }
  };
  /// The last of `count_` leaders.
  struct Cutoff {
    KeyCells keys;
    int64_t morsel = 0;
    /// If set, only rows that pass it can come earlier.
    ExprPtr contenders;
  };

  arrow::Status DoPrepare(const ColumnSet& needed) override {
    needed_ = needed;

    const OrderKey& first = keys_[0];
    if (keys_.size() == 1 && first.descending && !first.nulls_first &&
        first.expr->kind == expr::Kind::kColumn) {
      input().WantGreatest(first.expr->index, count_);
    }
    if (ScanNode* scan = input().Spine()) scan->ExpectOnly(Uses({}), scan == &input());
    ARROW_RETURN_NOT_OK(input().Prepare(Uses(needed)));
    ARROW_ASSIGN_OR_RAISE(const KeyCells bounds, BestCases());
    Vector<uint32_t> morsels = Range(0, input().num_morsels());
    std::ranges::stable_sort(
        morsels, [&](uint32_t a, uint32_t b) { return Compare(keys_, bounds, a, bounds, b) < 0; });
    const auto visit = [&](int64_t turn, int) -> arrow::Status {
      ARROW_ASSIGN_OR_RAISE(const auto place, input().Claim(turn));
      if (!place) return arrow::Status::OK();
      const int64_t morsel = morsels[*place];
      if (RuledOut(bounds, morsel)) return arrow::Status::OK();
      return Drain(input(), morsel, [&, sequence = 0](ChunkPtr chunk) mutable {
        return Offer(std::move(chunk), morsel, sequence++);
      });
    };
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(morsels), input().workers(), visit));
    return ReadWinners();
  }

  /// For each morsel, a row that none of its own comes before, in the keys that have bounds.
  arrow::Result<KeyCells> BestCases() const {
    std::vector<ArrayPtr> best;
    const ScanNode* scan = input().Spine();
    for (const OrderKey& key : keys_) {
      if (scan == nullptr || key.expr->kind != expr::Kind::kColumn) break;
      std::vector<std::optional<format::Statistics>> found(scan->num_morsels());
      const bool is_remote = scan->workers() > format::ThreadCount();
      ARROW_RETURN_NOT_OK(format::ParallelFor(
          std::ssize(found), is_remote ? scan->workers() : 1, [&](int64_t morsel, int) {
            return scan->Bounds(morsel, key.expr->index).Value(&found[morsel]);
          }));
      std::vector<format::Statistics> morsels;
      for (auto& bounds : found) {
        if (!bounds) return Cells::Make(best);
        if (key.nulls_first && bounds->nulls > 0) bounds->values = 0;
        morsels.push_back(*std::move(bounds));
      }
      ARROW_ASSIGN_OR_RAISE(auto values,
                            BoundValues(key.expr->type, morsels, key.descending, false));
      if (!values) break;
      best.push_back(std::move(values));
    }
    return Cells::Make(best);
  }

  std::shared_ptr<const Cutoff> cutoff() {
    const std::lock_guard lock(mutex_);
    return cutoff_;
  }

  bool RuledOut(const KeyCells& bounds, int64_t morsel) {
    const auto last = cutoff();
    if (!last) return false;
    const int order = Compare(keys_, bounds, morsel, last->keys, 0);
    return order > 0 || (order == 0 && bounds.size() == keys_.size() && morsel > last->morsel);
  }

  arrow::Status Offer(ChunkPtr chunk, int64_t morsel, int64_t sequence) {
    if (const auto last = cutoff(); last && last->contenders)
      ARROW_RETURN_NOT_OK(chunk->Filter(last->contenders));
    if (chunk->rows() == 0) return arrow::Status::OK();
    std::vector<ArrayPtr> arrays;
    for (const OrderKey& key : keys_) {
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), chunk->Evaluate(*key.expr));
    }
    ARROW_ASSIGN_OR_RAISE(const KeyCells cells, Cells::Make(arrays));
    const uint64_t* words =
        cells[0].is_number() && !cells[0].may_have_nulls() ? cells[0].words() : nullptr;
    const bool descending = keys_[0].descending;
    Vector<uint32_t> best = First(count_, chunk->rows(), [&](uint32_t a, uint32_t b) {
      if (words != nullptr && words[a] != words[b]) return (words[a] < words[b]) != descending;
      const int order = Compare(keys_, cells, a, cells, b);
      return order != 0 ? order < 0 : a < b;
    });
    std::ranges::sort(best);
    chunk->Keep(best);
    const auto held = std::make_shared<Held>(morsel, sequence, std::move(chunk));
    if (count_ > kMaxOpenChunks) ARROW_RETURN_NOT_OK(DecodeNow(*held));

    const std::lock_guard lock(mutex_);
    AppendRows(cells, best, leader_keys_);
    for (uint32_t position = 0; position < best.size(); ++position) {
      leaders_.push_back({held, position});
    }
    return std::ssize(leaders_) >= count_ + (cutoff_ ? count_ / 4 : 0) ? Trim()
                                                                       : arrow::Status::OK();
  }

  arrow::Status DecodeNow(Held& held) const {
    Reservation& memory = held.memory.emplace(budget_, "sorting");
    std::map<int, ArrayPtr> arrays;
    for (const auto& [column, type] : needed_) {
      ARROW_ASSIGN_OR_RAISE(arrays[column], held.chunk->Read(column, Form::kPlain));
      ARROW_RETURN_NOT_OK(memory.Grow(SizeBytes(*arrays[column])));
    }
    held.chunk = ArrayChunk(held.chunk->rows(), std::move(arrays));
    return arrow::Status::OK();
  }

  auto LeaderOrder() const {
    return [this](uint32_t a, uint32_t b) {
      const int order = Compare(keys_, leader_keys_, a, leader_keys_, b);
      return order != 0 ? order < 0 : leaders_[a].origin() < leaders_[b].origin();
    };
  }

  /// Keeps the first `count_` leaders, with those of a chunk still together and in order.
  arrow::Status Trim() {
    Vector<uint32_t> first = First(count_, std::ssize(leaders_), LeaderOrder());
    if (std::ssize(first) == count_) {
      const auto last = std::make_shared<Cutoff>();
      AppendRows(leader_keys_, {&first.back(), 1}, last->keys);
      last->morsel = leaders_[first.back()].held->morsel;
      ARROW_ASSIGN_OR_RAISE(last->contenders, NoLaterThan(keys_[0], last->keys[0]));
      cutoff_ = last;
    }
    std::ranges::sort(first);
    std::vector<Leader> leaders;
    for (const uint32_t row : first) leaders.push_back(std::move(leaders_[row]));
    leaders_ = std::move(leaders);
    AppendRows(std::exchange(leader_keys_, {}), first, leader_keys_);
    return arrow::Status::OK();
  }

  arrow::Status ReadWinners() {
    ARROW_RETURN_NOT_OK(Trim());
    rows_kept_ = std::ssize(leaders_);
    order_ = Range(0, rows_kept_);
    std::ranges::sort(order_, LeaderOrder());
    std::vector<std::pair<std::shared_ptr<Held>, Vector<uint32_t>>> sources;
    for (const Leader& leader : std::exchange(leaders_, {})) {
      if (sources.empty() || sources.back().first != leader.held)
        sources.push_back({leader.held, {}});
      sources.back().second.push_back(leader.position);
    }
    ARROW_RETURN_NOT_OK(
        format::ParallelFor(std::ssize(sources), input().workers(), [&](int64_t source, int) {
          const Timer timer(*this);
          auto& [held, positions] = sources[source];
          held->chunk->Keep(positions);
          return DecodeNow(*held);
        }));
    for (const auto& [column, type] : needed_) {
      std::vector<ArrayPtr> pieces;
      for (const auto& [held, positions] : sources) {
        ARROW_ASSIGN_OR_RAISE(pieces.emplace_back(), held->chunk->Read(column, Form::kPlain));
      }
      ARROW_ASSIGN_OR_RAISE(winners_[column], Concatenate(pieces, format::Unwrap(type)));
    }
    return arrow::Status::OK();
  }

  arrow::Result<Cursor> DoOpen(int64_t morsel) override {
    const auto gather = [this](int column, Positions rows, Form) {
      return Take(winners_.at(column), rows);
    };
    const int64_t first = morsel * kChunkRows;
    return Once(GatheredChunk(
        gather, Pick(order_, Range(first, std::min(first + kChunkRows, rows_kept_)))));
  }

  void Describe(QueryStep& step) const override {
    step.name = "top";
    step.detail = fmt::format("{} by {}", count_, ListOf(keys_));
  }

  const std::vector<OrderKey> keys_;
  const int64_t count_;
  Budget& budget_;
  ColumnSet needed_;

  std::mutex mutex_;
  std::vector<Leader> leaders_;
  KeyCells leader_keys_;
  std::shared_ptr<const Cutoff> cutoff_;

  int64_t rows_kept_ = 0;
  std::map<int, ArrayPtr> winners_;
  Vector<uint32_t> order_;
};

}  // namespace

NodePtr MakeTop(NodePtr input, std::vector<OrderKey> keys, int64_t count, Budget& budget) {
  return std::make_unique<Top>(std::move(input), std::move(keys), count, budget);
}

}  // namespace quire::query
