#include "query/search/text_columns.h"

#include <algorithm>

#include <arrow/type.h>

#include "index/text/texts.h"
#include "reader/expression/syntax.h"
#include "reader/indexed_text.h"

namespace quire::query {
namespace {

using reader::Snapshot;

arrow::Result<std::vector<TextColumn>> TextIn(const Snapshot& snapshot, int column) {
  ARROW_ASSIGN_OR_RAISE(const auto field, snapshot.field(column));
  if (index::text::IsString(*field->type()))
    return std::vector{TextColumn{field->name(), {column}}};
  ARROW_ASSIGN_OR_RAISE(std::vector<format::Leaf> leaves, format::LeavesOf(*field));
  std::vector<TextColumn> found;
  for (format::Leaf& leaf : leaves) {
    if (!index::text::IsString(*leaf.type)) continue;
    leaf.path.insert(leaf.path.begin(), column);
    found.push_back({std::move(leaf.name), std::move(leaf.path)});
  }
  return found;
}

/// The leaf of that name, or all text below the struct or map of that name.
arrow::Result<std::vector<TextColumn>> Named(const Snapshot& snapshot, const std::string& name) {
  std::vector<TextColumn> exact;
  std::vector<TextColumn> below;
  bool is_column = false;
  for (int column = 0; column < snapshot.num_columns(); ++column) {
    if (!name.starts_with(snapshot.column_name(column))) continue;
    is_column |= name == snapshot.column_name(column);
    ARROW_ASSIGN_OR_RAISE(std::vector<TextColumn> leaves, TextIn(snapshot, column));
    for (TextColumn& leaf : leaves) {
      if (leaf.name == name) {
        exact.push_back(std::move(leaf));
      } else if (leaf.name.starts_with(name + ".")) {
        below.push_back(std::move(leaf));
      }
    }
  }
  if (!exact.empty() || !below.empty()) return std::move(exact.empty() ? below : exact);
  if (is_column) return arrow::Status::TypeError("column '", name, "' holds no text to search");
  std::vector<std::string_view> names(snapshot.num_columns());
  for (int i = 0; i < snapshot.num_columns(); ++i) names[i] = snapshot.column_name(i);
  return arrow::Status::KeyError(snapshot.path(), " has no text column '", name, "'",
                                 expr::Suggestion(name, names));
}

/// The distinct columns that `find(0)` to `find(count - 1)` give, in the snapshot's order.
template <typename Find>
arrow::Result<std::vector<TextColumn>> FindEach(int count, Find find) {
  std::vector<TextColumn> all;
  for (int i = 0; i < count; ++i) {
    ARROW_ASSIGN_OR_RAISE(std::vector<TextColumn> found, find(i));
    std::ranges::move(found, std::back_inserter(all));
  }
  std::ranges::sort(all, {}, &TextColumn::path);
  all.erase(std::ranges::unique(all, {}, &TextColumn::path).begin(), all.end());
  return all;
}

}  // namespace

arrow::Result<std::vector<TextColumn>> FindTextColumns(const Snapshot& snapshot,
                                                       std::span<const std::string> names) {
  if (!names.empty()) {
    return FindEach(static_cast<int>(names.size()),
                    [&](int i) { return Named(snapshot, names[i]); });
  }
  ARROW_ASSIGN_OR_RAISE(const auto indexed,
                        reader::IndexedText(snapshot, format::IndexKind::kText));
  if (!indexed.empty()) {
    return FindTextColumns(snapshot, std::vector<std::string>(indexed.begin(), indexed.end()));
  }
  ARROW_RETURN_NOT_OK(snapshot.schema());  // Describes all columns in one read.
  ARROW_ASSIGN_OR_RAISE(
      auto found, FindEach(snapshot.num_columns(), [&](int i) { return TextIn(snapshot, i); }));
  if (found.empty()) return arrow::Status::TypeError(snapshot.path(), " has no text to search");
  return found;
}

}  // namespace quire::query
