// The evaluator.

#include "reader/expression/frame.h"

#include <algorithm>
#include <bit>
#include <functional>

#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/util/bitmap_ops.h>

#include "encoding/kernels.h"
#include "encoding/width.h"
#include "reader/expression/entry_cache.h"
#include "reader/expression/narrow.h"
#include "reader/expression/nodes.h"
#include "reader/expression/rowwise.h"

namespace quire::expr {
namespace {

/// Rows are picked out first if they are fewer than one in this many.
constexpr int64_t kSparseRatio = 4;
/// A function is computed for each integer in a range if there are this many rows for each.
constexpr int64_t kRowsPerInteger = 8;
/// A dictionary is computed whole once there has been one row for this many entries.
constexpr int64_t kEntriesPerRow = 4;

constexpr size_t kSlackWords = format::kSlackBytes / sizeof(uint64_t);

int64_t Count(const Rows& rows) {
  return arrow::internal::CountSetBits(reinterpret_cast<const uint8_t*>(rows.data()), 0,
                                       std::ssize(rows) * 64);
}

bool CanFail(const Expr& expr) {
  return (expr.kernel && expr.kernel->traits().can_fail) ||
         std::ranges::any_of(expr.args, [](const ExprPtr& arg) { return CanFail(*arg); });
}

/// False if `expr` has a second input.
bool FindOnlyInput(const Expr& expr, const Expr*& input) {
  if (expr.kind == Kind::kLambda) return false;
  if (!IsPath(expr)) {
    return std::ranges::all_of(expr.args, [&](auto& arg) { return FindOnlyInput(*arg, input); });
  }
  if (input == nullptr) input = &expr;
  return Equal(*input, expr);
}

const Expr* RootOf(const Expr* path) {
  return path->args.empty() ? path : RootOf(path->args[0].get());
}

/// The rows of a boolean array that hold `wanted`.
Rows RowsHolding(const arrow::ArrayData& booleans, bool wanted) {
  Rows rows((booleans.length + 63) / 64);
  auto* bits = reinterpret_cast<uint8_t*>(rows.data());
  const uint8_t* values = booleans.buffers[1]->data();
  wanted ? arrow::internal::CopyBitmap(values, booleans.offset, booleans.length, bits, 0)
         : arrow::internal::InvertBitmap(values, booleans.offset, booleans.length, bits, 0);
  if (booleans.MayHaveNulls()) {
    arrow::internal::BitmapAnd(bits, 0, booleans.buffers[0]->data(), booleans.offset,
                               booleans.length, 0, bits);
  }
  return rows;
}

/// Those of `among` for which `holding` has a bit, in the places that `partial` has their values.
Rows Spread(const Frame::Partial& partial, Rows holding, const Rows& among) {
  if (partial.values->length() == 1) return holding[0] != 0 ? among : Rows(among.size());
  if (!partial.packed) {
    std::ranges::transform(holding, among, holding.begin(), std::bit_and());
    return holding;
  }
  Rows places = among;
  Rows rows(among.size() + kSlackWords);
  places.resize(rows.size());
  holding.resize(holding.size() + kSlackWords);
  encoding::ExpandBits(holding.data(), places.data(), std::ssize(among) * 64, rows.data());
  rows.resize(among.size());
  return rows;
}

template <typename T>
void Subtract(std::span<const T> values, T least, uint16_t* __restrict out) {
  for (size_t i = 0; i < values.size(); ++i) out[i] = values[i] - least;
}

template <typename T>
void ReplaceNulls(std::span<const T> codes, const Rows& valid, uint32_t null,
                  uint32_t* __restrict out) {
  for (size_t i = 0; i < codes.size(); ++i) {
    const auto if_valid = -static_cast<uint32_t>(valid[i / 64] >> i % 64 & 1);
    out[i] = null ^ ((codes[i] ^ null) & if_valid);
  }
}

/// Integers or dates that lie close together, as codes into every value of their range; else null.
template <typename T>
arrow::Result<ArrayPtr> AsRange(const arrow::Array& array) {
  const std::span values(array.data()->GetValues<T>(1), array.length());
  const uint64_t widest = std::min<uint64_t>(values.size() / kRowsPerInteger, UINT16_MAX);
  // The last values, which have no slack after them, also show early if the range is too wide.
  constexpr size_t kTail = format::kSlackBytes;
  if (values.size() <= kTail) return nullptr;
  auto [least, greatest] = std::ranges::minmax(values.last(kTail));
  const auto spread = [&] {
    return static_cast<uint64_t>(greatest) - static_cast<uint64_t>(least);
  };
  if (spread() >= widest) return nullptr;
  const format::Statistics rest =
      encoding::Summarize({{format::Physical::kSigned, sizeof(T)},
                           static_cast<int64_t>(values.size() - kTail),
                           reinterpret_cast<const uint8_t*>(values.data())});
  least = std::min(least, format::FromKey<T>(rest.min_key));
  greatest = std::max(greatest, format::FromKey<T>(rest.max_key));
  if (spread() >= widest) return nullptr;
  const auto count = static_cast<int64_t>(spread() + 1);
  ARROW_ASSIGN_OR_RAISE(Output entries, Output::Make(array.type(), count));
  for (int64_t i = 0; i < count; ++i) entries.Set(i, static_cast<T>(least + i));
  ARROW_ASSIGN_OR_RAISE(Output codes, Output::Make(arrow::uint16(), array.length()));
  Subtract(values, least, reinterpret_cast<uint16_t*>(codes.data()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr dictionary, entries.Finish());
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr indices, codes.Finish());
  return std::make_shared<arrow::DictionaryArray>(arrow::dictionary(arrow::uint16(), array.type()),
                                                  indices, dictionary);
}

/// Null if `call` costs no more than looking its result up, or `input` is no narrow range.
arrow::Result<ArrayPtr> RangeFor(const Expr& call, const arrow::Array& input) {
  const Traits& traits = call.kernel->traits();
  const bool is_cheap =
      traits.narrow || (call.name == "cast" && arrow::is_numeric(call.type->id()));
  if (is_cheap || input.null_count() != 0) return nullptr;
  const arrow::Type::type id = input.type_id();
  if (id == arrow::Type::INT16) return AsRange<int16_t>(input);
  if (id == arrow::Type::INT32 || id == arrow::Type::DATE32) return AsRange<int32_t>(input);
  return id == arrow::Type::INT64 ? AsRange<int64_t>(input) : ArrayPtr();
}

ArrayPtr MakeBooleans(int64_t count, Rows trues, Rows known) {
  return arrow::MakeArray(arrow::ArrayData::Make(
      arrow::boolean(), count,
      {arrow::Buffer::FromVector(std::move(known)), arrow::Buffer::FromVector(std::move(trues))}));
}

}  // namespace

Rows AllRows(int64_t count) {
  Rows rows((count + 63) / 64, ~uint64_t{0});
  if (count % 64 != 0) rows.back() >>= 64 - count % 64;
  return rows;
}

bool IsEmpty(const Rows& rows) {
  return std::ranges::all_of(rows, [](uint64_t word) { return word == 0; });
}

std::vector<uint32_t> PositionsOf(const Rows& rows) {
  Rows padded = rows;
  padded.resize(rows.size() + kSlackWords);
  std::vector<uint32_t> positions(Count(rows) + 2 * kSlackWords);
  positions.resize(encoding::SetPositions(padded.data(), std::ssize(rows) * 64, positions.data()));
  return positions;
}

Rows ValidRows(const arrow::Array& array) {
  Rows rows = AllRows(array.length());
  auto* bits = reinterpret_cast<uint8_t*>(rows.data());
  if (!arrow::internal::may_have_validity_bitmap(array.type_id())) {
    for (int64_t row = 0; row < array.length(); ++row)
      arrow::bit_util::SetBitTo(bits, row, array.IsValid(row));
  } else if (array.null_count() > 0) {
    arrow::internal::CopyBitmap(array.null_bitmap_data(), array.offset(), array.length(), bits, 0);
  }
  return rows;
}

void Remove(Rows& rows, const Rows& removed) {
  for (size_t i = 0; i < rows.size(); ++i) rows[i] &= ~removed[i];
}

Frame::Frame(Frame& parent, ArrayPtr positions, const Expr* lambda, ArrayPtr elements)
    : rows_((elements ? elements : positions)->length()),
      parent_(&parent),
      positions_(std::move(positions)),
      lambda_(lambda),
      own_values_(std::move(elements)) {}

Frame::Frame(ArrayPtr entries) : rows_(entries->length()), own_values_(std::move(entries)) {}

arrow::Result<ArrayPtr> Frame::Evaluate(const Expr& expr) {
  if (rows_ == 0) return arrow::MakeEmptyArray(expr.type);
  if (expr.kind == Kind::kLiteral) return expr.array;
  if (IsPath(expr)) return Input(expr);
  if (expr.kind == Kind::kField) return Field(expr);
  if (expr.kind != Kind::kCall) return Connective(expr);
  ARROW_ASSIGN_OR_RAISE(ArrayPtr result, RunOnEntries(expr));
  if (result) return result;
  return Run(expr);
}

arrow::Result<ArrayPtr> Frame::EvaluatePlain(const Expr& expr) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Evaluate(expr));
  return ToSqlType(values);
}

arrow::Result<ArrayPtr> Frame::Input(const Expr& path) {
  if (batch_ == nullptr && parent_ == nullptr) return own_values_;
  const Expr& root = *RootOf(&path);
  if (batch_ != nullptr ||
      (lambda_ != nullptr && root.kind == Kind::kVariable && root.index == lambda_->index)) {
    if (path.kind == Kind::kField) return Field(path);
    return batch_ != nullptr ? batch_->columns[path.index] : own_values_;
  }
  for (const auto& [known, values] : taken_) {
    if (Equal(*known, path)) return values;
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr values, parent_->Input(path));
  ARROW_ASSIGN_OR_RAISE(values, Take(values, positions_));
  taken_.emplace_back(&path, values);
  return values;
}

arrow::Result<ArrayPtr> Frame::Field(const Expr& field) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, EvaluatePlain(*field.args[0]));
  const auto& structs = static_cast<const arrow::StructArray&>(*values);
  const ArrayPtr& child = structs.field(field.index);
  if (structs.null_count() == 0 || child->type_id() == arrow::Type::NA) return child;
  if (arrow::internal::may_have_validity_bitmap(child->type()->storage_id())) {
    return structs.GetFlattenedField(field.index, format::Pool());
  }
  ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::int32(), values->length(), {&values, 1}));
  for (int32_t row = 0; row < values->length(); ++row) out.Set(row, row);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr positions, out.Finish());
  return Take(child, positions);
}

arrow::Result<ArrayPtr> Frame::Connective(const Expr& expr) {
  // One term settles a row by being `decisive`; else every term must be the opposite.
  const bool decisive = expr.kind == Kind::kOr;
  Rows open = AllRows(rows_);
  Rows unanimous = open;
  for (const ExprPtr& term : expr.args) {
    if (IsEmpty(open)) break;
    ARROW_ASSIGN_OR_RAISE(const Partial values, EvaluateAmong(*term, open));
    const Rows settled = values.Matching(decisive, open);
    const Rows agreeing = values.Matching(!decisive, open);
    for (size_t i = 0; i < open.size(); ++i) unanimous[i] &= agreeing[i];
    Remove(open, settled);
  }
  Rows settled = AllRows(rows_);
  Remove(settled, open);
  Rows known = settled;
  for (size_t i = 0; i < known.size(); ++i) known[i] |= unanimous[i];
  // NOT is true where the AND of its one term is false.
  return MakeBooleans(rows_, std::move(expr.kind == Kind::kAnd ? unanimous : settled),
                      std::move(known));
}

arrow::Result<ArrayPtr> Frame::Run(const Expr& call) {
  Arguments args{rows_, {}, &call, this};
  if (!call.kernel->traits().lazy) {
    args.rows = 1;
    for (const ExprPtr& arg : call.args) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Evaluate(*arg));
      ARROW_ASSIGN_OR_RAISE(args.arrays.emplace_back(), call.kernel->traits().narrow
                                                            ? ToNarrowType(values)
                                                            : ToSqlType(values));
      args.rows = std::max(args.rows, args.arrays.back()->length());
    }
  }
  return call.kernel->Run(args);
}

arrow::Result<ArrayPtr> Frame::EntryResults(const Expr& call, const ArrayPtr& entries) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr plain, ToSqlType(entries));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr results, Frame(plain).EvaluatePlain(call));
  ARROW_ASSIGN_OR_RAISE(results, Broadcast(results, entries->length()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr null, arrow::MakeArrayOfNull(plain->type(), 1));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr of_null, Frame(null).EvaluatePlain(call));
  if (!of_null->IsNull(0)) {
    ARROW_ASSIGN_OR_RAISE(results, Concatenate({results, of_null}));
  }
  return ToNarrowType(results);
}

arrow::Result<ArrayPtr> Frame::RunOnEntries(const Expr& call) {
  const Expr* path = nullptr;
  if (!FindOnlyInput(call, path) || path == nullptr) return nullptr;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr input, Input(*path));
  const std::shared_ptr<arrow::ArrayData>& entries = input->data()->dictionary;
  if (input->type_id() != arrow::Type::DICTIONARY) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr range, RangeFor(call, *input));
    if (!range) return nullptr;
    const auto& codes = static_cast<const arrow::DictionaryArray&>(*range);
    // An integer that gives an error may be in no row.
    const auto results = EntryResults(call, codes.dictionary());
    return results.ok() ? Take(*results, codes.indices()) : ArrayPtr();
  }
  if (entries->length == 0) return nullptr;

  const auto slot = call.kernel->entry_cache().Find(call, entries);
  std::unique_lock lock(slot->mutex);
  if (!slot->results) {
    slot->rows_seen += rows_;
    if (slot->failed || slot->rows_seen * kEntriesPerRow < entries->length) return nullptr;
    slot->results = EntryResults(call, arrow::MakeArray(entries)).ValueOr(nullptr);
    slot->failed = !slot->results;
    if (slot->failed) return nullptr;
  }
  const ArrayPtr results = slot->results;
  lock.unlock();

  ArrayPtr codes = static_cast<const arrow::DictionaryArray&>(*input).indices();
  if (results->length() > entries->length && codes->null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(Output out, Output::Make(arrow::int32(), rows_));
    const Rows valid = ValidRows(*codes);
    encoding::VisitWidth(codes->type()->byte_width(), [&]<typename T>(T) {
      ReplaceNulls(std::span(codes->data()->GetValues<T>(1), rows_), valid, entries->length,
                   reinterpret_cast<uint32_t*>(out.data()));
    });
    ARROW_ASSIGN_OR_RAISE(codes, out.Finish());
  }
  if (results->type_id() == arrow::Type::BOOL) return Take(results, codes);
  return std::make_shared<arrow::DictionaryArray>(arrow::dictionary(codes->type(), results->type()),
                                                  codes, results);
}

arrow::Result<Frame::Partial> Frame::EvaluateAmong(const Expr& expr, const Rows& among) {
  const int64_t count = Count(among);
  Partial partial;
  partial.packed = count < rows_ && expr.kind != Kind::kLiteral &&
                   (count * kSparseRatio < rows_ || CanFail(expr));
  if (partial.packed) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr positions, PositionArray(PositionsOf(among)));
    ARROW_ASSIGN_OR_RAISE(partial.values, Frame(*this, std::move(positions)).Evaluate(expr));
    partial.packed = partial.values->length() > 1;
  } else {
    ARROW_ASSIGN_OR_RAISE(partial.values, Evaluate(expr));
  }
  ARROW_ASSIGN_OR_RAISE(partial.values, ToNarrowType(partial.values));
  return partial;
}

Rows Frame::Partial::Matching(bool wanted, const Rows& among) const {
  return Spread(*this, RowsHolding(*values->data(), wanted), among);
}

Rows Frame::Partial::Valid(const Rows& among) const {
  return Spread(*this, ValidRows(*values), among);
}

arrow::Result<Rows> Frame::Where(const Expr& predicate, bool wanted, Rows among) {
  if (IsEmpty(among)) return among;
  if (predicate.kind == Kind::kNot) return Where(*predicate.args[0], !wanted, std::move(among));
  if (predicate.kind != Kind::kAnd && predicate.kind != Kind::kOr) {
    ARROW_ASSIGN_OR_RAISE(const Partial values, EvaluateAmong(predicate, among));
    return values.Matching(wanted, among);
  }
  const bool needs_all = (predicate.kind == Kind::kAnd) == wanted;
  Rows open = among;
  for (const ExprPtr& term : predicate.args) {
    ARROW_ASSIGN_OR_RAISE(Rows found, Where(*term, wanted, open));
    needs_all ? open.swap(found) : Remove(open, found);
  }
  if (needs_all) return open;
  Remove(among, open);
  return among;
}

arrow::Result<ArrayPtr> Evaluate(const Expr& expr, const Batch& batch) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Frame(batch).Evaluate(expr));
  return Broadcast(values, batch.rows);
}

arrow::Status Select(const Expr& predicate, const Batch& batch, uint64_t* out) {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, Frame(batch).Where(predicate, true, AllRows(batch.rows)));
  std::ranges::copy(rows, out);
  return arrow::Status::OK();
}

}  // namespace quire::expr
