#include "writer/table/roles.h"

#include <algorithm>
#include <array>
#include <utility>

#include <arrow/type.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "format/bytes.h"
#include "format/checksum.h"
#include "index/text/tokenizer.h"
#include "writer/sorting_writer.h"
#include "writer/table/keys.h"

namespace quire::writer {
namespace {

using arrow::Status;
using format::ColumnRole;
using format::Role;

constexpr std::string_view kDescending = " desc";
constexpr std::array kIndexOptions = {std::pair(Role::kIndex, &WriteOptions::index),
                                      std::pair(Role::kText, &WriteOptions::text),
                                      std::pair(Role::kNetwork, &WriteOptions::network)};

Roles Only(Roles roles, Role role) {
  std::erase_if(roles, [&](const ColumnRole& other) { return other.role != role; });
  return roles;
}

std::vector<std::string> Spell(const Manifest& table, const Roles& roles) {
  std::vector<std::string> names;
  for (const ColumnRole& role : roles) {
    names.push_back(table.schema->field(*table.ColumnOf(role.column_id))->name() + role.suffix);
  }
  return names;
}

/// The column with the longest name that the dotted path starts with.
arrow::Result<ColumnRole> ResolveIndex(const Manifest& table, Role role, const std::string& path) {
  for (size_t end = path.size(); end != std::string::npos && end > 0;
       end = path.rfind('.', end - 1)) {
    const int column = table.schema->GetFieldIndex(path.substr(0, end));
    if (column >= 0) return ColumnRole{role, table.column_ids[column], path.substr(end)};
  }
  return Status::Invalid("cannot index '", path, "': there is no such column");
}

/// A sort or a key, which a table has all or none of.
Status Adopt(Manifest& table, const Roles& wanted, const char* what, const char* advice) {
  if (wanted.empty()) return Status::OK();
  const Roles held = Only(table.roles, wanted[0].role);
  if (held.empty()) table.roles.insert(table.roles.end(), wanted.begin(), wanted.end());
  if (held.empty() || held == wanted) return Status::OK();
  return Status::Invalid(fmt::format("the table's {} is ({}), not ({}); {}", what,
                                     fmt::join(Spell(table, held), ", "),
                                     fmt::join(Spell(table, wanted), ", "), advice));
}

}  // namespace

arrow::Result<Roles> ResolveRoles(const Manifest& table, const WriteOptions& options,
                                  const std::vector<std::string>& key) {
  Roles roles;
  ARROW_ASSIGN_OR_RAISE(const auto sort, ParseSort(*table.schema, options.sort));
  for (const format::SortKey part : sort) {
    roles.push_back({Role::kSort, table.column_ids[part.column],
                     std::string(part.descending ? kDescending : "")});
  }
  for (const auto& [role, paths] : kIndexOptions) {
    for (const std::string& path : options.*paths) {
      ARROW_ASSIGN_OR_RAISE(roles.emplace_back(), ResolveIndex(table, role, path));
    }
  }
  for (const std::string& name : key) {
    const int column = table.schema->GetFieldIndex(name);
    if (column < 0) return Status::Invalid("the key '", name, "' is not a column");
    ARROW_RETURN_NOT_OK(CheckKeyType(*table.schema->field(column)));
    roles.push_back({Role::kKey, table.column_ids[column]});
  }
  return roles;
}

Status AddRoles(Manifest& table, const Roles& roles) {
  ARROW_RETURN_NOT_OK(Adopt(table, Only(roles, Role::kSort), "sort", "compact can change it"));
  ARROW_RETURN_NOT_OK(Adopt(table, Only(roles, Role::kKey), "key", "a key cannot change"));
  for (const ColumnRole& role : roles) {
    if (std::ranges::count(table.roles, role) == 0) table.roles.push_back(role);
  }
  return Status::OK();
}

Status ChangeRoles(Manifest& table, const CompactOptions& options) {
  for (const std::string& path : options.drop_index) {
    const auto is_dropped = [&](const ColumnRole& role) {
      const std::string name = Spell(table, {role})[0];
      return role.role != Role::kSort && role.role != Role::kKey &&
             (name == path || name.starts_with(path + "."));
    };
    if (std::erase_if(table.roles, is_dropped) == 0) {
      return Status::Invalid("the table has no index on '", path, "'");
    }
  }
  ARROW_ASSIGN_OR_RAISE(const Roles roles, ResolveRoles(table, options.write));
  if (!options.write.sort.empty() && Only(roles, Role::kSort) != Only(table.roles, Role::kSort)) {
    std::erase_if(table.roles, [](const ColumnRole& role) { return role.role == Role::kSort; });
  }
  return AddRoles(table, roles);
}

std::vector<std::string> NamesOf(const Manifest& table, Role role) {
  return Spell(table, Only(table.roles, role));
}

WriteOptions OptionsOf(const Manifest& table, WriteOptions sizes) {
  sizes.sort = NamesOf(table, Role::kSort);
  for (const auto& [role, paths] : kIndexOptions) sizes.*paths = NamesOf(table, role);
  return sizes;
}

std::vector<int> KeyColumns(const Manifest& table) {
  std::vector<int> columns;
  for (const ColumnRole& role : Only(table.roles, Role::kKey)) {
    columns.push_back(*table.ColumnOf(role.column_id));
  }
  return columns;
}

std::vector<format::SortKey> SortOf(const Manifest& table) {
  std::vector<format::SortKey> sort;
  for (const ColumnRole& role : Only(table.roles, Role::kSort)) {
    sort.push_back({*table.ColumnOf(role.column_id), role.suffix == kDescending});
  }
  return sort;
}

uint64_t LayoutOf(const Manifest& table) {
  std::string bytes;
  for (const ColumnRole& role : table.roles) {
    if (role.role == Role::kKey) continue;
    format::Put(bytes, role.role);
    format::Put(bytes, role.column_id);
    bytes += role.suffix + '\0';
    if (role.role != Role::kText) continue;
    // Readers may ignore the index of another tokenizer, so compaction must write it again.
    format::Put(bytes, index::text::kTokenizerVersion);
    bytes += index::text::UnicodeVersion();
  }
  return format::Checksum(format::AsBytes(bytes));
}

}  // namespace quire::writer
