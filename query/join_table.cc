#include "query/join_table.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <algorithm>
#include <bit>

namespace quire::query {
namespace {

/// Up to this many possible keys for each row, their ranks are no larger than a hash table.
constexpr uint64_t kRankedSpread = 128;
constexpr uint64_t kSmallRange = 1 << 20;
/// A dictionary serves the blocklets of a row group, so it pays with more entries than one has
/// rows.
constexpr int64_t kEntriesPerRow = 16;
constexpr size_t kRecentDictionaries = 4;

}  // namespace

JoinTable::JoinTable(std::vector<Cells> keys, int64_t rows) {
  if (const uint32_t count = keys.size() == 1 ? Rank(keys[0]) : 0; count > 0) {
    const bool ascend = count == rows && std::is_sorted(keys[0].words(), keys[0].words() + rows);
    if (!ascend) Arrange(RanksOf(keys[0]), count);
    return;
  }
  std::vector<TypePtr> types;
  types.reserve(keys.size());
  for (const Cells& key : keys) types.push_back(key.type());
  const Keys hashed(std::move(keys), rows);
  Vector<uint32_t> ids(rows);
  table_.emplace(types).Insert(hashed, 0, rows, ids.data());
  for (const Cells& key : hashed.columns) {
    for (int64_t row = 0; key.may_have_nulls() && row < rows; ++row) {
      if (key.is_null(row)) ids[row] = kNoRow;
    }
  }
  Arrange(ids, table_->size());
}

uint32_t JoinTable::Rank(const Cells& key) {
  if (!key.is_number()) return 0;
  const auto for_each_key = [&](const auto& visit) {
    const uint64_t* words = key.words();
    const bool all = !key.may_have_nulls();
    for (int64_t row = 0, rows = key.rows(); row < rows; ++row) {
      if (all || !key.is_null(row)) visit(words[row]);
    }
  };
  uint64_t least = UINT64_MAX;
  uint64_t greatest = 0;
  for_each_key([&](uint64_t word) {
    least = std::min(least, word);
    greatest = std::max(greatest, word);
  });
  if (least > greatest || greatest - least >= key.rows() * kRankedSpread + kSmallRange) return 0;
  least_key_ = least;
  // One more, for every key out of range.
  ranks_.assign((greatest - least) / 32 + 2, Ranks{0, 0});
  for_each_key([least, ranks = ranks_.data()](uint64_t word) {
    ranks[(word - least) / 32].present |= 1U << (word - least) % 32;
  });
  uint32_t count = 0;
  for (Ranks& ranks : ranks_)
    ranks.before = std::exchange(count, count + std::popcount(ranks.present));
  return count;
}

Vector<uint32_t> JoinTable::RanksOf(const Cells& key) const {
  Vector<uint32_t> found(key.rows());
  const uint64_t outside = ranks_.size() - 1;
  std::transform(key.words(), key.words() + key.rows(), found.data(),
                 [outside, least = least_key_, ranks = ranks_.data()](uint64_t word) {
                   const auto [present, before] = ranks[std::min((word - least) / 32, outside)];
                   // The key's own bit comes to the top, with those of lesser keys below it.
                   const uint32_t upto = present << (~(word - least) % 32);
                   return (before + std::popcount(upto) - 1) | ((upto >> 31) - 1);
                 });
  for (int64_t row = 0; key.may_have_nulls() && row < key.rows(); ++row) {
    if (key.is_null(row)) found[row] = kNoRow;
  }
  return found;
}

void JoinTable::Arrange(Positions ids, uint32_t keys) {
  Vector<uint32_t> ends(keys, 0);
  uint32_t most = 0;
  for (const uint32_t id : ids) most = id == kNoRow ? most : std::max(most, ++ends[id]);
  first_matches_.assign(keys, kNoRow);
  if (most <= 1) {
    for (uint32_t row = 0; row < ids.size(); ++row) {
      if (ids[row] != kNoRow) first_matches_[ids[row]] = row;
    }
    return;
  }
  uint32_t count = 0;
  for (uint32_t id = 0; id < keys; ++id) {
    if (ends[id] != 0) first_matches_[id] = count;
    ends[id] = std::exchange(count, count + ends[id]);
  }
  rows_.resize(count);
  for (uint32_t row = 0; row < ids.size(); ++row) {
    if (ids[row] != kNoRow) rows_[ends[ids[row]]++] = row;
  }
  for (const uint32_t end : ends) {
    if (end > 0) rows_[end - 1] |= kLast;
  }
}

arrow::Result<Vector<uint32_t>> JoinTable::FindValues(const std::vector<ArrayPtr>& keys,
                                                      int64_t rows) const {
  ARROW_ASSIGN_OR_RAISE(auto cells, Cells::Make(keys));
  Vector<uint32_t> found = table_ ? Vector<uint32_t>(rows) : RanksOf(cells[0]);
  if (table_) table_->Find(Keys(std::move(cells), rows), found.data());
  if (first_matches_.empty()) return found;
  // Without a branch, which would be a coin toss: `kNoRow` looks at the last and stays itself.
  const auto last = static_cast<uint32_t>(first_matches_.size() - 1);
  for (uint32_t& id : found) id = first_matches_[std::min(id, last)] | -(id >> 31);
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

  Vector<uint32_t> found = CodesOf(key);
  const uint32_t* first_matches = matches->first_matches.data();
  for (uint32_t& code : found) code = code == kNoRow ? kNoRow : first_matches[code];
  return found;
}

arrow::Result<Vector<uint32_t>> JoinTable::Find(const std::vector<ArrayPtr>& keys,
                                                int64_t rows) const {
  const arrow::ArrayData* entries = keys.size() == 1 ? EntriesOf(*keys[0]) : nullptr;
  if (entries != nullptr && entries->length <= rows * kEntriesPerRow) return FindCodes(*keys[0]);
  return FindValues(keys, rows);
}

}  // namespace quire::query
