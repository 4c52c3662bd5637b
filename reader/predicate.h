#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <arrow/result.h>

#include "reader/expression/column_filter.h"
#include "reader/expression/usage.h"
#include "reader/part_reader.h"
#include "reader/row_filter.h"

namespace quire::reader {

/// A boolean expression as ANDs and ORs of tests, with NOT pushed down into the tests. Every node
/// then needs only the rows where it is true, and NULL needs no set of its own.
struct Predicate {
  enum class Kind { kAnd, kOr, kTest };

  static arrow::Result<Predicate> From(const expr::ExprPtr& expression, bool negated = false);

  Kind kind = Kind::kAnd;
  std::vector<Predicate> terms;

  /// A test passes the rows where `expression` is true or, if `negated`, false.
  expr::ExprPtr expression;
  bool negated = false;
  std::optional<expr::ColumnFilter> filter;
  /// The test as one expression over `inputs`, which are no more of a struct than it uses.
  expr::ExprPtr over_inputs;
  std::vector<format::FieldPath> inputs;
  /// How much it uses of each input, and the fields that this comes to.
  expr::Usages usages;
  std::vector<format::FieldPath> used_fields;
};

/// One row group for which filters are being made.
struct FilterSite {
  const PartReader& part;
  int row_group = 0;
  /// Told of each index that a filter uses, as `value index on trace_id`. Unset to use none.
  std::function<void(std::string)> note_index;
};

/// Whether the manifest's statistics leave it open that a row of `part` passes.
bool MayPass(const Predicate& predicate, const Part& part);
/// The same of the footer's statistics and a row group.
bool MayPass(const Predicate& predicate, const FilterSite& site);

/// Settles what statistics, dictionaries and indexes can, and leaves the rest to pages and to the
/// evaluator. `predicate` and the site's part must outlive the result.
arrow::Result<RowFilterPtr> PlanFilter(const Predicate& predicate, const FilterSite& site);

}  // namespace quire::reader
