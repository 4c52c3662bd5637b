#include "query/join_table.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

namespace quire::query {
namespace {

/// Up to this many possible keys for each row, an array is no larger than a hash table.
constexpr uint64_t kDirectSpread = 8;
constexpr uint64_t kSmallRange = 1 << 16;
/// A dictionary serves the blocklets of a row group, so it pays with more entries than one has
/// rows.
constexpr int64_t kEntriesPerRow = 16;
constexpr size_t kRecentDictionaries = 4;

}  // namespace

JoinTable::JoinTable(std::vector<Cells> keys, int64_t rows) : next_(rows) {
  Vector<uint32_t> ids(rows);
  if (keys.size() != 1 || !NumberDirectly(keys[0], ids)) {
    std::vector<TypePtr> types;
    types.reserve(keys.size());
    for (const Cells& key : keys) types.push_back(key.type());
    Keys hashed(std::move(keys), rows);
    table_.emplace(types).Insert(hashed, 0, rows, ids.data());
    first_rows_.assign(table_->size(), kNoRow);
    keys = std::move(hashed.columns);
  }
  for (int64_t row = rows - 1; row >= 0; --row) {
    if (std::ranges::any_of(keys, [&](const Cells& key) { return key.is_null(row); })) continue;
    next_[row] = std::exchange(first_rows_[ids[row]], row);
    unique_ = unique_ && next_[row] == kNoRow;
  }
}

bool JoinTable::NumberDirectly(const Cells& key, Vector<uint32_t>& ids) {
  if (!key.is_number()) return false;
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;
  for (size_t row = 0; row < ids.size(); ++row) {
    if (key.is_null(row)) continue;
    least = std::min(least, key.words()[row]);
    greatest = std::max(greatest, key.words()[row]);
  }
  const uint64_t widest = std::min<uint64_t>(ids.size() * kDirectSpread + kSmallRange, INT32_MAX);
  if (least > greatest || greatest - least >= widest) return false;
  for (size_t row = 0; row < ids.size(); ++row) ids[row] = key.words()[row] - least;
  least_key_ = least;
  // One more, for every key out of range.
  first_rows_.assign(greatest - least + 2, kNoRow);
  return true;
}

arrow::Result<Vector<uint32_t>> JoinTable::FindValues(const std::vector<ArrayPtr>& keys,
                                                      int64_t rows) const {
  ARROW_ASSIGN_OR_RAISE(auto cells, Cells::Make(keys));
  Vector<uint32_t> found(rows);
  if (table_) {
    table_->Find(Keys(std::move(cells), rows), found.data());
    for (uint32_t& id : found) id = id == kNoRow ? kNoRow : first_rows_[id];
    return found;
  }
  const uint64_t* words = cells[0].words();
  const uint64_t outside = first_rows_.size() - 1;
  for (int64_t row = 0; row < rows; ++row) {
    found[row] = first_rows_[std::min(words[row] - least_key_, outside)];
  }
  for (int64_t row = 0; cells[0].may_have_nulls() && row < rows; ++row) {
    found[row] = cells[0].is_null(row) ? kNoRow : found[row];
  }
  return found;
}

arrow::Result<Vector<uint32_t>> JoinTable::FindCodes(const arrow::Array& key) const {
  const std::shared_ptr<arrow::ArrayData>& entries = key.data()->dictionary;
  std::unique_lock lock(mutex_);
  auto known = std::ranges::find_if(
      recent_, [&](const auto& matches) { return SameArray(*matches->entries, *entries); });
  if (known == recent_.end()) {
    ARROW_ASSIGN_OR_RAISE(auto rows, FindValues({arrow::MakeArray(entries)}, entries->length));
    if (recent_.size() == kRecentDictionaries) recent_.pop_back();
    recent_.push_front(std::make_shared<EntryMatches>(EntryMatches{entries, std::move(rows)}));
    known = recent_.begin();
  }
  const std::shared_ptr<const EntryMatches> matches = *known;
  lock.unlock();

  const format::ValuesView codes = NumbersOf(key);
  Vector<uint32_t> found(codes.count, kNoRow);
  const uint32_t* first_rows = matches->first_rows.data();
  format::VisitNumber({format::Physical::kUnsigned, codes.type.width}, [&]<typename T>(T) {
    const T* code = codes.numbers<T>().data();
    Validity(key).ForEach(0, codes.count, [&](int64_t row) {
      found[row] = first_rows[static_cast<size_t>(code[row])];
    });
  });
  return found;
}

arrow::Result<Vector<uint32_t>> JoinTable::Find(const std::vector<ArrayPtr>& keys,
                                                int64_t rows) const {
  const arrow::ArrayData* entries = keys.size() == 1 ? EntriesOf(*keys[0]) : nullptr;
  if (entries != nullptr && entries->length <= rows * kEntriesPerRow) return FindCodes(*keys[0]);
  return FindValues(keys, rows);
}

}  // namespace quire::query
