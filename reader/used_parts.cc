// Levels do not depend on a field's siblings, so some leaves of a column are assembled as a column
// of a type without the others. Codes are assembled as plain integers. The arrays are then put
// back into the places that the usage has for them.

#include "reader/used_parts.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "reader/assembler_values.h"
#include "reader/expression/usage.h"
#include "reader/leaves.h"

namespace quire::reader {
namespace {

/// The levels within a fixed-size list depend on whether any list lies below it.
bool CanDropChildren(const arrow::DataType& stored) {
  return expr::HasParts(stored) && (stored.id() != arrow::Type::FIXED_SIZE_LIST ||
                                    format::Unwrap(stored.field(0)->type())->num_fields() == 0);
}

/// A stored field that is read, in part or whole.
struct UsedField {
  std::shared_ptr<arrow::Field> stored;
  /// The null type if only its levels are wanted, for the sake of what lies above it.
  TypePtr usage;
  /// Its place among the children of the parent's usage.
  int place = 0;
  /// Empty if it is read whole.
  std::vector<UsedField> children;
  /// Among the leaves that are read.
  size_t first_leaf = 0;
  std::shared_ptr<const format::Values> entries;
};

class UsedReader {
 public:
  UsedReader(const PartReader& part, const StoredField& field, int row_group)
      : part_(part), field_(field), row_group_(row_group), path_(field.path) {}

  arrow::Result<DataPtr> Read(const TypePtr& usage, const Selection& rows) {
    UsedField top = Choose(arrow::field("", field_.file_type), usage);
    ARROW_ASSIGN_OR_RAISE(data_, ReadLeaves(part_, row_group_, leaves_, rows));
    std::shared_ptr<arrow::Field> column = Assembled(top);
    for (size_t i = 0; i < field_.path.size(); ++i)
      column = arrow::field("", arrow::struct_({column}));
    ARROW_ASSIGN_OR_RAISE(const auto assembler,
                          Assembler::Make(column, format::FieldPath(field_.path.size()), nullptr));
    const auto array = assembler->Assemble(data_, Layout::kAsWritten);
    auto placed = array.ok() ? Place(top, (*array)->data()) : array.status();
    return placed.ok() ? placed : InColumn(placed.status(), part_, field_, row_group_);
  }

 private:
  /// Those under `path_`.
  std::vector<format::LeafId> LeavesHere() const {
    std::vector<format::LeafId> leaves = field_.leaves;
    std::erase_if(leaves, [&](format::LeafId id) {
      return std::ranges::mismatch(path_, field_.column->leaves[id.leaf].path).in1 != path_.end();
    });
    return leaves;
  }

  int SmallestChild(const arrow::DataType& stored) const {
    std::vector<int64_t> sizes(stored.num_fields());
    for (const format::LeafId id : LeavesHere()) {
      sizes[field_.column->leaves[id.leaf].path[path_.size()]] +=
          field_.column->chunks[id.leaf][row_group_].region.size_bytes;
    }
    return static_cast<int>(std::ranges::min_element(sizes) - sizes.begin());
  }

  /// The field at `path_`. The entries of a map match by position, and other structs by name.
  UsedField Choose(std::shared_ptr<arrow::Field> field, TypePtr usage, bool by_name = true) {
    const TypePtr stored = format::Unwrap(field->type());
    UsedField used{std::move(field), std::move(usage), 0, {}, leaves_.size()};
    const arrow::DataType& wanted = *used.usage;
    if (!CanDropChildren(*stored) ||
        (wanted.id() != stored->id() && wanted.id() != arrow::Type::NA)) {
      std::ranges::copy(LeavesHere(), std::back_inserter(leaves_));
      return used;
    }
    const auto add = [&](int child, int place, const TypePtr& of_child) {
      path_.push_back(child);
      used.children.push_back(
          Choose(stored->field(child), of_child, stored->id() != arrow::Type::MAP));
      used.children.back().place = place;
      path_.pop_back();
    };
    for (int place = 0; place < wanted.num_fields(); ++place) {
      const int child = by_name ? MatchingChild(wanted, place, *stored) : place;
      const TypePtr& of_child = wanted.field(place)->type();
      if (child >= 0 && of_child->id() != arrow::Type::NA) add(child, place, of_child);
    }
    if (used.children.empty()) add(SmallestChild(*stored), -1, arrow::null());
    return used;
  }

  /// The field that `used` is assembled as. Takes the dictionaries out of leaves that stay codes.
  std::shared_ptr<arrow::Field> Assembled(UsedField& used) {
    const TypePtr stored = format::Unwrap(used.stored->type());
    if (!used.children.empty()) {
      arrow::FieldVector fields;
      for (UsedField& child : used.children) fields.push_back(Assembled(child));
      const bool is_map = stored->id() == arrow::Type::MAP;
      return used.stored->WithType(is_map ? arrow::list(fields[0])
                                          : expr::WithFields(*stored, fields));
    }
    format::LeafData& data = data_[used.first_leaf];
    if (stored->num_fields() > 0) return used.stored;
    if (used.usage->id() == arrow::Type::NA) {
      data.dictionary = nullptr;
      return used.stored->WithType(used.usage);
    }
    if (!expr::IsLooseText(used.usage) || !data.dictionary) {
      const bool stays_wrapped = used.usage->Equals(*used.stored->type());
      return stays_wrapped ? used.stored : used.stored->WithType(stored);
    }
    used.entries = std::exchange(data.dictionary, nullptr);
    const int width = format::CodeType(used.entries->count).width;
    return used.stored->WithType(width == 1   ? arrow::uint8()
                                 : width == 2 ? arrow::uint16()
                                              : arrow::uint32());
  }

  /// Turns what was assembled into an array that serves the usage.
  static arrow::Result<DataPtr> Place(const UsedField& used, DataPtr array) {
    if (used.entries) {
      ARROW_ASSIGN_OR_RAISE(array->dictionary, MakeValues(format::Unwrap(used.usage), *used.entries,
                                                          {used.entries->count}));
      array->type = arrow::dictionary(array->type, array->dictionary->type);
      return array;
    }
    if (used.children.empty()) {
      const TypePtr type = expr::IsLooseText(used.usage) ? format::Unwrap(used.usage) : used.usage;
      ARROW_ASSIGN_OR_RAISE(const auto whole, Conform(arrow::MakeArray(array), type));
      return whole->data();
    }
    const int64_t length = array->child_data[0]->length;
    const arrow::ArrayDataVector assembled = std::exchange(array->child_data, {});
    arrow::FieldVector fields = used.usage->fields();
    for (int place = 0; place < std::ssize(fields); ++place) {
      const auto child = std::ranges::find(used.children, place, &UsedField::place);
      DataPtr& data = array->child_data.emplace_back();
      if (child != used.children.end()) {
        ARROW_ASSIGN_OR_RAISE(data, Place(*child, assembled[child - used.children.begin()]));
      } else {
        ARROW_ASSIGN_OR_RAISE(const auto nulls,
                              arrow::MakeArrayOfNull(fields[place]->type(), length));
        data = nulls->data();
      }
      fields[place] = fields[place]->WithType(data->type);
    }
    array->type = expr::WithFields(*used.usage, std::move(fields));
    if (array->type->id() == arrow::Type::MAP &&
        array->child_data[0]->GetNullCount() + array->child_data[0]->child_data[0]->GetNullCount() >
            0) {
      return arrow::Status::Invalid("a map has a null key");
    }
    return array;
  }

  const PartReader& part_;
  const StoredField& field_;
  const int row_group_;
  /// From the file's column to the field being chosen.
  format::FieldPath path_;
  std::vector<format::LeafId> leaves_;
  std::vector<format::LeafData> data_;
};

}  // namespace

arrow::Result<std::shared_ptr<arrow::Array>> ReadUsed(const PartReader& part,
                                                      const format::FieldPath& path,
                                                      const TypePtr& usage, int row_group,
                                                      const Selection& rows) {
  if (!expr::HasParts(*usage)) return part.Read(path, row_group, rows, Layout::kEncoded);
  ARROW_ASSIGN_OR_RAISE(const StoredField* field, part.Find(path));
  if (!field->file_type || usage->Equals(*field->type)) {
    return part.Read(path, row_group, rows, Layout::kEncoded);
  }
  return UsedReader(part, *field, row_group).Read(usage, rows).Map(arrow::MakeArray);
}

void AddUsedPaths(const format::FieldPath& path, const TypePtr& usage,
                  std::vector<format::FieldPath>& paths) {
  if (!expr::HasParts(*usage)) return paths.push_back(path);
  format::FieldPath below = path;
  below.push_back(0);
  for (const auto& field : usage->fields()) {
    if (field->type()->id() != arrow::Type::NA) AddUsedPaths(below, field->type(), paths);
    ++below.back();
  }
}

}  // namespace quire::reader
