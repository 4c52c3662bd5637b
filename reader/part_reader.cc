#include "reader/part_reader.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "format/parallel.h"
#include "reader/chunk_reader.h"
#include "reader/expression/narrow.h"
#include "reader/leaves.h"

namespace quire::reader {
namespace {

using TypePtr = std::shared_ptr<arrow::DataType>;

constexpr int kRemoteWorkers = 32;
/// Enough for the row groups that the threads of a scan are in at one time.
constexpr size_t kKeptTables = 4;

/// Whether values of both types have the same keys.
bool StoredAlike(const arrow::DataType& a, const arrow::DataType& b) {
  const auto both = [&](bool (*is)(arrow::Type::type)) { return is(a.id()) && is(b.id()); };
  return a.Equals(b) || both(arrow::is_signed_integer) || both(arrow::is_unsigned_integer) ||
         both(arrow::is_string);
}

}  // namespace

int MatchingChild(const arrow::DataType& wanted, int index, const arrow::DataType& stored) {
  const bool in_place = index < stored.num_fields();
  if (wanted.id() != arrow::Type::STRUCT) return in_place ? index : -1;
  const std::string& name = wanted.field(index)->name();
  if (in_place && stored.field(index)->name() == name) return index;
  const auto found = std::ranges::find(stored.fields(), name, &arrow::Field::name);
  return found == stored.fields().end() ? -1 : static_cast<int>(found - stored.fields().begin());
}

int WorkersFor(const Segment& segment) {
  return std::max(format::ThreadCount(), segment.region().is_remote() ? kRemoteWorkers : 1);
}

int WorkersFor(const Snapshot& snapshot) {
  const auto storage = storage::StorageFor(snapshot.path());
  return std::max(format::ThreadCount(),
                  storage.ok() && (*storage)->is_remote() ? kRemoteWorkers : 1);
}

arrow::Result<std::shared_ptr<arrow::Field>> FieldAt(const expr::Columns& columns,
                                                     const format::FieldPath& path) {
  ARROW_ASSIGN_OR_RAISE(auto field, columns.field(path[0]));
  for (const int child : std::span(path).subspan(1)) {
    field = format::Unwrap(field->type())->field(child);
  }
  return field;
}

PartReader::PartReader(const Snapshot& snapshot, const Part& part,
                       std::shared_ptr<const Segment> segment, format::ReadCounters* counters)
    : snapshot_(snapshot), part_(part), segment_(std::move(segment)), counters_(counters) {}

arrow::Result<std::unique_ptr<PartReader>> PartReader::Open(const Snapshot& snapshot, int part,
                                                            format::ReadCounters* counters) {
  const Part& stored = *snapshot.parts()[part];
  ARROW_ASSIGN_OR_RAISE(auto segment, stored.segment());
  return std::unique_ptr<PartReader>(
      new PartReader(snapshot, stored, std::move(segment), counters));
}

arrow::Result<StoredField> PartReader::Resolve(const format::FieldPath& path) const {
  ARROW_ASSIGN_OR_RAISE(const auto target, FieldAt(snapshot_, path));
  StoredField field{.type = target->type()};
  const std::optional<int> column = part_.FileColumn(path[0]);
  if (!column) return field;
  ARROW_ASSIGN_OR_RAISE(field.column, segment_->column(*column));
  ARROW_ASSIGN_OR_RAISE(const auto top, snapshot_.field(path[0]));
  TypePtr wanted = top->type();
  TypePtr stored = field.column->field->type();
  for (const int index : std::span(path).subspan(1)) {
    wanted = format::Unwrap(wanted);
    stored = format::Unwrap(stored);
    const int child = MatchingChild(*wanted, index, *stored);
    if (child < 0) return field;
    field.path.push_back(child);
    wanted = wanted->field(index)->type();
    stored = stored->field(child)->type();
  }
  field.file_type = stored;
  const std::vector<format::Leaf>& leaves = field.column->leaves;
  for (int leaf = 0; leaf < std::ssize(leaves); ++leaf) {
    if (std::ranges::mismatch(field.path, leaves[leaf].path).in1 == field.path.end()) {
      field.leaves.push_back({*column, leaf});
    }
  }
  wanted = format::Unwrap(wanted);
  if (field.leaves.size() == 1 && wanted->num_fields() == 0 &&
      StoredAlike(*wanted, *format::Unwrap(stored))) {
    field.leaf = field.leaves[0];
  }
  return field;
}

size_t PartReader::HashPath::operator()(const format::FieldPath& path) const noexcept {
  size_t hash = 0;
  for (const int step : path) hash = hash * 1'000'003 + step;
  return hash;
}

arrow::Result<PartReader::Entry*> PartReader::EntryFor(const format::FieldPath& path,
                                                       bool to_read) const {
  const auto is_ready = [to_read](const Entry& entry) {
    return !to_read || !entry.field.file_type || entry.assembler;
  };
  std::unique_lock lock(mutex_);
  if (const auto found = fields_.find(path); found != fields_.end() && is_ready(found->second))
    return &found->second;
  lock.unlock();  // Resolving may read the column's description.
  Entry made;
  ARROW_ASSIGN_OR_RAISE(made.field, Resolve(path));
  if (const StoredField& field = made.field; !is_ready(made)) {
    ARROW_ASSIGN_OR_RAISE(made.assembler, Assembler::Make(field.column->field, field.path,
                                                          field.column->dictionary_entries));
  }
  const std::shared_ptr<const Assembler> assembler = made.assembler;
  lock.lock();
  Entry& entry = fields_.try_emplace(path, std::move(made)).first->second;
  if (!is_ready(entry)) entry.assembler = assembler;
  return &entry;
}

arrow::Result<const StoredField*> PartReader::Find(const format::FieldPath& path) const {
  ARROW_ASSIGN_OR_RAISE(const Entry* entry, EntryFor(path, /*to_read=*/false));
  return &entry->field;
}

arrow::Result<std::shared_ptr<arrow::Array>> PartReader::Read(const format::FieldPath& path,
                                                              int row_group, const Selection& rows,
                                                              Layout layout) const {
  ARROW_ASSIGN_OR_RAISE(const Entry* entry, EntryFor(path, /*to_read=*/true));
  const StoredField& field = entry->field;
  const auto type_in_layout = [&] {
    return layout == Layout::kEncoded ? format::Unwrap(field.type)
                                      : TypeInLayout(field.type, layout);
  };
  if (!field.file_type) {
    return arrow::MakeArrayOfNull(type_in_layout(), rows.CountIn(rows.first_row(), rows.end_row()),
                                  format::Pool());
  }

  ARROW_ASSIGN_OR_RAISE(const auto leaves, ReadLeaves(*this, row_group, field.leaves, rows));
  const bool is_same = field.type == field.file_type || field.type->Equals(*field.file_type, true);
  auto array = entry->assembler->Assemble(
      leaves, is_same || layout != Layout::kEncoded ? layout : Layout::kAsWritten);
  if (!array.ok()) return InColumn(array.status(), *this, field, row_group);
  return is_same ? array : Conform(*array, type_in_layout());
}

arrow::Result<std::shared_ptr<arrow::ArrayData>> PartReader::TableOf(const format::FieldPath& path,
                                                                     int row_group) const {
  ARROW_ASSIGN_OR_RAISE(Entry* const entry, EntryFor(path, /*to_read=*/true));
  std::unique_lock lock(mutex_);
  if (const auto known = entry->tables.find(row_group); known != entry->tables.end())
    return known->second;
  lock.unlock();
  ARROW_ASSIGN_OR_RAISE(const auto chunk,
                        ChunkReader::Open(*segment_, row_group, *entry->field.leaf, counters_));
  ARROW_ASSIGN_OR_RAISE(
      auto data, chunk.ReadStored(PageList::kData, {0, chunk.stream()->info().combinations}));
  if (chunk.has_dictionary()) {
    ARROW_ASSIGN_OR_RAISE(data.dictionary, chunk.Dictionary());
  }
  ARROW_ASSIGN_OR_RAISE(auto table, entry->assembler->Assemble({&data, 1}, Layout::kEncoded));
  ARROW_ASSIGN_OR_RAISE(table, expr::ToNarrowType(table));
  lock.lock();
  if (entry->tables.size() == kKeptTables) entry->tables.erase(entry->tables.begin());
  return entry->tables.emplace(row_group, table->data()).first->second;
}

arrow::Result<arrow::ArrayVector> PartReader::ReadShared(std::span<const format::FieldPath> paths,
                                                         int row_group,
                                                         const Selection& rows) const {
  std::map<int, std::vector<size_t>> streams;
  std::map<int, format::LeafId> members;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].size() != 1) continue;
    ARROW_ASSIGN_OR_RAISE(const StoredField* field, Find(paths[i]));
    if (!field->leaf || !field->chunk(row_group).stream || !field->type->Equals(*field->file_type))
      continue;
    streams[*field->chunk(row_group).stream].push_back(i);
    members[*field->chunk(row_group).stream] = *field->leaf;
  }
  arrow::ArrayVector arrays(paths.size());
  for (const auto& [stream, fields] : streams) {
    if (fields.size() == 1 && paths.size() > 1) continue;
    ARROW_ASSIGN_OR_RAISE(const auto chunk,
                          ChunkReader::Open(*segment_, row_group, members[stream], counters_));
    ARROW_ASSIGN_OR_RAISE(const auto codes, chunk.stream()->ReadStored(PageList::kData, rows));
    if (codes.definition)
      return chunk.InContext(arrow::Status::Invalid("damaged: it has nulls"), "stream");
    const TypePtr code_type = codes.values.type.width == 1 ? arrow::uint8() : arrow::uint16();
    for (const size_t i : fields) {
      ARROW_ASSIGN_OR_RAISE(auto table, TableOf(paths[i], row_group));
      const auto data = arrow::ArrayData::Make(arrow::dictionary(code_type, table->type),
                                               codes.rows, {nullptr, codes.values.data}, 0);
      data->dictionary = std::move(table);
      arrays[i] = arrow::MakeArray(data);
    }
  }
  return arrays;
}

}  // namespace quire::reader
