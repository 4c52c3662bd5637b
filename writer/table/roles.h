#pragma once

#include <string>
#include <vector>

#include <arrow/result.h>

#include "format/sort_key.h"
#include "quire/table.h"
#include "writer/table/transaction.h"

/// The sort, indexes and key that a table remembers for its columns.
namespace quire::writer {

using Roles = std::vector<format::ColumnRole>;

/// The options, with the table's columns in place of their names.
arrow::Result<Roles> ResolveRoles(const Manifest& table, const WriteOptions& options,
                                  const std::vector<std::string>& key = {});
/// Indexes add to the table's. A sort or key is refused if the table has another.
arrow::Status AddRoles(Manifest& table, const Roles& roles);
arrow::Status ChangeRoles(Manifest& table, const CompactOptions& options);

/// One option, as the user would give it now.
std::vector<std::string> NamesOf(const Manifest& table, format::Role role);
/// `sizes` with the table's sort and indexes.
WriteOptions OptionsOf(const Manifest& table, WriteOptions sizes = {});
/// Columns by their place in the schema.
std::vector<int> KeyColumns(const Manifest& table);
std::vector<format::SortKey> SortOf(const Manifest& table);
/// For `SegmentEntry::layout`.
uint64_t LayoutOf(const Manifest& table);

}  // namespace quire::writer
