#include "quire/search.h"

#include <arrow/array/array_primitive.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include "query/search/ranking.h"
#include "query/search/text_columns.h"

namespace quire {

arrow::Result<Searcher> Searcher::Open(const Source& source, std::span<const std::string> in) {
  ARROW_ASSIGN_OR_RAISE(auto columns, query::FindTextColumns(*source.snapshot(), in));
  Searcher searcher;
  std::vector<format::FieldPath> paths;
  for (query::TextColumn& column : columns) {
    searcher.columns_.push_back(std::move(column.name));
    paths.push_back(std::move(column.path));
  }
  ARROW_ASSIGN_OR_RAISE(searcher.scope_,
                        query::SearchScope::Open(source.snapshot(), std::move(paths)));
  return searcher;
}

arrow::Result<Hits> Searcher::Find(std::string_view words, const SearchOptions& options) const {
  if (options.limit < 0) return arrow::Status::Invalid("the limit is negative");
  ARROW_ASSIGN_OR_RAISE(const auto parsed, index::text::ParseQuery(words));
  Hits hits;
  expr::ExprPtr filter;
  if (!options.where.empty()) {
    ARROW_ASSIGN_OR_RAISE(
        filter, expr::BindPredicate(options.where, *scope_->snapshot(), options.parameters));
  } else if (options.count && options.limit == 0 && parsed.root.words.size() == 1 &&
             !parsed.words[0].is_prefix) {
    ARROW_ASSIGN_OR_RAISE(hits.total, scope_->CountByTerms(parsed.words[0].text));
    if (hits.total) return hits;
  }

  ARROW_ASSIGN_OR_RAISE(auto ranking, query::Ranking::Open(scope_, parsed, options.limit > 0));
  if (filter) ARROW_RETURN_NOT_OK(ranking.Restrict(filter));
  if (options.count) {
    ARROW_ASSIGN_OR_RAISE(hits.total, ranking.Count());
  }
  if (options.limit == 0) return hits;
  ARROW_ASSIGN_OR_RAISE(const auto best, ranking.Best(options.limit));
  hits.rows.reserve(best.size());
  hits.scores.reserve(best.size());
  for (const auto& [place, score] : best) {
    hits.rows.push_back(scope_->RowNumber(place));
    hits.scores.push_back(score);
  }
  return hits;
}

arrow::Result<Hits> FindHits(const Source& source, std::string_view words,
                             const SearchOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const Searcher searcher, Searcher::Open(source, options.in));
  return searcher.Find(words, options);
}

arrow::Result<std::shared_ptr<arrow::Table>> ReadHits(const Source& source, const Hits& hits,
                                                      const ReadOptions& options) {
  static const auto kScoreField = arrow::field("_score", arrow::float64());
  ARROW_ASSIGN_OR_RAISE(auto table, source.Take(hits.rows, options));
  // The results of an earlier search may have been stored.
  if (const int stored = table->schema()->GetFieldIndex(kScoreField->name()); stored >= 0) {
    std::vector<std::string> names = table->ColumnNames();
    while (table->schema()->GetFieldIndex(names[stored]) >= 0) names[stored].insert(0, "_");
    ARROW_ASSIGN_OR_RAISE(table, table->RenameColumns(names));
  }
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

}  // namespace quire
