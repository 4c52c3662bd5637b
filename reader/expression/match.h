#pragma once

#include <optional>

#include "format/leaf.h"
#include "index/text/query.h"
#include "reader/expression/expression.h"

/// What the scan and ranking need to know of `match(text, 'words')`.
namespace quire::expr {

/// The parsed words if `call` is a `match`, or else null. They live as long as `call`.
const index::text::Query* MatchQuery(const Expr& call);

/// The string leaf that `text` names, if it is only a column and steps into it: the column, and
/// then children through structs and lists.
std::optional<format::FieldPath> TextPathOf(const Expr& text);

/// A `match` that every row passes for which `predicate` is true.
struct ImpliedMatch {
  const index::text::Query* query = nullptr;
  format::FieldPath path;
};

/// That of `any_match(list, e -> match(e.text, 'words') AND ...)`, where the words exclude nothing.
std::optional<ImpliedMatch> MatchImpliedBy(const Expr& predicate);

}  // namespace quire::expr
