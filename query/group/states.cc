#include "query/group/fold.h"
#include "query/group/fold_state.h"

namespace quire::query {
namespace {

template <typename T>
Vector<uint32_t> NonZero(const Vector<T>& values) {
  Vector<uint32_t> places(values.size());
  size_t count = 0;
  for (uint32_t i = 0; i < values.size(); ++i) {
    places[count] = i;
    count += values[i] != 0 ? 1 : 0;
  }
  places.resize(count);
  return places;
}

void CountNulls(const Assignment& rows, const Validity& validity, int64_t* nulls) {
  if (rows.run_starts == nullptr) {
    validity.ForEach<false>(rows.begin, rows.end, [&](int64_t row) { ++nulls[rows.ids[row]]; });
    return;
  }
  for (int64_t run = rows.begin; run < rows.end; ++run) {
    int64_t count = 0;
    validity.ForEach<false>(rows.run_starts[run], rows.run_starts[run + 1],
                            [&](int64_t) { ++count; });
    nulls[rows.ids[run]] += count;
  }
}

}  // namespace

States::States(const std::vector<Spec>& specs) : specs_(&specs), nulls_(specs.size()) {
  for (const Spec& spec : specs) folds_.push_back(MakeFold(spec));
}

States::States(States&&) noexcept = default;
States& States::operator=(States&&) noexcept = default;
States::~States() = default;

int64_t States::size_bytes() const {
  int64_t size = SizeBytes(rows_) + SizeBytes(seen_);
  for (size_t i = 0; i < folds_.size(); ++i) {
    size += SizeBytes(nulls_[i]) + (folds_[i] ? folds_[i]->size_bytes() : 0);
  }
  return size;
}

void States::Grow(int64_t groups) {
  folds_.empty() ? seen_.resize(groups, 0) : rows_.resize(groups, 0);
  for (size_t i = 0; i < folds_.size(); ++i) {
    if (!nulls_[i].empty()) nulls_[i].resize(groups, 0);
    if (folds_[i]) folds_[i]->Grow(groups);
  }
}

Vector<uint32_t> States::Occupied() const {
  return folds_.empty() ? NonZero(seen_) : NonZero(rows_);
}

void States::Add(const Assignment& rows, const std::vector<Operand>& operands) {
  const auto [begin, end, ids, starts] = rows;
  int64_t* counts = rows_.data();
  if (folds_.empty()) {
    uint8_t* __restrict seen = seen_.data();
#pragma GCC unroll 4
    for (int64_t i = begin; i < end; ++i) seen[ids[i]] = 1;
  } else if (starts == nullptr) {
#pragma GCC unroll 4
    for (int64_t row = begin; row < end; ++row) ++counts[ids[row]];
  } else {
    for (int64_t run = begin; run < end; ++run) counts[ids[run]] += starts[run + 1] - starts[run];
  }
  for (size_t i = 0; i < folds_.size(); ++i) {
    if (!operands[i].validity.all()) {
      nulls_[i].resize(rows_.size(), 0);
      CountNulls(rows, operands[i].validity, nulls_[i].data());
    }
    if (!folds_[i]) continue;
    if (starts == nullptr) folds_[i]->AddRows(operands[i], begin, end, ids);
    for (int64_t run = begin; starts != nullptr && run < end; ++run) {
      folds_[i]->AddRun(operands[i], starts[run], starts[run + 1], ids[run]);
    }
  }
}

void States::Merge(Positions ids, const States& other, Positions their_ids) {
  const auto add = [&](Vector<int64_t>& mine, const Vector<int64_t>& theirs) {
    if (theirs.empty()) return;
    mine.resize(rows_.size(), 0);
    for (size_t i = 0; i < ids.size(); ++i) mine[ids[i]] += theirs[their_ids[i]];
  };
  for (size_t i = 0; folds_.empty() && i < ids.size(); ++i)
    seen_[ids[i]] |= other.seen_[their_ids[i]];
  add(rows_, other.rows_);
  for (size_t i = 0; i < folds_.size(); ++i) {
    add(nulls_[i], other.nulls_[i]);
    if (folds_[i]) folds_[i]->Merge(ids, *other.folds_[i], their_ids);
  }
}

arrow::Result<ArrayPtr> States::Finish(int spec, Positions ids) const {
  const TypePtr type = FoldType((*specs_)[spec].kind, (*specs_)[spec].argument);
  const Vector<int64_t>& nulls = nulls_[spec];
  const auto values = [&](uint32_t id) { return rows_[id] - (nulls.empty() ? 0 : nulls[id]); };
  if (!folds_[spec]) return Tabulate<int64_t>(type, ids, {}, values);
  Vector<uint8_t> empty(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) empty[i] = values(ids[i]) == 0 ? 1 : 0;
  return folds_[spec]->Finish(type, ids, std::move(empty));
}

}  // namespace quire::query
