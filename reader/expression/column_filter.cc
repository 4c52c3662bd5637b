#include "reader/expression/column_filter.h"

#include <algorithm>
#include <limits>

#include <arrow/array/array_nested.h>

#include "reader/expression/arrays.h"
#include "reader/expression/coercion.h"
#include "reader/expression/lexer.h"
#include "reader/expression/nodes.h"
#include "reader/expression/patterns.h"
#include "reader/expression/preimage.h"

namespace quire::expr {
namespace {

using arrow::Type;
using MaybeFilter = std::optional<ColumnFilter>;

/// A set of ordered values, by where membership changes: each of `points`, which never fall, is
/// the first value of a run of members or of others.
template <typename T>
struct Edges {
  bool starts_inside = false;
  std::vector<T> points;
};

Int128 Next(Int128 key) { return key + 1; }
std::string Next(const std::string& bytes) { return bytes + '\0'; }

/// Where `value op constant` holds for any of `constants`; several go with `=` alone.
template <typename T>
Edges<T> EdgesOf(std::string_view op, std::vector<T> constants, bool negated) {
  std::ranges::sort(constants);
  constants.erase(std::ranges::unique(constants).begin(), constants.end());
  Edges<T> edges{(op == "!=" || op[0] == '<') != negated};
  for (const T& constant : constants) {
    if (op != "<=" && op != ">") edges.points.push_back(constant);
    if (op != "<" && op != ">=") edges.points.push_back(Next(constant));
  }
  return edges;
}

/// Calls `add(low, high)` for each run of members from `lowest` on. A null `high` is no end.
template <typename T, typename Add>
void ForEachRun(const Edges<T>& edges, const T& lowest, Add add) {
  std::vector<const T*> changes;
  if (edges.starts_inside) changes.push_back(&lowest);
  for (const T& point : edges.points) {
    const T* change = point < lowest ? &lowest : &point;
    !changes.empty() && *changes.back() == *change ? changes.pop_back() : changes.push_back(change);
  }
  changes.push_back(nullptr);
  for (size_t i = 0; i + 1 < changes.size(); i += 2) add(*changes[i], changes[i + 1]);
}

void SetBytes(const Edges<std::string>& edges, format::ValueSet& set) {
  ForEachRun(edges, std::string(), [&](const std::string& low, const std::string* high) {
    set.bytes.push_back({low, high != nullptr ? std::optional(*high) : std::nullopt});
  });
}

/// As a decimal of more than 18 digits is stored.
std::string WideBytes(Int128 value, int width) {
  std::string bytes(width, '\0');
  for (int i = 0; i < width; ++i) {
    bytes[width - 1 - i] = static_cast<char>(value >> std::min(8 * i, 127));
  }
  bytes[0] = static_cast<char>(bytes[0] ^ 0x80);
  return bytes;
}

/// `edges` are integers as stored, or the keys of floats.
void SetNumbers(const Edges<Int128>& edges, format::ValueType stored, format::ValueSet& set) {
  if (stored.is_bytes()) {
    Edges<std::string> bytes{edges.starts_inside};
    for (const Int128 point : edges.points) bytes.points.push_back(WideBytes(point, stored.width));
    return SetBytes(bytes, set);
  }
  const Int128 lowest = stored.kind == format::Physical::kSigned ? INT64_MIN : 0;
  const Int128 highest = lowest + UINT64_MAX;
  ForEachRun(edges, lowest, [&](Int128 low, const Int128* high) {
    if (low > highest) return;
    const Int128 last = high != nullptr ? std::min(*high - 1, highest) : highest;
    set.keys.push_back({static_cast<uint64_t>(low - lowest), static_cast<uint64_t>(last - lowest)});
  });
}

/// Whether `subject op constant` holds only if a `list_filter` leaves some element.
bool CountsSome(const Expr& subject, std::string_view op, const ArrayPtr& constant) {
  if (subject.kind != Kind::kCall || subject.name != "length" || constant->null_count() > 0 ||
      subject.args[0]->kind != Kind::kCall || subject.args[0]->name != "list_filter") {
    return false;
  }
  const Int128 count = IsOneOf(op, " = != > >= ") ? Reader(constant).Key(0) : -1;
  return op == "!=" ? count == 0 : count >= (op == ">" ? 0 : 1);
}

/// Translates predicates on a column or, within a lambda, on the elements of a list.
class Translator {
 public:
  Translator() = default;
  Translator(const Expr& lambda, format::FieldPath elements)
      : variable_(lambda.index), elements_(std::move(elements)) {}

  MaybeFilter Translate(const Expr& predicate, bool negated) const {
    if (predicate.kind == Kind::kNot) return Translate(*predicate.args[0], !negated);
    if (predicate.kind == (negated ? Kind::kOr : Kind::kAnd)) return BestTerm(predicate, negated);
    if (IsPath(predicate)) return Compare(predicate, "=", MakeBoolean(true)->array, negated);
    if (predicate.kind != Kind::kCall || predicate.args.empty()) return std::nullopt;
    const std::string& name = predicate.name;
    const Expr& subject = *predicate.args[0];
    if (name == "is null" || name == "is not null") {
      return IsNull(subject, (name == "is null") != negated);
    }
    if (const auto* like = dynamic_cast<const PatternKernel*>(predicate.kernel.get())) {
      return Like(subject, like->pattern(), negated);
    }
    if (name == "any_match" && !negated) return AnyMatch(subject, *predicate.args[1]);
    if (predicate.args.size() != 2 || !IsLiteral(predicate.args[1])) return std::nullopt;
    const ArrayPtr& constant = predicate.args[1]->array;
    if (!negated && CountsSome(subject, name, constant)) {
      return AnyMatch(*subject.args[0]->args[0], *subject.args[0]->args[1]);
    }
    if (IsOneOf(name, " = != < <= > >= ")) return Compare(subject, name, constant, negated);
    if (name == "in") {
      return Compare(subject, "=", static_cast<const arrow::ListArray&>(*constant).values(),
                     negated);
    }
    if (name.ends_with("distinct from")) {
      return IsDistinct(subject, constant, (name == "is distinct from") != negated);
    }
    return name == "list_contains" && !negated ? Contains(subject, constant) : std::nullopt;
  }

 private:
  std::optional<format::FieldPath> PathOf(const Expr& expr) const {
    if (expr.kind == Kind::kField) {
      std::optional<format::FieldPath> path = PathOf(*expr.args[0]);
      if (path) path->push_back(expr.index);
      return path;
    }
    if (expr.kind == Kind::kVariable && expr.index == variable_) return elements_;
    if (expr.kind == Kind::kColumn && variable_ < 0) return format::FieldPath{expr.index};
    return std::nullopt;
  }

  /// A filter that nothing passes yet, if `expr` is a leaf with values.
  MaybeFilter OnLeaf(const Expr& expr) const {
    std::optional<format::FieldPath> path = PathOf(expr);
    const Type::type id = format::Unwrap(expr.type)->id();
    if (!path || arrow::is_nested(id) || id == Type::NA) return std::nullopt;
    return ColumnFilter{std::move(*path)};
  }

  /// All terms must hold, so any one rules rows out. A point or a range is likely the sharpest.
  MaybeFilter BestTerm(const Expr& all, bool negated) const {
    MaybeFilter best;
    for (const ExprPtr& term : all.args) {
      MaybeFilter filter = Translate(*term, negated);
      if (filter && !filter->set.null && (!best || term->name == "=")) best = std::move(filter);
    }
    if (best) best->exact = false;
    return best;
  }

  MaybeFilter IsNull(const Expr& subject, bool null) const {
    MaybeFilter filter = OnLeaf(subject);
    if (!filter) return filter;
    filter->set.null = null;
    if (null) return filter;
    if (format::StoredType(*format::Unwrap(subject.type)).is_bytes()) {
      filter->set.bytes.emplace_back();
    } else {
      filter->set.keys.push_back({0, UINT64_MAX});
    }
    return filter;
  }

  MaybeFilter IsDistinct(const Expr& subject, const ArrayPtr& constant, bool distinct) const {
    MaybeFilter filter = Compare(subject, "=", constant, distinct);
    if (filter) filter->set.null = distinct;
    return filter;
  }

  MaybeFilter Compare(const Expr& subject, std::string_view op, const ArrayPtr& constants,
                      bool negated) const {
    const Expr& leaf = InputOfRising(subject);
    const TypePtr type = format::Unwrap(leaf.type);
    MaybeFilter filter = OnLeaf(leaf);
    if (!filter || !format::StoredInOrder(*type)) return std::nullopt;
    // Beside a NULL, no value makes IN false.
    if (negated && constants->null_count() > 0) return filter;

    const Reader reader(constants);
    const bool text = arrow::is_binary_like(constants->type_id());
    std::vector<std::string> strings;
    std::vector<Int128> keys;
    for (int64_t i = 0; i < constants->length(); ++i) {
      if (reader.IsNull(i)) continue;
      text ? void(strings.emplace_back(reader.Get<std::string_view>(i)))
           : keys.push_back(reader.Key(i));
    }
    if (text) {
      if (&leaf != &subject) return std::nullopt;
      SetBytes(EdgesOf(op, std::move(strings), negated), filter->set);
      return filter;
    }
    Edges<Int128> edges = EdgesOf(op, std::move(keys), negated);
    if (!ToStoredBounds(subject, edges.points)) return std::nullopt;
    SetNumbers(edges, format::StoredType(*type), filter->set);
    return filter;
  }

  MaybeFilter Like(const Expr& subject, const Pattern& pattern, bool negated) const {
    const Pattern::Shape shape = pattern.shape();
    const std::string longest(pattern.longest());
    MaybeFilter filter = OnLeaf(subject);
    if (!filter) return filter;
    filter->exact = shape != Pattern::Shape::kOther;
    if (!filter->exact && (negated || longest.empty())) return std::nullopt;
    if (shape == Pattern::Shape::kWhole) {
      SetBytes(EdgesOf<std::string>("=", {longest}, negated), filter->set);
    } else if (longest == pattern.prefix()) {
      Edges<std::string> edges{negated, {longest}};
      std::string after = longest.substr(0, longest.find_last_not_of('\xFF') + 1);
      if (!after.empty()) {
        after.back() = static_cast<char>(after.back() + 1);
        edges.points.push_back(std::move(after));
      }
      SetBytes(edges, filter->set);
    } else {
      filter->substring = longest;
      filter->lacks = negated;
    }
    return filter;
  }

  std::optional<Translator> IntoList(const Expr& list, const Expr& lambda) const {
    std::optional<format::FieldPath> path = PathOf(list);
    if (!path) return std::nullopt;
    path->push_back(0);
    return Translator(lambda, std::move(*path));
  }

  MaybeFilter AnyMatch(const Expr& list, const Expr& lambda) const {
    const std::optional<Translator> inner = IntoList(list, lambda);
    MaybeFilter filter = inner ? inner->Translate(*lambda.args[0], false) : std::nullopt;
    if (!filter || filter->set.null) return std::nullopt;
    filter->exact = false;
    return filter;
  }

  MaybeFilter Contains(const Expr& list, const ArrayPtr& constant) const {
    const Expr element{Kind::kVariable, SqlType(list.type)->field(0)->type()};
    const std::optional<Translator> inner = IntoList(list, element);
    MaybeFilter filter = inner ? inner->Compare(element, "=", constant, false) : std::nullopt;
    if (filter) filter->exact = false;
    return filter;
  }

  int variable_ = -1;
  format::FieldPath elements_;
};

}  // namespace

std::optional<ColumnFilter> AsColumnFilter(const Expr& predicate, bool negated) {
  if (predicate.kind == Kind::kAnd || predicate.kind == Kind::kOr) return std::nullopt;
  return Translator().Translate(predicate, negated);
}

}  // namespace quire::expr
