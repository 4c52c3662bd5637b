#include "writer/table/segment_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <xxhash.h>

#include "format/retype.h"
#include "index/sort/spill.h"
#include "quire/interrupt.h"
#include "reader/segment.h"
#include "writer/file_writer.h"
#include "writer/table/roles.h"

namespace quire::writer {
namespace {

using arrow::Status;

/// A segment up to this size stays in memory, so it is never read back from storage.
constexpr size_t kHeldBytes = size_t{4} << 20;
/// A manifest has statistics for this many leading columns, and for those with a role.
constexpr int kLeadingStatistics = 32;

/// Creates the file as late as it can, and fills in `segment` as it publishes it.
class SegmentOutput final : public storage::OutputFile {
 public:
  SegmentOutput(Transaction& transaction, int64_t base_version, NewSegment& segment)
      : transaction_(transaction), file_{.base_version = base_version}, segment_(segment) {
    XXH3_64bits_reset(hash_.get());
  }

  Status Append(format::ByteSpan bytes) override {
    XXH3_64bits_update(hash_.get(), bytes.data(), bytes.size());
    file_.size_bytes += std::ssize(bytes);
    if (std::cmp_less_equal(file_.size_bytes, kHeldBytes)) {
      held_ += format::AsText(bytes);
      return Status::OK();
    }
    if (!output_) {
      // Unlike an open local file, an object does not outlive a vacuum. A spool does.
      if (transaction_.store()->storage().is_remote() && !segment_.contents) {
        ARROW_UNUSED(index::SpillFile::Create("").Value(&spool_));
      }
      ARROW_RETURN_NOT_OK(Create());
    }
    return Write(bytes);
  }

  Status Publish() override {
    const bool is_held = !output_;
    if (is_held) ARROW_RETURN_NOT_OK(Create());
    if (loss_.ok()) ARROW_RETURN_NOT_OK(UnlessLost(output_->Publish()));
    file_.checksum = XXH3_64bits_digest(hash_.get());
    ARROW_ASSIGN_OR_RAISE(segment_.contents, Contents(is_held));
    segment_.entry.file = file_;
    segment_.is_lost = !loss_.ok();
    return Status::OK();
  }

 private:
  Status Create() {
    ARROW_ASSIGN_OR_RAISE(output_, transaction_.CreateFile(file_));
    return Write(format::AsBytes(held_));
  }

  Status Write(format::ByteSpan bytes) {
    // Without room for a spool, the write only goes unprotected.
    if (spool_ && !(transaction_.MaySpool(std::ssize(bytes)) &&
                    spool_->AddBytes(arrow::Buffer::Wrap(bytes.data(), bytes.size())).ok())) {
      spool_.reset();
    }
    return UnlessLost(loss_.ok() ? output_->Append(bytes) : loss_);
  }

  Status UnlessLost(const Status& status) {
    if (!spool_ || !storage::IsNotFound(status)) return status;
    loss_ = status;
    return Status::OK();
  }

  arrow::Result<std::shared_ptr<const storage::InputFile>> Contents(bool is_held) {
    const std::string path = transaction_.store()->PathOf(file_);
    if (spool_) {
      // Arrow takes the size of a file as it opens it.
      const int spooled = static_cast<arrow::io::ReadableFile&>(*spool_->input()).file_descriptor();
      ARROW_ASSIGN_OR_RAISE(auto whole,
                            arrow::io::ReadableFile::Open(fcntl(spooled, F_DUPFD_CLOEXEC, 0)));
      return storage::WrapInput(std::move(whole), path);
    }
    if (segment_.contents && !segment_.contents->is_remote()) return segment_.contents;
    if (!is_held || !transaction_.MayHold(file_.size_bytes))
      return transaction_.store()->storage().Open(path);
    return storage::WrapInput(
        std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(held_))),
        path);
  }

  Transaction& transaction_;
  TableFile file_;
  NewSegment& segment_;
  std::string held_;
  std::unique_ptr<storage::OutputFile> output_;
  std::optional<index::SpillFile> spool_;
  /// Why the upload ended early, while the spool goes on.
  Status loss_;
  std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> hash_{XXH3_createState(),
                                                                        XXH3_freeState};
};

bool HoldsOnlyNulls(const arrow::DataType& type) {
  return type.id() == arrow::Type::NA ||
         (type.num_fields() == 1 && HoldsOnlyNulls(*type.field(0)->type()));
}

/// A column that has had no value yet lacks the fields that an index may name.
Manifest WithoutNullIndexes(Manifest table) {
  std::erase_if(table.roles, [&](const format::ColumnRole& role) {
    return role.role != format::Role::kSort &&
           HoldsOnlyNulls(*table.schema->field(*table.ColumnOf(role.column_id))->type());
  });
  return table;
}

/// Fills in what the manifest says of a finished segment.
Status Describe(const Manifest& table, NewSegment& segment) {
  ARROW_ASSIGN_OR_RAISE(const auto file, reader::Segment::Open(segment.contents));
  SegmentEntry& entry = segment.entry;
  entry.rows = file->footer().rows();
  entry.column_ids = table.column_ids;
  entry.layout = LayoutOf(table);
  for (int column = 0; column < table.schema->num_fields(); ++column) {
    const uint32_t id = table.column_ids[column];
    if (column >= kLeadingStatistics &&
        std::ranges::count(table.roles, id, &format::ColumnRole::column_id) == 0) {
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const auto* info, file->column(column));
    if (info->leaves.size() != 1 || !info->leaves[0].path.empty()) continue;
    for (const format::ChunkInfo& chunk : info->chunks[0]) {
      entry.statistics[id].Merge(chunk.statistics);
    }
  }
  return Status::OK();
}

Status WriteAgain(Transaction& transaction, int64_t base_version, NewSegment& segment) {
  const auto contents = segment.contents;
  if (!contents) return storage::NotFound(segment.entry.file.name());
  SegmentOutput output(transaction, base_version, segment);
  for (int64_t offset = 0; offset < contents->size_bytes(); offset += kHeldBytes) {
    const storage::Range range{offset,
                               std::min<int64_t>(kHeldBytes, contents->size_bytes() - offset)};
    ARROW_ASSIGN_OR_RAISE(const auto bytes, contents->Read({&range, 1}));
    ARROW_RETURN_NOT_OK(output.Append(bytes[0]->span_as<uint8_t>()));
  }
  return output.Publish();
}

}  // namespace

arrow::Result<std::vector<NewSegment>> WriteSegments(Transaction& transaction,
                                                     const Manifest& table, const BatchSource& rows,
                                                     const WriteOptions& sizes,
                                                     int64_t segment_rows, SpareEntries spare) {
  const auto schema = table.schema->WithMetadata(
      arrow::key_value_metadata({std::string(format::kSegmentMark)}, {""}));
  const WriteOptions options = OptionsOf(WithoutNullIndexes(table), sizes);
  std::vector<NewSegment> segments;
  BatchPtr rest;
  while (true) {
    NewSegment segment;
    // Opened even for no rows, since that checks the options.
    ARROW_ASSIGN_OR_RAISE(
        const auto writer,
        OpenOrderedWriter(std::make_unique<SegmentOutput>(transaction, table.version, segment),
                          schema, options, SortOf(table), spare));
    int64_t room = segment_rows;
    while (room > 0) {
      ARROW_RETURN_NOT_OK(InterruptScope::Poll());
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, rest ? std::exchange(rest, nullptr) : rows());
      if (!batch) break;
      if (batch->num_rows() > room) {
        rest = batch->Slice(room);
        batch = batch->Slice(0, room);
      }
      ARROW_RETURN_NOT_OK(writer->Write(batch));
      room -= batch->num_rows();
    }
    if (room == segment_rows) return segments;
    ARROW_RETURN_NOT_OK(writer->Finish());
    ARROW_RETURN_NOT_OK(Describe(table, segment));
    segment.entry.has_spare_entries =
        spare == SpareEntries::kKeep && format::HasDictionary(arrow::StructType(schema->fields()));
    segments.push_back(segment);
    if (room > 0) return segments;
  }
}

Status RaiseAboveFloor(Transaction& transaction, const Manifest& base,
                       std::vector<NewSegment>& segments) {
  for (NewSegment& segment : segments) {
    const int64_t own_base = segment.entry.file.base_version;
    if (own_base >= base.floor && !segment.is_lost) continue;
    // A purge knows a late segment by its base, so that rises only if it must.
    const Status written =
        WriteAgain(transaction, own_base >= base.floor ? own_base : base.version, segment);
    if (storage::IsNotFound(written)) {
      return written.WithMessage(
          transaction.store()->PathOf(segment.entry.file),
          ": was written before a vacuum or purge, and must be written again");
    }
    ARROW_RETURN_NOT_OK(written);
  }
  return Status::OK();
}

}  // namespace quire::writer
