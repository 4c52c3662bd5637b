#include "query/join_table.h"

#include <algorithm>
#include <bit>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "encoding/kernels.h"
#include "reader/expression/narrow.h"

namespace quire::query {
namespace {

/// Up to this many possible keys for each row, their ranks are no larger than a hash table.
constexpr uint64_t kRankedSpread = 128;
constexpr uint64_t kSmallRange = 1 << 20;
/// A dictionary serves the blocklets of a row group, so it pays with more entries than one has
/// rows.
constexpr int64_t kEntriesPerRow = 16;
constexpr size_t kRecentDictionaries = 4;

/// Of one match or `kNoRow` for each key.
JoinTable::Found Matched(Vector<uint32_t> matches) {
  Vector<uint32_t> rows(matches.size());
  size_t count = 0;
  for (uint32_t row = 0; row < matches.size(); ++row) {
    const uint32_t match = matches[row];
    rows[count] = row;
    matches[count] = match;
    count += match != kNoRow ? 1 : 0;
  }
  rows.resize(count);
  matches.resize(count);
  return {std::move(rows), std::move(matches)};
}

}  // namespace

Vector<uint32_t> JoinTable::Found::Spread(int64_t count) && {
  if (std::ssize(matches) == count) return std::move(matches);
  Vector<uint32_t> spread(count, kNoRow);
  for (size_t i = 0; i < rows.size(); ++i) spread[rows[i]] = matches[i];
  return spread;
}

arrow::Result<std::shared_ptr<const JoinTable>> JoinTable::Make(const std::vector<ArrayPtr>& keys,
                                                                int64_t rows) {
  auto table = std::make_shared<JoinTable>();
  if (keys.size() != 1 || !table->Rank(*keys[0])) ARROW_RETURN_NOT_OK(table->Hash(keys, rows));
  return table;
}

arrow::Status JoinTable::Hash(const std::vector<ArrayPtr>& keys, int64_t rows) {
  ARROW_ASSIGN_OR_RAISE(auto cells, Cells::Make(keys));
  std::vector<TypePtr> types;
  types.reserve(cells.size());
  for (const Cells& key : cells) types.push_back(key.type());
  const Keys hashed(std::move(cells), rows);
  Vector<uint32_t> ids(rows);
  table_.emplace(types).Insert(hashed, 0, rows, ids.data());
  for (const Cells& key : hashed.columns) {
    for (int64_t row = 0; key.may_have_nulls() && row < rows; ++row) {
      if (key.is_null(row)) ids[row] = kNoRow;
    }
  }
  Arrange(ids, table_->size());
  return arrow::Status::OK();
}

bool JoinTable::Rank(const arrow::Array& key) {
  const format::ValuesView numbers = NumbersOf(key);
  if (!numbers.type.is_number() || numbers.type.kind == format::Physical::kFloat) return false;
  const auto [least, greatest] = KeyBounds(key);
  if (least > greatest || greatest - least >= key.length() * kRankedSpread + kSmallRange)
    return false;
  least_key_ = least;
  // One more, for every key out of range.
  ranks_.assign((greatest - least) / 32 + 2, Ranks{0, 0});
  bool falls = false;
  format::VisitNumber(numbers.type, [&, least = least]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const T* values = numbers.numbers<T>().data();
      falls = !std::ranges::is_sorted(numbers.numbers<T>());
      Validity(key).ForEach(0, numbers.count, [values, least, ranks = ranks_.data()](int64_t row) {
        const uint64_t place = format::KeyOf(values[row]) - least;
        ranks[place / 32].present |= 1U << place % 32;
      });
    }
  });
  uint32_t count = 0;
  for (Ranks& ranks : ranks_)
    ranks.before = std::exchange(count, count + std::popcount(ranks.present));
  if (falls || count != key.length()) Arrange(RanksOf(key).Spread(key.length()), count);
  return true;
}

JoinTable::Found JoinTable::RanksOf(const arrow::Array& key) const {
  const format::ValuesView numbers = NumbersOf(key);
  const int64_t rows = numbers.count;
  Found found{Vector<uint32_t>(rows), Vector<uint32_t>(rows)};
  format::VisitNumber(numbers.type, [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const T* values = numbers.numbers<T>().data();
      const Ranks* ranks = ranks_.data();
      const auto place = [values, least = least_key_,
                          outside = (ranks_.size() - 1) * 32](int64_t row) {
        return std::min<uint64_t>(format::KeyOf(values[row]) - least, outside);
      };
      // Most rows often have no match, so ranks are counted only for the others.
      Vector<uint64_t> present((rows + 63) / 64);
      for (int64_t first = 0; first < rows; first += 64) {
        uint64_t word = 0;
#pragma GCC unroll 4
        for (int64_t row = std::min(first + 64, rows) - 1; row >= first; --row) {
          word = 2 * word + (ranks[place(row) / 32].present >> place(row) % 32 & 1);
        }
        present[first / 64] = word;
      }
      Validity(key).ForEach<false>(
          0, rows, [&](int64_t row) { present[row / 64] &= ~(uint64_t{1} << row % 64); });
      found.rows.resize(encoding::SetPositions(present.data(), rows, found.rows.data()));
      found.matches.resize(found.rows.size());
      std::ranges::transform(found.rows, found.matches.data(), [ranks, place](uint32_t row) {
        const auto [bits, before] = ranks[place(row) / 32];
        return before + std::popcount(bits & ~(UINT32_MAX << place(row) % 32));
      });
    }
  });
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

arrow::Result<JoinTable::Found> JoinTable::FindValues(const std::vector<ArrayPtr>& keys,
                                                      int64_t rows) const {
  if (!table_) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr key, expr::ToNarrowType(keys[0]));
    Found found = RanksOf(*key);
    if (!first_matches_.empty()) found.matches = Pick(first_matches_, found.matches);
    return found;
  }
  ARROW_ASSIGN_OR_RAISE(auto cells, Cells::Make(keys));
  Vector<uint32_t> ids(rows);
  table_->Find(Keys(std::move(cells), rows), ids.data());
  if (first_matches_.empty()) return Found();
  // Without a branch, which would be a coin toss: `kNoRow` looks at the last and stays itself.
  const auto last = static_cast<uint32_t>(first_matches_.size() - 1);
  for (uint32_t& id : ids) id = first_matches_[std::min(id, last)] | -(id >> 31);
  return Matched(std::move(ids));
}

arrow::Result<JoinTable::Found> JoinTable::FindCodes(const arrow::Array& key) const {
  const std::shared_ptr<arrow::ArrayData>& entries = key.data()->dictionary;
  std::unique_lock lock(mutex_);
  auto known = std::ranges::find_if(
      recent_, [&](const auto& matches) { return SameArray(*matches->entries, *entries); });
  if (known == recent_.end()) {
    ARROW_ASSIGN_OR_RAISE(Found found, FindValues({arrow::MakeArray(entries)}, entries->length));
    if (recent_.size() == kRecentDictionaries) recent_.pop_back();
    recent_.push_front(std::make_shared<EntryMatches>(
        EntryMatches{entries, std::move(found).Spread(entries->length)}));
    known = recent_.begin();
  }
  const std::shared_ptr<const EntryMatches> matches = *known;
  lock.unlock();

  Vector<uint32_t> found = CodesOf(key);
  const uint32_t* first_matches = matches->first_matches.data();
  for (uint32_t& code : found) code = code == kNoRow ? kNoRow : first_matches[code];
  return Matched(std::move(found));
}

arrow::Result<JoinTable::Found> JoinTable::Find(const std::vector<ArrayPtr>& keys,
                                                int64_t rows) const {
  const arrow::ArrayData* entries = keys.size() == 1 ? EntriesOf(*keys[0]) : nullptr;
  if (entries != nullptr && entries->length <= rows * kEntriesPerRow) return FindCodes(*keys[0]);
  return FindValues(keys, rows);
}

}  // namespace quire::query
