#include "reader/leaves.h"

#include <arrow/type.h>

#include "format/parallel.h"
#include "reader/chunk_reader.h"
#include "reader/read_ahead.h"

namespace quire::reader {

arrow::Result<std::vector<format::LeafData>> ReadLeaves(const PartReader& part, int row_group,
                                                        std::span<const format::LeafId> leaves,
                                                        const Selection& rows) {
  const Segment& segment = part.segment();
  const bool is_remote = segment.region().is_remote();
  const auto fetches = is_remote ? FetchRows(segment, row_group, leaves, rows) : storage::Fetches();
  const int workers = is_remote ? WorkersFor(segment) : 1;
  std::vector<format::LeafData> data(leaves.size());
  ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(leaves), workers, [&](int64_t i, int) {
    ARROW_ASSIGN_OR_RAISE(const auto chunk,
                          ChunkReader::Open(segment, row_group, leaves[i], part.counters()));
    return chunk.Read(rows).Value(&data[i]);
  }));
  return data;
}

arrow::Status InColumn(const arrow::Status& status, const PartReader& part,
                       const StoredField& field, int row_group) {
  return status.WithMessage(part.segment().path(), ": column '", field.column->field->name(),
                            "', row group ", row_group, ": ", status.message());
}

}  // namespace quire::reader
