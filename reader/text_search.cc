#include "reader/text_search.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <roaring/roaring.hh>

#include "format/parallel.h"
#include "reader/expression/match.h"

namespace quire::reader {
namespace {

namespace text = index::text;
using IndexPtr = std::unique_ptr<const text::TextIndex>;

/// Below one possible match in this many rows, listing them at once is cheap and skips blocklets.
constexpr int64_t kSparseRows = 1024;

const std::string& LeafName(const StoredField& field) {
  return field.column->leaves[field.leaf->leaf].name;
}

/// Nothing if the leaf has no index that this reader can use.
arrow::Result<std::optional<text::Matcher>> OpenIndexed(const PartReader& part, int row_group,
                                                        const StoredField& field,
                                                        const text::Query& query, bool scored) {
  if (!field.leaf) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(auto stored,
                        part.segment().FindIndex(row_group, *field.leaf, format::IndexKind::kText));
  if (!stored) return std::nullopt;
  stored->region = stored->region.Counted(part.counters());
  auto matcher = [&]() -> arrow::Result<std::optional<text::Matcher>> {
    ARROW_ASSIGN_OR_RAISE(IndexPtr index, text::OpenIndex(std::move(*stored)));
    if (!index) return std::nullopt;
    return text::Matcher::Open(query, std::move(index), scored);
  }();
  if (matcher.ok()) return matcher;
  return matcher.status().WithMessage(part.segment().path(), ": column '", LeafName(field),
                                      "', row group ", row_group,
                                      ", text index: ", matcher.status().message());
}

arrow::Result<IndexPtr> ScanText(const PartReader& part, int row_group,
                                 const format::FieldPath& path, const text::Query& query) {
  const format::RowGroupInfo& group = part.segment().footer().row_groups[row_group];
  ARROW_ASSIGN_OR_RAISE(const format::FieldPath field, ReadablePart(part.snapshot(), path));
  text::Inverter inverter(group.rows(), &query);
  ARROW_RETURN_NOT_OK(
      format::ParallelFor(group.num_blocklets(), WorkersFor(part.segment()), [&](int64_t i, int) {
        const Selection rows(group.blocklet_starts[i], group.blocklet_starts[i + 1]);
        ARROW_ASSIGN_OR_RAISE(const auto array,
                              part.Read(field, row_group, rows, Layout::kEncoded));
        return inverter.Add(rows.first_row(),
                            text::TextsOf(*array, std::span(path).subspan(field.size())));
      }));
  return text::IndexInMemory(inverter);
}

/// Matches a blocklet at a time, so that frequent words are spread over the scan's threads.
class MatchFilter final : public RowFilter {
 public:
  MatchFilter(text::Matcher matcher, bool negated)
      : matcher_(std::move(matcher)), negated_(negated) {}

  text::CursorPtr Rows() const {
    return negated_ ? text::FailingRows({&matcher_, 1}) : text::MatchingRows({&matcher_, 1});
  }

  double cost() const override { return kIndexCost; }

  arrow::Status Narrow(RowMask& mask) const override {
    std::vector<uint64_t> bits = MakeBits(mask.rows());
    text::SelectMatches(*Rows(), mask.first_row(), mask.rows(), bits.data());
    mask.Keep(mask.first_row(), mask.rows(), bits.data());
    return arrow::Status::OK();
  }

 private:
  text::Matcher matcher_;
  bool negated_;
};

RowFilterPtr FilterOf(text::Matcher matcher, bool negated) {
  const uint32_t group_rows = matcher.rows();
  const auto filter = std::make_shared<MatchFilter>(std::move(matcher), negated);
  const text::CursorPtr cursor = filter->Rows();
  if (cursor->cost() * kSparseRows > group_rows) return filter;
  text::Rows rows;
  cursor->Collect(text::WholeGroup(group_rows), text::kNoFloor, rows);
  return rows.empty() ? NoRow() : OnlyRows(roaring::Roaring(rows.size(), rows.data()));
}

}  // namespace

arrow::Result<format::FieldPath> ReadablePart(const expr::Columns& columns,
                                              const format::FieldPath& path) {
  ARROW_ASSIGN_OR_RAISE(const auto field, columns.field(path[0]));
  const size_t steps = text::StructSteps(field->type(), std::span(path).subspan(1));
  return format::FieldPath(path.data(), path.data() + 1 + steps);
}

arrow::Result<text::Matcher> OpenMatcher(const PartReader& part, int row_group,
                                         const format::FieldPath& path, const text::Query& query,
                                         bool scored) {
  ARROW_ASSIGN_OR_RAISE(const StoredField* field, part.Find(path));
  ARROW_ASSIGN_OR_RAISE(auto indexed, OpenIndexed(part, row_group, *field, query, scored));
  if (indexed) return std::move(*indexed);
  ARROW_ASSIGN_OR_RAISE(IndexPtr scanned, ScanText(part, row_group, path, query));
  return text::Matcher::Open(query, std::move(scanned), scored);
}

arrow::Result<IndexAnswer> AskTextIndex(const Predicate& test, const FilterSite& site) {
  const expr::Expr& call = *test.expression;
  const text::Query* own_query = expr::MatchQuery(call);
  std::optional<expr::ImpliedMatch> match;
  if (own_query == nullptr) {
    if (!test.negated) match = expr::MatchImpliedBy(call);
  } else if (auto path = expr::TextPathOf(*call.args[0])) {
    match = {own_query, std::move(*path)};
  }
  if (!match) return IndexAnswer{};
  ARROW_ASSIGN_OR_RAISE(const StoredField* field, site.part.Find(match->path));
  ARROW_ASSIGN_OR_RAISE(auto matcher, OpenIndexed(site.part, site.row_group, *field, *match->query,
                                                  /*scored=*/false));
  if (!matcher) return IndexAnswer{};
  site.note_index("text index on " + LeafName(*field));
  return IndexAnswer{FilterOf(std::move(*matcher), test.negated), own_query != nullptr};
}

}  // namespace quire::reader
