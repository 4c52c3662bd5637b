// Lists, maps and struct fields.

#include <algorithm>
#include <bit>
#include <functional>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>

#include "format/limits.h"
#include "reader/expression/compare.h"
#include "reader/expression/frame.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"
#include "reader/expression/syntax.h"
#include "reader/expression/text.h"

namespace quire::expr {
namespace {

using arrow::Type;
using Positions = std::vector<uint32_t>;

constexpr Traits kSure{.can_fail = false};

const ArrayPtr& ElementsOf(const ArrayPtr& lists) {
  return static_cast<const arrow::ListArray&>(*lists).values();
}

TypePtr ElementType(const ExprPtr& list) { return SqlType(list->type)->field(0)->type(); }

/// `lists` over other elements and, if given, with other offsets.
ArrayPtr WithElements(const ArrayPtr& lists, const ArrayPtr& elements,
                      format::BufferPtr offsets = nullptr) {
  const auto data = lists->data()->Copy();
  data->type = arrow::list(elements->type());
  data->child_data = {elements->data()};
  if (offsets) data->buffers[1] = std::move(offsets);
  return arrow::MakeArray(data);
}

/// Refuses a first argument that is no list. A bare NULL becomes one.
arrow::Status ExpectList(Call& call) {
  if (IdOf(call.args[0]) == Type::NA) {
    ARROW_ASSIGN_OR_RAISE(call.args[0], MakeCast(call.args[0], arrow::list(arrow::null())));
  }
  return IdOf(call.args[0]) == Type::LIST ? arrow::Status::OK() : WrongTypes(call);
}

/// One of `values` for each row: that at `pick(row)`, or NULL if that is negative or an argument
/// is.
arrow::Result<ArrayPtr> PickOne(const Arguments& args, const ArrayPtr& values,
                                const std::function<int64_t(int64_t row)>& pick) {
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::int32(), args.rows, args.arrays));
  for (int64_t row = 0; row < args.rows; ++row) {
    const int64_t at = out.IsNull(row) ? -1 : pick(row);
    at < 0 ? out.SetNull(row) : out.Set(row, static_cast<int32_t>(at));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr positions, out.Finish());
  return Take(values, positions);
}

/// Lists as positions in some array of values.
struct Picked {
  ArrayPtr lengths;
  Positions positions;
};
using Picker = std::function<void(int64_t row, Positions& positions)>;

/// `pick` appends the positions of each row in which none of `null_with` is NULL.
arrow::Result<Picked> PickMany(int64_t rows, std::span<const ArrayPtr> null_with,
                               const Picker& pick) {
  ARROW_ASSIGN_OR_RAISE(Output lengths, Output::Make(arrow::int32(), rows, null_with));
  Picked picked;
  for (int64_t row = 0; row < rows; ++row) {
    const size_t before = picked.positions.size();
    if (!lengths.IsNull(row)) pick(row, picked.positions);
    ARROW_RETURN_NOT_OK(CheckElementCount(std::ssize(picked.positions)));
    lengths.Set(row, static_cast<int32_t>(picked.positions.size() - before));
  }
  ARROW_ASSIGN_OR_RAISE(picked.lengths, lengths.Finish());
  return picked;
}

arrow::Result<ArrayPtr> PickLists(int64_t rows, std::span<const ArrayPtr> null_with,
                                  const ArrayPtr& values, const Picker& pick) {
  ARROW_ASSIGN_OR_RAISE(const Picked picked, PickMany(rows, null_with, pick));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements, Take(values, picked.positions));
  return MakeLists(picked.lengths, elements);
}

void AppendRange(Positions& positions, int64_t begin, int64_t count) {
  for (int64_t i = 0; i < count; ++i) positions.push_back(begin + i);
}

/// Finds the value of a call's second argument among the elements or keys of its first.
class Finder {
 public:
  using Find = std::function<int64_t(int64_t row)>;

  /// `type` is that of the elements or keys.
  static arrow::Result<Finder> Make(const TypePtr& type, const ExprPtr& wanted) {
    Finder finder;
    if (IsLiteral(wanted) && !IsNullLiteral(wanted) && !arrow::is_nested(IdOf(wanted))) {
      ARROW_ASSIGN_OR_RAISE(finder.is_wanted_, MakeCall("=", {MakeColumn(0, type), wanted}));
    }
    return finder;
  }

  /// Where in `values` each row's list first has it, or -1.
  arrow::Result<Find> In(const Arguments& args, const ArrayPtr& values) const {
    const Reader lists(args.arrays[0]);
    if (is_wanted_) {
      Rows found((values->length() + 63) / 64 + 1);
      ARROW_RETURN_NOT_OK(Select(*is_wanted_, {values->length(), {values}}, found.data()));
      return [lists, found = std::move(found)](int64_t row) {
        return FirstIn(found, lists.Begin(row), lists.Begin(row) + lists.Size(row));
      };
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr plain, ToSqlType(values));
    ARROW_ASSIGN_OR_RAISE(Comparator order, MakeComparator(plain, args.arrays[1]));
    return [lists, order = std::move(order),
            constant = args.arrays[1]->length() == 1](int64_t row) -> int64_t {
      for (int64_t i = lists.Begin(row), end = i + lists.Size(row); i < end; ++i) {
        if (order(i, constant ? 0 : row) == 0) return i;
      }
      return -1;
    };
  }

 private:
  static int64_t FirstIn(const Rows& rows, int64_t begin, int64_t end) {
    for (; begin < end; begin = (begin | 63) + 1) {
      const uint64_t word = rows[begin / 64] >> begin % 64;
      if (word == 0) continue;
      begin += std::countr_zero(word);
      break;
    }
    return begin < end ? begin : -1;
  }

  /// For a constant, which is compared with all elements at once, or once with each entry.
  ExprPtr is_wanted_;
};

arrow::Result<ExprPtr> BindStructField(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {nullptr, arrow::utf8()}));
  ARROW_RETURN_NOT_OK(ExpectConstant(call, 1, "field name"));
  const std::string_view name = TextOf(*call.args[1]);
  const TypePtr type = SqlType(call.args[0]->type);
  std::vector<std::string_view> names;
  for (const auto& field : type->fields()) names.emplace_back(field->name());
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    found = std::ranges::find_if(names, [&](auto n) { return SameName(n, name); });
  if (found != names.end()) return MakeField(call.args[0], static_cast<int>(found - names.begin()));
  return arrow::Status::Invalid(ToString(*call.args[0]), " has no field \"", name, "\"",
                                Suggestion(name, names));
}

arrow::Result<ExprPtr> BindMapValue(Call& call) {
  const TypePtr entry = ElementType(call.args[0]);
  ARROW_RETURN_NOT_OK(Expect(call, {nullptr, SqlType(entry->field(0)->type())}));
  ARROW_ASSIGN_OR_RAISE(const auto finder, Finder::Make(entry->field(0)->type(), call.args[1]));
  return Finish(call, entry->field(1)->type(), kSure,
                [finder](const Arguments& args) -> arrow::Result<ArrayPtr> {
                  const auto& maps = static_cast<const arrow::MapArray&>(*args.arrays[0]);
                  ARROW_ASSIGN_OR_RAISE(const auto find, finder.In(args, maps.keys()));
                  return PickOne(args, maps.items(), find);
                });
}

arrow::Result<ExprPtr> BindSubscript(Call& call) {
  const Type::type id = IdOf(call.args[0]);
  if (id == Type::STRUCT) return BindStructField(call);
  if (id == Type::MAP) return BindMapValue(call);
  if (id == Type::STRING)
    return MakeCall("substring", {call.args[0], call.args[1], MakeInteger(1)});
  ARROW_RETURN_NOT_OK(ExpectList(call));
  ARROW_RETURN_NOT_OK(Expect(call, {nullptr, arrow::int64()}));
  return Finish(call, ElementType(call.args[0]), kSure, [](const Arguments& args) {
    const Reader lists(args.arrays[0]);
    const Reader index(args.arrays[1]);
    return PickOne(args, ElementsOf(args.arrays[0]), [&](int64_t row) -> int64_t {
      const auto wanted = index.Get<int64_t>(row);
      const int64_t at = wanted < 0 ? lists.Size(row) + wanted : wanted - 1;
      return at >= 0 && at < lists.Size(row) ? lists.Begin(row) + at : -1;
    });
  });
}

arrow::Result<ExprPtr> BindSlice(Call& call) {
  ARROW_RETURN_NOT_OK(Expect(call, {nullptr, arrow::int64()}));
  if (IdOf(call.args[0]) == Type::STRING) return Simple<SliceText>(call);
  ARROW_RETURN_NOT_OK(ExpectList(call));
  return Finish(call, SqlType(call.args[0]->type), kSure, [](const Arguments& args) {
    const Reader lists(args.arrays[0]);
    const Reader first(args.arrays[1]);
    const Reader last(args.arrays[2]);
    return PickLists(
        args.rows, args.arrays, ElementsOf(args.arrays[0]), [&](int64_t row, Positions& out) {
          const auto [begin, end] =
              SliceOf(lists.Size(row), first.Get<int64_t>(row), last.Get<int64_t>(row));
          AppendRange(out, lists.Begin(row) + begin, end - begin);
        });
  });
}

arrow::Result<ExprPtr> BindListValue(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Unify(call, Purpose::kChoice));
  return Finish(call, arrow::list(type), kSure,
                [type](const Arguments& args) -> arrow::Result<ArrayPtr> {
                  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, args.arrays.empty()
                                                                ? arrow::MakeEmptyArray(type)
                                                                : expr::Concatenate(args.arrays));
                  return PickLists(args.rows, {}, all, [&](int64_t row, Positions& out) {
                    int64_t start = 0;
                    for (const ArrayPtr& array : args.arrays) {
                      out.push_back(start + (array->length() == 1 ? 0 : row));
                      start += array->length();
                    }
                  });
                });
}

/// `||` is NULL with any NULL list, where `list_concat` skips it.
arrow::Result<ArrayPtr> Concat(const Arguments& args) {
  std::vector<ArrayPtr> elements;
  std::vector<Reader> lists;
  for (const ArrayPtr& array : args.arrays) {
    elements.push_back(ElementsOf(array));
    lists.emplace_back(array);
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, expr::Concatenate(elements));
  const std::span<const ArrayPtr> null_with(args.arrays.data(), args.call->name == "||" ? 2 : 0);
  return PickLists(args.rows, null_with, all, [&](int64_t row, Positions& out) {
    int64_t start = 0;
    for (size_t i = 0; i < lists.size(); start += elements[i++]->length()) {
      if (!lists[i].IsNull(row)) AppendRange(out, start + lists[i].Begin(row), lists[i].Size(row));
    }
  });
}

arrow::Result<ExprPtr> BindConcat(Call& call) {
  const bool lists =
      std::ranges::any_of(call.args, [](auto& arg) { return IdOf(arg) == Type::LIST; });
  if (!lists && call.name == "||") return BindJoinText(call);
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Unify(call, Purpose::kChoice));
  if (type->id() != Type::LIST) return WrongTypes(call);
  return Finish(call, type, kSure, Concat);
}

/// Brings a list's elements and the second argument to one type.
arrow::Status UnifyWithElements(Call& call) {
  ARROW_RETURN_NOT_OK(ExpectList(call));
  Call pair{call.name, {MakeColumn(0, ElementType(call.args[0])), call.args[1]}};
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Unify(pair, Purpose::kChoice));
  call.args[1] = pair.args[1];
  if (pair.args[0]->kind == Kind::kColumn) return arrow::Status::OK();
  return MakeCast(call.args[0], arrow::list(type)).Value(call.args.data());
}

arrow::Result<ArrayPtr> Search(const Finder& finder, const Arguments& args) {
  const bool contains = args.call->type->id() == Type::BOOL;
  ARROW_ASSIGN_OR_RAISE(const auto find, finder.In(args, ElementsOf(args.arrays[0])));
  // `list_position` can find a NULL.
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(args.call->type, args.rows,
                                                 std::span(args.arrays).first(contains ? 2 : 1)));
  const Reader lists(args.arrays[0]);
  for (int64_t row = 0; row < args.rows; ++row) {
    const int64_t at = out.IsNull(row) ? -1 : find(row);
    if (contains) {
      out.Set(row, at >= 0);
    } else {
      at < 0 ? out.SetNull(row) : out.Set(row, static_cast<int32_t>(at - lists.Begin(row) + 1));
    }
  }
  return out.Finish();
}

arrow::Result<ExprPtr> BindSearch(Call& call) {
  ARROW_RETURN_NOT_OK(UnifyWithElements(call));
  ARROW_ASSIGN_OR_RAISE(const auto finder, Finder::Make(ElementType(call.args[0]), call.args[1]));
  return Finish(call, call.name == "list_contains" ? arrow::boolean() : arrow::int32(), kSure,
                std::bind_front(Search, finder));
}

arrow::Result<ArrayPtr> Lengths(const Arguments& args) {
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::int64(), args.rows, args.arrays));
  const Reader lists(args.arrays[0]);
  for (int64_t row = 0; row < args.rows; ++row) out.Set(row, int64_t{lists.Size(row)});
  return out.Finish();
}

arrow::Result<ExprPtr> BindLength(Call& call) {
  const Type::type id = IdOf(call.args[0]);
  if (call.name == "cardinality") {
    return id == Type::MAP ? Finish(call, arrow::uint64(), kSure,
                                    [](const Arguments& args) {
                                      return Lengths(args).Map([](const ArrayPtr& sizes) {
                                        return Relabel(sizes, arrow::uint64());
                                      });
                                    })
                           : WrongTypes(call);
  }
  return id == Type::LIST ? Finish(call, arrow::int64(), kSure, Lengths) : BindTextLength(call);
}

arrow::Result<ExprPtr> BindMapSide(Call& call) {
  if (IdOf(call.args[0]) != Type::MAP) return WrongTypes(call);
  const int side = call.name == "map_keys" ? 0 : 1;
  const TypePtr type = arrow::list(ElementType(call.args[0])->field(side)->type());
  return Finish(call, type, kSure, [side](const Arguments& args) {
    const auto& entries = static_cast<const arrow::StructArray&>(*ElementsOf(args.arrays[0]));
    return WithElements(args.arrays[0], entries.field(side));
  });
}

/// `list_sort`, `list_reverse`, `list_min` and `list_max`.
arrow::Result<ArrayPtr> Reorder(const Arguments& args) {
  const std::string& name = args.call->name;
  const ArrayPtr& elements = ElementsOf(args.arrays[0]);
  const Reader lists(args.arrays[0]);
  if (name == "list_reverse") {
    return PickLists(args.rows, args.arrays, elements, [&](int64_t row, Positions& out) {
      AppendRange(out, lists.Begin(row), lists.Size(row));
      std::reverse(out.end() - lists.Size(row), out.end());
    });
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr plain, ToSqlType(elements));
  ARROW_ASSIGN_OR_RAISE(const Comparator order, MakeComparator(plain, plain));
  if (name == "list_sort") {
    return PickLists(args.rows, args.arrays, elements, [&](int64_t row, Positions& out) {
      AppendRange(out, lists.Begin(row), lists.Size(row));
      std::sort(out.end() - lists.Size(row), out.end(),
                [&](auto a, auto b) { return order(a, b) < 0; });
    });
  }
  return PickOne(args, elements, [&, least = name == "list_min"](int64_t row) {
    int64_t best = -1;
    for (int64_t i = lists.Begin(row), end = i + lists.Size(row); i < end; ++i) {
      if (plain->IsValid(i) && (best < 0 || (least ? order(i, best) : order(best, i)) < 0))
        best = i;
    }
    return best;
  });
}

arrow::Result<ExprPtr> BindReorder(Call& call) {
  ARROW_RETURN_NOT_OK(ExpectList(call));
  const bool one = call.name == "list_min" || call.name == "list_max";
  return Finish(call, one ? ElementType(call.args[0]) : SqlType(call.args[0]->type), kSure,
                Reorder);
}

/// The same lists, one for each of `rows`, with their elements end to end from the first on.
arrow::Result<ArrayPtr> Packed(const ArrayPtr& array, int64_t rows) {
  const Reader lists(array);
  bool is_packed = array->length() == rows && array->offset() == 0 && lists.Begin(0) == 0 &&
                   lists.Begin(rows - 1) + lists.Size(rows - 1) == ElementsOf(array)->length();
  for (int64_t row = 0; is_packed && array->null_count() > 0 && row < rows; ++row) {
    is_packed = !lists.IsNull(row) || lists.Size(row) == 0;
  }
  if (is_packed) return array;
  return PickLists(rows, {&array, 1}, ElementsOf(array), [&](int64_t row, Positions& out) {
    AppendRange(out, lists.Begin(row), lists.Size(row));
  });
}

/// Whether `body` uses a column, or the variable of a lambda outside the one with this index.
bool LooksOutside(const Expr& body, int variable) {
  return body.kind == Kind::kColumn || (body.kind == Kind::kVariable && body.index < variable) ||
         std::ranges::any_of(body.args, [&](auto& arg) { return LooksOutside(*arg, variable); });
}

/// The row of each element.
arrow::Result<ArrayPtr> Owners(std::span<const int32_t> offsets) {
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::int32(), offsets.back()));
  auto* owners = reinterpret_cast<int32_t*>(out.data());
  for (int32_t row = 0; row + 1 < std::ssize(offsets); ++row) {
    std::fill(owners + offsets[row], owners + offsets[row + 1], row);
  }
  return out.Finish();
}

/// For each offset, how many of the elements before it are among `passed`.
arrow::Result<format::BufferPtr> CountBefore(std::span<const int32_t> offsets, Rows passed) {
  passed.push_back(0);
  std::vector<int32_t> before(passed.size());
  for (size_t i = 1; i < passed.size(); ++i)
    before[i] = before[i - 1] + std::popcount(passed[i - 1]);
  ARROW_ASSIGN_OR_RAISE(auto counts, format::Allocate(offsets.size_bytes()));
  std::ranges::transform(offsets, counts->mutable_data_as<int32_t>(), [&](uint32_t at) {
    return before[at / 64] + std::popcount(passed[at / 64] & ~(UINT64_MAX << at % 64));
  });
  return counts;
}

/// `any_match`, `list_filter` and `list_transform`: the lambda runs on all elements at once.
arrow::Result<ArrayPtr> RunLambda(const Arguments& args) {
  const Expr& lambda = *args.call->args[1];
  const Expr& body = *lambda.args[0];
  ARROW_ASSIGN_OR_RAISE(ArrayPtr lists, args.frame->EvaluatePlain(*args.call->args[0]));
  ARROW_ASSIGN_OR_RAISE(lists, Packed(lists, args.rows));
  const std::span offsets(lists->data()->GetValues<int32_t>(1), args.rows + 1);
  ArrayPtr elements = ElementsOf(lists);
  ARROW_ASSIGN_OR_RAISE(ArrayPtr owners,
                        LooksOutside(body, lambda.index) ? Owners(offsets) : ArrayPtr());
  Frame frame(*args.frame, std::move(owners), &lambda, elements);

  if (args.call->name == "list_transform") {
    ARROW_ASSIGN_OR_RAISE(elements, frame.EvaluatePlain(body));
    ARROW_ASSIGN_OR_RAISE(elements, Broadcast(elements, frame.rows()));
    return WithElements(lists, elements);
  }
  ARROW_ASSIGN_OR_RAISE(const Rows passed, frame.Where(body, true, AllRows(frame.rows())));
  ARROW_ASSIGN_OR_RAISE(const auto counts, CountBefore(offsets, passed));
  if (args.call->name == "list_filter") {
    ARROW_ASSIGN_OR_RAISE(elements, Take(elements, PositionsOf(passed)));
    return WithElements(lists, elements, counts);
  }
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::boolean(), args.rows, {&lists, 1}));
  const auto* before = counts->data_as<int32_t>();
  for (int64_t row = 0; row < args.rows; ++row) out.Set(row, before[row + 1] > before[row]);
  return out.Finish();
}

arrow::Result<ExprPtr> BindLambda(Call& call) {
  if (call.args[1]->kind != Kind::kLambda) return WrongTypes(call);
  TypePtr type = arrow::list(call.args[1]->type);
  if (call.name != "list_transform") {
    Expr condition = *call.args[1];
    condition.type = arrow::boolean();
    ARROW_ASSIGN_OR_RAISE(condition.args[0], MakeCast(condition.args[0], condition.type));
    call.args[1] = MakeNode(std::move(condition));
    type = call.name == "any_match" ? arrow::boolean() : SqlType(call.args[0]->type);
  }
  return Finish(call, type, {.can_fail = false, .lazy = true}, RunLambda);
}

constexpr Function kListFunctions[] = {
    {"[]", 2, 2, BindSubscript},
    {"[:]", 3, 3, BindSlice},
    {"||", 2, 2, BindConcat},
    {"any_match", 2, 2, BindLambda, true},
    {"cardinality", 1, 1, BindLength},
    {"length", 1, 1, BindLength},
    {"list_concat", 1, kAnyNumber, BindConcat},
    {"list_contains", 2, 2, BindSearch},
    {"list_filter", 2, 2, BindLambda, true},
    {"list_max", 1, 1, BindReorder},
    {"list_min", 1, 1, BindReorder},
    {"list_position", 2, 2, BindSearch},
    {"list_reverse", 1, 1, BindReorder},
    {"list_sort", 1, 1, BindReorder},
    {"list_transform", 2, 2, BindLambda, true},
    {"list_value", 0, kAnyNumber, BindListValue},
    {"map_keys", 1, 1, BindMapSide},
    {"map_values", 1, 1, BindMapSide},
};

}  // namespace

Functions ListFunctions() { return kListFunctions; }

}  // namespace quire::expr
