#include "quire/search.h"

#include <arrow/array/array_primitive.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include "query/search/ranking.h"
#include "query/search/text_columns.h"

namespace quire {

arrow::Result<Hits> FindHits(const Source& source, std::string_view words,
                             const SearchOptions& options) {
  if (options.limit < 0) return arrow::Status::Invalid("the limit is negative");
  const auto& snapshot = source.snapshot();
  ARROW_ASSIGN_OR_RAISE(const auto parsed, index::text::ParseQuery(words));
  ARROW_ASSIGN_OR_RAISE(auto columns, query::FindTextColumns(*snapshot, options.in));
  expr::ExprPtr filter;
  if (!options.where.empty()) {
    ARROW_ASSIGN_OR_RAISE(filter,
                          expr::BindPredicate(options.where, *snapshot, options.parameters));
  }
  std::vector<format::FieldPath> paths;
  paths.reserve(columns.size());
  for (query::TextColumn& column : columns) paths.push_back(std::move(column.path));
  ARROW_ASSIGN_OR_RAISE(const auto ranking,
                        query::Ranking::Open(snapshot, parsed, paths, options.limit > 0));
  if (filter) ARROW_RETURN_NOT_OK(ranking->Restrict(filter));

  Hits hits;
  if (options.count) {
    ARROW_ASSIGN_OR_RAISE(hits.total, ranking->Count());
  }
  if (options.limit == 0) return hits;
  ARROW_ASSIGN_OR_RAISE(const auto best, ranking->Best(options.limit));
  hits.rows.reserve(best.size());
  hits.scores.reserve(best.size());
  for (const auto& [place, score] : best) {
    hits.rows.push_back(ranking->RowNumber(place));
    hits.scores.push_back(score);
  }
  return hits;
}

arrow::Result<std::shared_ptr<arrow::Table>> ReadHits(const Source& source, const Hits& hits,
                                                      const ReadOptions& options) {
  static const auto kScoreField = arrow::field("_score", arrow::float64());
  ARROW_ASSIGN_OR_RAISE(const auto table, source.Take(hits.rows, options));
  const auto scores = std::make_shared<arrow::DoubleArray>(std::ssize(hits.scores),
                                                           arrow::Buffer::FromVector(hits.scores));
  return table->AddColumn(table->num_columns(), kScoreField,
                          std::make_shared<arrow::ChunkedArray>(scores));
}

arrow::Result<std::shared_ptr<arrow::Table>> Search(const Source& source, std::string_view words,
                                                    const SearchOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const Hits hits, FindHits(source, words, options));
  return ReadHits(source, hits);
}

arrow::Result<std::vector<std::string>> SearchedColumns(const Source& source,
                                                        const SearchOptions& options) {
  ARROW_ASSIGN_OR_RAISE(auto columns, query::FindTextColumns(*source.snapshot(), options.in));
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (query::TextColumn& column : columns) names.push_back(std::move(column.name));
  return names;
}

}  // namespace quire
