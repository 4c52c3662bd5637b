#pragma once

#include <cstdint>
#include <vector>

#include "query/group/group.h"
#include "query/steps.h"

namespace quire::query {

/// What a step does with the rows of its inputs, for a plan that is run in parts.
struct Role {
  enum class Kind {
    /// Nothing is known: it must see all rows, in order.
    kWhole,
    /// Treats each row by itself.
    kStreams,
    kGroups,
    /// Streams its first input past the second.
    kJoins,
    /// Keeps the first `count` rows by `order`, or as they came if that is empty.
    kKeepsFirst,
  };

  Kind kind = Kind::kWhole;
  std::vector<GroupKey> keys;
  std::vector<Aggregate> aggregates;
  /// For each input of a join, the values that must be equal.
  std::vector<std::vector<ExprPtr>> join_keys;
  std::vector<OrderKey> order;
  int64_t count = INT64_MAX;
};

}  // namespace quire::query
