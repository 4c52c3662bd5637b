#include "format/manifest.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <arrow/ipc/writer.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "format/bytes.h"
#include "format/checksum.h"
#include "format/flat.h"
#include "format/footer.h"
#include "format/manifest_generated.h"

namespace quire::format {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

/// Its last byte is the version of the format.
constexpr std::string_view kManifestMagic = "QUIRETB1";
/// As microseconds, the year 2255: it still fits 64 bits as nanoseconds.
constexpr int64_t kMaxManifestNumber = int64_t{1} << 53;

Offset<fb::TableFile> ToFlat(FlatBufferBuilder& builder, const TableFile& file) {
  return fb::CreateTableFile(builder, file.base_version, file.id, file.size_bytes, file.checksum);
}

TableFile FromFlat(const fb::TableFile& flat, TableFile::Kind kind) {
  return {kind, flat.base_version(), flat.id(), flat.size(), flat.checksum()};
}

Offset<fb::SegmentEntry> ToFlat(FlatBufferBuilder& builder, const SegmentEntry& segment) {
  std::vector<Offset<fb::ColumnStatistics>> statistics;
  statistics.reserve(segment.statistics.size());
  for (const auto& [id, known] : segment.statistics) {
    statistics.push_back(fb::CreateColumnStatistics(builder, id, format::ToFlat(builder, known)));
  }
  const auto flat_statistics = builder.CreateVector(statistics);
  const auto file = ToFlat(builder, segment.file);
  const auto ids = builder.CreateVector(segment.column_ids);
  const DeleteBitmap& deletes = segment.deletes;
  const auto bitmap = deletes.bytes.empty() ? 0 : builder.CreateString(deletes.bytes);
  const auto bitmap_file = deletes.file ? ToFlat(builder, *deletes.file) : 0;
  return fb::CreateSegmentEntry(builder, file, segment.rows, ids, flat_statistics, deletes.rows,
                                bitmap, bitmap_file, segment.has_spare_entries, segment.layout);
}

arrow::Result<SegmentEntryPtr> ParseSegment(const fb::SegmentEntry& flat) {
  auto segment = std::make_shared<SegmentEntry>(
      SegmentEntry{.file = FromFlat(*flat.file(), TableFile::Kind::kSegment),
                   .rows = flat.rows(),
                   .column_ids = {flat.column_ids()->begin(), flat.column_ids()->end()},
                   .deletes = {flat.deleted_rows(), flatbuffers::GetString(flat.deletes())},
                   .has_spare_entries = flat.has_spare_entries(),
                   .layout = flat.layout()});
  if (flat.deletes_file() != nullptr) {
    segment->deletes.file = FromFlat(*flat.deletes_file(), TableFile::Kind::kDeletes);
  }
  if (flat.rows() > kMaxSegmentRows || flat.deleted_rows() < 0 ||
      flat.deleted_rows() >= flat.rows()) {
    return Damaged("a segment has impossible counts");
  }
  for (const fb::ColumnStatistics* column : *flat.statistics()) {
    Statistics known = format::FromFlat(*column->statistics());
    if (known.values < 0 || known.nulls < 0 || known.nulls != flat.rows() - known.values) {
      return Damaged("a segment has impossible statistics");
    }
    segment->statistics.emplace_hint(segment->statistics.end(), column->column_id(),
                                     std::move(known));
  }
  return segment;
}

arrow::Status ParseColumns(const Flat<fb::Manifest>& flat, Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(manifest.schema, ParseSchema(AsBytes(flat->schema()->string_view())));
  manifest.column_ids.assign(flat->column_ids()->begin(), flat->column_ids()->end());
  if (std::ssize(manifest.column_ids) != manifest.schema->num_fields()) {
    return Damaged("the columns and their ids differ in number");
  }
  for (const fb::ColumnRole* role : *flat->roles()) {
    const bool is_known = role->role() <= static_cast<uint8_t>(Role::kKey);
    // Roles guide only writers, and a later one comes with a feature that stops them.
    if (!is_known && !manifest.writer_features.empty()) continue;
    if (!is_known || !manifest.ColumnOf(role->column_id())) {
      return Damaged("a sort, index or key names no column");
    }
    manifest.roles.push_back(
        {static_cast<Role>(role->role()), role->column_id(), role->suffix()->str()});
  }
  return arrow::Status::OK();
}

/// The FlatBuffer between the magic and the checksum.
arrow::Result<ByteSpan> CheckedBody(ByteSpan bytes) {
  const size_t version_at = kManifestMagic.size() - 1;
  if (bytes.size() < kManifestMagic.size() + sizeof(uint64_t) ||
      !AsText(bytes).starts_with(kManifestMagic.substr(0, version_at))) {
    return Damaged("it is not a manifest");
  }
  const ByteSpan covered = bytes.first(bytes.size() - sizeof(uint64_t));
  if (Load<uint64_t>(bytes.data() + covered.size()) != Checksum(covered)) {
    return Damaged("checksum mismatch");
  }
  // Not damage, which a restore or a vacuum would pass over.
  if (!AsText(bytes).starts_with(kManifestMagic)) {
    return arrow::Status::NotImplemented("it has format version ", AsText(bytes)[version_at],
                                         ", which this version of Quire cannot read");
  }
  return covered.subspan(kManifestMagic.size());
}

}  // namespace

std::string TableFile::name() const {
  return fmt::format("{:010}-{:016x}.{}", base_version, id,
                     kind == Kind::kSegment ? "quire" : "deletes");
}

std::optional<TableFile> TableFile::FromName(std::string_view name) {
  TableFile file{.kind = name.ends_with(".quire") ? Kind::kSegment : Kind::kDeletes};
  const char* end = name.data() + name.size();
  const char* dash = std::from_chars(name.data(), end, file.base_version).ptr;
  if (dash != end) std::from_chars(dash + 1, end, file.id, 16);
  if (file.base_version < 0 || file.name() != name) return std::nullopt;
  return file;
}

int64_t Manifest::live_rows() const {
  int64_t rows = 0;
  for (const auto& segment : segments) rows += segment->live_rows();
  return rows;
}

std::vector<TableFile> Manifest::files() const {
  std::vector<TableFile> all;
  for (const auto& segment : segments) {
    all.push_back(segment->file);
    if (segment->deletes.file) all.push_back(*segment->deletes.file);
  }
  return all;
}

std::optional<int> Manifest::ColumnOf(uint32_t id) const {
  const auto found = std::ranges::find(column_ids, id);
  if (found == column_ids.end()) return std::nullopt;
  return static_cast<int>(found - column_ids.begin());
}

arrow::Status Manifest::CheckWritable(const std::string& path) const {
  if (writer_features.empty()) return arrow::Status::OK();
  return arrow::Status::NotImplemented(path, ": changing or copying it needs the feature '",
                                       writer_features[0], "', which this version of Quire lacks");
}

arrow::Result<std::string> SerializeManifest(const Manifest& manifest) {
  FlatBufferBuilder builder;
  ARROW_ASSIGN_OR_RAISE(const auto schema, arrow::ipc::SerializeSchema(*manifest.schema));
  std::vector<Offset<fb::ColumnRole>> roles;
  roles.reserve(manifest.roles.size());
  for (const ColumnRole& role : manifest.roles) {
    roles.push_back(fb::CreateColumnRole(builder, static_cast<uint8_t>(role.role), role.column_id,
                                         builder.CreateString(role.suffix)));
  }
  std::vector<Offset<fb::Producer>> producers;
  producers.reserve(manifest.producers.size());
  for (const auto& [name, sequence] : manifest.producers) {
    producers.push_back(fb::CreateProducer(builder, builder.CreateString(name), sequence));
  }
  std::vector<Offset<fb::SegmentEntry>> segments;
  segments.reserve(manifest.segments.size());
  for (const auto& segment : manifest.segments) segments.push_back(ToFlat(builder, *segment));

  std::vector<Offset<fb::Fork>> forks;
  forks.reserve(manifest.forks.size());
  for (const Fork& fork : manifest.forks) {
    forks.push_back(fb::CreateFork(builder, fork.after_version, fork.parent_id, fork.commit_id));
  }

  const auto features = manifest.writer_features.empty()
                            ? 0
                            : builder.CreateVectorOfStrings(manifest.writer_features);
  const auto flat_forks = forks.empty() ? 0 : builder.CreateVector(forks);
  const auto operation = builder.CreateString(manifest.operation);
  const auto flat_schema = builder.CreateString(std::string_view(*schema));
  const auto ids = builder.CreateVector(manifest.column_ids);
  const auto flat_roles = builder.CreateVector(roles);
  const auto flat_producers = builder.CreateVector(producers);
  const auto flat_segments = builder.CreateVector(segments);
  const auto root = fb::CreateManifest(
      builder, /*required_features=*/0, manifest.table_id, manifest.version, manifest.commit_id,
      manifest.parent_id, manifest.time.time_since_epoch().count(), operation, manifest.rows_added,
      manifest.rows_deleted, manifest.floor, manifest.last_purge, manifest.last_restore,
      manifest.claimed_version, manifest.claimed_until.time_since_epoch().count(), flat_schema, ids,
      manifest.next_column_id, flat_roles, flat_producers, flat_segments, manifest.is_copy,
      flat_forks, features);
  std::string bytes = std::string(kManifestMagic) + FinishFlat(builder, root);
  Put(bytes, Checksum(AsBytes(bytes)));
  return bytes;
}

arrow::Result<Manifest> ParseManifest(ByteSpan bytes) {
  ARROW_ASSIGN_OR_RAISE(const ByteSpan body, CheckedBody(bytes));
  ARROW_ASSIGN_OR_RAISE(const auto flat, Flat<fb::Manifest>::Verify(body, "manifest"));
  ARROW_RETURN_NOT_OK(CheckFeatures(flat->required_features()));
  Manifest manifest{.table_id = flat->table_id(),
                    .version = flat->version(),
                    .commit_id = flat->commit_id(),
                    .parent_id = flat->parent_id(),
                    .time = Time(std::chrono::microseconds(flat->time_us())),
                    .operation = flat->operation()->str(),
                    .rows_added = flat->rows_added(),
                    .rows_deleted = flat->rows_deleted(),
                    .floor = flat->floor(),
                    .last_purge = flat->last_purge(),
                    .last_restore = flat->last_restore(),
                    .claimed_version = flat->claimed_version(),
                    .claimed_until = Time(std::chrono::microseconds(flat->claimed_until_us())),
                    .next_column_id = flat->next_column_id(),
                    .is_copy = flat->is_copy()};
  for (const int64_t number :
       {flat->version(), flat->time_us(), flat->claimed_until_us(), flat->rows_added(),
        flat->rows_deleted(), flat->last_purge(), flat->last_restore(), flat->claimed_version()}) {
    if (number < 0 || number > kMaxManifestNumber)
      return Damaged("a version, time or count is out of range");
  }
  if (manifest.next_column_id > INT32_MAX) return Damaged("a column id is out of range");
  if (manifest.floor < 0 || manifest.floor > manifest.version) {
    return Damaged("the floor lies above the version");
  }
  for (const fb::Producer* producer : *flat->producers()) {
    manifest.producers[producer->name()->str()] = producer->sequence();
  }
  if (flat->writer_features() != nullptr) {
    for (const auto* name : *flat->writer_features())
      manifest.writer_features.push_back(name->str());
  }
  ARROW_RETURN_NOT_OK(ParseColumns(flat, manifest));
  if (flat->forks() != nullptr) {
    for (const fb::Fork* fork : *flat->forks()) {
      manifest.forks.push_back({fork->after_version(), fork->parent_id(), fork->commit_id()});
    }
  }
  for (const fb::SegmentEntry* segment : *flat->segments()) {
    ARROW_ASSIGN_OR_RAISE(manifest.segments.emplace_back(), ParseSegment(*segment));
  }
  return manifest;
}

}  // namespace quire::format
