#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "query/steps.h"

/// The steps that `MakeOrdered` chooses among. Ties keep the order in which they came.
namespace quire::query {

/// Past this many rows, a sort beats keeping the best.
inline constexpr int64_t kMaxTopRows = kChunkRows;

/// The first `count` rows in the order of `keys`.
NodePtr MakeTop(NodePtr input, std::vector<OrderKey> keys, int64_t count, Budget& budget);
NodePtr MakeSort(NodePtr input, std::vector<OrderKey> keys, Budget& budget);
/// The same for an input each of whose morsels is in that order. It holds only a little of each.
NodePtr MakeMerge(NodePtr input, std::vector<OrderKey> keys, Budget& budget);

/// Prepares a step of which only the rows from `first` up to `end` will be used. Returns how many
/// rows it then leaves out at the start.
arrow::Result<int64_t> PrepareWindow(Node& node, const ColumnSet& needed, int64_t first,
                                     int64_t end);

/// Drops rows that, in an order that starts with `key`, are not among those from `first` up to
/// `end`. Returns how many of them came before.
arrow::Result<int64_t> KeepWindow(std::vector<ChunkPtr>& chunks, const OrderKey& key, int64_t first,
                                  int64_t end, int workers);

/// `columns`, and those that `keys` use.
ColumnSet WithKeys(ColumnSet columns, const std::vector<OrderKey>& keys);

/// `a, b desc`, for `Describe`.
std::string ListOf(const std::vector<OrderKey>& keys);

}  // namespace quire::query
