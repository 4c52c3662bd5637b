#pragma once

#include <optional>
#include <string>

#include "format/leaf.h"
#include "format/value_set.h"
#include "reader/expression/expression.h"

namespace quire::expr {

/// A predicate on one leaf column, in terms of its stored values (`format::StoredType`).
struct ColumnFilter {
  /// The input column, then the children that lead to the leaf. Through a list (`any_match`), a
  /// row passes if any of its values does.
  format::FieldPath path;
  /// The values that pass, unless `substring` is set.
  format::ValueSet set;
  /// If set, the values that contain it pass.
  std::optional<std::string> substring;
  /// If false, the filter only rules rows out, and the predicate must be run on the others.
  bool exact = true;
  /// If set, it is the values without `substring` that pass.
  bool lacks = false;
};

/// The filter for the rows where `predicate` is true or, if `negated`, false. Nothing if it has no
/// such form. AND, OR and NOT at the top are the caller's to take apart.
std::optional<ColumnFilter> AsColumnFilter(const Expr& predicate, bool negated);

}  // namespace quire::expr
