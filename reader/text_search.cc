#include "reader/text_search.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <roaring/roaring.hh>

#include "format/parallel.h"
#include "reader/expression/match.h"
#include "reader/leaves.h"

namespace quire::reader {
namespace {

namespace text = index::text;
using IndexPtr = std::unique_ptr<const text::TextIndex>;

/// Below one possible match in this many rows, listing them at once is cheap and skips blocklets.
constexpr int64_t kSparseRows = 1024;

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

arrow::Result<GroupText> GroupText::Open(const PartReader& part, int row_group,
                                         const format::FieldPath& path) {
  GroupText group;
  group.part_ = &part;
  group.row_group_ = row_group;
  group.path_ = &path;
  ARROW_ASSIGN_OR_RAISE(group.field_, part.Find(path));
  const std::optional<format::LeafId> leaf = group.field_->leaf;
  if (!leaf) return group;
  ARROW_ASSIGN_OR_RAISE(auto stored,
                        part.segment().FindIndex(row_group, *leaf, format::IndexKind::kText));
  if (!stored) return group;
  stored->region = stored->region.Counted(part.counters());
  ARROW_RETURN_NOT_OK(group.InIndex(text::OpenIndex(std::move(*stored)).Value(&group.index_)));
  return group;
}

arrow::Status GroupText::InIndex(const arrow::Status& status) const {
  if (status.ok()) return status;
  return status.WithMessage(part_->segment().path(), ": column '", name(), "', row group ",
                            row_group_, ", text index: ", status.message());
}

arrow::Result<uint32_t> GroupText::CountRows(std::string_view token) const {
  auto count = index_->CountRows(token);
  ARROW_RETURN_NOT_OK(InIndex(count.status()));
  return count;
}

arrow::Result<text::Matcher> GroupText::OpenMatcher(const text::Query& query, bool scored) const {
  if (!index_) {
    ARROW_ASSIGN_OR_RAISE(IndexPtr scanned, ScanText(*part_, row_group_, *path_, query));
    return text::Matcher::Open(query, std::move(scanned), scored);
  }
  auto matcher = text::Matcher::Open(query, index_, scored);
  ARROW_RETURN_NOT_OK(InIndex(matcher.status()));
  return matcher;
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
  ARROW_ASSIGN_OR_RAISE(const auto group, GroupText::Open(site.part, site.row_group, match->path));
  if (!group.is_indexed()) return IndexAnswer{};
  ARROW_ASSIGN_OR_RAISE(auto matcher, group.OpenMatcher(*match->query, /*scored=*/false));
  ARROW_ASSIGN_OR_RAISE(const StoredField* field, site.part.Find(match->path));
  site.note_index("text index on " + LeafName(site.part, match->path[0], *field));
  return IndexAnswer{FilterOf(std::move(matcher), test.negated), own_query != nullptr};
}

}  // namespace quire::reader
