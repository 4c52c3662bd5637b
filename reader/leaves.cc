#include "reader/leaves.h"

#include <arrow/type.h>

#include "format/parallel.h"
#include "reader/chunk_reader.h"
#include "reader/read_ahead.h"

namespace quire::reader {

arrow::Status ForEachRead(int64_t count, int workers,
                          const std::function<arrow::Status(int64_t)>& read) {
  if (workers == 1 || workers <= format::ThreadCount()) return format::ParallelIfIdle(count, read);
  return format::ParallelFor(count, workers, [&](int64_t i, int) { return read(i); });
}

arrow::Result<std::vector<format::LeafData>> ReadLeaves(const PartReader& part, int row_group,
                                                        std::span<const format::LeafId> leaves,
                                                        const Selection& rows) {
  const Segment& segment = part.segment();
  const bool is_remote = segment.region().is_remote();
  const auto fetches = is_remote ? FetchRows(segment, row_group, leaves, rows) : storage::Fetches();

  std::vector<format::LeafData> data(leaves.size());
  ARROW_RETURN_NOT_OK(
      ForEachRead(std::ssize(leaves), is_remote ? WorkersFor(segment) : 1, [&](int64_t i) {
        ARROW_ASSIGN_OR_RAISE(const auto chunk,
                              ChunkReader::Open(segment, row_group, leaves[i], part.counters()));
        return chunk.Read(rows).Value(&data[i]);
      }));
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
