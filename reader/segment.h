#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/result.h>

#include "format/block.h"
#include "format/footer.h"
#include "format/storage/storage.h"

namespace quire::reader {

/// One opened `.quire` file. Opening reads the tail alone; columns are described on demand.
/// Threads may share it.
class Segment {
 public:
  static arrow::Result<std::shared_ptr<const Segment>> Open(
      std::shared_ptr<const storage::InputFile> file);
  ~Segment();

  const std::string& path() const { return file_->path(); }
  const storage::InputFile& file() const { return *file_; }
  const format::Footer& footer() const { return footer_; }
  /// The whole file.
  const format::Region& region() const { return region_; }

  /// The description of a top-level column, which lives as long as the segment.
  arrow::Result<const format::ColumnInfo*> column(int column) const;
  /// Describes all columns with one read.
  arrow::Status LoadColumns() const;
  /// The index of that kind on a leaf in a row group, if there is one.
  arrow::Result<std::optional<format::StoredIndex>> FindIndex(int row_group, format::LeafId leaf,
                                                              format::IndexKind kind) const;

 private:
  struct Columns;
  explicit Segment(std::shared_ptr<const storage::InputFile> file);
  arrow::Status ReadFooter(std::string_view tail);
  arrow::Status Keep(int column, const arrow::Result<format::BufferPtr>& block) const;

  std::shared_ptr<const storage::InputFile> file_;
  uint64_t cache_id_;
  format::Region region_;
  format::Footer footer_;
  std::unique_ptr<Columns> columns_;
};

}  // namespace quire::reader
