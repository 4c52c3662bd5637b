#include "writer/row_group_writer.h"

#include <algorithm>

#include <optional>
#include <utility>

#include "format/bytes.h"
#include "format/in_order.h"
#include "format/parallel.h"

namespace quire::writer {
namespace {

constexpr size_t kWriteBytes = 64 << 10;

}  // namespace

struct RowGroupWriter::EncodedLeaf {
  EncodedChunk chunk;
  std::vector<std::pair<format::IndexKind, format::BuiltIndex>> indexes;
};

RowGroupWriter::RowGroupWriter(std::unique_ptr<storage::OutputFile> file,
                               std::vector<format::ColumnInfo> columns, format::Footer footer,
                               std::vector<IndexRequest> indexes)
    : file_(std::move(file)),
      columns_(std::move(columns)),
      footer_(std::move(footer)),
      indexes_(std::move(indexes)) {
  for (format::ColumnInfo& column : columns_) column.chunks.resize(column.leaves.size());
}

arrow::Status RowGroupWriter::Write(BufferedRowGroup group) {
  std::vector<format::LeafId> ids;
  for (int column = 0; column < std::ssize(columns_); ++column) {
    for (int leaf = 0; leaf < std::ssize(columns_[column].leaves); ++leaf) {
      ids.push_back({column, leaf});
    }
  }
  ARROW_RETURN_NOT_OK(WriteShared(group, ids));
  // Leaves go out in order, so that equal input gives an equal file.
  format::InOrder<EncodedLeaf> leaves(std::ssize(ids), [&](int64_t i, EncodedLeaf leaf) {
    return Place(ids[i], std::move(leaf), group.info);
  });
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(ids), [&](int64_t i) {
    // So the disk has work while a large chunk is still encoded.
    const auto early = [&](format::RegionBuilder& start) {
      return leaves.IsNext(i) ? Continue(std::exchange(start, {})) : arrow::Status::OK();
    };
    auto& blocklets = group.leaves[ids[i].column][ids[i].leaf];
    ARROW_ASSIGN_OR_RAISE(auto encoded, Encode(ids[i], std::exchange(blocklets, {}), early));
    return leaves.Add(i, std::move(encoded));
  }));
  group.info.first_row = footer_.rows();
  footer_.row_groups.push_back(std::move(group.info));
  return arrow::Status::OK();
}

bool RowGroupWriter::CanShare(format::LeafId id) const {
  const format::Leaf& leaf = columns_[id.column].leaves[id.leaf];
  // An index refers to the leaf's own rows and codes.
  return leaf.is_flat() && leaf.one_per_row && leaf.stored.kind != format::Physical::kNone &&
         std::ranges::find(indexes_, id, &IndexRequest::leaf) == indexes_.end();
}

arrow::Status RowGroupWriter::WriteShared(BufferedRowGroup& group,
                                          std::vector<format::LeafId>& ids) {
  std::vector<format::LeafId> candidates;
  std::vector<LeafBlocklets> leaves;
  for (const format::LeafId id : ids) {
    if (!CanShare(id)) continue;
    candidates.push_back(id);
    leaves.emplace_back(group.leaves[id.column][id.leaf]);
  }
  ARROW_ASSIGN_OR_RAISE(const auto guesses, GuessColumnGroups(leaves, group.info.rows()));
  for (const std::vector<int>& guess : guesses) {
    std::vector<LeafBlocklets> offered(guess.size());
    std::ranges::transform(guess, offered.begin(), [&](int i) { return leaves[i]; });
    ARROW_ASSIGN_OR_RAISE(const auto stream, TrySharedStream(offered, group.info.rows()));
    if (!stream) continue;
    std::vector<format::LeafId> members(stream->members.size());
    std::ranges::transform(stream->members, members.begin(),
                           [&](int i) { return candidates[guess[i]]; });
    ARROW_RETURN_NOT_OK(WriteStream(*stream, members, group));
  }
  std::erase_if(ids, [&](format::LeafId id) { return group.leaves[id.column][id.leaf].empty(); });
  return arrow::Status::OK();
}

arrow::Status RowGroupWriter::WriteStream(const SharedStream& stream,
                                          std::span<const format::LeafId> members,
                                          BufferedRowGroup& group) {
  ARROW_ASSIGN_OR_RAISE(auto codes, EncodeStream(stream.codes, stream.tables[0].rows));
  ARROW_ASSIGN_OR_RAISE(codes.info.region, Append(codes.region));
  const int64_t number = std::ssize(group.info.streams);
  group.info.streams.push_back({std::move(codes.info)});
  format::InOrder<EncodedChunk> tables(std::ssize(members), [&](int64_t i, EncodedChunk table) {
    table.info.stream = number;
    return Place(members[i], {std::move(table)}, group.info);
  });
  return format::ParallelFor(std::ssize(members), [&](int64_t i) {
    const auto [column, leaf] = members[i];
    const auto blocklets = std::exchange(group.leaves[column][leaf], {});
    ARROW_ASSIGN_OR_RAISE(auto table,
                          EncodeTable(columns_[column].leaves[leaf], stream.tables[i], blocklets));
    return tables.Add(i, std::move(table));
  });
}

arrow::Result<RowGroupWriter::EncodedLeaf> RowGroupWriter::Encode(
    format::LeafId id, const std::vector<format::LeafData>& blocklets,
    const EarlyOutput& early) const {
  const format::Leaf& leaf = columns_[id.column].leaves[id.leaf];
  EncodedLeaf encoded;
  ARROW_ASSIGN_OR_RAISE(encoded.chunk, EncodeChunk(leaf, blocklets, early));
  const std::optional<encoding::Dictionary> dictionary = std::move(encoded.chunk.dictionary);
  for (const IndexRequest& request : indexes_) {
    if (request.leaf != id) continue;
    auto index = BuildIndex(request.kind, *columns_[id.column].field, leaf, blocklets,
                            dictionary ? &*dictionary : nullptr);
    if (!index.ok()) {
      return index.status().WithMessage("column '", leaf.name, "': ", index.status().message());
    }
    encoded.indexes.emplace_back(request.kind, std::move(*index));
  }
  return encoded;
}

arrow::Status RowGroupWriter::Place(format::LeafId id, EncodedLeaf leaf,
                                    format::RowGroupInfo& group) {
  ARROW_ASSIGN_OR_RAISE(leaf.chunk.info.region, Append(leaf.chunk.region));
  columns_[id.column].chunks[id.leaf].push_back(std::move(leaf.chunk.info));
  for (auto& [kind, index] : leaf.indexes) {
    ARROW_ASSIGN_OR_RAISE(const auto region, Append(index.region));
    group.indexes.push_back({kind, id, region, std::move(index.root)});
  }
  return arrow::Status::OK();
}

arrow::Status RowGroupWriter::Finish(std::vector<format::BufferPtr> dictionary_entries) {
  format::RegionBuilder metadata;
  for (size_t i = 0; i < columns_.size(); ++i) {
    columns_[i].dictionary_entries = std::move(dictionary_entries[i]);
    ARROW_ASSIGN_OR_RAISE(const auto bytes, format::SerializeColumn(columns_[i]));
    const format::Extent block = metadata.Add(format::AsBytes(bytes));
    footer_.column_blocks.push_back({size_bytes_ + block.offset_bytes, block.size_bytes});
  }
  const format::Extent root = metadata.Add(format::AsBytes(format::SerializeFooter(footer_)));
  ARROW_RETURN_NOT_OK(Append(metadata));
  format::Put<uint32_t>(pending_, root.size_bytes);
  format::Put(pending_, format::kFormatVersion);
  pending_ += format::kMagic;
  ARROW_RETURN_NOT_OK(Flush());
  return file_->Publish();
}

arrow::Status RowGroupWriter::Continue(const format::RegionBuilder& region) {
  for (const std::string& piece : region.pieces()) {
    if (pending_.size() + piece.size() > kWriteBytes) ARROW_RETURN_NOT_OK(Flush());
    if (piece.size() > kWriteBytes) {
      ARROW_RETURN_NOT_OK(file_->Append(format::AsBytes(piece)));
    } else {
      pending_ += piece;
    }
  }
  open_bytes_ += region.size_bytes();
  return arrow::Status::OK();
}

arrow::Result<format::Extent> RowGroupWriter::Append(const format::RegionBuilder& region) {
  ARROW_RETURN_NOT_OK(Continue(region));
  const format::Extent whole{size_bytes_, std::exchange(open_bytes_, 0)};
  size_bytes_ += whole.size_bytes;
  return whole;
}

arrow::Status RowGroupWriter::Flush() {
  if (pending_.empty()) return arrow::Status::OK();
  ARROW_RETURN_NOT_OK(file_->Append(format::AsBytes(pending_)));
  pending_.clear();
  return arrow::Status::OK();
}

}  // namespace quire::writer
