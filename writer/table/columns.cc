#include "writer/table/columns.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <unordered_set>
#include <utility>

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "reader/table_snapshot.h"
#include "writer/table/roles.h"
#include "writer/table/widen.h"

namespace quire::writer {
namespace {

using arrow::Status;

Status CheckNames(const arrow::Schema& schema) {
  if (schema.num_fields() == 0) return Status::Invalid("a table needs at least one column");
  for (const auto& field : schema.fields()) {
    if (schema.GetFieldIndex(field->name()) >= 0) continue;
    return Status::Invalid("a table cannot have two columns named '", field->name(), "'");
  }
  return Status::OK();
}

std::shared_ptr<const arrow::KeyValueMetadata> Without(
    const std::shared_ptr<const arrow::KeyValueMetadata>& metadata, std::string_view key) {
  if (!metadata || !metadata->Contains(key)) return metadata;
  auto copy = metadata->Copy();
  ARROW_UNUSED(copy->Delete(key));
  return copy;
}

std::optional<arrow::TimeUnit::type> UnitOf(const arrow::DataType& type) {
  if (type.id() == arrow::Type::TIMESTAMP) {
    return static_cast<const arrow::TimestampType&>(type).unit();
  }
  if (type.id() != arrow::Type::DURATION) return std::nullopt;
  return static_cast<const arrow::DurationType&>(type).unit();
}

/// Whether the times of a stored leaf still fit 64 bits in the unit of `wanted`.
bool TimesFit(const format::Leaf& stored, const std::vector<format::ChunkInfo>& chunks,
              const format::Leaf& wanted) {
  const auto from = UnitOf(*stored.type);
  const auto to = UnitOf(*wanted.type);
  if (stored.name != wanted.name || !from || !to || *to <= *from) return true;
  const int64_t most = INT64_MAX / std::llround(std::pow(1000, *to - *from));
  return std::ranges::all_of(chunks, [&](const format::ChunkInfo& chunk) {
    return chunk.statistics.min_key >= format::KeyOf(-most) &&
           chunk.statistics.max_key <= format::KeyOf(most);
  });
}

Status CheckTimesFit(const reader::Snapshot& snapshot, int column) {
  ARROW_ASSIGN_OR_RAISE(const auto field, snapshot.field(column));
  ARROW_ASSIGN_OR_RAISE(auto times, format::LeavesOf(*field));
  std::erase_if(times, [](const format::Leaf& leaf) { return !UnitOf(*leaf.type); });
  for (const auto& part : snapshot.parts()) {
    const auto stored = part->FileColumn(column);
    if (!stored || times.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const auto segment, part->segment());
    ARROW_ASSIGN_OR_RAISE(const auto* info, segment->column(*stored));
    for (size_t i = 0; i < info->leaves.size(); ++i) {
      for (const format::Leaf& time : times) {
        format::Leaf leaf = info->leaves[i];
        leaf.name.replace(0, info->field->name().size(), field->name());
        if (TimesFit(leaf, info->chunks[i], time)) continue;
        return Status::TypeError("column '", time.name, "' holds ", leaf.type->ToString(),
                                 " values that lie outside the range of ", time.type->ToString());
      }
    }
  }
  return Status::OK();
}

arrow::Result<int> FindColumn(const arrow::Schema& schema, const std::string& name) {
  const int column = schema.GetFieldIndex(name);
  if (column < 0) return Status::Invalid("the table has no column '", name, "'");
  return column;
}

Status DropColumn(Manifest& table, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, name));
  if (std::ranges::count(KeyColumns(table), column) > 0) {
    return Status::Invalid("cannot drop '", name, "': it is part of the table's key");
  }
  const uint32_t id = table.column_ids[column];
  std::erase_if(table.roles, [&](const auto& role) { return role.column_id == id; });
  std::erase(table.column_ids, id);
  return table.schema->RemoveField(column).Value(&table.schema);
}

}  // namespace

arrow::Result<std::vector<uint32_t>> MergeColumns(Manifest& table, const arrow::Schema& incoming) {
  if (table.schema->num_fields() > 0 && table.schema->Equals(incoming)) return table.column_ids;
  const bool is_first = table.column_ids.empty();
  // Empty text, such as an hour without events, says nothing of its columns.
  if (!is_first && incoming.num_fields() == 0) return std::vector<uint32_t>();
  ARROW_RETURN_NOT_OK(CheckNames(incoming));
  auto metadata =
      is_first ? Without(incoming.metadata(), format::kSegmentMark) : table.schema->metadata();
  arrow::FieldVector fields;
  for (const auto& field : table.schema->fields()) {
    const auto match = incoming.GetFieldByName(field->name());
    fields.push_back(match ? Widen(field, *match) : field->WithNullable(true));
    // pandas' note would cast the column back to its old type.
    if (fields.back() && fields.back()->type() != field->type())
      metadata = Without(metadata, "pandas");
    if (fields.back()) continue;
    return Status::TypeError("column '", field->name(), "' is ", field->type()->ToString(),
                             " in the table and ", match->type()->ToString(),
                             " in the new rows, and no type holds both without loss");
  }
  std::vector<uint32_t> ids;
  for (const auto& field : incoming.fields()) {
    const int column = table.schema->GetFieldIndex(field->name());
    if (column < 0) {
      fields.push_back(is_first ? field : field->WithNullable(true));
      table.column_ids.push_back(table.next_column_id++);
    }
    ids.push_back(column < 0 ? table.column_ids.back() : table.column_ids[column]);
  }
  table.schema = arrow::schema(std::move(fields), std::move(metadata));
  return ids;
}

Status AdaptSegments(const StorePtr& store, const Manifest& before, const Manifest& table,
                     std::vector<SegmentEntryPtr>& segments) {
  if (before.schema == table.schema || segments.empty()) return Status::OK();
  std::map<uint32_t, const arrow::DataType*> old_types;
  for (int i = 0; i < before.schema->num_fields(); ++i) {
    old_types[before.column_ids[i]] = before.schema->field(i)->type().get();
  }
  for (int column = 0; column < table.schema->num_fields(); ++column) {
    const uint32_t id = table.column_ids[column];
    if (!old_types[id] || old_types[id]->Equals(*table.schema->field(column)->type())) continue;
    ARROW_RETURN_NOT_OK(CheckTimesFit(*reader::TableSnapshot(store, table, segments), column));
    for (SegmentEntryPtr& segment : segments) {
      auto adapted = std::make_shared<SegmentEntry>(*segment);
      adapted->statistics.erase(id);
      segment = std::move(adapted);
    }
  }
  return Status::OK();
}

void ClearTable(Manifest& table) {
  table.schema = arrow::schema(arrow::FieldVector{});
  table.column_ids.clear();
  table.roles.clear();
  table.segments.clear();
}

Status AlterColumns(Manifest& table, const AlterOptions& options) {
  for (const std::string& name : options.drop) ARROW_RETURN_NOT_OK(DropColumn(table, name));
  arrow::FieldVector fields = table.schema->fields();
  for (const auto& [from, to] : options.rename) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(*table.schema, from));
    if (to.empty()) return Status::Invalid("the new name of '", from, "' is empty");
    if (fields[column]->name() != from) return Status::Invalid("'", from, "' is renamed twice");
    fields[column] = fields[column]->WithName(to);
  }
  // pandas' note lists the columns by their old names.
  table.schema = arrow::schema(std::move(fields), Without(table.schema->metadata(), "pandas"));
  return CheckNames(*table.schema);
}

bool HasDroppedColumn(const Manifest& table, const SegmentEntry& segment) {
  const std::unordered_set<uint32_t> kept(table.column_ids.begin(), table.column_ids.end());
  return std::ranges::any_of(segment.column_ids, [&](uint32_t id) { return !kept.contains(id); });
}

}  // namespace quire::writer
