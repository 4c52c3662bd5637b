#include "reader/predicate.h"

#include <algorithm>
#include <utility>

#include <arrow/scalar.h>

#include "reader/expression/nodes.h"
#include "reader/index_filter.h"
#include "reader/page_filter.h"
#include "reader/used_parts.h"

namespace quire::reader {
namespace {

using expr::ExprPtr;
using format::Coverage;

/// The field that an expression names, if it is only a column and steps into structs.
std::optional<format::FieldPath> PathOf(const expr::Expr& node) {
  if (node.kind == expr::Kind::kColumn) return format::FieldPath{node.index};
  if (node.kind != expr::Kind::kField) return std::nullopt;
  auto path = PathOf(*node.args[0]);
  if (path) path->push_back(node.index);
  return path;
}

arrow::Result<Predicate> MakeTest(const ExprPtr& expression, bool negated) {
  Predicate test{.kind = Predicate::Kind::kTest,
                 .expression = expression,
                 .negated = negated,
                 .filter = expr::AsColumnFilter(*expression, negated)};
  ARROW_ASSIGN_OR_RAISE(
      const ExprPtr rewritten,
      expr::Rewrite(expression, [&](const ExprPtr& node) -> arrow::Result<ExprPtr> {
        const auto path = PathOf(*node);
        if (!path) return nullptr;
        const auto input = std::ranges::find(test.inputs, *path) - test.inputs.begin();
        if (input == std::ssize(test.inputs)) test.inputs.push_back(*path);
        return expr::MakeColumn(static_cast<int>(input), node->type);
      }));
  test.over_inputs = negated ? expr::MakeNot(rewritten) : rewritten;
  expr::AddUsages(*rewritten, rewritten->type, test.usages);
  for (const auto& [input, usage] : test.usages)
    AddUsedPaths(test.inputs[input], usage, test.used_fields);
  return test;
}

/// NOT LIKE holds of the values that lack the longest text of its pattern, which need no decoding.
arrow::Result<Predicate> MakeNegatedTest(const ExprPtr& expression) {
  ARROW_ASSIGN_OR_RAISE(Predicate test, MakeTest(expression, true));
  const auto implied = test.filter ? std::nullopt : expr::AsColumnFilter(*expression, false);
  if (!implied || !implied->substring || !PathOf(*expression->args[0]) || expression->name != "~~")
    return test;
  ARROW_ASSIGN_OR_RAISE(
      const ExprPtr contains,
      expr::MakeCall("contains", {expression->args[0], expr::MakeText(*implied->substring)}));
  ARROW_ASSIGN_OR_RAISE(Predicate lacks, MakeTest(contains, true));
  return Predicate{Predicate::Kind::kOr, {std::move(lacks), std::move(test)}};
}

/// Decodes a test's inputs for the rows that are still wanted, and evaluates it.
class EvaluatedFilter : public RowFilter {
 public:
  EvaluatedFilter(const Predicate& test, const FilterSite& site)
      : test_(test), part_(site.part), row_group_(site.row_group) {}

  double cost() const override { return kExpressionCost; }

  arrow::Status Narrow(RowMask& mask) const override {
    expr::Batch batch{mask.Count()};
    if (batch.rows == 0) return arrow::Status::OK();
    for (const auto& [input, usage] : test_.usages) {
      ARROW_ASSIGN_OR_RAISE(
          batch.columns.emplace_back(),
          ReadUsed(part_, test_.inputs[input], usage, row_group_, Selection(mask)));
    }
    std::vector<uint64_t> passing = MakeBits(batch.rows);
    ARROW_RETURN_NOT_OK(expr::Select(*test_.over_inputs, batch, passing.data()));
    mask.KeepAmongWanted(passing.data());
    return arrow::Status::OK();
  }

 private:
  const Predicate& test_;
  const PartReader& part_;
  int row_group_;
};

/// What the footer alone says of a test in one row group.
arrow::Result<Coverage> CoverRowGroup(const Predicate& test, const FilterSite& site) {
  if (test.expression->kind == expr::Kind::kLiteral) {
    return test.expression->value->Equals(arrow::BooleanScalar(!test.negated)) ? Coverage::kAll
                                                                               : Coverage::kNone;
  }
  if (!test.filter) return Coverage::kSome;
  ARROW_ASSIGN_OR_RAISE(const StoredField* field, site.part.Find(test.filter->path));
  if (field->file_type && !field->leaf) return Coverage::kSome;
  const Coverage coverage =
      Cover(field->leaf ? field->chunk(site.row_group).statistics : format::Statistics{.nulls = 1},
            *test.filter);
  return coverage == Coverage::kAll && !test.filter->exact ? Coverage::kSome : coverage;
}

arrow::Result<RowFilterPtr> PlanTest(const Predicate& test, const FilterSite& site) {
  ARROW_ASSIGN_OR_RAISE(const Coverage coverage, CoverRowGroup(test, site));
  if (coverage != Coverage::kSome) return coverage == Coverage::kAll ? EveryRow() : NoRow();
  IndexAnswer answer;
  if (site.note_index && !site.part.segment().footer().row_groups[site.row_group].indexes.empty()) {
    ARROW_ASSIGN_OR_RAISE(answer, AskIndexes(test, site));
  }
  if (!answer.filter && test.filter) {
    ARROW_ASSIGN_OR_RAISE(const StoredField* field, site.part.Find(test.filter->path));
    if (field->leaf) {
      ARROW_ASSIGN_OR_RAISE(const auto chunk,
                            ChunkReader::Open(site.part.segment(), site.row_group, *field->leaf,
                                              site.part.counters()));
      ARROW_ASSIGN_OR_RAISE(answer.filter, FilterPages(chunk, *test.filter));
      answer.exact = test.filter->exact && chunk.leaf().one_per_row;
    }
  }
  if (answer.exact) return answer.filter;
  return AllOf(
      {answer.filter ? answer.filter : EveryRow(), std::make_shared<EvaluatedFilter>(test, site)});
}

bool MayHold(const Predicate& predicate, const std::function<bool(const Predicate&)>& test) {
  if (predicate.kind == Predicate::Kind::kTest) return test(predicate);
  const auto may_hold = [&](const Predicate& term) { return MayHold(term, test); };
  return predicate.kind == Predicate::Kind::kAnd ? std::ranges::all_of(predicate.terms, may_hold)
                                                 : std::ranges::any_of(predicate.terms, may_hold);
}

}  // namespace

arrow::Result<Predicate> Predicate::From(const ExprPtr& expression, bool negated) {
  if (expression->kind == expr::Kind::kNot) return From(expression->args[0], !negated);
  if (expression->kind != expr::Kind::kAnd && expression->kind != expr::Kind::kOr) {
    return negated ? MakeNegatedTest(expression) : MakeTest(expression, false);
  }
  Predicate junction{(expression->kind == expr::Kind::kAnd) != negated ? Kind::kAnd : Kind::kOr};
  for (const ExprPtr& term : expression->args) {
    ARROW_ASSIGN_OR_RAISE(junction.terms.emplace_back(), From(term, negated));
  }
  return junction;
}

bool MayPass(const Predicate& predicate, const Part& part) {
  return MayHold(predicate, [&](const Predicate& test) {
    if (!test.filter || test.filter->path.size() > 1) return true;
    const format::Statistics* known = part.KnownStatistics(test.filter->path[0]);
    return known == nullptr || Cover(*known, *test.filter) != Coverage::kNone;
  });
}

bool MayPass(const Predicate& predicate, const FilterSite& site) {
  return MayHold(predicate, [&](const Predicate& test) {
    return CoverRowGroup(test, site).ValueOr(Coverage::kSome) != Coverage::kNone;
  });
}

arrow::Result<RowFilterPtr> PlanFilter(const Predicate& predicate, const FilterSite& site) {
  if (predicate.kind == Predicate::Kind::kTest) return PlanTest(predicate, site);
  const bool is_and = predicate.kind == Predicate::Kind::kAnd;
  const RowFilterPtr& decisive = is_and ? NoRow() : EveryRow();
  // The footer may settle the whole, before any directory or index is read for another term.
  for (const Predicate& term : predicate.terms) {
    if (term.kind != Predicate::Kind::kTest) continue;
    ARROW_ASSIGN_OR_RAISE(const Coverage coverage, CoverRowGroup(term, site));
    if (coverage == (is_and ? Coverage::kNone : Coverage::kAll)) return decisive;
  }
  std::vector<RowFilterPtr> terms;
  for (const Predicate& term : predicate.terms) {
    ARROW_ASSIGN_OR_RAISE(terms.emplace_back(), PlanFilter(term, site));
    if (terms.back() == decisive) return decisive;
  }
  if (!is_and) return AnyOf(std::move(terms));
  JoinPageFilters(terms);
  return AllOf(std::move(terms));
}

}  // namespace quire::reader
