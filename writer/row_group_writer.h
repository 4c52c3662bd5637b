#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <arrow/result.h>

#include "format/footer.h"
#include "format/storage/storage.h"
#include "writer/chunk_writer.h"
#include "writer/indexes.h"
#include "writer/shared_stream.h"

namespace quire::writer {

/// Rows that are shredded and wait to be encoded.
struct BufferedRowGroup {
  format::RowGroupInfo info;
  /// By top-level column, leaf and blocklet.
  std::vector<std::vector<std::vector<format::LeafData>>> leaves;
  int64_t size_bytes = 0;
};

/// Lays out a file: encodes row groups one after another, and ends with the metadata.
class RowGroupWriter {
 public:
  /// `columns` have their fields and leaves; `footer` has what is known before any row.
  RowGroupWriter(std::unique_ptr<storage::OutputFile> file, std::vector<format::ColumnInfo> columns,
                 format::Footer footer, std::vector<IndexRequest> indexes);

  const std::vector<format::ColumnInfo>& columns() const { return columns_; }

  /// Encodes and indexes on all cores, and frees each leaf as soon as it is written.
  arrow::Status Write(BufferedRowGroup group);
  /// Takes `Shredder::DictionaryEntries` for each column, and publishes the file.
  arrow::Status Finish(std::vector<format::BufferPtr> dictionary_entries);

 private:
  struct EncodedLeaf;
  /// Writes the streams that leaves share and the chunks of those leaves, which it takes from
  /// `ids`.
  arrow::Status WriteShared(BufferedRowGroup& group, std::vector<format::LeafId>& ids);
  arrow::Status WriteStream(const SharedStream& stream, std::span<const format::LeafId> members,
                            BufferedRowGroup& group);
  bool CanShare(format::LeafId id) const;
  arrow::Result<EncodedLeaf> Encode(format::LeafId id,
                                    const std::vector<format::LeafData>& blocklets,
                                    const EarlyOutput& early) const;
  arrow::Status Place(format::LeafId id, EncodedLeaf leaf, format::RowGroupInfo& group);
  /// Writes a part of a region.
  arrow::Status Continue(const format::RegionBuilder& region);
  /// Writes the rest, and returns where all of it lies.
  arrow::Result<format::Extent> Append(const format::RegionBuilder& region);
  arrow::Status Flush();

  std::unique_ptr<storage::OutputFile> file_;
  std::vector<format::ColumnInfo> columns_;
  format::Footer footer_;
  std::vector<IndexRequest> indexes_;
  /// Small pieces wait here, to be written with one call.
  std::string pending_{format::kMagic};
  /// Up to the region that is being written, and of that region so far.
  int64_t size_bytes_ = format::kMagic.size();
  int64_t open_bytes_ = 0;
};

}  // namespace quire::writer
