// DISTINCT aggregates take two groupings. The first adds their arguments to the keys, and the
// second folds those. With several arguments, each row enters the first once for each, with NULL
// for the rest, so that the groups add up and do not multiply.

#include <arrow/scalar.h>

#include "query/group/group.h"
#include "query/steps.h"

namespace quire::query {
namespace {

/// Gives each row once for each argument of a DISTINCT aggregate.
class Variants {
 public:
  Variants(size_t count, int& next_column) : variants_(count), next_column_(next_column) {}

  /// `value` in one variant, and NULL in the others.
  arrow::Result<ExprPtr> OnlyIn(size_t variant, const ExprPtr& value) {
    if (variants_.size() == 1) return value;
    const TypePtr type = expr::SqlType(value->type);
    ARROW_ASSIGN_OR_RAISE(const auto null, expr::MakeLiteral(arrow::MakeNullScalar(type)));
    for (size_t i = 0; i < variants_.size(); ++i) {
      variants_[i][next_column_] = i == variant ? value : null;
    }
    return expr::MakeColumn(next_column_++, type, expr::ToString(*value));
  }

  /// The same aggregate, over the first variant alone.
  arrow::Result<Aggregate> Once(Aggregate aggregate) {
    if (variants_.size() == 1) return aggregate;
    if (!aggregate.argument) {
      aggregate.kind = FoldKind::kCount;
      ARROW_ASSIGN_OR_RAISE(aggregate.argument, expr::MakeLiteral(arrow::MakeScalar(true)));
    }
    ARROW_ASSIGN_OR_RAISE(aggregate.argument, OnlyIn(0, aggregate.argument));
    return aggregate;
  }

  NodePtr Above(NodePtr input) { return MakeProject(std::move(input), std::move(variants_)); }

 private:
  std::vector<Definitions> variants_;
  int& next_column_;
};

}  // namespace

arrow::Result<NodePtr> MakeGroupWithDistinct(NodePtr input, std::vector<GroupKey> keys,
                                             std::vector<Aggregate> aggregates, int& next_column,
                                             Budget& budget) {
  std::vector<ExprPtr> arguments;
  const auto place_of = [&](const ExprPtr& argument) {
    const auto is_it = [&](const ExprPtr& known) { return Equal(*known, *argument); };
    return std::ranges::find_if(arguments, is_it) - arguments.begin();
  };
  for (const Aggregate& aggregate : aggregates) {
    if (aggregate.distinct && place_of(aggregate.argument) == std::ssize(arguments)) {
      arguments.push_back(aggregate.argument);
    }
  }
  if (arguments.empty()) {
    return MakeGroup(std::move(input), std::move(keys), std::move(aggregates), budget);
  }

  const auto like = [&](const ExprPtr& value) {
    return expr::MakeColumn(next_column++, expr::SqlType(value->type), expr::ToString(*value));
  };
  std::vector<GroupKey> first_keys;
  for (GroupKey& key : keys) {
    first_keys.push_back({like(key.column), key.value});
    key.value = first_keys.back().column;
  }
  Variants variants(arguments.size(), next_column);
  for (size_t i = 0; i < arguments.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(auto value, variants.OnlyIn(i, arguments[i]));
    first_keys.push_back({like(arguments[i]), std::move(value)});
  }
  std::vector<Aggregate> partials;
  for (Aggregate& aggregate : aggregates) {
    if (aggregate.distinct) {
      aggregate.argument = first_keys[keys.size() + place_of(aggregate.argument)].column;
      aggregate.distinct = false;
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(Aggregate partial, variants.Once(aggregate));
    partial.column = like(aggregate.column);
    aggregate = aggregate.Merging(partial.column);
    partials.push_back(std::move(partial));
  }
  input = MakeGroup(variants.Above(std::move(input)), std::move(first_keys), std::move(partials),
                    budget);
  return MakeGroup(std::move(input), std::move(keys), std::move(aggregates), budget);
}

}  // namespace quire::query
