#include "reader/leaves.h"

#include <arrow/type.h>

#include "reader/chunk_reader.h"
#include "reader/read_ahead.h"
#include "reader/sharing.h"

namespace quire::reader {

arrow::Result<std::vector<format::LeafData>> ReadLeaves(const PartReader& part, int row_group,
                                                        std::span<const format::LeafId> leaves,
                                                        const Selection& rows) {
  const Segment& segment = part.segment();
  const bool is_remote = segment.region().is_remote();
  const auto fetches = is_remote ? FetchRows(segment, row_group, leaves, rows) : storage::Fetches();

  std::vector<format::LeafData> data(leaves.size());
  const auto read = [&](int64_t i) {
    ARROW_ASSIGN_OR_RAISE(const auto chunk,
                          ChunkReader::Open(segment, row_group, leaves[i], part.counters()));
    return chunk.Read(rows).Value(&data[i]);
  };
  ARROW_RETURN_NOT_OK(ShareParts(std::ssize(leaves), read, is_remote ? WorkersFor(segment) : 1));
  return data;
}

std::string LeafName(const PartReader& part, int column, const StoredField& field) {
  const std::string& stored = field.column->leaves[field.leaf->leaf].name;
  return std::string(part.snapshot().column_name(column)) +
         stored.substr(field.column->field->name().size());
}

arrow::Status InColumn(const arrow::Status& status, const PartReader& part,
                       const StoredField& field, int row_group) {
  return status.WithMessage(part.segment().path(), ": column '", field.column->field->name(),
                            "', row group ", row_group, ": ", status.message());
}

}  // namespace quire::reader
