#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>
#include <arrow/type_fwd.h>

#include "format/block.h"
#include "format/leaf.h"
#include "format/sort_key.h"
#include "format/statistics.h"

/// The metadata at the end of a file (`footer.fbs`), as plain structs.
namespace quire::format {

/// A file is the magic, blocks, and a trailer: u32 size of the footer block, u32 version, magic.
inline constexpr std::string_view kMagic = "QUIRE\r\n\x1a";
inline constexpr uint32_t kFormatVersion = 1;
inline constexpr int64_t kTrailerBytes = 16;

/// A top-level column, and which of its `LeavesOf`.
struct LeafId {
  int column = 0;
  int leaf = 0;

  bool operator==(const LeafId&) const = default;
};

enum class IndexKind : uint8_t { kValue, kText, kNetwork };
inline constexpr std::string_view kIndexKindNames[] = {"value", "text", "network"};

struct IndexInfo {
  IndexKind kind = IndexKind::kValue;
  LeafId leaf;
  Extent region;
  std::string root;
};

/// One leaf column in one row group, or a shared stream.
struct ChunkInfo {
  Extent region;
  /// The size of its page directory, the last block of the region.
  int64_t directory_bytes = 0;
  /// 0 if the pages hold values, not codes.
  int64_t dictionary_entries = 0;
  Statistics statistics;
  /// Which stream of the row group it shares. Its data pages then have a row for each combination.
  std::optional<int> stream;
  /// For a stream: how many combinations its codes stand for.
  int64_t combinations = 0;

  /// What the numbers in its data pages lie below if they are codes, or 0.
  int64_t num_codes() const { return dictionary_entries + combinations; }
};

/// A code for each row, which stands for a combination of values in several flat columns.
struct StreamInfo {
  ChunkInfo chunk;
  /// The table of each of those columns is one blocklet: from 0 to the number of combinations.
  std::array<int64_t, 2> table_starts{};
};

/// A stream is stored as this leaf, without nulls or a dictionary.
const Leaf& StreamLeaf(int64_t combinations);

struct RowGroupInfo {
  /// Its first row in the file.
  int64_t first_row = 0;
  /// The first row of each blocklet within the row group, and then the row group's length.
  std::vector<int64_t> blocklet_starts = {0};
  std::vector<IndexInfo> indexes;
  std::vector<StreamInfo> streams;

  int64_t rows() const { return blocklet_starts.back(); }
  int num_blocklets() const { return static_cast<int>(blocklet_starts.size()) - 1; }
};

/// A top-level column: one block, read when the column is first used.
struct ColumnInfo {
  std::shared_ptr<arrow::Field> field;
  /// See `Shredder::DictionaryEntries`.
  BufferPtr dictionary_entries;
  std::vector<Leaf> leaves;
  /// By leaf, then by row group.
  std::vector<std::vector<ChunkInfo>> chunks;
};

/// The root of the metadata.
struct Footer {
  std::vector<std::string> column_names;
  std::vector<Extent> column_blocks;
  /// Arrow's metadata of the schema, or null.
  std::shared_ptr<const arrow::KeyValueMetadata> metadata;
  std::vector<RowGroupInfo> row_groups;
  std::vector<SortKey> sort;

  int64_t rows() const {
    return row_groups.empty() ? 0 : row_groups.back().first_row + row_groups.back().rows();
  }
};

/// From an Arrow IPC message.
arrow::Result<std::shared_ptr<arrow::Schema>> ParseSchema(ByteSpan bytes);

std::string SerializeFooter(const Footer& footer);
arrow::Result<Footer> ParseFooter(ByteSpan bytes);

arrow::Result<std::string> SerializeColumn(const ColumnInfo& column);
arrow::Result<ColumnInfo> ParseColumn(ByteSpan bytes, const Footer& footer, int position);

}  // namespace quire::format
