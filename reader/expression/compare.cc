// Comparisons, IN, BETWEEN, IS NULL, and the functions that pick by order.

#include "reader/expression/compare.h"

#include <algorithm>
#include <functional>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>

#include "format/leaf.h"
#include "reader/expression/frame.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Text = std::string_view;

template <typename T>
int Order(T a, T b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

arrow::Result<Comparator> CompareChildren(const ArrayPtr& left, const ArrayPtr& right) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr a, ToSqlType(left));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr b, ToSqlType(right));
  return MakeComparator(a, b);
}

arrow::Result<Comparator> CompareLists(const ArrayPtr& left, const ArrayPtr& right) {
  ARROW_ASSIGN_OR_RAISE(Comparator elements,
                        CompareChildren(static_cast<const arrow::ListArray&>(*left).values(),
                                        static_cast<const arrow::ListArray&>(*right).values()));
  return
      [a = Reader(left), b = Reader(right), elements = std::move(elements)](int64_t i, int64_t j) {
        for (int32_t k = 0; k < std::min(a.Size(i), b.Size(j)); ++k) {
          if (const int order = elements(a.Begin(i) + k, b.Begin(j) + k)) return order;
        }
        return Order(a.Size(i), b.Size(j));
      };
}

arrow::Result<Comparator> CompareStructs(const ArrayPtr& left, const ArrayPtr& right) {
  std::vector<Comparator> fields(left->num_fields());
  for (int i = 0; i < left->num_fields(); ++i) {
    ARROW_ASSIGN_OR_RAISE(fields[i],
                          CompareChildren(static_cast<const arrow::StructArray&>(*left).field(i),
                                          static_cast<const arrow::StructArray&>(*right).field(i)));
  }
  return [fields = std::move(fields)](int64_t i, int64_t j) {
    for (const Comparator& field : fields) {
      if (const int order = field(i, j)) return order;
    }
    return 0;
  };
}

/// For rows that are not NULL.
arrow::Result<Comparator> CompareValues(const ArrayPtr& left, const ArrayPtr& right) {
  const Type::type id = left->type_id();
  if (id == Type::LIST || id == Type::MAP) return CompareLists(left, right);
  if (id == Type::STRUCT) return CompareStructs(left, right);
  if (arrow::is_union(id)) return arrow::Status::NotImplemented("comparing unions");
  const Reader a(left);
  const Reader b(right);
  if (!arrow::is_binary_like(id)) {
    return [a, b](int64_t i, int64_t j) { return Order(a.Key(i), b.Key(j)); };
  }
  return [a, b](int64_t i, int64_t j) { return a.Get<Text>(i).compare(b.Get<Text>(j)); };
}

bool ComparesInBulk(Type::type id) {
  return arrow::is_numeric(id) || arrow::is_temporal(id) || id == Type::DECIMAL64;
}

/// `left < right` or, unless `less`, `left = right`.
arrow::Result<ArrayPtr> Compare(const Arguments& args, bool less) {
  const ArrayPtr& left = args.arrays[0];
  const ArrayPtr& right = args.arrays[1];
  const Type::type id = left->type_id();
  if (arrow::is_binary_like(id)) {
    return ForEachRow(args, arrow::boolean(),
                      [less](Text a, Text b) { return less ? a < b : a == b; });
  }
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::boolean(), args.rows, args.arrays));
  if (ComparesInBulk(id)) {
    CompareNumbers(format::StoredType(*left->type()), less, AsNumbers(left), AsNumbers(right),
                   args.rows, reinterpret_cast<uint64_t*>(out.data()));
  } else if (id == Type::DECIMAL128 || id == Type::BOOL) {
    const Reader a(left);
    const Reader b(right);
    for (int64_t i = 0; i < args.rows; ++i) {
      out.Set(i, less ? a.Key(i) < b.Key(i) : a.Key(i) == b.Key(i));
    }
  } else {
    ARROW_ASSIGN_OR_RAISE(const Comparator order, MakeComparator(left, right));
    for (int64_t i = 0; i < args.rows; ++i) out.Set(i, less ? order(i, i) < 0 : order(i, i) == 0);
  }
  return out.Finish();
}

arrow::Result<ExprPtr> BindComparison(Call& call) {
  const bool equality = call.name == "=" || call.name == "!=";
  ARROW_ASSIGN_OR_RAISE(const TypePtr type,
                        Unify(call, equality ? Purpose::kEquality : Purpose::kOrder));
  if (type->id() == Type::NA || std::ranges::any_of(call.args, IsNullLiteral)) {
    return MakeNull(arrow::boolean());
  }
  std::string name(call.name);
  if (IsLiteral(call.args[0]) && !IsLiteral(call.args[1])) {
    std::swap(call.args[0], call.args[1]);
    if (!equality) name[0] = name[0] == '<' ? '>' : '<';
    call.name = name;
  }
  // The order is total, so all six follow from two.
  const bool swapped = name == ">" || name == "<=";
  const bool negated = name.size() == 2;
  return Finish(call, arrow::boolean(), {.can_fail = false, .narrow = true},
                [=](Arguments args) -> arrow::Result<ArrayPtr> {
                  if (swapped) std::swap(args.arrays[0], args.arrays[1]);
                  ARROW_ASSIGN_OR_RAISE(ArrayPtr result, Compare(args, !equality));
                  auto* words = result->data()->GetMutableValues<uint64_t>(1);
                  for (int64_t i = 0; negated && i * 64 < args.rows; ++i) words[i] = ~words[i];
                  return result;
                });
}

arrow::Result<ExprPtr> BindBetween(Call& call) {
  ARROW_RETURN_NOT_OK(Unify(call, Purpose::kOrder));
  ARROW_ASSIGN_OR_RAISE(ExprPtr low, MakeCall(">=", {call.args[0], call.args[1]}));
  ARROW_ASSIGN_OR_RAISE(ExprPtr high, MakeCall("<=", {call.args[0], call.args[2]}));
  return MakeAnd({std::move(low), std::move(high)});
}

/// Looks values up among constants, which `T` orders.
template <typename T>
class InKernel : public Kernel {
 public:
  explicit InKernel(ArrayPtr constants)
      : Kernel({.can_fail = false}), constants_(std::move(constants)) {
    const Reader reader(constants_);
    for (int64_t i = 0; i < constants_->length(); ++i) {
      if (!reader.IsNull(i)) sorted_.push_back(Read(reader, i));
    }
    std::ranges::sort(sorted_);
  }

  arrow::Result<ArrayPtr> Run(const Arguments& args) const override {
    ARROW_ASSIGN_OR_RAISE(Output out,
                          Output::Make(arrow::boolean(), args.rows, {args.arrays.data(), 1}));
    const Reader values(args.arrays[0]);
    const bool has_null = constants_->null_count() > 0;
    if (!has_null && constants_->length() <= kFewConstants &&
        ComparesInBulk(constants_->type_id())) {
      MarkEqual(args.arrays[0], reinterpret_cast<uint64_t*>(out.data()));
      return out.Finish();
    }
    for (int64_t row = 0; row < args.rows; ++row) {
      const bool found = !sorted_.empty() && Holds(Read(values, row));
      out.Set(row, found);
      if (has_null && !found) out.SetNull(row);
    }
    return out.Finish();
  }

 private:
  /// Up to this many are quicker to compare with one by one.
  static constexpr int64_t kFewConstants = 8;

  void MarkEqual(const ArrayPtr& values, uint64_t* out) const {
    Rows equal((values->length() + 63) / 64);
    for (int64_t i = 0; i < constants_->length(); ++i) {
      CompareNumbers(format::StoredType(*values->type()), false, AsNumbers(values),
                     AsNumbers(constants_->Slice(i, 1)), values->length(), equal.data());
      std::transform(equal.begin(), equal.end(), out, out, std::bit_or());
    }
  }

  static T Read(const Reader& reader, int64_t row) {
    if constexpr (std::is_same_v<T, Text>) {
      return reader.Get<Text>(row);
    } else {
      return static_cast<T>(reader.Key(row));
    }
  }

  /// A binary search without branches to mispredict.
  bool Holds(T value) const {
    const T* base = sorted_.data();
    for (size_t count = sorted_.size(); count > 1; count -= count / 2) {
      base += (count / 2) * !(value < base[count / 2]);
    }
    return *base == value;
  }

  ArrayPtr constants_;
  std::vector<T> sorted_;
};

/// Bound, its second argument is one list of all the constants.
arrow::Result<ExprPtr> BindIn(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Unify(call, Purpose::kEquality));
  const bool flat = !arrow::is_nested(type->id()) && type->id() != Type::NA;
  const ExprPtr subject = call.args[0];
  std::vector<ExprPtr> terms;
  std::vector<ArrayPtr> constants;
  for (const ExprPtr& item : std::span(call.args).subspan(1)) {
    if (flat && IsLiteral(item) && call.args.size() > 2) {
      constants.push_back(item->array);
    } else {
      ARROW_ASSIGN_OR_RAISE(terms.emplace_back(), MakeCall("=", {subject, item}));
    }
  }
  if (constants.empty()) return MakeOr(terms);

  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, expr::Concatenate(constants));
  const auto count = static_cast<uint32_t>(values->length());
  ARROW_ASSIGN_OR_RAISE(ArrayPtr list, PositionArray({&count, 1}));
  ARROW_ASSIGN_OR_RAISE(list, MakeLists(list, values));
  call.args = {subject};
  ARROW_ASSIGN_OR_RAISE(call.args.emplace_back(), MakeLiteral(list, list->type()));
  std::shared_ptr<const Kernel> kernel;
  if (arrow::is_binary_like(type->id())) {
    kernel = std::make_shared<InKernel<Text>>(values);
  } else if (type->bit_width() > 64) {
    kernel = std::make_shared<InKernel<Int128>>(values);
  } else {
    kernel = std::make_shared<InKernel<uint64_t>>(values);
  }
  ARROW_ASSIGN_OR_RAISE(terms.emplace_back(), Finish(call, arrow::boolean(), std::move(kernel)));
  return MakeOr(terms);
}

arrow::Result<ExprPtr> BindIsNull(Call& call) {
  return Finish(
      call, arrow::boolean(), {.can_fail = false, .narrow = true},
      [wanted = call.name == "is null"](const Arguments& args) -> arrow::Result<ArrayPtr> {
        ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::boolean(), args.rows));
        std::ranges::transform(ValidRows(*args.arrays[0]), reinterpret_cast<uint64_t*>(out.data()),
                               [wanted](uint64_t valid) { return wanted ? ~valid : valid; });
        return out.Finish();
      });
}

arrow::Result<ExprPtr> BindIsDistinct(Call& call) {
  ARROW_RETURN_NOT_OK(Unify(call, Purpose::kEquality));
  const bool wanted = call.name == "is distinct from";
  if (IsLiteral(call.args[0])) std::swap(call.args[0], call.args[1]);
  if (IsNullLiteral(call.args[1]))
    return MakeCall(wanted ? "is not null" : "is null", {call.args[0]});
  return Finish(call, arrow::boolean(), {.can_fail = false},
                [wanted](const Arguments& args) -> arrow::Result<ArrayPtr> {
                  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::boolean(), args.rows));
                  ARROW_ASSIGN_OR_RAISE(const Comparator order,
                                        MakeComparator(args.arrays[0], args.arrays[1]));
                  for (int64_t i = 0; i < args.rows; ++i) out.Set(i, (order(i, i) != 0) == wanted);
                  return out.Finish();
                });
}

/// The greatest (`sign` 1) or least (-1) argument that is not NULL; the first of equals.
arrow::Result<ArrayPtr> Extreme(const Arguments& args, int sign) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, expr::Concatenate(args.arrays));
  ARROW_ASSIGN_OR_RAISE(const Comparator order, MakeComparator(all, all));
  const Reader values(all);
  std::vector<uint32_t> best(args.rows);
  uint32_t start = 0;
  for (const ArrayPtr& array : args.arrays) {
    for (uint32_t row = 0; row < args.rows; ++row) {
      const uint32_t next = start + (array->length() == 1 ? 0 : row);
      if (start == 0 || values.IsNull(best[row]) ||
          (!values.IsNull(next) && sign * Order(order(next, best[row]), 0) > 0)) {
        best[row] = next;
      }
    }
    start += array->length();
  }
  return Take(all, best);
}

arrow::Result<ExprPtr> BindExtreme(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Unify(call, Purpose::kChoice));
  return Finish(call, type, {.can_fail = false},
                [sign = call.name == "greatest" ? 1 : -1](const Arguments& args) {
                  return Extreme(args, sign);
                });
}

constexpr Function kComparisonFunctions[] = {
    {"=", 2, 2, BindComparison},
    {"!=", 2, 2, BindComparison},
    {"<", 2, 2, BindComparison},
    {"<=", 2, 2, BindComparison},
    {">", 2, 2, BindComparison},
    {">=", 2, 2, BindComparison},
    {"between", 3, 3, BindBetween},
    {"in", 2, kAnyNumber, BindIn},
    {"is null", 1, 1, BindIsNull},
    {"is not null", 1, 1, BindIsNull},
    {"is distinct from", 2, 2, BindIsDistinct},
    {"is not distinct from", 2, 2, BindIsDistinct},
    {"greatest", 1, kAnyNumber, BindExtreme},
    {"least", 1, kAnyNumber, BindExtreme},
};

}  // namespace

Numbers AsNumbers(const ArrayPtr& array) {
  return {array->data()->GetValues<uint8_t>(1, array->offset() * array->type()->byte_width()),
          array->length() == 1};
}

arrow::Result<Comparator> MakeComparator(const ArrayPtr& left, const ArrayPtr& right) {
  ARROW_ASSIGN_OR_RAISE(Comparator values, CompareValues(left, right));
  return [left, right, a = Reader(left), b = Reader(right), values = std::move(values)](int64_t i,
                                                                                        int64_t j) {
    return a.IsNull(i) || b.IsNull(j) ? Order(a.IsNull(i), b.IsNull(j)) : values(i, j);
  };
}

Functions ComparisonFunctions() { return kComparisonFunctions; }

}  // namespace quire::expr
