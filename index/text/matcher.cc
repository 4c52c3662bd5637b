#include "index/text/matcher.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace quire::index::text {
namespace {

using Kind = Query::Kind;
using Node = Query::Node;

CursorPtr Nothing() { return MakeOr({}); }

CursorPtr RowsWith(const Few<const Postings*, 4>& words, const Scoring& scoring) {
  return words.size() > 1 ? MakePhrase({words.data(), words.size()}, scoring)
                          : MakeWord(*words[0], scoring);
}

CursorPtr NullRows(std::span<const Matcher> columns) {
  std::vector<CursorPtr> nulls;
  for (const Matcher& column : columns) nulls.push_back(column.NullRows());
  return MakeAnd(std::move(nulls), columns[0].rows());
}

/// Treats NULL as empty text.
CursorPtr RowsOf(const Node& node, std::span<const Matcher> columns, const Weights* weights) {
  const uint32_t rows = columns[0].rows();
  if (node.kind == Kind::kNot) return MakeNot(RowsOf(node.children[0], columns, nullptr), rows);
  const auto phrase_in = [&](int i) {
    return columns[i].PhraseRows(
        node, weights != nullptr ? std::optional(weights->Of(i, node)) : std::nullopt);
  };
  if (node.kind == Kind::kPhrase && columns.size() == 1) return phrase_in(0);
  std::vector<CursorPtr> children;
  children.reserve(node.children.size() + columns.size());
  for (const Node& child : node.children) children.push_back(RowsOf(child, columns, weights));
  if (node.kind == Kind::kAnd) return MakeAnd(std::move(children), rows);
  for (int i = 0; node.kind == Kind::kPhrase && i < std::ssize(columns); ++i) {
    children.push_back(phrase_in(i));
  }
  return MakeOr(std::move(children));
}

}  // namespace

void WordCounts::Add(const WordCounts& other) {
  totals.rows += other.totals.rows;
  totals.tokens += other.totals.tokens;
  rows_with.resize(other.rows_with.size());
  for (size_t i = 0; i < rows_with.size(); ++i) rows_with[i] += other.rows_with[i];
}

Weights::Weights(const Query& query, std::span<const WordCounts> columns)
    : words_(query.words.size()) {
  double most = 0;
  for (const auto& [totals, rows_with] : columns) {
    const bool any = totals.rows > 0 && totals.tokens > 0;
    mean_lengths_.push_back(
        any ? static_cast<double>(totals.tokens) / static_cast<double>(totals.rows) : 1);
    for (size_t i = 0; i < words_; ++i) {
      const int64_t rows = rows_with.empty() ? 0 : rows_with[i];
      idfs_.push_back(Idf(std::max(totals.rows, rows), rows));
      const Query::Word& word = query.words[i];
      most += word.scored_uses * (word.is_prefix ? 1 : (kK1 + 1) * idfs_.back());
    }
  }
  if (most > 0) ceiling_ = std::ldexp(2.0, std::ilogb(most));
}

Bm25 Weights::Of(int column, const Node& phrase) const {
  double idf = 0;
  for (const int word : phrase.words) idf += IdfOf(column, word);
  return {idf, mean_lengths_[column], ceiling_};
}

arrow::Result<Matcher> Matcher::Open(const Query& query, std::shared_ptr<const TextIndex> index,
                                     bool scored) {
  Matcher matcher(query, std::move(index));
  std::vector<Lookup>& lookups = matcher.lookups_;
  lookups.reserve(query.words.size() + 1);
  for (const Query::Word& word : query.words) {
    const bool scores = scored && word.scored_uses > 0 && !word.is_prefix;
    const Detail least = scores ? Detail::kFrequencies : Detail::kRows;
    lookups.push_back({word.text, word.is_prefix, word.in_phrase ? Detail::kPositions : least});
  }
  if (matcher.index_->totals().rows < matcher.rows()) lookups.emplace_back();
  ARROW_RETURN_NOT_OK(matcher.index_->Find(lookups, scored ? &matcher.lengths_ : nullptr));
  matcher.ExpandPrefixes(query.root);
  return matcher;
}

arrow::Result<WordCounts> Matcher::Count(const RowSet* deleted) const {
  WordCounts counts{index_->totals(), std::vector<int64_t>(query_->words.size())};
  const auto count_deleted = [&](CursorPtr cursor) {
    return CountMatches(*MakeAnd(std::move(cursor), MakeSet(*deleted, 0), rows()),
                        WholeGroup(rows()), rows());
  };
  for (size_t i = 0; i < counts.rows_with.size(); ++i) {
    if (lookups_[i].is_prefix || lookups_[i].found.empty()) continue;
    counts.rows_with[i] = lookups_[i].found[0].rows->count();
    if (deleted != nullptr)
      counts.rows_with[i] -= count_deleted(MakeWord(lookups_[i].found[0], {}));
  }
  if (deleted == nullptr) return counts;

  counts.totals.rows -= deleted->count() - count_deleted(NullRows());
  std::shared_ptr<const Lengths> lengths = lengths_;
  if (!lengths) ARROW_RETURN_NOT_OK(index_->Find({}, &lengths));
  for (uint32_t word = 0; word < BitmapWords(rows()); ++word) {
    for (uint64_t bits = deleted->words()[word]; bits != 0; bits &= bits - 1) {
      counts.totals.tokens -= (*lengths)[word * 64 + std::countr_zero(bits)];
    }
  }
  return counts;
}

bool Matcher::EndsInPrefix(const Node& phrase) const {
  return !phrase.words.empty() && query_->words[phrase.words.back()].is_prefix;
}

std::optional<Few<const Postings*, 4>> Matcher::PostingsOf(std::span<const int> words) const {
  Few<const Postings*, 4> postings;
  for (const int word : words) {
    if (lookups_[word].found.empty()) return std::nullopt;
    postings.push_back(lookups_[word].found.data());
  }
  return postings;
}

void Matcher::ExpandPrefixes(const Node& node) {
  for (const Node& child : node.children) ExpandPrefixes(child);
  if (!EndsInPrefix(node)) return;
  RowSet& matches = prefix_rows_.emplace_back(&node, RowSet(rows())).second;
  auto words = PostingsOf(std::span(node.words).first(node.words.size() - 1));
  if (!words) return;
  words->emplace_back();
  for (const Postings& last : lookups_[node.words.back()].found) {
    words->back() = &last;
    RowsWith(*words, {})->Mark(WholeGroup(rows()), matches.words());
  }
  matches.Recount();
}

CursorPtr Matcher::PhraseRows(const Node& phrase, std::optional<Bm25> bm25) const {
  for (const auto& [node, matches] : prefix_rows_) {
    if (node->words == phrase.words) return MakeSet(matches, 1);
  }
  const auto words = PostingsOf(phrase.words);
  if (!words) return Nothing();
  const Scoring scoring{bm25.value_or(Bm25()), lengths_.get()};
  return RowsWith(*words, scoring);
}

CursorPtr Matcher::NullRows() const {
  const bool any = lookups_.size() > query_->words.size() && !lookups_.back().found.empty();
  return any ? MakeWord(lookups_.back().found[0], {}) : Nothing();
}

CursorPtr MatchingRows(std::span<const Matcher> columns, const Weights* weights) {
  const Query& query = columns[0].query();
  const uint32_t rows = columns[0].rows();
  CursorPtr matches = RowsOf(query.root, columns, weights);
  if (!query.MatchesEmptyText()) return matches;
  return MakeAnd(std::move(matches), MakeNot(NullRows(columns), rows), rows);
}

CursorPtr FailingRows(std::span<const Matcher> columns) {
  return MakeNot(MakeOr(RowsOf(columns[0].query().root, columns, nullptr), NullRows(columns)),
                 columns[0].rows());
}

}  // namespace quire::index::text
