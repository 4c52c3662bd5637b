#include "writer/shredder_entries.h"

#include <algorithm>
#include <queue>
#include <unordered_set>

#include <arrow/type.h>

#include "format/arrays.h"
#include "format/bytes.h"
#include "format/limits.h"

namespace quire::writer {
namespace {

/// Entries are read whenever their column is, so unordered ones are kept only up to these.
constexpr int64_t kFewEntries = int64_t{1} << 16;
constexpr int64_t kFewBytes = int64_t{1} << 20;

}  // namespace

arrow::Status DictionaryLog::Note(const format::ColumnShape& column, const format::Shape& shape,
                                  const std::shared_ptr<arrow::ArrayData>& dictionary,
                                  const Shred& shred, bool declares) {
  if (format::SameMemory(last_, dictionary)) return arrow::Status::OK();
  last_ = dictionary;
  last_is_used_ = false;
  const bool ordered = static_cast<const arrow::DictionaryType&>(*shape.type).ordered();
  if (!ordered && dictionary->length > kFewEntries) GiveUp();
  if (!kept_) return arrow::Status::OK();

  const auto leaves = shred();
  if (!ordered && leaves.status().IsCapacityError()) {
    GiveUp();
    return arrow::Status::OK();
  }
  ARROW_RETURN_NOT_OK(leaves);
  format::KeyReader reader(column, shape, *leaves, shape.exists);
  ARROW_RETURN_NOT_OK(Merge(reader, dictionary->length, ordered, declares));
  if (declares) declared_ = std::ssize(entries_);
  if (!ordered && (std::ssize(entries_) > kFewEntries || size_bytes_ > kFewBytes)) GiveUp();
  return arrow::Status::OK();
}

arrow::Status DictionaryLog::Merge(format::KeyReader& reader, int64_t count, bool ordered,
                                   bool declares) {
  const bool is_first = entries_.empty();
  std::unordered_set<int32_t> seen;
  std::string key;
  int32_t previous = -1;
  last_numbers_.clear();
  for (int64_t i = 0; i < count && reader.Next(key); ++i) {
    const auto [entry, is_new] = numbers_.try_emplace(key, static_cast<int32_t>(entries_.size()));
    if (spare_ == SpareEntries::kDrop) last_numbers_.push_back(entry->second);
    if (is_new || is_first) {
      entries_.emplace_back(entry->first);
      size_bytes_ += std::ssize(key);
    }
    if (std::ssize(entries_) > format::kMaxDictionaryEntries ||
        size_bytes_ > format::kMaxDecodedBytes / 2) {
      if (!ordered) break;
      return arrow::Status::CapacityError("an ordered dictionary has more than ",
                                          format::kMaxDictionaryEntries, " entries or ",
                                          format::kMaxDecodedBytes / 2, " bytes");
    }
    if (ordered && seen.insert(entry->second).second) {
      const bool is_settled = !declares && std::max(previous, entry->second) < declared_;
      if (previous >= 0 && !is_settled) precedes_.emplace(previous, entry->second);
      previous = entry->second;
    }
  }
  return arrow::Status::OK();
}

void DictionaryLog::GiveUp() {
  kept_ = false;
  entries_ = std::vector<std::string_view>();
  numbers_ = format::KeyNumbers();
  last_numbers_ = std::vector<int32_t>();
}

void DictionaryLog::Use(std::span<const Run> entries) {
  if (!std::exchange(last_is_used_, true)) used_entries_ += last_->length;
  if (last_numbers_.empty()) return;
  is_in_rows_.resize(entries_.size());
  for (const Run& run : entries) {
    for (const int32_t number : std::span(last_numbers_).subspan(run.start, run.length)) {
      is_in_rows_[number] = true;
    }
  }
}

int64_t DictionaryLog::EntriesWithLast() const {
  // One dictionary alone fits its own indices, however long it is.
  if (last_is_used_ || used_entries_ == 0) return 0;
  const int64_t sum = used_entries_ + last_->length;
  return kept_ ? std::min(sum, std::ssize(numbers_)) : sum;
}

void DictionaryLog::EndBlocklet() {
  last_is_used_ = false;
  used_entries_ = 0;
}

/// An order that agrees with every dictionary, and otherwise follows first appearance.
arrow::Result<std::vector<int32_t>> DictionaryLog::Order() const {
  std::vector<int32_t> waiting(entries_.size());
  for (const auto& [before, after] : precedes_) ++waiting[after];
  std::priority_queue<int32_t, std::vector<int32_t>, std::greater<>> ready;
  for (int32_t i = 0; i < std::ssize(entries_); ++i) {
    if (waiting[i] == 0) ready.push(i);
  }
  std::vector<int32_t> order;
  while (!ready.empty()) {
    const int32_t entry = order.emplace_back(ready.top());
    ready.pop();
    for (auto it = precedes_.lower_bound({entry, 0}); it != precedes_.end() && it->first == entry;
         ++it) {
      if (--waiting[it->second] == 0) ready.push(it->second);
    }
  }
  if (order.size() != entries_.size()) {
    return arrow::Status::Invalid("batches put the entries of an ordered dictionary in ",
                                  "conflicting orders");
  }
  return order;
}

arrow::Status DictionaryLog::Serialize(std::string& out) const {
  ARROW_ASSIGN_OR_RAISE(auto order, Order());
  if (spare_ == SpareEntries::kDrop) {
    std::erase_if(order,
                  [&](size_t entry) { return entry >= is_in_rows_.size() || !is_in_rows_[entry]; });
  }
  format::PutVarint(out, kept_ ? order.size() + 1 : 0);
  for (const int32_t entry : order) {
    format::PutVarint(out, entries_[entry].size());
    out += entries_[entry];
  }
  return arrow::Status::OK();
}

}  // namespace quire::writer
