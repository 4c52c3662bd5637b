#include "reader/expression/usage.h"

#include <algorithm>

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "format/leaf.h"
#include "reader/expression/lexer.h"

namespace quire::expr {
namespace {

using arrow::Type;

const TypePtr& LooseText(bool is_text) {
  static const TypePtr kText = arrow::dictionary(arrow::uint32(), arrow::utf8());
  static const TypePtr kBytes = arrow::dictionary(arrow::uint32(), arrow::binary());
  return is_text ? kText : kBytes;
}

std::vector<TypePtr> ChildrenOf(const arrow::DataType& type) {
  std::vector<TypePtr> children(type.num_fields());
  std::ranges::transform(type.fields(), children.begin(), &arrow::Field::type);
  return children;
}

/// `type` itself, wrapping and all, if those are its children.
TypePtr WithChildren(const TypePtr& type, const std::vector<TypePtr>& children) {
  const TypePtr bare = format::Unwrap(type);
  if (children == ChildrenOf(*bare)) return type;
  arrow::FieldVector fields = bare->fields();
  for (size_t i = 0; i < fields.size(); ++i) fields[i] = fields[i]->WithType(children[i]);
  return WithFields(*bare, std::move(fields));
}

/// The usage of a child that is taken out of its parent, and then has `usage` in any layout.
TypePtr TakenOut(const TypePtr& type, const TypePtr& usage) {
  const TypePtr bare = format::Unwrap(type);
  if (usage->id() == Type::NA) return usage;
  if (HasParts(*bare)) return WithChildren(type, ChildrenOf(*format::Unwrap(usage)));
  const Type::type id = SqlType(type)->id();
  const bool is_loose = arrow::is_binary_like(id) && bare->id() != Type::FIXED_SIZE_BINARY;
  return is_loose ? LooseText(id == Type::STRING) : type;
}

/// The usage of one child alone.
TypePtr Only(const TypePtr& type, int child, const TypePtr& usage) {
  std::vector<TypePtr> children(format::Unwrap(type)->num_fields(), arrow::null());
  children[child] = usage;
  return WithChildren(type, children);
}

TypePtr ChildOf(const TypePtr& type, int child) {
  return format::Unwrap(type)->field(child)->type();
}

/// A map cannot do without its keys, so null `keys` are any that can be compared.
TypePtr UsageOfMap(const TypePtr& map, const TypePtr& keys, const TypePtr& values) {
  const TypePtr entry = ChildOf(map, 0);
  const TypePtr key = ChildOf(entry, 0);
  return Only(map, 0, WithChildren(entry, {keys ? keys : TakenOut(key, key), values}));
}

/// The least usage: lengths and NULLs.
TypePtr Outline(const TypePtr& type) {
  const TypePtr bare = format::Unwrap(type);
  if (bare->id() == Type::MAP) return UsageOfMap(type, nullptr, arrow::null());
  return HasParts(*bare) ? Only(type, 0, arrow::null()) : type;
}

TypePtr MergeUsages(const TypePtr& a, const TypePtr& b) {
  if (a == b || b->id() == Type::NA) return a;
  if (a->id() == Type::NA || IsLooseText(a)) return b;
  // What is still wrapped is whole.
  if (!HasParts(*a) || IsLooseText(b)) return a;
  if (!HasParts(*b)) return b;
  std::vector<TypePtr> children = ChildrenOf(*a);
  std::ranges::transform(children, ChildrenOf(*b), children.begin(), MergeUsages);
  return WithChildren(a, children);
}

class UsageFinder {
 public:
  explicit UsageFinder(Usages& columns) : columns_(columns) {}

  /// `wanted` is the null type if the value is computed but not looked at.
  void Add(const Expr& expr, const TypePtr& wanted) {
    const bool has_parts = HasParts(*format::Unwrap(expr.type));
    const TypePtr usage = !has_parts                 ? expr.type
                          : wanted->id() == Type::NA ? Outline(expr.type)
                                                     : TakenOut(expr.type, wanted);
    if (expr.kind == Kind::kColumn) return AddUsage(expr.index, usage, columns_);
    if (expr.kind == Kind::kVariable) return AddUsage(expr.index, usage, variables_);
    if (expr.kind == Kind::kField) return AddChild(*expr.args[0], expr.index, usage);
    if (expr.kind == Kind::kCall && !expr.args.empty() &&
        HasParts(*format::Unwrap(expr.args[0]->type)) && AddFirstArgument(expr, usage)) {
      for (const ExprPtr& arg : std::span(expr.args).subspan(1)) {
        if (arg->kind != Kind::kLambda) Add(*arg, arg->type);
      }
      return;
    }
    for (const ExprPtr& arg : expr.args) Add(*arg, arg->type);
  }

 private:
  void AddChild(const Expr& parent, int child, const TypePtr& usage) {
    Add(parent, Only(parent.type, child, TakenOut(ChildOf(parent.type, child), usage)));
  }

  /// False unless the function leaves some of a nested first argument alone.
  bool AddFirstArgument(const Expr& call, const TypePtr& usage) {
    const Expr& first = *call.args[0];
    const std::string& name = call.name;
    if (IsOneOf(name, " length cardinality ") || name == "is null" || name == "is not null") {
      Add(first, arrow::null());
    } else if (format::Unwrap(first.type)->id() == Type::MAP) {
      return AddMap(call, usage);
    } else if (name == "[]") {
      AddChild(first, 0, usage);
    } else if (IsOneOf(name, " list_contains list_position ")) {
      AddChild(first, 0, ChildOf(first.type, 0));
    } else if (IsOneOf(name, " [:] list_reverse ")) {
      Add(first, usage);
    } else if (call.args.back()->kind == Kind::kLambda) {
      AddLambda(call, usage);
    } else {
      return false;
    }
    return true;
  }

  bool AddMap(const Expr& call, const TypePtr& usage) {
    const Expr& map = *call.args[0];
    TypePtr keys;
    TypePtr values = arrow::null();
    if (call.name == "[]") {
      values = TakenOut(ChildOf(ChildOf(map.type, 0), 1), usage);
    } else if (call.name == "map_values") {
      values = ChildOf(usage, 0);
    } else if (call.name != "map_keys") {
      return false;
    } else if (usage == call.type) {
      keys = ChildOf(usage, 0);
    }
    Add(map, UsageOfMap(map.type, keys, values));
    return true;
  }

  void AddLambda(const Expr& call, const TypePtr& usage) {
    const Expr& list = *call.args[0];
    const Expr& lambda = *call.args[1];
    const TypePtr outer = std::exchange(variables_[lambda.index], arrow::null());
    Add(*lambda.args[0], call.name == "list_transform" ? ChildOf(usage, 0) : lambda.type);
    const TypePtr of_variable =
        std::exchange(variables_[lambda.index], outer ? outer : arrow::null());
    TypePtr elements = TakenOut(ChildOf(list.type, 0), of_variable);
    if (call.name == "list_filter") elements = MergeUsages(elements, ChildOf(usage, 0));
    Add(list, Only(list.type, 0, elements));
  }

  Usages& columns_;
  Usages variables_;
};

}  // namespace

void AddUsages(const Expr& expr, const TypePtr& usage, Usages& columns) {
  UsageFinder(columns).Add(expr, usage);
}

void AddUsage(int column, const TypePtr& usage, Usages& columns) {
  TypePtr& known = columns[column];
  known = known ? MergeUsages(known, usage) : usage;
}

TypePtr UsageOfList(const TypePtr& list, const TypePtr& elements) {
  return Only(list, 0, TakenOut(ChildOf(list, 0), elements));
}

TypePtr TypeInQueries(const TypePtr& written) {
  if (!HasParts(*written)) return written;
  std::vector<TypePtr> children = ChildrenOf(*written);
  for (TypePtr& child : children) {
    child = TypeInQueries(child->id() == Type::DICTIONARY ? format::Unwrap(child) : child);
  }
  return WithChildren(written, children);
}

bool HasParts(const arrow::DataType& type) {
  return type.num_fields() > 0 && !arrow::is_union(type.id()) && type.id() != Type::RUN_END_ENCODED;
}

bool IsLooseText(const TypePtr& usage) {
  return usage == LooseText(true) || usage == LooseText(false);
}

TypePtr WithFields(const arrow::DataType& type, arrow::FieldVector fields) {
  switch (type.id()) {
    case Type::STRUCT:
      return arrow::struct_(fields);
    case Type::MAP:
      return std::make_shared<arrow::MapType>(
          fields[0], static_cast<const arrow::MapType&>(type).keys_sorted());
    case Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(fields[0],
                                    static_cast<const arrow::FixedSizeListType&>(type).list_size());
    case Type::LARGE_LIST:
      return arrow::large_list(fields[0]);
    case Type::LIST_VIEW:
      return arrow::list_view(fields[0]);
    case Type::LARGE_LIST_VIEW:
      return arrow::large_list_view(fields[0]);
    default:
      return arrow::list(fields[0]);
  }
}

}  // namespace quire::expr
