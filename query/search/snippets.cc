#include <algorithm>
#include <set>

#include <arrow/array/array_base.h>
#include <arrow/chunked_array.h>

#include "index/text/texts.h"
#include "index/text/tokenizer.h"
#include "query/search/text_columns.h"
#include "quire/search.h"
#include "reader/scan.h"
#include "reader/text_search.h"

namespace quire {
namespace {

namespace text = index::text;
using Node = text::Query::Node;

/// Only so many occurrences in a string compete for its snippet.
constexpr size_t kMaxOccurrences = 512;

struct Occurrence {
  size_t begin = 0;
  size_t end = 0;
  const Node* phrase = nullptr;
};

class Highlighter {
 public:
  Highlighter(const text::Query& query, size_t max_bytes) : query_(query), max_bytes_(max_bytes) {
    AddPhrases(query.root);
  }

  /// Replaces `best` if `string` shows more of the query's phrases than its `rank`.
  void Offer(std::string_view string, const std::string& column, Snippet& best, int64_t& rank) {
    const std::vector<Occurrence> found = Find(string);
    size_t anchor = 0;
    int64_t most = 0;
    for (size_t first = 0; first < found.size(); ++first) {
      std::set<const Node*> phrases = {found[first].phrase};
      const size_t end = found[first].begin + max_bytes_ - lead_bytes();
      for (size_t i = first; i < found.size() && found[i].end <= end; ++i) {
        phrases.insert(found[i].phrase);
      }
      if (std::ssize(phrases) <= most) continue;
      most = std::ssize(phrases);
      anchor = found[first].begin;
    }
    if (most <= rank) return;
    rank = most;
    best = Cut(string, anchor, found);
    best.column = column;
  }

 private:
  /// What is shown before the first highlight.
  size_t lead_bytes() const { return max_bytes_ / 4; }

  void AddPhrases(const Node& node) {
    if (node.kind == text::Query::Kind::kPhrase) phrases_.push_back(&node);
    if (node.kind == text::Query::Kind::kNot) return;
    for (const Node& child : node.children) AddPhrases(child);
  }

  /// By where they begin.
  std::vector<Occurrence> Find(std::string_view string) {
    struct Partial {
      const Node* phrase;
      size_t begin;
      size_t words;
    };
    std::vector<Partial> partials;
    std::vector<Occurrence> found;
    tokenizer_.Split(string, [&](const text::Token& token) {
      if (found.size() >= kMaxOccurrences) return;
      for (const Node* phrase : phrases_) partials.push_back({phrase, token.begin, 0});
      size_t kept = 0;
      for (Partial partial : partials) {
        const text::Query::Word& word = query_.words[partial.phrase->words[partial.words++]];
        if (word.is_prefix ? !token.text.starts_with(word.text) : token.text != word.text) continue;
        if (partial.words < partial.phrase->words.size()) {
          partials[kept++] = partial;
        } else {
          found.push_back({partial.begin, token.end, partial.phrase});
        }
      }
      partials.resize(kept);
    });
    std::ranges::sort(found, {}, &Occurrence::begin);
    return found;
  }

  Snippet Cut(std::string_view string, size_t anchor, std::span<const Occurrence> found) const {
    const auto inside_character = [&](size_t at) {
      return at < string.size() && (static_cast<uint8_t>(string[at]) & 0xc0) == 0x80;
    };
    const size_t last_start = string.size() - std::min(string.size(), max_bytes_);
    size_t begin = std::min(anchor - std::min(anchor, lead_bytes()), last_start);
    if (const size_t space = string.find(' ', begin); begin > 0 && space < anchor)
      begin = space + 1;
    while (inside_character(begin)) ++begin;
    size_t end = begin + std::min(max_bytes_, string.size() - begin);
    while (end > begin && inside_character(end)) --end;

    Snippet snippet{.text = std::string(string.substr(begin, end - begin)),
                    .cut_before = begin > 0,
                    .cut_after = end < string.size()};
    size_t shown = begin;
    for (const Occurrence& occurrence : found) {
      const size_t from = std::max(occurrence.begin, shown);
      const size_t to = std::min(occurrence.end, end);
      if (from >= to) continue;
      snippet.highlights.push_back({from - begin, to - begin});
      shown = to;
    }
    return snippet;
  }

  const text::Query& query_;
  size_t max_bytes_;
  /// Those that are not excluded.
  std::vector<const Node*> phrases_;
  text::Tokenizer tokenizer_;
};

}  // namespace

arrow::Result<std::vector<Snippet>> MakeSnippets(const Source& source, std::string_view words,
                                                 std::span<const int64_t> rows, size_t max_bytes,
                                                 const SearchOptions& options) {
  const reader::Snapshot& snapshot = *source.snapshot();
  ARROW_ASSIGN_OR_RAISE(const text::Query parsed, text::ParseQuery(words));
  ARROW_ASSIGN_OR_RAISE(const auto columns, query::FindTextColumns(snapshot, options.in));
  Highlighter highlighter(parsed, max_bytes);
  std::vector<Snippet> snippets(rows.size());
  std::vector<int64_t> ranks(rows.size(), -1);
  for (const query::TextColumn& column : columns) {
    ARROW_ASSIGN_OR_RAISE(const auto field, reader::ReadablePart(snapshot, column.path));
    ARROW_ASSIGN_OR_RAISE(const auto taken, reader::TakeRows(snapshot, rows, {&field, 1},
                                                             reader::Layout::kAsWritten));
    size_t hit = 0;
    for (const auto& chunk : taken[0]->chunks()) {
      const text::Texts texts = text::TextsOf(*chunk, std::span(column.path).subspan(field.size()));
      for (int64_t row = 0; row < texts.rows(); ++row, ++hit) {
        for (const std::string_view string : texts.row(row)) {
          highlighter.Offer(string, column.name, snippets[hit], ranks[hit]);
        }
      }
    }
  }
  return snippets;
}

}  // namespace quire
