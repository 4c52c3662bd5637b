#include "quire/inspect.h"

#include <map>
#include <utility>

#include <arrow/type.h>

#include "format/parallel.h"
#include "reader/chunk_reader.h"
#include "reader/snapshot.h"

namespace quire {
namespace {

using reader::ChunkReader;
using reader::PageList;

std::string EncodingOf(const ChunkReader& chunk, PageList list, const format::PageInfo& page) {
  const format::ValueType stored = chunk.leaf().stored;
  if (page.statistics.values == 0 || stored.kind == format::Physical::kNone) return "levels";
  const bool is_codes = list == PageList::kData && chunk.has_dictionary();
  std::string name(stored.is_bytes() && !is_codes ? encoding::StringEncodingName(page.encoding)
                                                  : encoding::NumberEncodingName(page.encoding));
  if (!chunk.has_dictionary()) return name;
  return (is_codes ? "codes " : "dictionary ") + name;
}

/// Divides the bytes of each shared stream evenly among the columns that use it.
class StreamShares {
 public:
  arrow::Status Add(const reader::Segment& segment) {
    const auto& groups = segment.footer().row_groups;
    for (int column = 0; column < std::ssize(segment.footer().column_names); ++column) {
      ARROW_ASSIGN_OR_RAISE(const auto* info, segment.column(column));
      for (size_t group = 0; group < groups.size(); ++group) {
        const std::optional<int> stream = info->chunks[0][group].stream;
        if (stream) ++users_[&groups[group].streams[*stream].chunk];
      }
    }
    return arrow::Status::OK();
  }

  int64_t Of(const format::ChunkInfo& stream) const {
    return stream.region.size_bytes / users_.at(&stream);
  }

 private:
  std::map<const format::ChunkInfo*, int64_t> users_;
};

arrow::Status AddLeaf(const reader::Segment& segment, format::LeafId leaf,
                      const StreamShares& shares, ColumnReport& report) {
  const auto& groups = segment.footer().row_groups;
  for (int group = 0; group < std::ssize(groups); ++group) {
    ARROW_ASSIGN_OR_RAISE(const auto chunk, ChunkReader::Open(segment, group, leaf));
    report.data_bytes += chunk.info().region.size_bytes;
    if (chunk.stream()) {
      const int64_t share = shares.Of(chunk.stream()->info());
      report.data_bytes += share;
      report.encodings["shared codes"] += share;
    }
    report.nulls += chunk.info().statistics.nulls;
    for (const PageList list : {PageList::kData, PageList::kDictionary}) {
      report.pages += std::ssize(chunk.pages(list));
      for (const format::PageInfo& page : chunk.pages(list)) {
        report.encodings[EncodingOf(chunk, list, page)] += page.block.size_bytes;
      }
    }
    for (const format::IndexInfo& index : groups[group].indexes) {
      if (index.leaf != leaf) continue;
      report.indexes[std::string(format::kIndexKindNames[static_cast<int>(index.kind)])] +=
          index.region.size_bytes + std::ssize(index.root);
    }
  }
  return arrow::Status::OK();
}

/// The part of a leaf's name below its column, which a table may have renamed.
std::string Below(const format::Leaf& leaf, const arrow::Field& column) {
  return leaf.name.substr(column.name().size());
}

arrow::Result<std::vector<ColumnReport>> InspectColumn(const reader::Snapshot& snapshot, int column,
                                                       const StreamShares& shares) {
  ARROW_ASSIGN_OR_RAISE(const auto field, snapshot.field(column));
  ARROW_ASSIGN_OR_RAISE(const auto leaves, format::LeavesOf(*field));
  std::vector<ColumnReport> reports;
  std::map<std::string, size_t> by_name;
  for (const format::Leaf& leaf : leaves) {
    by_name.emplace(Below(leaf, *field), reports.size());
    reports.push_back({leaf.name, leaf.type->ToString()});
  }
  for (const auto& part : snapshot.parts()) {
    const std::optional<int> stored = part->FileColumn(column);
    if (!stored) continue;
    ARROW_ASSIGN_OR_RAISE(const auto segment, part->segment());
    ARROW_ASSIGN_OR_RAISE(const auto* info, segment->column(*stored));
    const bool is_same = info->field->type()->Equals(*field->type());
    for (int leaf = 0; leaf < std::ssize(info->leaves); ++leaf) {
      const size_t at = is_same ? leaf : by_name[Below(info->leaves[leaf], *info->field)];
      ARROW_RETURN_NOT_OK(AddLeaf(*segment, {*stored, leaf}, shares, reports[at]));
    }
  }
  return reports;
}

/// The order of a part, as far as its columns still exist.
std::vector<std::string> SortOf(const reader::Snapshot& snapshot, const reader::Part& part,
                                const format::Footer& footer) {
  std::vector<std::string> sort;
  for (const format::SortKey key : footer.sort) {
    int column = 0;
    while (column < snapshot.num_columns() && part.FileColumn(column) != key.column) ++column;
    if (column == snapshot.num_columns()) break;
    sort.push_back(std::string(snapshot.column_name(column)) + (key.descending ? " desc" : ""));
  }
  return sort;
}

}  // namespace

arrow::Result<SourceReport> Inspect(const Source& source) {
  const reader::Snapshot& snapshot = *source.snapshot();
  SourceReport report{.rows = snapshot.live_rows(), .segments = std::ssize(snapshot.parts())};
  StreamShares shares;
  for (const auto& part : snapshot.parts()) {
    ARROW_ASSIGN_OR_RAISE(const auto segment, part->segment());
    ARROW_RETURN_NOT_OK(segment->LoadColumns());
    ARROW_RETURN_NOT_OK(shares.Add(*segment));
    report.deleted_rows += part->deleted_rows();
    report.total_bytes += segment->region().size_bytes();
    report.row_groups += std::ssize(segment->footer().row_groups);
    for (const auto& group : segment->footer().row_groups)
      report.blocklets += group.num_blocklets();
    report.sort = SortOf(snapshot, *part, segment->footer());
  }
  std::vector<std::vector<ColumnReport>> columns(snapshot.num_columns());
  ARROW_RETURN_NOT_OK(format::ParallelFor(snapshot.num_columns(), [&](int64_t i) {
    return InspectColumn(snapshot, static_cast<int>(i), shares).Value(&columns[i]);
  }));
  report.metadata_bytes = report.total_bytes;
  for (std::vector<ColumnReport>& leaves : columns) {
    for (ColumnReport& leaf : leaves) {
      report.metadata_bytes -= leaf.data_bytes;
      for (const auto& [kind, size_bytes] : leaf.indexes) report.metadata_bytes -= size_bytes;
      report.columns.push_back(std::move(leaf));
    }
  }
  return report;
}

}  // namespace quire
