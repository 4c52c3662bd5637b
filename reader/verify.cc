#include <algorithm>
#include <tuple>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "encoding/kernels.h"
#include "format/bytes.h"
#include "format/parallel.h"
#include "index/sort/order_check.h"
#include "quire/inspect.h"
#include "reader/chunk_reader.h"
#include "reader/part_reader.h"
#include "reader/verify_index.h"

namespace quire {
namespace {

using format::Statistics;
using reader::ChunkReader;
using reader::PageList;
using reader::Segment;

constexpr int64_t kWindowBytes = 4 << 20;

/// Walks the file block by block, which also reaches bytes that nothing refers to.
arrow::Status VerifyBlocks(const storage::InputFile& file) {
  const int64_t end = file.size_bytes() - format::kTrailerBytes;
  format::BufferPtr window;
  int64_t window_offset = 0;
  const auto read = [&](int64_t offset, int64_t size) -> arrow::Result<format::BufferPtr> {
    if (size > end - offset) return arrow::Status::Invalid("damaged: a block has the wrong size");
    if (!window || offset + size > window_offset + window->size()) {
      const storage::Range range{offset, std::max(size, std::min(kWindowBytes, end - offset))};
      ARROW_ASSIGN_OR_RAISE(auto buffers, file.Read({&range, 1}));
      window = std::move(buffers[0]);
      window_offset = offset;
    }
    return arrow::SliceBuffer(window, offset - window_offset, size);
  };
  int64_t offset = 0;
  const auto walk = [&] {
    ARROW_ASSIGN_OR_RAISE(const auto magic, read(0, format::kMagic.size()));
    if (std::string_view(*magic) != format::kMagic) {
      return arrow::Status::Invalid("damaged: it does not start as a Quire file");
    }
    for (offset = magic->size(); offset < end;) {
      ARROW_ASSIGN_OR_RAISE(const auto size, read(offset, sizeof(uint32_t)));
      ARROW_ASSIGN_OR_RAISE(const auto block, read(offset, format::Load<uint32_t>(size->data()) +
                                                               format::kBlockOverheadBytes));
      ARROW_RETURN_NOT_OK(format::Unframe(block));
      offset += block->size();
    }
    return arrow::Status::OK();
  };
  const arrow::Status status = walk();
  return status.ok() ? status
                     : status.WithMessage(file.path(), ": byte ", offset, ": ", status.message());
}

Statistics StatisticsOf(const format::LeafData& data) {
  const bool has_bounds = data.values.count > 0 && data.values.type.kind != format::Physical::kNone;
  Statistics statistics = has_bounds ? encoding::Summarize(data.values.view()) : Statistics{};
  statistics.values = data.values.count;
  statistics.nulls = data.slots - data.values.count;
  return statistics;
}

bool Encloses(const Statistics& stated, const Statistics& found) {
  return stated.values == found.values && stated.nulls == found.nulls &&
         stated.min_key == found.min_key && stated.max_key == found.max_key &&
         stated.min_bytes <= found.min_bytes && stated.max_bytes >= found.max_bytes;
}

arrow::Status Wrong(const reader::PageSource& chunk, std::string_view place,
                    std::string_view what) {
  return chunk.InContext(arrow::Status::Invalid("damaged: ", what), place);
}

bool IsAscending(const format::ValuesView& entries) {
  if (entries.type.is_bytes()) {
    for (int64_t i = 1; i < entries.count; ++i) {
      if (entries.bytes(i - 1) >= entries.bytes(i)) return false;
    }
    return true;
  }
  return format::VisitNumber(entries.type, [&]<typename T>(T) {
    return std::ranges::is_sorted(entries.numbers<T>(), {}, format::KeyOf<T>);
  });
}

arrow::Status VerifyPages(const reader::PageSource& chunk) {
  for (const PageList list : {PageList::kDictionary, PageList::kData}) {
    const auto pages = chunk.pages(list);
    ARROW_RETURN_NOT_OK(format::ParallelFor(std::ssize(pages), [&](int64_t i) {
      ARROW_ASSIGN_OR_RAISE(const auto data,
                            chunk.ReadStored(list, {pages[i].first_row, pages[i].end_row()}));
      if (Encloses(pages[i].statistics, StatisticsOf(data))) return arrow::Status::OK();
      return Wrong(chunk, fmt::format("page {}", i), "its statistics disagree with its values");
    }));
  }
  return arrow::Status::OK();
}

arrow::Status VerifyDictionary(const ChunkReader& chunk) {
  if (!chunk.has_dictionary()) return arrow::Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto entries, chunk.Dictionary());
  return IsAscending(entries->view()) ? arrow::Status::OK()
                                      : Wrong(chunk, "dictionary", "it is not in order");
}

arrow::Status VerifyChunk(const Segment& segment, int row_group, format::LeafId leaf) {
  ARROW_ASSIGN_OR_RAISE(const auto chunk, ChunkReader::Open(segment, row_group, leaf));
  ARROW_RETURN_NOT_OK(VerifyPages(chunk));
  if (chunk.stream()) ARROW_RETURN_NOT_OK(VerifyPages(*chunk.stream()));
  ARROW_RETURN_NOT_OK(VerifyDictionary(chunk));
  const format::RowGroupInfo& group = segment.footer().row_groups[row_group];
  std::vector<format::LeafData> blocklets(group.num_blocklets());
  ARROW_RETURN_NOT_OK(format::ParallelFor(group.num_blocklets(), [&](int64_t i) {
    return chunk.ReadValues({group.blocklet_starts[i], group.blocklet_starts[i + 1]})
        .Value(&blocklets[i]);
  }));
  Statistics found;
  for (const format::LeafData& blocklet : blocklets) found.Merge(StatisticsOf(blocklet));
  Statistics stated = chunk.info().statistics;
  if (!chunk.leaf().stored.is_number())
    std::tie(stated.min_key, stated.max_key) = std::pair(found.min_key, found.max_key);
  if (!Encloses(stated, found) || !Encloses(found, stated) || stated.sum != found.sum) {
    return Wrong(chunk, "statistics", "they disagree with the values");
  }
  ARROW_ASSIGN_OR_RAISE(const format::ColumnInfo* column, segment.column(leaf.column));
  for (const format::IndexInfo& info : group.indexes) {
    if (info.leaf != leaf) continue;
    ARROW_ASSIGN_OR_RAISE(const auto index, segment.FindIndex(row_group, leaf, info.kind));
    ARROW_RETURN_NOT_OK(chunk.InContext(
        VerifyIndex(info.kind, *index, *column->field, chunk, blocklets),
        fmt::format("{} index", format::kIndexKindNames[static_cast<int>(info.kind)])));
  }
  return arrow::Status::OK();
}

/// The leaves of a nested column must also agree with one another.
arrow::Status VerifyAssembly(const reader::PartReader& file, int column, int row_group) {
  const auto& starts = file.segment().footer().row_groups[row_group].blocklet_starts;
  return format::ParallelFor(std::ssize(starts) - 1, [&](int64_t i) {
    return file.Read({column}, row_group, {starts[i], starts[i + 1]}, reader::Layout::kAsWritten)
        .status();
  });
}

/// The key columns of some rows, in the key's order.
arrow::Result<std::shared_ptr<arrow::RecordBatch>> ReadKey(const reader::PartReader& file,
                                                           int row_group,
                                                           const reader::Selection& rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const format::SortKey key : file.segment().footer().sort) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(),
                          file.Read({key.column}, row_group, rows, reader::Layout::kAsWritten));
    fields.push_back(
        arrow::field(file.segment().footer().column_names[key.column], arrays.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), arrays[0]->length(), arrays);
}

arrow::Status VerifyOrder(const reader::PartReader& file) {
  const format::Footer& footer = file.segment().footer();
  std::vector<format::SortKey> order = footer.sort;
  for (int i = 0; i < std::ssize(order); ++i) order[i].column = i;
  index::OrderCheck check(order);
  for (int group = 0; !order.empty() && group < std::ssize(footer.row_groups); ++group) {
    const auto& starts = footer.row_groups[group].blocklet_starts;
    for (size_t i = 1; i < starts.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto key, ReadKey(file, group, {starts[i - 1], starts[i]}));
      ARROW_ASSIGN_OR_RAISE(const bool in_order, check.Continues(*key));
      if (in_order) continue;
      return arrow::Status::Invalid(file.segment().path(), ": row group ", group,
                                    ": damaged: the rows are not in the recorded order");
    }
  }
  return arrow::Status::OK();
}

arrow::Status VerifySegment(const std::shared_ptr<const Segment>& segment) {
  const auto snapshot = reader::FileSnapshot(segment);
  ARROW_ASSIGN_OR_RAISE(const auto file, reader::PartReader::Open(*snapshot, 0, nullptr));
  ARROW_RETURN_NOT_OK(segment->LoadColumns());
  for (int group = 0; group < std::ssize(segment->footer().row_groups); ++group) {
    ARROW_RETURN_NOT_OK(format::ParallelFor(snapshot->num_columns(), [&](int64_t i) {
      const auto column = static_cast<int>(i);
      ARROW_ASSIGN_OR_RAISE(const auto* info, segment->column(column));
      for (int leaf = 0; leaf < std::ssize(info->leaves); ++leaf) {
        ARROW_RETURN_NOT_OK(VerifyChunk(*segment, group, {column, leaf}));
      }
      return VerifyAssembly(*file, column, group);
    }));
  }
  ARROW_RETURN_NOT_OK(VerifyOrder(*file));
  // Last, because the checks above can say which column and page is damaged.
  return VerifyBlocks(segment->file());
}

}  // namespace

arrow::Status Verify(const Source& source) {
  for (const auto& part : source.snapshot()->parts()) {
    ARROW_ASSIGN_OR_RAISE(const auto segment, part->segment());
    ARROW_RETURN_NOT_OK(VerifySegment(segment));
    ARROW_RETURN_NOT_OK(part->deletes());
  }
  return arrow::Status::OK();
}

}  // namespace quire
