#include "writer/table/draft.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "index/sort/order_check.h"
#include "writer/file_writer.h"
#include "writer/table/columns.h"
#include "writer/table/keys.h"

namespace quire::writer {
namespace {

using arrow::Status;

/// Checks each batch, and gives it the table's columns.
BatchSource Conformed(const BatchSource& rows, std::span<const SchemaPtr> schemas,
                      const Manifest& table) {
  return [&rows, schemas, &table, key = KeyColumns(table)]() -> arrow::Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows());
    if (!batch) return batch;
    ARROW_RETURN_NOT_OK(CheckBatch(*batch, schemas.size() == 1 ? *schemas[0] : *batch->schema()));
    ARROW_ASSIGN_OR_RAISE(batch, ConformBatch(*batch, table.schema));
    ARROW_RETURN_NOT_OK(CheckKeyValues(*batch, key));
    return batch;
  };
}

BatchSource CheckedForOrder(const BatchSource& rows, const Manifest& table) {
  return [&rows, check = index::OrderCheck(SortOf(table))]() mutable -> arrow::Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rows());
    if (!batch) return batch;
    ARROW_ASSIGN_OR_RAISE(const bool in_order, check.Continues(*batch));
    if (!in_order) return Status::Invalid("the rows were said to be sorted, and are not");
    return batch;
  };
}

Status WriteInOrder(Transaction& transaction, const BatchSource& rows, const WriteOptions& sizes,
                    Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(auto segments, WriteSegments(transaction, draft.table, rows, sizes,
                                                     CompactOptions().segment_rows));
  std::ranges::move(segments, std::back_inserter(draft.segments));
  return Status::OK();
}

Status WriteSorted(Transaction& transaction, BatchSource rows, const WriteOptions& sizes,
                   Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(rows,
                        Sorted(std::move(rows), draft.table.schema, SortOf(draft.table), sizes));
  return WriteInOrder(transaction, rows, sizes, draft);
}

/// The commit lets the last stored row of each key win. That is the last one given unless the sort
/// can change their order.
bool SortMixesKeys(const Manifest& table) {
  const std::vector<int> key = KeyColumns(table);
  return !key.empty() && std::ranges::any_of(SortOf(table), [&](format::SortKey part) {
    return std::ranges::count(key, part.column) == 0;
  });
}

/// Sorts the rows a memory's worth at a time, with no key twice among those sorted together.
Status WriteDistinct(Transaction& transaction, const BatchSource& rows, const WriteOptions& sizes,
                     Draft& draft) {
  for (bool is_first = true;; is_first = false) {
    ARROW_ASSIGN_OR_RAISE(auto batches,
                          TakeDistinct(rows, KeyColumns(draft.table), sizes.row_group_bytes));
    if (batches.empty() && !is_first) return Status::OK();
    const bool is_last = batches.empty();
    ARROW_RETURN_NOT_OK(WriteSorted(transaction, SourceOf(std::move(batches)), sizes, draft));
    if (is_last) return Status::OK();
  }
}

/// The table's id for each column of the draft. A column that the writer knew keeps its id, so it
/// follows a rename and stays dropped; a new one is matched by name.
arrow::Result<std::map<uint32_t, uint32_t>> AdoptColumns(const Manifest& draft, Manifest& table) {
  std::map<uint32_t, uint32_t> ids;
  std::map<uint32_t, int> places;
  for (int i = 0; i < table.schema->num_fields(); ++i) places[table.column_ids[i]] = i;
  arrow::FieldVector fields;
  std::vector<uint32_t> draft_ids;
  for (int i = 0; i < draft.schema->num_fields(); ++i) {
    const uint32_t id = draft.column_ids[i];
    const bool is_known = id < draft.next_column_id && table.last_restore <= draft.version;
    ids[id] = id;
    if (is_known && !places.contains(id)) continue;
    const auto& field = draft.schema->field(i);
    fields.push_back(is_known ? field->WithName(table.schema->field(places[id])->name()) : field);
    draft_ids.push_back(id);
  }
  ARROW_ASSIGN_OR_RAISE(
      const auto merged,
      MergeColumns(table, arrow::Schema(std::move(fields), draft.schema->metadata())));
  for (size_t i = 0; i < merged.size(); ++i) ids[draft_ids[i]] = merged[i];
  return ids;
}

}  // namespace

arrow::Result<Roles> PrepareTable(Manifest& table, std::span<const SchemaPtr> schemas,
                                  const AppendOptions& options) {
  for (const SchemaPtr& schema : schemas) ARROW_RETURN_NOT_OK(MergeColumns(table, *schema));
  ARROW_ASSIGN_OR_RAISE(Roles asked, ResolveRoles(table, options.write, options.key));
  ARROW_RETURN_NOT_OK(AddRoles(table, asked));
  // A wider type may be no key any more.
  for (const int column : KeyColumns(table)) {
    ARROW_RETURN_NOT_OK(CheckKeyType(*table.schema->field(column)));
  }
  return asked;
}

arrow::Result<Draft> WriteDraft(Transaction& transaction, const Manifest& base,
                                std::span<const SchemaPtr> schemas, const BatchSource& rows,
                                const AppendOptions& options) {
  Draft draft{{.table_id = base.table_id,
               .version = base.version,
               .operation = std::string(operation::kDraft),
               .schema = base.schema,
               .column_ids = base.column_ids,
               .next_column_id = base.next_column_id,
               .roles = base.roles}};
  if (options.replace) ClearTable(draft.table);
  ARROW_ASSIGN_OR_RAISE(Roles asked, PrepareTable(draft.table, schemas, options));
  const BatchSource conformed = Conformed(rows, schemas, draft.table);
  if (options.presorted) {
    ARROW_RETURN_NOT_OK(
        WriteInOrder(transaction, CheckedForOrder(conformed, draft.table), options.write, draft));
  } else if (SortMixesKeys(draft.table)) {
    ARROW_RETURN_NOT_OK(WriteDistinct(transaction, conformed, options.write, draft));
  } else {
    ARROW_RETURN_NOT_OK(WriteSorted(transaction, conformed, options.write, draft));
  }
  draft.table.roles = std::move(asked);
  draft.table.next_column_id = base.next_column_id;
  return draft;
}

arrow::Result<std::string> SerializeDraft(const Draft& draft) {
  Manifest manifest = draft.table;
  for (const NewSegment& segment : draft.segments) {
    manifest.segments.push_back(std::make_shared<SegmentEntry>(segment.entry));
  }
  return format::SerializeManifest(manifest);
}

arrow::Result<Draft> ParseDraft(std::string_view bytes) {
  auto manifest = format::ParseManifest(format::AsBytes(bytes));
  if (!manifest.ok() || manifest->operation != operation::kDraft) {
    return Status::Invalid("not a draft that writing segments gave, or a damaged one");
  }
  ARROW_RETURN_NOT_OK(manifest->CheckWritable("a draft"));
  Draft draft{*std::move(manifest)};
  for (const auto& entry : std::exchange(draft.table.segments, {})) {
    draft.segments.push_back({*entry});
  }
  return draft;
}

arrow::Result<std::vector<SegmentEntryPtr>> AdoptDraft(const StorePtr& store, const Draft& draft,
                                                       Manifest& table) {
  if (draft.table.version > 0 && draft.table.table_id != table.table_id) {
    return Status::Invalid(store->path(), ": the segments were written for another table");
  }
  const Manifest before{.schema = table.schema, .column_ids = table.column_ids};
  ARROW_ASSIGN_OR_RAISE(auto ids, AdoptColumns(draft.table, table));
  ARROW_RETURN_NOT_OK(AdaptSegments(store, before, table, table.segments));

  Manifest written = draft.table;
  for (uint32_t& id : written.column_ids) id = ids[id];
  for (format::ColumnRole& role : written.roles) role.column_id = ids[role.column_id];
  std::erase_if(written.roles, [&](const auto& role) { return !table.ColumnOf(role.column_id); });
  ARROW_RETURN_NOT_OK(AddRoles(table, written.roles));

  std::vector<SegmentEntryPtr> segments;
  for (const NewSegment& segment : draft.segments) {
    auto entry = std::make_shared<SegmentEntry>(segment.entry);
    if (written.column_ids != draft.table.column_ids) {
      entry->column_ids = written.column_ids;
      entry->layout = 0;
      entry->statistics.clear();
      for (const auto& [id, known] : segment.entry.statistics) entry->statistics[ids[id]] = known;
    }
    segments.push_back(std::move(entry));
  }
  ARROW_RETURN_NOT_OK(AdaptSegments(store, written, table, segments));
  return segments;
}

}  // namespace quire::writer
