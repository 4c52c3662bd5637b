#include "reader/indexed_text.h"

#include <arrow/type.h>

#include "index/text/texts.h"
#include "reader/table_snapshot.h"

namespace quire::reader {
namespace {

arrow::Result<std::set<std::string>> TextInRole(const format::Manifest& table, format::Role role) {
  std::set<std::string> names;
  for (const format::ColumnRole& held : table.roles) {
    const std::optional<int> column = table.ColumnOf(held.column_id);
    if (held.role != role || !column) continue;
    const arrow::Field& field = *table.schema->field(*column);
    ARROW_ASSIGN_OR_RAISE(const auto leaves, format::LeavesOf(field));
    for (const format::Leaf& leaf : leaves) {
      if (index::text::IsString(*leaf.type) &&
          (leaf.name + ".").starts_with(field.name() + held.suffix + ".")) {
        names.insert(leaf.name);
      }
    }
  }
  return names;
}

}  // namespace

arrow::Result<std::set<std::string>> IndexedText(const Snapshot& snapshot, format::IndexKind kind) {
  if (const format::Manifest* table = ManifestOf(snapshot)) {
    const bool is_text = kind == format::IndexKind::kText;
    return TextInRole(*table, is_text ? format::Role::kText : format::Role::kNetwork);
  }
  std::set<std::string> names;
  for (const auto& part : snapshot.parts()) {
    ARROW_ASSIGN_OR_RAISE(const auto segment, part->segment());
    if (segment->footer().row_groups.empty()) continue;
    for (const format::IndexInfo& info : segment->footer().row_groups[0].indexes) {
      if (info.kind != kind) continue;
      ARROW_ASSIGN_OR_RAISE(const format::ColumnInfo* stored, segment->column(info.leaf.column));
      if (info.leaf.leaf < std::ssize(stored->leaves)) {
        names.insert(stored->leaves[info.leaf.leaf].name);
      }
    }
  }
  return names;
}

}  // namespace quire::reader
