// CASE and its kin, which compute an argument only in the rows that reach it.

#include <algorithm>
#include <bit>
#include <functional>

#include <arrow/array/array_dict.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include "encoding/width.h"
#include "reader/expression/frame.h"
#include "reader/expression/nodes.h"
#include "reader/expression/registry.h"
#include "reader/expression/rowwise.h"

namespace quire::expr {
namespace {

constexpr Traits kLazy{.can_fail = false, .lazy = true};

/// The rows that take one branch, and its values there.
struct Branch {
  Frame::Partial values;
  Rows rows;
};

/// Calls `visit(row, at)` for each row of a branch, whose value is at `at`.
template <typename Visitor>
void ForEachPick(const Branch& branch, const Visitor& visit) {
  const auto loop = [&](auto at) {
    for (size_t i = 0; i < branch.rows.size(); ++i) {
      for (uint64_t word = branch.rows[i]; word != 0; word &= word - 1) {
        const auto row = static_cast<uint32_t>(i * 64 + std::countr_zero(word));
        visit(row, at(row));
      }
    }
  };
  if (branch.values.values->length() == 1) return loop([](uint32_t) { return 0U; });
  if (!branch.values.packed) return loop(std::identity());
  loop([next = 0U](uint32_t) mutable { return next++; });
}

/// A bitmap of the rows for which `rows_of(branch)` holds in their own branch.
template <typename RowsOf>
format::BufferPtr Unite(const std::vector<Branch>& branches, const RowsOf& rows_of) {
  Rows all(branches[0].rows.size());
  for (const Branch& branch : branches) {
    std::ranges::transform(all, rows_of(branch), all.begin(), std::bit_or());
  }
  return arrow::Buffer::FromVector(std::move(all));
}

template <typename T>
void Overlay(const std::vector<Branch>& branches, int64_t rows, T* __restrict out) {
  // The first is copied whole if it can be, since the others then replace their rows.
  bool is_filled = false;
  for (const Branch& branch : branches) {
    const arrow::ArrayData& data = *branch.values.values->data();
    if (data.GetNullCount() == data.length) continue;
    const T* values = data.GetValues<T>(1);
    if (!std::exchange(is_filled, true)) {
      if (data.length == rows) std::copy_n(values, rows, out);
      if (data.length != rows) std::fill_n(out, rows, values[0]);
      if (!branch.values.packed) continue;
    }
    ForEachPick(branch, [out, values](uint32_t row, uint32_t at) { out[row] = values[at]; });
  }
  if (!is_filled) std::fill_n(out, rows, T{});
}

/// For booleans, and values of up to 8 bytes.
arrow::Result<ArrayPtr> MergeNumbers(const std::vector<Branch>& branches, int64_t rows) {
  const TypePtr& type = branches[0].values.values->type();
  format::BufferPtr data;
  if (type->id() == arrow::Type::BOOL) {
    data = Unite(branches,
                 [](const Branch& branch) { return branch.values.Matching(true, branch.rows); });
  } else {
    ARROW_ASSIGN_OR_RAISE(data, format::Allocate(rows * type->byte_width()));
    encoding::VisitWidth(type->byte_width(), [&]<typename T>(T) {
      Overlay(branches, rows, data->mutable_data_as<T>());
    });
  }
  auto validity =
      Unite(branches, [](const Branch& branch) { return branch.values.Valid(branch.rows); });
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, rows, {std::move(validity), std::move(data)}));
}

/// Each row's value from its branch.
arrow::Result<ArrayPtr> MergeBranches(const std::vector<Branch>& branches, int64_t rows) {
  const ArrayPtr& first = branches[0].values.values;
  if (branches.size() == 1) return first;
  if (arrow::is_fixed_width(first->type_id()) && first->type()->byte_width() <= 8) {
    return MergeNumbers(branches, rows);
  }
  std::vector<ArrayPtr> parts;
  std::vector<uint32_t> picks(rows);
  uint32_t size = 0;
  for (const Branch& branch : branches) {
    ForEachPick(branch, [&picks, size](uint32_t row, uint32_t at) { picks[row] = size + at; });
    size += parts.emplace_back(branch.values.values)->length();
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, expr::Concatenate(parts));
  if (size > parts.size() || !arrow::is_binary_like(all->type_id())) return Take(all, picks);
  // Labels stay codes, which are quicker to make and to group by.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr codes, PositionArray(picks));
  return std::make_shared<arrow::DictionaryArray>(arrow::dictionary(codes->type(), all->type()),
                                                  codes, all);
}

arrow::Result<ArrayPtr> RunCase(const Arguments& args) {
  const std::vector<ExprPtr>& parts = args.call->args;
  std::vector<Branch> branches;
  Rows open = AllRows(args.rows);
  for (size_t i = 0; i < parts.size(); i += 2) {
    const bool otherwise = i + 1 == parts.size();
    Rows taken = open;
    if (!otherwise) {
      ARROW_ASSIGN_OR_RAISE(taken, args.frame->Where(*parts[i], true, open));
    }
    if (IsEmpty(taken)) continue;
    ARROW_ASSIGN_OR_RAISE(Frame::Partial values,
                          args.frame->EvaluateAmong(*parts[otherwise ? i : i + 1], taken));
    Remove(open, taken);
    branches.push_back({std::move(values), std::move(taken)});
  }
  return MergeBranches(branches, args.rows);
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
  std::vector<Branch> branches;
  Rows open = AllRows(args.rows);
  for (const ExprPtr& arg : args.call->args) {
    if (IsEmpty(open)) break;
    ARROW_ASSIGN_OR_RAISE(Frame::Partial values, args.frame->EvaluateAmong(*arg, open));
    const Rows valid = values.Valid(open);
    // Its NULLs stay with it, until a later argument replaces them.
    branches.push_back({std::move(values), open});
    Remove(open, valid);
  }
  return MergeBranches(branches, args.rows);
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
