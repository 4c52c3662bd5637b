// Errors that point into a query.

#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "reader/expression/lexer.h"
#include "reader/expression/syntax.h"
#include "reader/expression/utf8.h"

namespace quire::expr {
namespace {

constexpr size_t kContextBytes = 60;
constexpr size_t kMaxMessageBytes = 1000;
constexpr size_t kMaxSuggestedBytes = 128;

std::string Pointing(std::string_view sql, int position, std::string_view message) {
  const size_t at = std::min<size_t>(std::max(position, 0), sql.size());
  const size_t line_start = sql.substr(0, at).rfind('\n') + 1;
  const size_t line_end = std::min(sql.find('\n', at), sql.size());
  const size_t from = CharacterStart(sql, at - std::min(at - line_start, kContextBytes));
  const size_t to = CharacterStart(sql, std::min(line_end, at + kContextBytes));

  std::string line = fmt::format("LINE {}: {}", 1 + std::count(sql.begin(), sql.begin() + at, '\n'),
                                 from > line_start ? "..." : "");
  const size_t column = line.size() + CountCharacters(sql.substr(from, at - from));
  for (const char c : sql.substr(from, to - from)) line += static_cast<uint8_t>(c) < ' ' ? ' ' : c;
  if (to < line_end) line += "...";
  return fmt::format("{}\n{}\n{}^", Shorten(message, kMaxMessageBytes), line,
                     std::string(column, ' '));
}

/// Insertions, deletions, changes and swaps of neighbours.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

bool SameName(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](char x, char y) { return LowerAscii(x) == LowerAscii(y); });
}

arrow::Status ErrorAt(std::string_view sql, int position, std::string_view message) {
  return arrow::Status::Invalid(Pointing(sql, position, message));
}

arrow::Status UnsupportedAt(std::string_view sql, int position, std::string_view what) {
  return arrow::Status::NotImplemented(Pointing(
      sql, position,
      fmt::format("Quire does not support {}. DuckDB can run it on the same file: see to_duckdb()",
                  what)));
}

std::string Suggestion(std::string_view name, const std::vector<std::string_view>& candidates) {
  if (name.size() > kMaxSuggestedBytes) return "";
  const std::string wanted = LowerAscii(name);
  std::string_view nearest;
  size_t least = std::string::npos;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > kMaxSuggestedBytes) continue;
    const std::string lower = LowerAscii(candidate);
    const size_t distance = EditDistance(wanted, lower);
    const bool near = 2 * distance <= std::max(wanted.size(), lower.size()) ||
                      (wanted.size() > 2 && lower.find(wanted) != std::string::npos);
    if (near && distance < least) {
      nearest = candidate;
      least = distance;
    }
  }
  return nearest.empty() ? "" : fmt::format("; did you mean \"{}\"?", nearest);
}

}  // namespace quire::expr
