// CASE and its kin, which compute an argument only in the rows that reach it.

#include <algorithm>

#include <arrow/array/array_dict.h>
#include <arrow/array/util.h>

#include "reader/expression/frame.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"

namespace quire::expr {
namespace {

constexpr Traits kLazy{.can_fail = false, .lazy = true};

/// Gathers each row's value from the branch that it took.
class Branches {
 public:
  explicit Branches(int64_t rows) : picks_(rows) {}

  /// `values` were evaluated among `rows`. Returns those of them that are NULL, if asked to.
  Rows Add(const Frame::Partial& values, const Rows& rows, bool find_nulls) {
    const bool constant = values.values->length() == 1;
    const Reader reader(values.values);
    find_nulls = find_nulls && values.values->null_count() > 0;
    Rows nulls(find_nulls ? rows.size() : 0);
    uint32_t next = 0;
    for (const uint32_t row : PositionsOf(rows)) {
      const uint32_t at = constant ? 0 : values.packed ? next++ : row;
      picks_[row] = size_ + at;
      if (find_nulls) nulls[row / 64] |= uint64_t{reader.IsNull(at)} << row % 64;
    }
    parts_.push_back(values.values);
    size_ += values.values->length();
    return nulls;
  }

  arrow::Result<ArrayPtr> Finish() const {
    if (parts_.size() == 1) return parts_[0];
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, expr::Concatenate(parts_));
    if (size_ > parts_.size() || !arrow::is_binary_like(all->type_id())) return Take(all, picks_);
    // Labels stay codes, which are quicker to make and to group by.
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr codes, PositionArray(picks_));
    return std::make_shared<arrow::DictionaryArray>(arrow::dictionary(codes->type(), all->type()),
                                                    codes, all);
  }

 private:
  std::vector<ArrayPtr> parts_;
  uint32_t size_ = 0;
  std::vector<uint32_t> picks_;
};

arrow::Result<ArrayPtr> RunCase(const Arguments& args) {
  const std::vector<ExprPtr>& parts = args.call->args;
  Branches branches(args.rows);
  Rows open = AllRows(args.rows);
  for (size_t i = 0; i < parts.size(); i += 2) {
    const bool otherwise = i + 1 == parts.size();
    Rows taken = open;
    if (!otherwise) {
      ARROW_ASSIGN_OR_RAISE(taken, args.frame->Where(*parts[i], true, open));
    }
    if (IsEmpty(taken)) continue;
    ARROW_ASSIGN_OR_RAISE(const Frame::Partial values,
                          args.frame->EvaluateAmong(*parts[otherwise ? i : i + 1], taken));
    branches.Add(values, taken, false);
    Remove(open, taken);
  }
  return branches.Finish();
}

/// The arguments are each condition and its value, and then the value of ELSE.
arrow::Result<ExprPtr> BindCase(Call& call) {
  if (call.args.size() % 2 == 0) return WrongTypes(call);
  // DuckDB settles the type from ELSE on.
  Call values{call.name, {call.args.back()}};
  for (size_t i = 1; i < call.args.size(); i += 2) values.args.push_back(call.args[i]);
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Unify(values, Purpose::kChoice));
  call.args.back() = values.args[0];
  for (size_t i = 1; i < call.args.size(); i += 2) {
    ARROW_ASSIGN_OR_RAISE(call.args[i - 1], MakeCast(call.args[i - 1], arrow::boolean()));
    call.args[i] = values.args[i / 2 + 1];
  }
  return Finish(call, type, kLazy, RunCase);
}

arrow::Result<ArrayPtr> RunCoalesce(const Arguments& args) {
  Branches branches(args.rows);
  Rows open = AllRows(args.rows);
  for (const ExprPtr& arg : args.call->args) {
    if (IsEmpty(open)) break;
    ARROW_ASSIGN_OR_RAISE(const Frame::Partial values, args.frame->EvaluateAmong(*arg, open));
    open = branches.Add(values, open, true);
  }
  return branches.Finish();
}

arrow::Result<ExprPtr> BindCoalesce(Call& call) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Unify(call, Purpose::kChoice));
  return Finish(call, type, kLazy, RunCoalesce);
}

arrow::Result<ExprPtr> BindNullIf(Call& call) {
  ARROW_ASSIGN_OR_RAISE(ExprPtr same, MakeCall("=", call.args));
  ARROW_ASSIGN_OR_RAISE(ExprPtr null, MakeNull(arrow::null()));
  return MakeCall("case", {std::move(same), std::move(null), call.args[0]});
}

arrow::Result<ExprPtr> BindTypeOf(Call& call) { return MakeText(TypeName(call.args[0]->type)); }

constexpr Function kConditionalFunctions[] = {
    {"case", 3, kAnyNumber, BindCase},
    {"coalesce", 1, kAnyNumber, BindCoalesce},
    {"nullif", 2, 2, BindNullIf},
    {"typeof", 1, 1, BindTypeOf},
};

}  // namespace

Functions ConditionalFunctions() { return kConditionalFunctions; }

}  // namespace quire::expr
