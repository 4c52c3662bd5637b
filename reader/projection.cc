#include "reader/projection.h"

#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <arrow/type.h>

#include "reader/expression/syntax.h"
#include "reader/part_reader.h"

namespace quire::reader {
namespace {

using format::FieldPath;

/// Follows what is left of a dotted name into structs. Names may themselves hold dots.
bool Descend(const arrow::Field& field, std::string_view rest, FieldPath& path) {
  const auto type = format::Unwrap(field.type());
  for (int i = 0; type->id() == arrow::Type::STRUCT && i < type->num_fields(); ++i) {
    const std::string& name = type->field(i)->name();
    path.push_back(i);
    if (rest == name) return true;
    if (rest.starts_with(name + ".") &&
        Descend(*type->field(i), rest.substr(name.size() + 1), path)) {
      return true;
    }
    path.pop_back();
  }
  return false;
}

class NameFinder {
 public:
  NameFinder(const Snapshot& snapshot, size_t lookups) : snapshot_(snapshot) {
    // A few names of a wide file are found sooner than the map is built.
    constexpr size_t kFewLookups = 16;
    for (int i = 0; lookups > kFewLookups && i < snapshot.num_columns(); ++i) {
      by_name_.emplace(snapshot.column_name(i), i);
    }
  }

  arrow::Result<FieldPath> Find(std::string_view name) const {
    for (size_t end = name.size(); end != std::string_view::npos && (end > 0 || name.empty());
         end = end == 0 ? std::string_view::npos : name.rfind('.', end - 1)) {
      ARROW_ASSIGN_OR_RAISE(const auto column, Column(name.substr(0, end)));
      if (!column) continue;
      FieldPath path{*column};
      if (end == name.size()) return path;
      ARROW_ASSIGN_OR_RAISE(const auto field, snapshot_.field(*column));
      if (Descend(*field, name.substr(end + 1), path)) return path;
    }
    std::vector<std::string_view> names(snapshot_.num_columns());
    for (int i = 0; i < snapshot_.num_columns(); ++i) names[i] = snapshot_.column_name(i);
    return arrow::Status::KeyError(snapshot_.path(), " has no column '", name, "'",
                                   expr::Suggestion(name, names));
  }

 private:
  arrow::Result<std::optional<int>> Column(std::string_view name) const {
    std::vector<int> found;
    for (auto [at, end] = by_name_.equal_range(name); at != end; ++at) found.push_back(at->second);
    for (int i = 0, count = by_name_.empty() ? snapshot_.num_columns() : 0; i < count; ++i) {
      if (snapshot_.column_name(i) == name) found.push_back(i);
    }
    if (found.size() > 1) {
      return arrow::Status::Invalid(snapshot_.path(), " has several columns named '", name, "'");
    }
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }

  const Snapshot& snapshot_;
  std::unordered_multimap<std::string_view, int> by_name_;
};

Layout LayoutOf(Strings strings) {
  if (strings == Strings::kAsWritten) return Layout::kAsWritten;
  return strings == Strings::kView ? Layout::kView : Layout::kDictionary;
}

}  // namespace

arrow::Result<Projection> Projection::Make(const Snapshot& snapshot, const ReadOptions& options) {
  Projection projection{.layout = LayoutOf(options.strings)};
  arrow::FieldVector fields;
  if (options.columns) {
    const NameFinder finder(snapshot, options.columns->size());
    for (const std::string& name : *options.columns) {
      ARROW_ASSIGN_OR_RAISE(const auto path, finder.Find(name));
      ARROW_ASSIGN_OR_RAISE(const auto field, FieldAt(snapshot, path));
      fields.push_back(path.size() == 1 ? field : field->WithName(name)->WithNullable(true));
      projection.fields.push_back(path);
    }
  } else {
    ARROW_ASSIGN_OR_RAISE(projection.schema, snapshot.schema());
    for (int i = 0; i < snapshot.num_columns(); ++i) projection.fields.push_back({i});
    if (projection.layout == Layout::kAsWritten) return projection;
    fields = projection.schema->fields();
  }
  for (auto& field : fields)
    field = field->WithType(TypeInLayout(field->type(), projection.layout));
  projection.schema =
      arrow::schema(std::move(fields), projection.schema ? projection.schema->metadata() : nullptr);
  return projection;
}

void Projection::UseCodes(std::span<const std::string> names) {
  if (names.empty()) return;
  arrow::FieldVector typed = schema->fields();
  for (const std::string& name : names) {
    for (const int i : schema->GetAllFieldIndices(name)) {
      typed[i] = typed[i]->WithType(TypeInLayout(typed[i]->type(), Layout::kDictionary));
    }
  }
  schema = arrow::schema(std::move(typed), schema->metadata());
}

Layout Projection::LayoutAt(size_t field) const {
  // A column that was written as a dictionary is the same in either layout.
  const bool is_coded = schema->fields()[field]->type()->id() == arrow::Type::DICTIONARY;
  return is_coded ? Layout::kDictionary : layout;
}

}  // namespace quire::reader
