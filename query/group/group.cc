#include "query/group/group.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "format/parallel.h"
#include "query/bounds.h"
#include "query/group/grouper.h"
#include "query/role.h"
#include "query/scan_node.h"
#include "query/steps.h"
#include "quire/query.h"

namespace quire::query {
namespace {

template <typename T>
arrow::Result<ArrayPtr> OneValue(const TypePtr& type, T value, bool is_null = false) {
  return MakeFlat(type, 1, {arrow::Buffer::FromVector(std::vector{value})},
                  Vector<uint8_t>(1, is_null ? 1 : 0));
}

/// The aggregate of a whole scan; null if its statistics do not hold the answer.
arrow::Result<ArrayPtr> FromStatistics(const ScanNode& scan, const Aggregate& aggregate) {
  const TypePtr type = expr::SqlType(aggregate.column->type);
  if (!aggregate.argument) return OneValue(type, scan.snapshot().live_rows());
  const expr::Expr& argument = *aggregate.argument;
  if (argument.kind != expr::Kind::kColumn || !Cells::Supports(argument.type)) return nullptr;
  ARROW_ASSIGN_OR_RAISE(const auto statistics, scan.ExactStatistics(argument.index));
  if (!statistics) return nullptr;
  switch (aggregate.kind) {
    case FoldKind::kCount:
      return OneValue(type, statistics->values);
    case FoldKind::kMin:
    case FoldKind::kMax:
      return BoundValues(argument.type, {&*statistics, 1}, aggregate.kind == FoldKind::kMax, true);
    default:
      if (!StoredAsInSql(argument.type) || type->id() != arrow::Type::DECIMAL128) return nullptr;
      return OneValue(type, statistics->sum, statistics->values == 0);
  }
}

class Group final : public Node {
 public:
  Group(NodePtr input, std::vector<GroupKey> keys, std::vector<Aggregate> aggregates,
        Budget& budget, PacketAt packet_at)
      : Node(std::move(input)),
        keys_(std::move(keys)),
        aggregates_(std::move(aggregates)),
        budget_(budget),
        packet_at_(std::move(packet_at)) {}

  void SendTo(GroupShuffle shuffle) { shuffle_ = std::move(shuffle); }

  bool Provides(int column) const override {
    return IndexOf(keys_, column) >= 0 || IndexOf(aggregates_, column) >= 0;
  }

  arrow::Result<bool> Absorb(const ExprPtr& predicate) override {
    if (packet_at_) return false;
    Definitions keys;
    for (const GroupKey& key : keys_) {
      // A predicate could tell apart values that share a group: -0.0 and 0.0, or a day and 24
      // hours.
      const arrow::Type::type id = expr::SqlType(key.value->type)->id();
      if (!arrow::is_floating(id) && !arrow::is_interval(id))
        keys.emplace(key.column->index, key.value);
    }
    const auto is_key = [&](int column) { return keys.contains(column); };
    if (keys.empty() || !std::ranges::all_of(expr::ColumnsOf(*predicate), is_key)) return false;
    ARROW_ASSIGN_OR_RAISE(const auto below, Substitute(predicate, keys));
    ARROW_ASSIGN_OR_RAISE(inputs_[0], MakeFilter(std::move(inputs_[0]), below));
    return true;
  }

  /// A guess that only has to put a grouping below the rows that it came from.
  int64_t EstimateRows() const override { return keys_.empty() ? 1 : input().EstimateRows() / 4; }

  std::vector<ExprPtr> TieBreakers() const override {
    std::vector<ExprPtr> columns;
    columns.reserve(keys_.size());
    for (const GroupKey& key : keys_) columns.push_back(key.column);
    return columns;
  }

  ColumnSet Uses(const ColumnSet& needed) const override {
    ColumnSet columns;
    for (const GroupKey& key : keys_) AddColumns(*key.value, columns);
    for (const Aggregate& aggregate : aggregates_) {
      if (aggregate.argument && needed.contains(aggregate.column->index))
        AddColumns(*aggregate.argument, columns);
    }
    return columns;
  }

  Role role() const override {
    const ScanNode* scan = WholeScan();
    const auto is_known = [&](const Aggregate& aggregate) {
      return FromStatistics(*scan, aggregate).ValueOr(nullptr) != nullptr;
    };
    if (scan != nullptr && std::ranges::all_of(aggregates_, is_known)) return {};
    return {Role::Kind::kGroups, keys_, aggregates_};
  }

  int64_t num_morsels() const override { return answered() ? 1 : std::ssize(pieces_); }
  int workers() const override { return format::ThreadCount(); }

 private:
  /// A morsel: some groups of one table.
  struct Piece {
    const GroupTable* table = nullptr;
    int64_t first = 0;
  };

  template <typename Output>
  static int IndexOf(const std::vector<Output>& outputs, int column) {
    const auto found = std::ranges::find(outputs, column,
                                         [](const Output& output) { return output.column->index; });
    return found == outputs.end() ? -1 : found - outputs.begin();
  }

  bool answered() const { return keys_.empty() && aggregates_.empty(); }

  arrow::Status DoPrepare(const ColumnSet& needed) override {
    std::erase_if(aggregates_, [&](const Aggregate& aggregate) {
      return !packet_at_ && !needed.contains(aggregate.column->index);
    });
    ARROW_RETURN_NOT_OK(UseStatistics());
    if (answered()) return arrow::Status::OK();

    std::vector<ExprPtr> values;
    std::vector<TypePtr> key_types;
    std::vector<States::Spec> specs;
    specs.reserve(aggregates_.size());
    for (const GroupKey& key : keys_) {
      values.push_back(key.value);
      key_types.push_back(key.value->type);
    }
    for (const Aggregate& aggregate : aggregates_) {
      specs.push_back({aggregate.kind, aggregate.argument ? aggregate.argument->type : nullptr});
    }
    ARROW_RETURN_NOT_OK(input().Prepare(Uses(needed)));
    const int64_t morsels = input().num_morsels();
    const int workers = std::clamp<int64_t>(morsels, 1, input().workers());
    grouper_.emplace(std::move(key_types), std::move(specs), workers, morsels, budget_);
    if (shuffle_) grouper_->SendTo(*shuffle_);
    ARROW_RETURN_NOT_OK(
        format::ParallelFor(morsels, workers, [&](int64_t morsel, int worker) -> arrow::Status {
          if (packet_at_) {
            ARROW_ASSIGN_OR_RAISE(auto packet, packet_at_(morsel));
            return grouper_->AddPacket(std::move(packet));
          }
          return Drain(input(), morsel,
                       [&](ChunkPtr chunk) { return Add(worker, values, *chunk); });
        }));
    ARROW_ASSIGN_OR_RAISE(tables_, grouper_->Finish());
    for (const auto& table : tables_) {
      for (int64_t first = 0; first < table->keys.size(); first += kChunkRows) {
        pieces_.push_back({table.get(), first});
      }
    }
    return arrow::Status::OK();
  }

  /// The input, if it is an unfiltered scan that makes one group.
  const ScanNode* WholeScan() const {
    const auto* scan = dynamic_cast<const ScanNode*>(&input());
    return keys_.empty() && scan != nullptr && !scan->filtered() ? scan : nullptr;
  }

  /// Moves the aggregates that need no scan to `known_`.
  arrow::Status UseStatistics() {
    const ScanNode* scan = WholeScan();
    if (scan == nullptr) return arrow::Status::OK();
    for (const Aggregate& aggregate : std::exchange(aggregates_, {})) {
      ARROW_ASSIGN_OR_RAISE(auto value, FromStatistics(*scan, aggregate));
      if (value) {
        known_.emplace(aggregate.column->index, std::move(value));
        known_columns_.push_back(aggregate.column);
      } else {
        aggregates_.push_back(aggregate);
      }
    }
    return arrow::Status::OK();
  }

  arrow::Status Add(int worker, const std::vector<ExprPtr>& key_values, Chunk& chunk) {
    ARROW_ASSIGN_OR_RAISE(auto keys, chunk.EvaluateKeys(key_values));
    std::vector<ArrayPtr> arguments(aggregates_.size());
    for (size_t i = 0; i < arguments.size(); ++i) {
      const ExprPtr& argument = aggregates_[i].argument;
      if (!argument) continue;
      // An average is a sum and a count of one argument.
      if (i > 0 && argument == aggregates_[i - 1].argument) {
        arguments[i] = arguments[i - 1];
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(arguments[i], chunk.EvaluateOperand(*argument));
    }
    return grouper_->Add(worker, chunk.rows(), std::move(keys), arguments);
  }

  arrow::Result<Cursor> DoOpen(int64_t morsel) override {
    if (answered()) return Once(ArrayChunk(1, known_));
    const auto [table, first] = pieces_[morsel];
    const auto gather = [this, table](int column, Positions ids, Form) -> arrow::Result<ArrayPtr> {
      const Timer timer(*this);
      if (known_.contains(column)) return known_.at(column);
      const int key = IndexOf(keys_, column);
      if (key >= 0) return table->keys.columns()[key].ToArray(ids);
      return table->states.Finish(IndexOf(aggregates_, column), ids);
    };
    return Once(
        GatheredChunk(gather, Range(first, std::min(first + kChunkRows, table->keys.size()))));
  }

  void Describe(QueryStep& step) const override {
    std::vector<ExprPtr> computed;
    computed.reserve(aggregates_.size());
    for (const Aggregate& aggregate : aggregates_) computed.push_back(aggregate.column);
    step.name = keys_.empty() ? "aggregate" : "group";
    step.detail = ListOf(computed);
    const auto append = [&](const std::string& part) {
      step.detail += (step.detail.empty() ? "" : "; ") + part;
    };
    if (!keys_.empty()) append("by " + ListOf(TieBreakers()));
    if (!known_.empty()) append(ListOf(known_columns_) + " from statistics");
  }

  const std::vector<GroupKey> keys_;
  std::vector<Aggregate> aggregates_;
  Budget& budget_;
  const PacketAt packet_at_;
  std::optional<GroupShuffle> shuffle_;

  std::map<int, ArrayPtr> known_;
  std::vector<ExprPtr> known_columns_;
  std::optional<Grouper> grouper_;
  std::vector<std::unique_ptr<GroupTable>> tables_;
  std::vector<Piece> pieces_;
};

}  // namespace

Aggregate Aggregate::Merging(ExprPtr partial) const {
  const bool counts = kind == FoldKind::kCountRows || kind == FoldKind::kCount;
  return {column, counts ? FoldKind::kTotal : kind, std::move(partial)};
}

NodePtr MakeGroup(NodePtr input, std::vector<GroupKey> keys, std::vector<Aggregate> aggregates,
                  Budget& budget, PacketAt packet_at) {
  return std::make_unique<Group>(std::move(input), std::move(keys), std::move(aggregates), budget,
                                 std::move(packet_at));
}

arrow::Status SendGroups(Node& group, const ColumnSet& needed, GroupShuffle shuffle) {
  dynamic_cast<Group&>(group).SendTo(std::move(shuffle));
  return group.Prepare(needed);
}

}  // namespace quire::query
