#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "reader/expression/function.h"

/// What the functions of strings share with those of lists and of regular expressions.
namespace quire::expr {

/// `[first:last]` of `size` items, counted from 1 or back from -1, as a range from 0.
std::pair<int64_t, int64_t> SliceOf(int64_t size, int64_t first, int64_t last);
std::string_view SliceText(std::string_view text, int64_t first, int64_t last);

/// `||` and `length`, where they are not of lists.
arrow::Result<ExprPtr> BindJoinText(Call& call);
arrow::Result<ExprPtr> BindTextLength(Call& call);

/// A list of strings for each row that `split` has cut into pieces; NULL where `texts` is.
arrow::Result<ArrayPtr> SplitRows(
    int64_t rows, const ArrayPtr& texts,
    const std::function<void(int64_t row, std::vector<std::string_view>& pieces)>& split);

}  // namespace quire::expr
