#pragma once

#include <arrow/result.h>

#include "index/text/matcher.h"
#include "reader/index_filter.h"
#include "reader/part_reader.h"

/// Text indexes as a snapshot sees them. A text column is named by the path to its string leaf: a
/// column of the snapshot, and then children through structs and lists.
namespace quire::reader {

/// One text column in one row group. Threads may share it.
class GroupText {
 public:
  /// Reads none of the index. `part` and `path` must outlive the result.
  static arrow::Result<GroupText> Open(const PartReader& part, int row_group,
                                       const format::FieldPath& path);

  /// Whether it has an index that this reader can use.
  bool is_indexed() const { return index_ != nullptr; }
  /// Of an indexed one: the leaf's name in the file, and the stored rows with a token.
  const std::string& name() const { return field_->column->leaves[field_->leaf->leaf].name; }
  arrow::Result<uint32_t> CountRows(std::string_view token) const;

  /// Readies `query`: from the index, or else by reading the text, on all cores.
  arrow::Result<index::text::Matcher> OpenMatcher(const index::text::Query& query,
                                                  bool scored) const;

 private:
  arrow::Status InIndex(const arrow::Status& status) const;

  const PartReader* part_ = nullptr;
  int row_group_ = 0;
  const format::FieldPath* path_ = nullptr;
  const StoredField* field_ = nullptr;
  std::shared_ptr<const index::text::TextIndex> index_;
};

/// The first steps of `path`, which go through structs alone and so name a field that can be read.
arrow::Result<format::FieldPath> ReadablePart(const expr::Columns& columns,
                                              const format::FieldPath& path);

/// What a text index says of a test that is a `match`, or implies one.
arrow::Result<IndexAnswer> AskTextIndex(const Predicate& test, const FilterSite& site);

}  // namespace quire::reader
