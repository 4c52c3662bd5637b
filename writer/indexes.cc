#include "writer/indexes.h"

#include <algorithm>
#include <string>
#include <utility>

#include <arrow/type.h>

#include "index/network/network_index.h"
#include "index/text/text_index.h"
#include "index/value/value_index.h"
#include "reader/expression/syntax.h"

namespace quire::writer {
namespace {

using format::IndexKind;

/// The leaf of that name, or all leaves below the struct or map of that name.
std::vector<format::LeafId> FindLeaves(std::span<const format::ColumnInfo> columns,
                                       const std::string& name) {
  std::vector<format::LeafId> exact;
  std::vector<format::LeafId> below;
  for (int column = 0; column < std::ssize(columns); ++column) {
    if (!name.starts_with(columns[column].field->name())) continue;
    const std::vector<format::Leaf>& leaves = columns[column].leaves;
    for (int leaf = 0; leaf < std::ssize(leaves); ++leaf) {
      if (leaves[leaf].name == name) exact.push_back({column, leaf});
      if (leaves[leaf].name.starts_with(name + ".")) below.push_back({column, leaf});
    }
  }
  return exact.empty() ? below : exact;
}

std::vector<std::string_view> LeafNames(std::span<const format::ColumnInfo> columns) {
  std::vector<std::string_view> names;
  for (const format::ColumnInfo& column : columns) {
    for (const format::Leaf& leaf : column.leaves) names.emplace_back(leaf.name);
  }
  return names;
}

bool CanIndex(IndexKind kind, const format::Leaf& leaf) {
  if (kind == IndexKind::kValue) return leaf.stored.kind != format::Physical::kNone;
  return index::text::IsString(*leaf.type) && (kind == IndexKind::kText || leaf.one_per_row);
}

arrow::Status Resolve(std::span<const format::ColumnInfo> columns, IndexKind kind,
                      const std::string& name, std::vector<IndexRequest>& requests) {
  const auto refuse = [&](const auto&... cause) {
    return arrow::Status::Invalid("cannot build a ",
                                  format::kIndexKindNames[static_cast<int>(kind)], " index on '",
                                  name, "': ", cause...);
  };
  std::vector<format::LeafId> found = FindLeaves(columns, name);
  if (found.empty())
    return refuse("there is no such column", expr::Suggestion(name, LeafNames(columns)));
  const format::Leaf& first = columns[found[0].column].leaves[found[0].leaf];
  const auto leaf_of = [&](format::LeafId id) -> const format::Leaf& {
    return columns[id.column].leaves[id.leaf];
  };
  // A leaf that has had no value has no type, and nothing to index.
  const bool is_untyped = std::ranges::any_of(
      found, [&](format::LeafId id) { return leaf_of(id).type->id() == arrow::Type::NA; });
  std::erase_if(found, [&](format::LeafId id) { return !CanIndex(kind, leaf_of(id)); });
  if (found.empty() && !is_untyped) {
    return refuse("it holds ", first.one_per_row ? "" : "lists of ", first.type->ToString());
  }
  for (const format::LeafId leaf : found) {
    const IndexRequest request{kind, leaf};
    if (std::ranges::find(requests, request) == requests.end()) requests.push_back(request);
  }
  return arrow::Status::OK();
}

}  // namespace

arrow::Result<std::vector<IndexRequest>> ResolveIndexes(std::span<const format::ColumnInfo> columns,
                                                        const WriteOptions& options) {
  std::vector<IndexRequest> requests;
  for (const auto& [kind, names] :
       {std::pair(IndexKind::kValue, &options.index), std::pair(IndexKind::kText, &options.text),
        std::pair(IndexKind::kNetwork, &options.network)}) {
    for (const std::string& name : *names) {
      ARROW_RETURN_NOT_OK(Resolve(columns, kind, name, requests));
    }
  }
  return requests;
}

arrow::Result<format::BuiltIndex> BuildIndex(IndexKind kind, const arrow::Field& field,
                                             const format::Leaf& leaf,
                                             std::span<const format::LeafData> blocklets,
                                             const encoding::Dictionary* dictionary) {
  switch (kind) {
    case IndexKind::kValue:
      return index::value::BuildIndex(leaf, blocklets, dictionary);

    case IndexKind::kText:
      return index::text::BuildIndex(field, leaf, blocklets);

    case IndexKind::kNetwork:
      return index::network::BuildIndex(field, leaf, blocklets);
  }
  return arrow::Status::NotImplemented("this kind of index");
}

}  // namespace quire::writer
