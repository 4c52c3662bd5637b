// Works up from the scans. The order of rows is that of a step's tie-breakers, and then that in
// which they come. Where it matters, rows that leave a stage take their position along as one more
// tie-breaker.

#include "cluster/fragments.h"

#include <algorithm>

#include <arrow/type.h>

#include "cluster/estimate.h"
#include "query/order/order.h"
#include "query/role.h"
#include "query/scan_node.h"

namespace quire::cluster {
namespace {

using query::Role;
using Exprs = std::vector<ExprPtr>;

/// The most rows of a join's side that every rank holds in order to spare the other a shuffle.
constexpr int64_t kMaxReplicatedRows = int64_t{1} << 22;

enum class Spread {
  /// Any rank can compute any of its morsels.
  kEverywhere,
  /// Each partition has rows of its own.
  kPartitioned,
  /// The leader has all rows.
  kSingle,
};

/// A stage that is still growing.
struct Growing {
  Fragment steps;
  Spread spread = Spread::kEverywhere;
  /// Rows that agree in these values are in one partition; nothing is known if it is empty.
  Exprs hashed_by;
  /// Whether it does more than read rows.
  bool works = false;
};

/// What the step above wants of a step.
struct Demand {
  ColumnSet columns;
  bool ordered = false;
  /// What it would shuffle by. A shuffle below, by these or some of them, may spare it that.
  Exprs hashed_by;
  /// Whether several partitions may read its rows. One that is computed again must then give the
  /// very same, since some readers have used those of its first run.
  bool steady = false;
};

bool SameExprs(const Exprs& a, const Exprs& b) {
  return std::ranges::equal(a, b, [](const ExprPtr& x, const ExprPtr& y) { return Equal(*x, *y); });
}

/// Returns whether it has any.
bool SteadyFloatSums(std::vector<query::Aggregate>& aggregates) {
  bool any = false;
  for (query::Aggregate& aggregate : aggregates) {
    if (aggregate.kind != query::FoldKind::kSum ||
        !arrow::is_floating(aggregate.column->type->id()))
      continue;
    aggregate.kind = query::FoldKind::kSteadySum;
    any = true;
  }
  return any;
}

ColumnSet With(ColumnSet columns, const Exprs& exprs) {
  for (const ExprPtr& each : exprs) query::AddColumns(*each, columns);
  return columns;
}

/// For each of `exprs`, the side `to` of the key that has it as its side `from`. Empty if one has
/// none.
Exprs Translate(const Exprs& exprs, const std::vector<query::GroupKey>& keys,
                ExprPtr query::GroupKey::* from, ExprPtr query::GroupKey::* to) {
  Exprs translated;
  for (const ExprPtr& each : exprs) {
    const auto key =
        std::ranges::find_if(keys, [&](const auto& k) { return Equal(*(k.*from), *each); });
    if (key == keys.end()) return {};
    translated.push_back((*key).*to);
  }
  return translated;
}

void ListSteps(const query::Node& node, std::vector<const query::Node*>& steps) {
  steps.push_back(&node);
  for (const NodePtr& input : node.inputs()) ListSteps(*input, steps);
}

/// A number that no column has, for the position of each step's rows. They are low ones, since
/// expressions find their inputs in an array.
std::vector<int> SpareColumns(const query::Node& root) {
  std::vector<const query::Node*> steps;
  ListSteps(root, steps);
  std::vector<int> spare;
  for (int column = 0; spare.size() < steps.size(); ++column) {
    const auto has_it = [&](const query::Node* step) { return step->Provides(column); };
    if (std::ranges::none_of(steps, has_it)) spare.push_back(column);
  }
  return spare;
}

class Cutter {
 public:
  Cutter(query::Budget& budget, int slots, const ClusterOptions& options, const Running& running,
         std::vector<int> spare_columns)
      : budget_(budget),
        slots_(slots),
        options_(options),
        running_(running),
        spare_columns_(std::move(spare_columns)) {}

  arrow::Result<std::vector<Fragment>> Run(NodePtr root, const ColumnSet& columns) {
    Growing last{{.root = std::move(root)}};
    if (slots_ > 1) {
      const Demand demand{columns, true};
      ARROW_ASSIGN_OR_RAISE(last, Place(std::move(last.steps.root), demand));
      ARROW_ASSIGN_OR_RAISE(last, InOrder(std::move(last), demand, {}));
    }
    last.steps.name = "result";
    last.steps.stride = slots_;
    done_.push_back(std::move(last.steps));
    return std::move(done_);
  }

 private:
  arrow::Result<Growing> Place(NodePtr node, Demand demand) {
    if (const auto* scan = dynamic_cast<const query::ScanNode*>(node.get())) {
      const bool filtered = scan->filtered();
      return Growing{.steps = {"scan", 1, std::move(node)}, .works = filtered};
    }
    Role role = node->role();
    switch (role.kind) {
      case Role::Kind::kStreams: {
        demand.columns = node->Uses(demand.columns);
        ARROW_ASSIGN_OR_RAISE(Growing below, PlaceInput(*node, 0, demand));
        return Above(std::move(below), std::move(node));
      }
      case Role::Kind::kGroups:
        if (demand.steady && SteadyFloatSums(role.aggregates)) {
          node =
              query::MakeGroup(std::move(node->inputs()[0]), role.keys, role.aggregates, budget_);
        }
        return PlaceGroup(std::move(node), role, demand);
      case Role::Kind::kJoins:
        return PlaceJoin(std::move(node), role, demand);
      case Role::Kind::kKeepsFirst:
        return PlaceFirst(std::move(node), role, demand);
      default:
        return PlaceWhole(std::move(node), demand);
    }
  }

  /// Takes an input from `node`, and leaves in `demand` the columns that come from it.
  arrow::Result<Growing> PlaceInput(query::Node& node, size_t number, Demand& demand) {
    NodePtr input = std::move(node.inputs()[number]);
    std::erase_if(demand.columns,
                  [&](const auto& column) { return !input->Provides(column.first); });
    if (demand.ordered) demand.columns = With(std::move(demand.columns), input->TieBreakers());
    return Place(std::move(input), demand);
  }

  static Growing Above(Growing below, NodePtr node) {
    node->inputs()[0] = std::exchange(below.steps.root, nullptr);
    below.steps.root = std::move(node);
    return below;
  }

  /// Makes `side` a further input of the root of `main`.
  static void Attach(Growing& main, size_t number, Growing side) {
    main.steps.root->inputs()[number] = std::move(side.steps.root);
    std::ranges::copy(side.steps.inputs, std::back_inserter(main.steps.inputs));
    std::ranges::copy(side.steps.receivers, std::back_inserter(main.steps.receivers));
  }

  /// Leaves each partition its own rows. Returns their position if `numbered`, or else null.
  ExprPtr Divide(Growing& stage, Sharing sharing, bool numbered) {
    if (stage.spread != Spread::kEverywhere) sharing.kind = Sharing::Kind::kAll;
    if (stage.spread == Spread::kEverywhere) stage.spread = Spread::kPartitioned;
    if (sharing.kind == Sharing::Kind::kAll && !numbered) return nullptr;
    ExprPtr position =
        numbered ? expr::MakeColumn(spare_columns_.at(positions_++), arrow::int64(), "position")
                 : nullptr;
    stage.steps.root = MakeShare(std::move(stage.steps.root), sharing, position, running_);
    return position;
  }

  /// Ends a stage, and starts one that receives its rows, whose order is that of `tie_breakers`.
  Growing Exchange(Growing from, Shipment shipment, Exprs tie_breakers, Dependency dependency,
                   int stride) {
    shipment.columns = With(std::move(shipment.columns), tie_breakers);
    auto received = std::make_unique<Received>(shipment.columns, std::move(tie_breakers),
                                               from.steps.root->EstimateRows());
    Growing next{.spread = stride >= slots_ ? Spread::kSingle : Spread::kPartitioned,
                 .hashed_by = shipment.hashed_by};
    next.steps = {"receive",
                  stride,
                  nullptr,
                  {{static_cast<int>(done_.size()), dependency}},
                  {received.get()}};
    next.steps.root = std::move(received);
    from.steps.shipment = std::move(shipment);
    if (from.spread == Spread::kSingle) from.steps.stride = slots_;
    done_.push_back(std::move(from.steps));
    return next;
  }

  /// Sends all rows in one parcel: to the leader, or to every partition of a stage that it joins.
  Growing Collect(Growing from, const Demand& demand) {
    Exprs order = demand.ordered ? from.steps.root->TieBreakers() : Exprs();
    const bool by_chunk = from.spread != Spread::kPartitioned;
    const ExprPtr position = Divide(from, {}, demand.ordered);
    if (position && !by_chunk) order.push_back(position);
    return Exchange(std::move(from), {demand.columns, {}, by_chunk ? position : nullptr},
                    std::move(order), Dependency::kAllGather, slots_);
  }

  arrow::Result<Growing> Shuffle(Growing from, const Demand& demand, const Exprs& keys) {
    if (from.spread == Spread::kPartitioned && SameExprs(from.hashed_by, keys)) return from;
    Exprs order = demand.ordered ? from.steps.root->TieBreakers() : Exprs();
    // A partition that is computed again must give its rows the same positions.
    if (!order.empty()) ARROW_RETURN_NOT_OK(Order(from, {}));
    if (ExprPtr position = Divide(from, {}, demand.ordered)) order.push_back(std::move(position));
    return Exchange(std::move(from), {demand.columns, keys}, std::move(order), Dependency::kShuffle,
                    1);
  }

  /// The next level of a tree.
  Growing Climb(Growing from, const ColumnSet& columns, const Exprs& tie_breakers) {
    const int stride = std::min<int64_t>(int64_t{from.steps.stride} * options_.group_size, slots_);
    return Exchange(std::move(from), {columns}, tie_breakers, Dependency::kNearby, stride);
  }

  arrow::Status Order(Growing& stage, std::vector<query::OrderKey> keys,
                      std::optional<int64_t> count = {}) {
    return query::MakeOrdered(std::move(stage.steps.root), std::move(keys), 0, count, budget_)
        .Value(&stage.steps.root);
  }

  /// Brings the rows to the leader, who reads them itself if that is all the work there is.
  Growing ToLeader(Growing from, const Demand& demand) {
    if (from.spread == Spread::kPartitioned || (from.spread == Spread::kEverywhere && from.works)) {
      return Collect(std::move(from), demand);
    }
    from.spread = Spread::kSingle;
    return from;
  }

  /// The same, by `keys` and then in their own order. Each partition sorts, and the leader merges.
  arrow::Result<Growing> InOrder(Growing from, const Demand& demand,
                                 std::vector<query::OrderKey> keys) {
    if (from.spread == Spread::kSingle || (from.spread == Spread::kEverywhere && keys.empty())) {
      from = ToLeader(std::move(from), demand);
      ARROW_RETURN_NOT_OK(Order(from, std::move(keys)));
      return from;
    }
    for (ExprPtr& tie_breaker : from.steps.root->TieBreakers())
      keys.push_back({std::move(tie_breaker)});
    keys.push_back({Divide(from, {}, true)});
    from.steps.root = query::MakeSort(std::move(from.steps.root), keys, budget_);
    if (from.steps.name == "scan") from.steps.name = "sort";
    Growing merged = Exchange(std::move(from), {query::WithKeys(demand.columns, keys)}, {},
                              Dependency::kAllGather, slots_);
    merged.steps.receivers[0]->KeepRuns();
    merged.steps.root = query::MakeMerge(std::move(merged.steps.root), std::move(keys), budget_);
    return merged;
  }

  arrow::Result<Growing> PlaceWhole(NodePtr node, const Demand& demand) {
    const ColumnSet used = node->Uses(demand.columns);
    Growing whole{{"compute", slots_, std::move(node)}, Spread::kSingle};
    for (size_t number = 0; number < whole.steps.root->inputs().size(); ++number) {
      Demand wanted{used, true, {}, demand.steady};
      ARROW_ASSIGN_OR_RAISE(Growing input, PlaceInput(*whole.steps.root, number, wanted));
      ARROW_ASSIGN_OR_RAISE(input, InOrder(std::move(input), wanted, {}));
      Attach(whole, number, std::move(input));
    }
    return whole;
  }

  /// Whether some key columns of a grouping have enough values to shuffle by.
  arrow::Result<bool> IsMany(const query::Node& group, const Role& role,
                             const Exprs& columns) const {
    if (columns.empty()) return false;
    const Exprs values =
        Translate(columns, role.keys, &query::GroupKey::column, &query::GroupKey::value);
    ARROW_ASSIGN_OR_RAISE(const double distinct, EstimateDistinct(*group.inputs()[0], values));
    return distinct > options_.shuffle_rows;
  }

  /// Each partition groups its rows, and the groups merge up a tree or after a shuffle.
  arrow::Result<Growing> PlaceGroup(NodePtr node, const Role& role, const Demand& demand) {
    using query::GroupKey;
    const Exprs key_columns = node->TieBreakers();
    ARROW_ASSIGN_OR_RAISE(const bool large, IsMany(*node, role, key_columns));
    Exprs hashed_by = demand.hashed_by;
    std::erase_if(hashed_by, [&](const ExprPtr& wish) {
      return Translate({wish}, role.keys, &GroupKey::column, &GroupKey::value).empty();
    });
    ARROW_ASSIGN_OR_RAISE(const bool obliges, IsMany(*node, role, hashed_by));
    if (!obliges) hashed_by = key_columns;

    Demand wanted{.columns = node->Uses(demand.columns), .steady = true};
    if (large)
      wanted.hashed_by = Translate(hashed_by, role.keys, &GroupKey::column, &GroupKey::value);
    ARROW_ASSIGN_OR_RAISE(Growing stage, PlaceInput(*node, 0, wanted));
    Divide(stage, {}, false);
    stage = Above(std::move(stage), std::move(node));
    if (stage.steps.name != "join") stage.steps.name = "group";
    stage.hashed_by = Translate(stage.hashed_by, role.keys, &GroupKey::value, &GroupKey::column);
    if (!stage.hashed_by.empty()) return stage;

    const ColumnSet columns = With(demand.columns, key_columns);
    if (large && stage.spread != Spread::kSingle) {
      return MergeGroups(Exchange(std::move(stage), {columns, hashed_by, nullptr, true}, {},
                                  Dependency::kShuffle, 1),
                         role);
    }
    while (stage.spread != Spread::kSingle)
      stage = MergeGroups(Climb(std::move(stage), columns, {}), role);
    return stage;
  }

  /// For the stage that the last exchange has started.
  Growing MergeGroups(Growing stage, const Role& role) {
    std::vector<query::GroupKey> keys = role.keys;
    for (query::GroupKey& key : keys) key.value = key.column;
    const Shipment& shipment = done_.back().shipment;
    std::vector<query::Aggregate> aggregates;
    for (const query::Aggregate& aggregate : role.aggregates) {
      if (shipment.columns.contains(aggregate.column->index))
        aggregates.push_back(aggregate.Merging(aggregate.column));
    }
    query::PacketAt packet_at;
    if (shipment.packets) packet_at = std::bind_front(&Received::Packet, stage.steps.receivers[0]);
    stage.steps.root = query::MakeGroup(std::move(stage.steps.root), std::move(keys),
                                        std::move(aggregates), budget_, std::move(packet_at));
    stage.steps.name = "merge";
    return stage;
  }

  /// Whether copies of the right side are fewer rows than a shuffle of both would move.
  bool IsSmall(const query::Node& right, const query::Node& left) const {
    const int64_t rows = right.EstimateRows();
    if (rows <= options_.shuffle_rows) return true;
    return options_.shuffle_rows > 0 && rows <= kMaxReplicatedRows &&
           rows * (slots_ - 1) <= left.EstimateRows();
  }

  /// Every partition gets a small right side whole. Otherwise both sides are shuffled by the keys.
  arrow::Result<Growing> PlaceJoin(NodePtr node, const Role& role, const Demand& demand) {
    const bool shuffles =
        !role.join_keys[0].empty() && !IsSmall(*node->inputs()[1], *node->inputs()[0]);
    const ColumnSet used = node->Uses(demand.columns);
    std::vector<Growing> sides(2);
    for (const size_t side : {0, 1}) {
      Demand wanted{used, demand.ordered, shuffles ? role.join_keys[side] : demand.hashed_by, true};
      ARROW_ASSIGN_OR_RAISE(sides[side], PlaceInput(*node, side, wanted));
      if (shuffles) {
        ARROW_ASSIGN_OR_RAISE(sides[side],
                              Shuffle(std::move(sides[side]), wanted, role.join_keys[side]));
      } else if (side == 1 && sides[1].spread != Spread::kEverywhere &&
                 (sides[0].spread != Spread::kSingle || sides[1].spread != Spread::kSingle)) {
        sides[1] = Collect(std::move(sides[1]), wanted);
      }
    }
    Growing joined = Above(std::move(sides[0]), std::move(node));
    Attach(joined, 1, std::move(sides[1]));
    joined.steps.name = "join";
    joined.works = true;
    return joined;
  }

  /// Leaves each partition its first rows. Returns what orders them after the keys of `role`.
  arrow::Result<Exprs> KeepFirst(Growing& stage, const Role& role) {
    Exprs order = stage.steps.root->TieBreakers();
    std::vector<query::OrderKey> keys = role.order;
    if (stage.spread == Spread::kEverywhere && !keys.empty() && role.count <= query::kMaxTopRows) {
      // It visits the most promising morsels first, and breaks ties by their numbers.
      order.push_back(Divide(stage, {Sharing::Kind::kClaimed}, true));
      stage.steps.root =
          query::MakeTop(std::move(stage.steps.root), std::move(keys), role.count, budget_);
      return order;
    }
    const bool as_they_come = keys.empty() && order.empty();
    order.push_back(Divide(stage, {.first_rows = as_they_come ? role.count : INT64_MAX}, true));
    for (const ExprPtr& tie_breaker : order) keys.push_back({tie_breaker});
    ARROW_RETURN_NOT_OK(Order(stage, std::move(keys), role.count));
    return order;
  }

  /// Each partition keeps its first rows, and so does each level of a tree.
  arrow::Result<Growing> PlaceFirst(NodePtr node, const Role& role, const Demand& demand) {
    // It never runs its input.
    if (role.count == 0) return Growing{{"compute", slots_, std::move(node)}, Spread::kSingle};
    Demand wanted{node->Uses(demand.columns), true, {}, demand.steady};
    ARROW_ASSIGN_OR_RAISE(Growing stage, PlaceInput(*node, 0, wanted));
    const bool only_reads =
        stage.spread == Spread::kEverywhere && !stage.works && role.order.empty();
    if (role.count == INT64_MAX) {
      ARROW_ASSIGN_OR_RAISE(stage, InOrder(std::move(stage), wanted, role.order));
    } else if (stage.spread == Spread::kSingle || only_reads) {
      stage = ToLeader(std::move(stage), wanted);
      ARROW_RETURN_NOT_OK(
          Order(stage, role.order, role.order.empty() ? std::nullopt : std::optional(role.count)));
    } else {
      ARROW_ASSIGN_OR_RAISE(const Exprs order, KeepFirst(stage, role));
      if (stage.steps.name == "scan") stage.steps.name = "top";
      while (stage.spread != Spread::kSingle) {
        stage = Climb(std::move(stage), wanted.columns, order);
        stage.steps.name = "top";
        ARROW_RETURN_NOT_OK(Order(stage, role.order, role.count));
      }
    }
    // A limit may also drop rows at the start.
    if (role.order.empty()) return Above(std::move(stage), std::move(node));
    return stage;
  }

  query::Budget& budget_;
  const int slots_;
  const ClusterOptions& options_;
  const Running& running_;
  std::vector<int> spare_columns_;
  size_t positions_ = 0;
  std::vector<Fragment> done_;
};

}  // namespace

arrow::Result<std::vector<Fragment>> CutPlan(query::PlannedQuery& query, int slots,
                                             const ClusterOptions& options,
                                             const Running& running) {
  Cutter cutter(*query.budget, slots, options, running, SpareColumns(*query.plan.root));
  return cutter.Run(std::move(query.plan.root), query.ResultColumns());
}

}  // namespace quire::cluster
